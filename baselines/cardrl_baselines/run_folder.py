"""A run's folder: its config, checkpoints and policy."""

import contextlib
import itertools
import re
import warnings
from pathlib import Path
from typing import Self

from cardrl.errors import CardrlError
from cardrl.files import PathLike, as_path, make_folder, read_bytes, write_whole
from cardrl_baselines import tensor_files
from cardrl_baselines.config import BUDGETS, Config, load_config

RUNS = Path("runs")
CONFIG_FILE = "config.toml"
KEPT_CHECKPOINTS = 2


def _numbered(name: str) -> list[tuple[int, Path]]:
    found = (
        (re.fullmatch(rf"{re.escape(name)}-(\d+)", path.name), path) for path in RUNS.glob("*")
    )
    return sorted((int(match[1]), path) for match, path in found if match)


def new_run_path(name: str) -> Path:
    """`runs/NAME-N`, numbered after the last."""
    return RUNS / f"{name}-{max((number for number, _ in _numbered(name)), default=0) + 1}"


def latest_run_path(name: str) -> Path:
    if not (runs := _numbered(name)):
        raise CardrlError(f"there is no run {RUNS / name}-N to resume: name its folder with --out")
    return runs[-1][1]


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)
        self._checkpoints = self.path / "checkpoints"

    @classmethod
    def create(cls, path: PathLike, config: Config) -> Self:
        run = cls(make_folder(path))
        if any(each.suffix != ".partial" for each in run.path.iterdir()):
            raise CardrlError(
                f"{run.path} is not empty, and a run is never overwritten: "
                "choose another folder, or carry on with --resume"
            )
        write_whole(run.path / CONFIG_FILE, config.as_toml())
        return run

    @classmethod
    def reopen(cls, path: PathLike, config: Config) -> Self:
        """Only the budget, and how the run uses the machine, may differ from before."""
        run = cls(path)
        before, now = run.config().as_dict(), config.as_dict()
        free = (*BUDGETS, "device", "precision", "threads", "checkpoint_seconds")
        if changed := [key for key in before if before[key] != now[key] and key not in free]:
            raise CardrlError(f"{run.path} cannot be resumed with a different {changed[0]!r}")
        for partial in itertools.chain(
            run.path.glob(".*.partial"), run._checkpoints.glob(".*.partial")
        ):
            partial.unlink()
        if before != now:
            write_whole(run.path / CONFIG_FILE, config.as_toml())
        return run

    def config(self) -> Config:
        if not (self.path / CONFIG_FILE).is_file():
            raise CardrlError(f"{self.path} holds no run to resume: it has no {CONFIG_FILE}")
        return load_config(self.path.absolute() / CONFIG_FILE)

    def save_checkpoint(self, steps: int, data: bytes) -> None:
        write_whole(newest := self._checkpoints / f"{steps:015}.safetensors", data)
        older = [path for path in self._saved() if path < newest]
        for path in older[KEPT_CHECKPOINTS - 1 :]:
            with contextlib.suppress(OSError):
                path.unlink()

    def last_good_checkpoint(self) -> bytes:
        """Empty if the run was stopped before its first."""
        for path in (saved := self._saved()):
            try:
                data = read_bytes(path, "checkpoint", tensor_files.MAX_BYTES)
                tensor_files.decode("checkpoint", data, str(path))
            except CardrlError as error:
                if path == saved[-1]:
                    raise
                warnings.warn(f"{error}; trying the one before", stacklevel=2)
            else:
                return data
        return b""

    def _saved(self) -> list[Path]:
        return sorted(self._checkpoints.glob("*.safetensors"), reverse=True)
