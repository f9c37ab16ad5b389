"""Groups of runs for `cardrl compare`: which count as seeds of one method, and their curves."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cardrl.agents.policy_files import SavedPolicy
from cardrl.common import user_code
from cardrl.common.files import PathLike, as_path
from cardrl.common.settings import differences, flattened
from cardrl.errors import CardrlError
from cardrl.evaluation.text import printable
from cardrl_baselines.runs.folder import RunFolder
from cardrl_baselines.runs.metrics import curve, new_figure, read_metrics

NOT_THE_METHOD = (
    "seed",
    "evaluation",
    "snapshots",
    "checkpoint_seconds",
    "keep_best",
    "exact_exploitability",
    "threads",
    "trust_code",
)
"""The beginnings of the settings in which the runs of one group may differ."""


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed."""

    name: str
    runs: list[RunFolder]

    @classmethod
    def find(cls, path: PathLike) -> "Group":
        """A folder of runs, as `--seeds` writes it, or one run."""
        folder = as_path(path)
        candidates = [folder] if RunFolder(folder).holds_a_run() else sorted(folder.glob("*/"))
        runs = [run for run in map(RunFolder, candidates) if run.holds_a_run()]
        if not runs:
            raise CardrlError(f"{folder} is neither a run's folder nor a folder of runs")
        _require_seeds(runs)
        return cls(str(path), runs)


def _require_seeds(runs: list[RunFolder]) -> None:
    """Refuse runs that are not finished, independent trainings of one method."""
    seeds: dict[int, Path] = {}
    sources: dict[str, tuple[str, Path]] = {}
    for run in runs:
        policy = SavedPolicy.read(run.policy)
        if not _is_finished(run, policy):
            raise CardrlError(
                f"{run.path} has not spent its budget, or its last policy was not saved: "
                "resume it, or move it aside"
            )
        if (twin := seeds.setdefault(seed := run.config().seed, run.path)) != run.path:
            raise CardrlError(f"{twin} and {run.path} have the same seed, {seed}: keep only one")
        for key, (first, other) in differences(_method(runs[0]), _method(run)).items():
            raise CardrlError(
                f"{runs[0].path} has {key}={first!r} and {run.path} has {key}={other!r}, so they "
                "are not seeds of one method: name each method's folder by itself"
            )
        for part, code in _code(run, policy).items():
            earlier, where = sources.setdefault(part, (code, run.path))
            if code != earlier:
                raise CardrlError(
                    f"{where} and {run.path} differ in their {part}, so they are not seeds of one "
                    "method: name each method's folder by itself"
                )


def _is_finished(run: RunFolder, policy: SavedPolicy) -> bool:
    """Whether the policy file is that of the budget's end. The metrics are written before it."""
    if policy.facts.get("ended_by_callback"):
        return True
    steps = policy.facts.get("steps")
    if steps is None and any(run.path.glob("checkpoints/*.safetensors")):
        steps = run.last_good_checkpoint().steps  # It is written after a policy that has no steps.
    rows = [row for row in read_metrics(run.path) if steps is None or row["steps"] <= steps]
    return bool(rows) and run.config().progress(int(rows[-1]["steps"]), rows[-1]["seconds"]) >= 1


def _code(run: RunFolder, policy: SavedPolicy) -> dict[str, str]:
    """What is known of a run's own code, since two files of one name need not be alike."""
    known = {"network's shapes": repr(sorted((k, w.shape) for k, w in policy.weights.items()))}
    if digest := (policy.facts.get("code") or {}).get("sha256"):
        known["network's code"] = digest
    if file := user_code.file_of(run.config().algorithm):
        known["algorithm's code"] = hashlib.sha256(file.read_bytes()).hexdigest()
    return known


def _method(run: RunFolder) -> dict[str, Any]:
    """A run's settings. Code counts by its file's name, wherever that lies."""
    return {
        key: Path(value).name if value and key in ("algorithm", "network.factory") else value
        for key, value in flattened(run.config().as_dict()).items()
        if not key.startswith(NOT_THE_METHOD)
    }


def table_of(groups: Sequence[Group]) -> tuple[str, dict[str, Any]]:
    """The game and the rules that all the runs were trained for, without training shortcuts."""
    tables = []
    for run in (run for group in groups for run in group.runs):
        policy = SavedPolicy.read(run.policy)
        tables.append((policy.game.name, policy.options.game_rules()))
        if tables[-1] != tables[0]:
            raise CardrlError(
                f"{run.path} was trained for another game or other rules than "
                f"{groups[0].runs[0].path}, so they cannot be compared"
            )
    return tables[0]


def draw_curves(groups: Sequence[Group]) -> bytes:
    """A PNG of each group's mean learning curve, in a band from its worst run to its best."""
    metrics = [[read_metrics(run.path) for run in group.runs] for group in groups]
    logged = dict.fromkeys(
        name for runs in metrics for rows in runs for row in rows for name in row
    )
    names = [
        name for name in logged if name.endswith(("_win_rate", "exploitability", "turns_per_round"))
    ]
    figure, panels = new_figure(names)
    for name, axes in zip(names, panels, strict=True):
        lines = {}
        for index, (group, runs) in enumerate(zip(groups, metrics, strict=True)):
            if curves := [each for each in (curve(rows, name) for rows in runs) if each[0]]:
                steps = np.array(min((steps for steps, _ in curves), key=max))
                values = np.array([np.interp(steps, *each) for each in curves])
                colour = f"C{index}"
                (line,) = axes.plot(steps / 1e6, values.mean(0), ".-", color=colour, markersize=3)
                axes.fill_between(
                    steps / 1e6, values.min(0), values.max(0), color=colour, alpha=0.2
                )
                lines[line] = f"{printable(group.name)}, {len(curves)} run{'s' * (len(curves) > 1)}"
        for text in axes.legend(lines, lines.values()).get_texts():
            text.set_parse_math(False)
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()
