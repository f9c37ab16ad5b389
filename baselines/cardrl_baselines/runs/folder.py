"""A run's folder: its config, checkpoints and policies."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import filelock
import numpy as np

from cardrl.agents.policy_files import POLICY_FILE, SavedPolicy
from cardrl.common import tensor_files
from cardrl.common.files import PathLike, as_path, read_bytes, writable_folder, write_whole
from cardrl.errors import CardrlError, warn
from cardrl_baselines.policy import CODE_FOLDER, ORIGIN_FILE, NetworkCode
from cardrl_baselines.runs.checkpoints import Checkpoint
from cardrl_baselines.runs.config import Config
from cardrl_baselines.runs.config_files import load_config

RUNS = Path("runs")
CONFIG_FILE = "config.toml"
SOURCE_FILE = "source.toml"
LOCK_FILE = ".lock"
KEPT_CHECKPOINTS = 2
_PARTIAL = f".{'[0-9a-f]' * 12}.partial"
"""What `write_whole` leaves behind if it is killed."""
_DESKTOP_FILES = (".ds_store", "._.ds_store", "desktop.ini", "thumbs.db", ".directory")
"""What the file managers of macOS, Windows and KDE put into a folder that they show."""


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


def latest_run_path(name: str) -> Path | None:
    return RUNS / f"{name}-{max(numbers)}" if (numbers := _numbers(name)) else None


class RunFolder:
    """It touches only the files that a run writes."""

    def __init__(self, path: PathLike) -> None:
        self.path = as_path(path)
        self.policy = self.path / POLICY_FILE
        self.best = self.path / "best.safetensors"
        self._checkpoints = self.path / "checkpoints"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        lock = self._lock()
        try:
            for folder in (".", "checkpoints", "snapshots", CODE_FOLDER):
                for partial in (self.path / folder).glob(_PARTIAL):
                    partial.unlink()
            yield
        finally:
            lock.release()

    def _lock(self) -> filelock.BaseFileLock:
        """The system's lock, which ends with the process, or else a file that says it is in use."""
        path = writable_folder(self.path) / LOCK_FILE
        try:
            try:
                (lock := filelock.FileLock(path)).acquire(timeout=0)
                if not isinstance(lock, filelock.SoftFileLock):
                    return lock
                lock.release()  # The next process's fallback would delete this one's file.
            except (OSError, NotImplementedError) as error:
                if isinstance(error, filelock.Timeout):
                    raise
            (soft := filelock.SoftFileLock(path.with_suffix(".soft"))).acquire(timeout=0)
        except filelock.Timeout as error:
            raise CardrlError(
                f"{self.path} is in use: another process holds {error.lock_file}"
            ) from None
        return soft

    def is_unused(self) -> bool:
        """It is missing or empty, or a run was killed in it before it had written its config."""
        first = self._checkpoints / _file_name(0)
        files = (*self.path.glob("*"), *self._checkpoints.glob("*"))
        return all(
            file in (first, self._checkpoints) or file.stem == LOCK_FILE or file.match(_PARTIAL)
            for file in files
            if file.name.casefold() not in _DESKTOP_FILES
        )

    def require_unused(self, advice: str = "") -> None:
        """Raise unless a new run can be written here. `advice` is for a folder that holds a run."""
        if any(0xD800 <= ord(letter) <= 0xDFFF for letter in str(self.path)):
            raise CardrlError(f"the name of a run's folder must be UTF-8, not {str(self.path)!a}")
        if self.holds_a_run():
            raise CardrlError(
                f"{self.path} holds a run, and a run is never overwritten: "
                f"choose another folder{advice}"
            )
        if not self.is_unused():
            raise CardrlError(
                f"{self.path} is not empty and holds no run, and its files are never overwritten: "
                "choose a new or empty folder"
            )

    def holds_a_run(self) -> bool:
        """A config alone is no run: a person may have written it."""
        return (self.path / CONFIG_FILE).is_file() and bool(self._saved() or self.policy.exists())

    def config(self) -> Config:
        return load_config(self.path.absolute() / CONFIG_FILE)

    def source(self) -> Config | None:
        """The config file as it was when last given on the command line, without its flags."""
        path = self.path.absolute() / SOURCE_FILE
        return load_config(path) if path.is_file() else None

    def save_setup(self, config: Config, source: Config | None, code: NetworkCode | None) -> None:
        """A config that says the same already is left alone, with any comments."""
        if not self.holds_a_run() or self.config() != config:
            write_whole(self.path / CONFIG_FILE, config.as_toml())
        if source is not None:
            write_whole(self.path / SOURCE_FILE, source.as_toml())
        if code is not None:
            copy = self.path / CODE_FOLDER / code.file.name
            if copy.is_file() and (old := NetworkCode(copy, copy.read_bytes())).text != code.text:
                write_whole(copy.with_name(old.earlier_name()), old.text)  # Snapshots play from it.
            write_whole(copy, code.text)
            write_whole(self.path / ORIGIN_FILE, os.fsencode(code.file))

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        write_whole(newest := self._checkpoints / _file_name(checkpoint.steps), checkpoint.encode())
        older = [path for path in self._saved() if path < newest]
        for path in older[KEPT_CHECKPOINTS - 1 :]:
            with contextlib.suppress(OSError):
                path.unlink()

    def save_snapshot(self, steps: int, policy: SavedPolicy, data: bytes) -> Path:
        """Write `data`, the policy's file. Other weights at these steps are never overwritten."""
        path = first = self.path / "snapshots" / _file_name(steps)
        for number in itertools.count(2):
            if not path.exists():
                write_whole(path, data)
                break
            with contextlib.suppress(CardrlError):
                if _same_weights(SavedPolicy.read(path), policy):
                    break
            path = first.with_stem(f"{first.stem}-{number}")
        return path

    def has_a_good_policy(self) -> bool:
        try:
            return bool(SavedPolicy.read(self.policy))
        except CardrlError:
            return False

    def keep_policy(self, resumed: SavedPolicy) -> None:
        """Copy the policy among the snapshots, before training from `resumed` replaces it."""
        policy = SavedPolicy.read(self.policy)
        is_later = not _same_weights(policy, resumed)
        if is_later or resumed.facts["steps"]:
            steps = policy.facts.get("steps", int(self._saved()[0].stem))  # Older ones do not say.
            data = read_bytes(self.policy, "policy", tensor_files.MAX_BYTES)
            kept = self.save_snapshot(steps, policy, data)
            if is_later:
                warn(f"the run goes on from before its last policy, which is kept as {kept}")

    def last_good_checkpoint(self) -> Checkpoint:
        if not (saved := self._saved()):
            raise CardrlError(
                f"{self.path} has a policy but no checkpoint, so it cannot be resumed. To train on "
                f"from that policy, start a new run with --set start_from={self.policy}"
            )
        for path in saved[:-1]:
            try:
                return _read_checkpoint(path)
            except CardrlError as error:
                warn(f"{error}; trying the one before")
        return _read_checkpoint(saved[-1])

    def _saved(self) -> list[Path]:
        return sorted(self._checkpoints.glob(f"{'[0-9]' * 15}.safetensors"), reverse=True)


def _read_checkpoint(path: Path) -> Checkpoint:
    if _file_name((checkpoint := Checkpoint.read(path)).steps) != path.name:
        raise CardrlError(f"{path} is damaged: its steps are not those of its name")
    return checkpoint


def _same_weights(one: SavedPolicy, other: SavedPolicy) -> bool:
    return one.weights.keys() == other.weights.keys() and all(
        np.array_equal(weight, other.weights[name]) for name, weight in one.weights.items()
    )


def _file_name(steps: int) -> str:
    return f"{steps:015}.safetensors"
