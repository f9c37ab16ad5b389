"""A run's folder: its config, checkpoints and policies."""

import contextlib
import itertools
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import filelock

from cardrl import tensor_files
from cardrl.agents.policy_files import POLICY_FILE
from cardrl.errors import CardrlError
from cardrl.files import PathLike, as_path, make_folder, read_bytes, writable_folder, write_whole
from cardrl_baselines.runs.checkpoints import Checkpoint
from cardrl_baselines.runs.config import Config, load_config

RUNS = Path("runs")
CONFIG_FILE, SOURCE_FILE, LOCK_FILE = "config.toml", "source.toml", ".lock"
KEPT_CHECKPOINTS = 2


def _numbers(name: str) -> list[int]:
    found = (re.fullmatch(rf"{re.escape(name)}-(\d+)", path.name) for path in RUNS.glob("*"))
    return [int(match[1]) for match in found if match]


@contextlib.contextmanager
def new_run_path(name: str) -> Iterator[Path]:
    """`runs/NAME-N`, numbered after the last. Making the folder claims it; if unused, it goes."""
    for number in itertools.count(max(_numbers(name), default=0) + 1):
        with contextlib.suppress(FileExistsError):
            (path := writable_folder(RUNS) / f"{name}-{number}").mkdir()
            break
    try:
        yield path
    finally:
        with contextlib.suppress(OSError):
            os.removedirs(path)


def latest_run_path(name: str) -> Path:
    if not (numbers := _numbers(name)):
        raise CardrlError(f"there is no run {RUNS / name}-N to resume: name its folder with --out")
    return RUNS / f"{name}-{max(numbers)}"


class RunFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)
        self.policy = self.path / POLICY_FILE
        self._checkpoints = self.path / "checkpoints"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system holds the lock for the process, so a killed run leaves none behind."""
        lock = filelock.FileLock(make_folder(self.path) / LOCK_FILE)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise CardrlError(f"{self.path} is in use: another process is training in it") from None
        except OSError as error:
            raise CardrlError(f"cannot write in {self.path}: {error.strerror}") from None
        try:
            for partial in self.path.rglob(".*.partial"):
                partial.unlink()
            yield
        finally:
            lock.release()

    def require_empty(self) -> None:
        names = {each.name for each in self.path.glob("*") if each.suffix != ".partial"}
        if names - {LOCK_FILE}:
            raise CardrlError(
                f"{self.path} is not empty, and a run is never overwritten: "
                "choose another folder, or carry on with --resume"
            )

    def holds_a_run(self) -> bool:
        return (self.path / CONFIG_FILE).is_file()

    def config(self) -> Config:
        if not self.holds_a_run():
            raise CardrlError(f"{self.path} holds no run to resume: it has no {CONFIG_FILE}")
        return load_config(self.path.absolute() / CONFIG_FILE)

    def source(self) -> Config | None:
        """The config file as it was when last given on the command line, without its flags."""
        path = self.path.absolute() / SOURCE_FILE
        return load_config(path) if path.is_file() else None

    def save_config(self, config: Config, source: Config | None) -> None:
        write_whole(self.path / CONFIG_FILE, config.as_toml())
        if source is not None:
            write_whole(self.path / SOURCE_FILE, source.as_toml())

    def save(self, checkpoint: Checkpoint, policy: bytes) -> None:
        """Whenever it is killed, no policy lacks a checkpoint, and none is older than the last."""
        newest = self._checkpoints / _file_name(checkpoint.steps)
        files = [(self.policy, policy), (newest, checkpoint.encode())]
        for path, data in files if checkpoint.steps else reversed(files):
            write_whole(path, data)
        older = [path for path in self._saved() if path < newest]
        for path in older[KEPT_CHECKPOINTS - 1 :]:
            with contextlib.suppress(OSError):
                path.unlink()

    def save_snapshot(self, steps: int, policy: bytes) -> None:
        write_whole(self.path / "snapshots" / _file_name(steps), policy)

    def keep_policy(self) -> None:
        """Copy the policy, which further training will replace, among the snapshots."""
        if self.policy.is_file() and (saved := self._saved()):
            kept = self.path / "snapshots" / saved[0].name
            if not kept.exists():
                write_whole(kept, read_bytes(self.policy, "policy", tensor_files.MAX_BYTES))

    def last_good_checkpoint(self) -> Checkpoint | None:
        """None if the run was stopped before it had learned anything."""
        if not (saved := self._saved()) and self.policy.exists():
            raise CardrlError(
                f"{self.path} has a policy but no checkpoint, so it cannot be resumed. To train on "
                f"from that policy, start a new run with --set start_from={self.policy}"
            )
        for path in saved:
            try:
                if _file_name((checkpoint := Checkpoint.read(path)).steps) != path.name:
                    raise CardrlError(f"{path} is damaged: its steps are not those of its name")
            except CardrlError as error:
                if path == saved[-1]:
                    raise
                warnings.warn(f"{error}; trying the one before", stacklevel=2)
            else:
                return checkpoint
        return None

    def _saved(self) -> list[Path]:
        return sorted(self._checkpoints.glob("*.safetensors"), reverse=True)


def _file_name(steps: int) -> str:
    return f"{steps:015}.safetensors"
