import functools
import os
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import psutil
import pytest

import cardrl
from cardrl.common import user_code
from cardrl.common.jobs import count_jobs, require_copyable, run_jobs

TASK = """
import os, warnings
from threadpoolctl import threadpool_info

class Task:
    def __call__(self, number):
        print("noise")
        warnings.warn("careful")
        return number, os.getpid(), os.getcwd(), {each["num_threads"] for each in threadpool_info()}
"""


def workers():
    """joblib also keeps a small process that cleans up after them."""
    children = psutil.Process().children()
    return [each for each in children if "LokyProcess" in " ".join(each.cmdline())]


def test_workers_run_a_users_file_with_one_thread_and_then_end(capfd, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    Path("mine.py").write_text(TASK)
    task = user_code.load("mine.py:Task")()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        warnings.simplefilter("ignore", DeprecationWarning)  # Of fork, in an old joblib.
        answers = list(run_jobs([functools.partial(task, number) for number in range(5)], 2))
    numbers, processes, folders, threads = zip(*answers, strict=True)
    assert numbers == (0, 1, 2, 3, 4) and os.getpid() not in processes
    assert set(folders) == {str(Path.cwd())} and set.union(*threads) == {1}
    assert [str(warning.message) for warning in caught] == ["careful"]
    assert not capfd.readouterr().out and not any(map(psutil.pid_exists, processes))


@pytest.mark.slow
def test_a_worker_that_dies_is_an_error_and_leaves_no_process():
    with pytest.raises(cardrl.CardrlError, match="process died"):
        list(run_jobs([functools.partial(os._exit, 1)] * 2, 2))
    assert not workers()


@pytest.mark.slow
def test_workers_end_when_their_parent_is_killed():
    Path("script.py").write_text(
        "import os, time\nfrom cardrl.common.jobs import run_jobs\n"
        "list(run_jobs([lambda: os.write(2, b'%d\\n' % os.getpid()) and time.sleep(99)] * 2, 2))"
    )
    with subprocess.Popen([sys.executable, "script.py"], stderr=subprocess.PIPE) as parent:
        busy = [parent.stderr.readline() for _ in range(2)]
        parent.kill()
        rest = parent.communicate(timeout=60)[1]  # The pipe closes when the last worker has ended.
    assert len(set(map(int, busy))) == 2 and b"Traceback" not in rest


def test_bad_numbers_of_jobs_and_what_cannot_be_copied_are_refused():
    assert 1 <= count_jobs(-1) <= os.cpu_count() and count_jobs(3) == 3
    for jobs in (0, -2, 1.5, True, "2", None, 10**6):
        with pytest.raises(cardrl.CardrlError, match="jobs, unless it is -1"):
            count_jobs(jobs)
    with pytest.raises(cardrl.CardrlError, match=r"Mine cannot be copied .* jobs=1"):
        require_copyable("Mine", threading.Lock())
