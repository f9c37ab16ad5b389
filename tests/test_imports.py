"""What importing costs, what works without the extras, and the compile cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cardrl

HEAVY = ("torch", "PIL", "pygame", "matplotlib", "cardrl_baselines", "cardrl.render.ansi")


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **options)


def test_playing_loads_neither_torch_nor_a_renderer():
    script = (
        f"import sys, cardrl; cardrl.env('kaboo').reset(); print(set(sys.modules) & set({HEAVY}))"
    )
    assert python(script, check=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("missing", "use", "extra"),
    [
        ("torch", "sys.exit(main(['train', 'skyjo']))", "train"),
        ("torch", "sys.exit(main(['eval', 'skyjo', 'champion', 'greedy']))", "train"),
        (
            "PIL",
            "env = cardrl.env('skyjo', render_mode='rgb_array'); env.reset(); env.render()",
            "render",
        ),
        ("sb3_contrib", "import cardrl_baselines.sb3", "sb3"),
    ],
)
def test_a_missing_extra_says_what_to_install(missing, use, extra):
    if extra == "sb3":
        pytest.importorskip("torch")
    run = python(
        f"import sys, cardrl; from cardrl.cli import main; sys.modules[{missing!r}] = None; {use}"
    )
    assert run.returncode != 0 and f'pip install ".[{extra}]"' in run.stderr.splitlines()[-1]


SAMPLE = """
import numpy as np, cardrl
print(cardrl.load_agent("random", "skyjo").act(None, np.ones((20, 26))).tolist())
"""


def test_the_cache_serves_a_read_only_install_and_many_processes_and_is_never_stale():
    package = Path(
        shutil.copytree(
            Path(cardrl.__file__).parent, "cardrl", ignore=shutil.ignore_patterns("__pycache__")
        )
    )
    files, variables = (
        set(package.rglob("*")),
        {"CARDRL_CACHE_DIR": "cache", "PYTHONDONTWRITEBYTECODE": "1"},
    )
    options = {"env": os.environ | variables, "text": True}
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    racing = [subprocess.Popen([sys.executable, "-c", SAMPLE], **options) for _ in range(2)]
    (first, one_said), (second, other_said) = (process.communicate() for process in racing)
    assert (one_said + other_said).count("compiling skyjo") == 1
    warm = python(SAMPLE, env=options["env"], check=True)
    assert first == second == warm.stdout and "compiling" not in warm.stderr
    assert set(package.rglob("*")) == files

    helper = package / "engine/rng.py"  # The kernel itself is in another file.
    helper.write_text(helper.read_text().replace("np.uint64(31)", "np.uint64(1)"))
    changed = python(SAMPLE, env=options["env"], check=True)
    assert changed.stdout != first and "compiling skyjo" in changed.stderr

    nowhere = python(SAMPLE, env=options["env"] | {"CARDRL_CACHE_DIR": os.devnull}, check=True)
    assert nowhere.stdout == changed.stdout and "set CARDRL_CACHE_DIR" in nowhere.stderr


def test_damaged_cache_files_are_compiled_again():
    variables = os.environ | {"CARDRL_CACHE_DIR": "cache"}
    expected = python(SAMPLE, env=variables, check=True).stdout
    (index,), (code,) = (Path("cache").rglob(pattern) for pattern in ("*.nbi", "*.nbc"))
    machine_code = code.read_bytes()
    for file, damaged in (
        (code, machine_code[:1000] + bytes(4096) + machine_code[5096:]),
        (index, b""),
    ):
        file.write_bytes(damaged)
        mended = python(SAMPLE, env=variables, check=True)
        assert mended.stdout == expected and "compiling skyjo" in mended.stderr
    assert python(SAMPLE, env=variables, check=True).stderr == ""


USERS_OWN = """
import numba
def own(values):
    return (values * 2).sum()
own = numba.njit(own)
print(own(np.ones(3)), hasattr(own, "py_func"), int(numba.config.OPT), numba.config.LOOP_VECTORIZE)
"""


def test_disabling_numba_affects_only_the_users_own_functions():
    variables = os.environ | {"CARDRL_CACHE_DIR": "cache", "NUMBA_DISABLE_JIT": "1"}
    cold, warm = (python(SAMPLE + USERS_OWN, env=variables, check=True).stdout for _ in range(2))
    usual = cardrl.load_agent("random", "skyjo").act(None, [[1] * 26] * 20).tolist()
    assert cold == warm == f"{usual}\n6.0 False 3 1\n"


def test_the_users_own_code_is_compiled_at_numbas_own_level():
    """Numba makes one target machine for a process, with the level that is set at that time."""
    spy = """
from llvmlite.binding import Target
make = Target.create_target_machine
def spy(self, **options):
    print("level", int(options.get("opt", -1)))
    return make(self, **options)
Target.create_target_machine = spy
"""
    lines = python(spy + SAMPLE, check=True).stdout.splitlines()
    assert "level 3" in lines and "level 2" not in lines
