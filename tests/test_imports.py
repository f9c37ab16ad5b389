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
    options = {"env": os.environ | variables, "stdout": subprocess.PIPE, "text": True}
    racing = [subprocess.Popen([sys.executable, "-c", SAMPLE], **options) for _ in range(2)]
    first, second = (process.communicate()[0] for process in racing)
    warm = python(SAMPLE, env=options["env"], check=True)
    assert first == second == warm.stdout and "compiling" not in warm.stderr
    assert set(package.rglob("*")) == files

    helper = package / "engine/rng.py"  # The kernel itself is in another file.
    helper.write_text(helper.read_text().replace("np.uint64(31)", "np.uint64(1)"))
    changed = python(SAMPLE, env=options["env"], check=True)
    assert changed.stdout != first and "compiling skyjo" in changed.stderr

    nowhere = python(SAMPLE, env=options["env"] | {"CARDRL_CACHE_DIR": os.devnull}, check=True)
    assert nowhere.stdout == changed.stdout and "set CARDRL_CACHE_DIR" in nowhere.stderr
