"""Training several seeds at once, each in a process of its own.

The processes share a small file of numbers: each run's progress, and then a flag that stops them.
Only the parent heeds signals. It sets the flag, and waits until every run has saved.
"""

import functools
import os
import signal
import sys
import tempfile
import threading
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import torch

from cardrl.common.jobs import run_jobs
from cardrl.common.progress import progress_bar
from cardrl.errors import CardrlError, printable
from cardrl_baselines.runs.config import Config
from cardrl_baselines.runs.folder import RunFolder
from cardrl_baselines.runs.reporter import BAR_FORMAT
from cardrl_baselines.trainer import held_signals, train_in

STOP = -1
"""The flag's place in the shared file."""


class PlannedRun(NamedTuple):
    folder: RunFolder
    config: Config
    source: Config | None
    """The config file without the command's flags, which is kept with the run."""


def train_side_by_side(runs: list[PlannedRun], resume: bool, jobs: int) -> list[bool]:
    """Whether each run had work to do. A signal, or an error in one, saves and stops them all."""
    caught = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        file = Path(folder, "shared")
        shared = np.memmap(file, float, "w+", shape=len(runs) + 1)

        def stop(number: int) -> None:
            caught.append(number)
            shared[STOP] = 1

        tasks = [
            functools.partial(_train_one, run, resume, index, file, os.getpid())
            for index, run in enumerate(runs)
        ]
        done = threading.Event()
        (bar := threading.Thread(target=_show_progress, args=(shared[:STOP], done))).start()
        try:
            with held_signals(stop):
                answers = list(run_jobs(tasks, jobs))
        except CardrlError:
            if not caught:  # Else the signal has ended a process that was still starting.
                raise
            answers = []
        finally:
            done.set()
            bar.join()
    for answer in answers:
        if isinstance(answer, Exception):
            raise answer
    if caught:
        signal.raise_signal(caught[0])
    return list(map(bool, answers))


def _show_progress(progress: np.ndarray, done: threading.Event) -> None:
    with progress_bar(1, "", True, desc=f"{len(progress)} seeds", bar_format=BAR_FORMAT) as bar:
        while not done.wait(0.2):
            bar.update(float(progress.mean()) - bar.n)


def _train_one(
    run: PlannedRun, resume: bool, index: int, file: Path, parent: int
) -> bool | Exception:
    """An error is returned, since raising it would kill the other runs before they have saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # A warning must not wait until the run is over.
    warnings.showwarning = lambda text, *_: print(f"cardrl: {printable(text)}", file=sys.stderr)
    shared = np.memmap(file, float)

    def note(row: dict[str, float]) -> None:
        shared[index] = run.config.progress(int(row["steps"]), row["seconds"])

    def should_stop() -> bool:
        return bool(shared[STOP]) or not psutil.pid_exists(parent)

    if should_stop():
        return False
    try:
        if run.config.device != "cpu" and torch.cuda.is_available():
            torch.cuda.set_device(index % torch.cuda.device_count())
        worked = train_in(
            run.folder, run.config, resume, False, run.source, note, should_stop=should_stop
        )
    except Exception as error:
        shared[STOP] = 1
        if isinstance(error, CardrlError):
            return CardrlError(f"{run.folder.path.name}: {error}")
        return RuntimeError(f"{run.folder.path} failed:\n{traceback.format_exc()}")
    shared[index] = shared[index] if worked else 1
    return worked
