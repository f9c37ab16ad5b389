"""A run's metrics: JSON lines, TensorBoard events and a learning curve."""

import contextlib
import io
import json
from pathlib import Path

from cardrl.errors import CardrlError, import_extra
from cardrl.files import write_whole

METRICS_FILE = "metrics.jsonl"
CURVE_FILE = "learning_curve.png"
_CURVES = ("greedy_win_rate", "entropy", "value_loss", "turns_per_round")


class Metrics:
    def __init__(self, folder: Path, steps: int) -> None:
        """Carry on from `steps`. Anything logged later belongs to work that was lost."""
        self._folder, self._file = folder, folder / METRICS_FILE
        self.rows = [row for row in self._read() if row["steps"] <= steps]
        write_whole(self._file, "".join(json.dumps(row) + "\n" for row in self.rows))
        board = import_extra("torch.utils.tensorboard", "train", "Training")
        self._board = board.SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1)

    def log(self, row: dict[str, float]) -> None:
        self.rows.append(row)
        try:
            with self._file.open("a", encoding="utf-8") as file:
                file.write(json.dumps(row) + "\n")
            for name, value in row.items():
                self._board.add_scalar(name, value, row["steps"])
        except OSError as error:
            raise CardrlError(f"cannot write metrics in {self._folder}: {error.strerror}") from None

    def draw(self) -> None:
        figure = import_extra("matplotlib.figure", "train", "Training").Figure(
            (9, 6), layout="tight"
        )
        for name, axes in zip(_CURVES, figure.subplots(2, 2, sharex=True).flat, strict=True):
            rows = [row for row in self.rows if name in row]
            axes.plot(
                [row["steps"] / 1e6 for row in rows],
                [row[name] for row in rows],
                ".-",
                markersize=3,
            )
            axes.set(title=name.replace("_", " "))
            axes.grid(alpha=0.3)
        figure.supxlabel("millions of decisions")
        figure.savefig(picture := io.BytesIO(), format="png")
        write_whole(self._folder / CURVE_FILE, picture.getvalue())

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._board.close()

    def _read(self) -> list[dict[str, float]]:
        rows = []
        if self._file.exists():
            for line in self._file.read_bytes().splitlines():
                with contextlib.suppress(ValueError):  # A kill can cut the last line short.
                    rows.append(json.loads(line))
        return rows
