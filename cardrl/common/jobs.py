"""Running tasks side by side, in the worker processes of joblib."""

import contextlib
import functools
import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

import psutil

from cardrl.common.checks import check_int
from cardrl.errors import CardrlError, warn

Answer = TypeVar("Answer")

MAX_JOBS = 1024


def count_jobs(jobs: object) -> int:
    """A checked number of jobs. -1 stands for every core that this process may use."""
    if isinstance(jobs, Integral) and jobs == -1:
        import joblib

        return int(joblib.cpu_count())
    return check_int("jobs, unless it is -1 for every core,", jobs, 1, MAX_JOBS)


def require_copyable(name: str, value: object) -> None:
    """Refuse by `name`, before any work starts, what cannot be sent to a worker."""
    try:
        _pickled(value)
    except Exception as error:
        raise CardrlError(
            f"{name} cannot be copied to another process, so it needs jobs=1: "
            f"{type(error).__name__}: {error}"
        ) from error


def run_jobs(tasks: Iterable[Callable[[], Answer]], jobs: int) -> Iterator[Answer]:
    """Each task's answer, in order. One job runs them in this process.

    With more, each task runs as a copy, so nothing that it changes comes back. It has one thread,
    and what it prints goes to standard error. Each distinct warning is repeated here, once. An
    error ends all the workers, and so do Ctrl-C, the end of this process and the last answer.
    """
    if jobs == 1:
        yield from (task() for task in tasks)
        return
    import joblib
    from joblib.externals.loky import get_reusable_executor

    calls = (
        joblib.delayed(_run)(_pickled(task), os.getpid(), Path.cwd(), sys.path) for task in tasks
    )
    warned = set()
    try:
        for answer, messages in joblib.Parallel(jobs, batch_size=1, return_as="generator")(calls):
            for message in messages:
                if message not in warned:
                    warned.add(message)
                    warn(message)
            yield answer
    except BrokenExecutor as error:
        raise CardrlError("a job's process died. If memory ran out, use fewer jobs") from error
    # A worker that was kept would hold its memory, and its copy of any module edited meanwhile.
    get_reusable_executor(reuse=True).shutdown()


def _pickled(value: object) -> bytes:
    """A worker cannot import a file that `user_code` ran, so its classes are sent whole."""
    import cloudpickle

    for name, module in list(sys.modules.items()):
        if name.startswith("cardrl_user_"):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(value))


@functools.cache
def _end_with_parent() -> None:
    """joblib's workers would play on after their parent was killed."""
    parent = psutil.Process(os.getppid())

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run(
    pickled: bytes, caller: int, folder: Path, import_path: list[str]
) -> tuple[Any, list[str]]:
    import cloudpickle
    from threadpoolctl import threadpool_limits

    if os.getppid() == caller:
        _end_with_parent()
    with contextlib.suppress(FileNotFoundError):  # A cluster's other machines may not have it.
        os.chdir(folder)
    sys.path += [entry for entry in import_path if entry not in sys.path]
    with contextlib.redirect_stdout(sys.stderr):
        try:
            task = cloudpickle.loads(pickled)
        except Exception as error:
            raise CardrlError(
                f"another process cannot load this job, so it needs jobs=1: "
                f"{type(error).__name__}: {error}"
            ) from error
        with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
            return task(), [str(warning.message) for warning in caught]
