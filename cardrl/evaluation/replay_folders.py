"""Folders of replays: filling one with a match's games, and finding the replays in one."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from cardrl.common.files import PathLike, as_path, read_json, writable_folder
from cardrl.core.replay_file import MAX_BYTES
from cardrl.errors import CardrlError

BYTES_A_REPLAY = 4096
MATCH_FILES = "deal*-seat*.json"
UNFINISHED = "UNFINISHED"
"""The empty file that lies in a folder until its match has ended."""
_REPORTS = ("cardrl-tournament", "cardrl-comparison", "cardrl-review")


@contextlib.contextmanager
def filling(path: PathLike, games: int) -> Iterator[Path]:
    """Claim a folder for a match of so many games. It stays marked unless the match ends."""
    folder = writable_folder(path)
    if any(folder.glob(MATCH_FILES)):
        raise CardrlError(f"{folder} already holds replays of a match: choose another folder")
    if (needed := games * BYTES_A_REPLAY) > (free := shutil.disk_usage(folder).free):
        raise CardrlError(
            f"{games:,} replays would need {needed / 2**20:,.0f} MiB in {folder}, "
            f"but only {free / 2**20:,.0f} MiB is free"
        )
    mark = folder / UNFINISHED
    try:
        mark.touch(exist_ok=False)
    except FileExistsError:
        raise CardrlError(
            f"another match is using {folder}. If that one was killed, delete {mark}"
        ) from None
    try:
        yield folder
    except BaseException:
        if not any(folder.glob(MATCH_FILES)):
            mark.unlink(missing_ok=True)
        raise
    mark.unlink(missing_ok=True)


def require_finished(folders: Iterable[Path]) -> None:
    for folder in folders:
        if os.path.exists(mark := folder / UNFINISHED):  # noqa: PTH110 (never raises)
            raise CardrlError(
                f"the match in {folder} has not finished. Short games end first, so its replays "
                f"are no fair sample. To use them anyway, delete {mark}"
            )


def replay_files(file_or_folder: PathLike) -> list[Path]:
    path = as_path(file_or_folder)
    if not os.path.isdir(path):  # noqa: PTH112 (pathlib's raises for a name that is too long)
        return [path]
    require_finished([path])
    # Hidden files, such as the `._game.json` that macOS leaves beside a copy, are not replays.
    files = (file for file in path.glob("[!.]*") if file.suffix.lower() == ".json")
    found = sorted(file for file in files if file.match(MATCH_FILES) or not _is_report(file))
    if not found:
        raise CardrlError(f"{path} holds no replays: they are files that end in .json")
    return found


def _is_report(file: Path) -> bool:
    """Whether it is the JSON of one of cardrl's commands. That of `eval` has no `format`."""
    try:
        data = read_json(file, "replay", MAX_BYTES)
    except CardrlError:
        return False
    return isinstance(data, dict) and (data.get("format") in _REPORTS or "win_rate_ci" in data)
