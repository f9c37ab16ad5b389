"""What may change when a run is resumed."""

import warnings
from typing import Any

from cardrl.errors import CardrlError
from cardrl_baselines.runs.config import BUDGETS, Config, differences
from cardrl_baselines.runs.folder import RunFolder

MAY_CHANGE = (
    *BUDGETS,
    "device",
    "precision",
    "threads",
    "checkpoint_seconds",
    "evaluations",
    "evaluation_games",
    "evaluation_opponents",
    "snapshots",
    "trust_code",
)


def require_resumable(folder: RunFolder, trained: Config, wanted: Config) -> None:
    changed = differences(trained.as_dict(), wanted.as_dict())
    if refused := {key: both for key, both in changed.items() if key not in MAY_CHANGE}:
        raise CardrlError(
            f"{folder.path} cannot be resumed with a different {_listed(refused)}. Only "
            f"{', '.join(MAY_CHANGE)} may change; for the rest, start a new run with "
            f"--set start_from={folder.policy}"
        )


def with_edits(folder: RunFolder, given: Config) -> Config:
    """The run's own config, with what was edited in the `given` file since the run last saw it.

    So the flags that a run was started with need not be typed again.
    """
    stored, source = folder.config(), folder.source()
    if given.game != stored.game:
        raise CardrlError(f"{folder.path} is a run of {stored.game}, not of {given.game}")
    edits = differences((source or stored).as_dict(), given.as_dict())
    if source is None and edits:
        warnings.warn(
            f"{folder.path} keeps its own settings, where the config given has a different "
            f"{_listed(edits)}. To change one, use --set",
            stacklevel=2,
        )
        return stored
    if any(budget in edits for budget in BUDGETS):
        edits |= {budget: (None, getattr(given, budget)) for budget in BUDGETS}
    return stored.changed({key: new for key, (_, new) in edits.items()})


def _listed(changes: dict[str, tuple[Any, Any]]) -> str:
    return ", ".join(f"{key!r} ({new!r}, not {old!r})" for key, (old, new) in changes.items())
