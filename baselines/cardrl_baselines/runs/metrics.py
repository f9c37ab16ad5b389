"""A run's metrics: JSON lines, TensorBoard events and a learning curve."""

import contextlib
import io
import json
import math
from pathlib import Path
from typing import Any

from cardrl.common.files import read_bytes, write_whole
from cardrl.errors import CardrlError, import_extra

METRICS_FILE = "metrics.jsonl"
MAX_BYTES = 1 << 28
CURVE_FILE = "learning_curve.png"
_CURVES = ("episode_return", "entropy", "turns_per_round")


class Metrics:
    def __init__(self, folder: Path, steps: int, par: float) -> None:
        """Carry on from `steps`. Anything logged later belongs to work that was lost."""
        self._par = par
        self._folder = folder
        self._file = folder / METRICS_FILE
        self.rows = [row for row in read_metrics(folder) if row["steps"] <= steps]
        write_whole(self._file, "".join(json.dumps(row) + "\n" for row in self.rows))
        board = import_extra("torch.utils.tensorboard", "train", "Training")
        self._board = board.SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1)

    def log(self, row: dict[str, float]) -> None:
        """JSON has no NaN or infinity, so such a measure is left out."""
        self.rows.append(row := {k: value for k, value in row.items() if math.isfinite(value)})
        try:
            with self._file.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")
            for name, value in row.items():
                self._board.add_scalar(name, value, row["steps"])
        except OSError as error:
            raise CardrlError(f"cannot write metrics in {self._folder}: {error.strerror}") from None

    def draw(self) -> None:
        self.figure().savefig(picture := io.BytesIO(), format="png")
        write_whole(self._folder / CURVE_FILE, picture.getvalue())

    def figure(self) -> Any:
        """A panel for each metric. A win rate has its interval, and a line at par."""
        logged = dict.fromkeys(name for row in self.rows for name in row)
        names = [
            name
            for name in logged
            if name.endswith(("_win_rate", "exploitability", "_loss")) or name in _CURVES
        ]
        figure, panels = new_figure(names)
        for name, axes in zip(names, panels, strict=True):
            steps, values = curve(self.rows, name)
            axes.plot([each / 1e6 for each in steps], values, ".-", markersize=3)
            if name.endswith("_win_rate"):
                steps, lows = curve(self.rows, f"{name}_low")
                _, highs = curve(self.rows, f"{name}_high")
                millions = [each / 1e6 for each in steps]
                axes.fill_between(millions, lows, highs, alpha=0.2, label="95% interval")
                axes.axhline(self._par, color="grey", linestyle="--", linewidth=1, label="par")
                axes.legend()
        return figure

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._board.close()


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """The numbers in each line that has `steps`. A kill can cut the last line short."""
    rows = []
    file = folder / METRICS_FILE
    for line in read_bytes(file, "metrics file", MAX_BYTES).splitlines() if file.exists() else []:
        with contextlib.suppress(ValueError, AttributeError, RecursionError):
            row = {k: v for k, v in json.loads(line).items() if isinstance(v, int | float)}
            if "steps" in row:
                rows.append(row)
    return rows


def curve(rows: list[dict[str, float]], name: str) -> tuple[list[float], list[float]]:
    """The steps at which a metric was logged, and its values."""
    logged = [row for row in rows if name in row]
    return [row["steps"] for row in logged], [row[name] for row in logged]


def new_figure(names: list[str]) -> tuple[Any, list[Any]]:
    """A figure over millions of decisions, with a panel for each metric."""
    columns = min(len(names), 2) or 1
    rows = (len(names) + 1) // 2 or 1
    library = import_extra("matplotlib.figure", "train", "Drawing curves")
    figure = library.Figure((9, 3 * rows + 1), layout="tight")
    figure.supxlabel("millions of decisions")
    panels = [figure.add_subplot(rows, columns, 1 + index) for index in range(len(names))]
    for name, axes in zip(names, panels, strict=True):
        axes.set_title(name.replace("_", " "), parse_math=False)
        axes.grid(alpha=0.3)
    return figure, panels
