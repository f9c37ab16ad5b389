"""Compiling ahead, caches that can only be read, and removing old cache folders."""

import ast
import errno
import importlib.util
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest

import cardrl
from cardrl.core.registry import GAMES, get_game
from cardrl.engine import cache, jit
from cardrl.engine.kernels import INT, KernelSet
from tests.helpers import ROOT

LONG_AGO = time.time() - (cache.KEEP_DAYS + 1) * 24 * 3600
OURS = ("kernel-00ff.seal", "kernel.lock", "engine_00ff/kernels.kernel-7.py311.nbi")


@pytest.fixture
def root(monkeypatch, tmp_path):
    monkeypatch.setenv("CARDRL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def folder(root, name, files=OURS, used=LONG_AGO, source=None):
    texts = dict.fromkeys(files, "")
    if source is not None:
        texts["origin.json"] = json.dumps(cache.Sources("game", source).checksums)
    for file, text in texts.items():
        (path := root / name / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (used, used))
    return root / name


def test_only_our_own_abandoned_folders_are_removed(root, tmp_path):
    sources = [tmp_path / f"{name}.py" for name in ("installed", "upgraded", "uninstalled")]
    for source in sources:
        source.write_text("old")
    names = (f"skyjo-v0-{number:016x}" for number in range(99))
    gone = [folder(root, next(names), source=source) for source in sources[1:]]
    kept = [
        folder(root, next(names), source=sources[0]),
        folder(root, next(names), source=sources[2], used=time.time()),
        folder(root, next(names)),
        folder(root, next(names), (*OURS, "notes.txt"), source=sources[2]),
        folder(root, "engine_" + "0" * 40),
        root / next(names),
    ]
    kept[-1].symlink_to(folder(tmp_path, next(names), source=sources[2]))
    sources[1].write_text("new")
    sources[2].unlink()

    assert cache.claim(fresh := cache.Sources("game"))
    assert set(root.iterdir()) == {*kept, cache.folder_of(fresh)}
    assert not any(path.exists() for path in gone) and all(any(path.iterdir()) for path in kept)


SAMPLE = """
import cardrl, numpy as np
print(cardrl.load_agent("random", "skyjo").act(None, np.ones((9, 26))))
"""


def run(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_to_is_still_read(root):
    expected, said = run(SAMPLE)
    assert "compiling skyjo-v0: random" in said
    (origin,) = root.glob("*/origin.json")
    origin.unlink()
    origin.mkdir()  # Permissions would not stop a test that runs as root.
    assert run(SAMPLE) == (expected, "")


def double(number):
    return 2 * number


def test_a_kernel_is_compiled_under_a_lock_and_loaded_without_one(root, monkeypatch):
    sources = cache.Sources("game")
    other = filelock.FileLock(cache.folder_of(sources) / "game_double.lock", timeout=0)
    real = jit._compile
    was_locked = []

    def spy(*arguments):
        try:
            with other:
                was_locked.append(False)
        except filelock.Timeout:
            was_locked.append(True)
        return real(*arguments)

    monkeypatch.setattr(jit, "_compile", spy)
    for cached in (False, True):
        assert jit.is_cached(sources, "double") == cached
        assert jit.kernel(sources, "double", double, INT)(4) == 8
    assert was_locked == [True, False]


@pytest.mark.filterwarnings("ignore:flock not supported")
@pytest.mark.parametrize(
    "code", [errno.ENOSYS, errno.ENOLCK, errno.EAGAIN], ids=errno.errorcode.get
)
def test_a_lock_that_cannot_be_had_does_not_stop_the_caching(code, root, monkeypatch):
    """File systems without locks give the first two errors, and a stuck holder the third."""

    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", refuse)
    monkeypatch.setattr(cache, "LOCK_SECONDS", 0)
    sources = cache.Sources("game")
    assert jit.kernel(sources, "double", double, INT)(4) == 8
    assert jit.is_cached(sources, "double")


def no_home(_name):
    raise RuntimeError("could not determine the home directory")


@pytest.mark.parametrize("usual", [no_home, lambda name: Path("~/.cache", name)])
def test_without_a_home_folder_kernels_compile_uncached(usual, monkeypatch, tmp_path, cli):
    for name in ("CARDRL_CACHE_DIR", "NUMBA_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", usual)
    monkeypatch.setattr(cache, "folder_of", cache.folder_of.__wrapped__)
    assert jit.kernel(cache.Sources("game"), "double", lambda x: 2 * x, INT)(4) == 8
    assert "set CARDRL_CACHE_DIR" in cli("compile", status=2).err
    assert not any(tmp_path.iterdir())


def test_all_that_is_compiled_comes_from_hashed_files():
    """Machine code from any other file would go stale in silence, and so would its constants."""
    hashed = {name: set(map(Path, get_game(name).sources.checksums)) for name in GAMES}
    checked = 0
    for file in [*(ROOT / "cardrl").rglob("*.py"), *(ROOT / "baselines").rglob("*.py")]:
        text = file.read_text("utf-8")
        if not re.search(r"@(compiled|inlined|intrinsic)\b|\bkernel\(", text):
            continue
        game = next((name for name in GAMES if name in file.relative_to(ROOT).parts), None)
        allowed = hashed[game] if game else set.intersection(*hashed.values())
        if not game and re.search(r'Sources\("\w+", Path\(__file__\)\)', text):
            allowed = set(map(Path, cache.Sources("own kernels", file).checksums))
        assert file in allowed
        assert game or "@compiled" not in text, f"{file} is shared, so it must use `inlined`"
        for node in ast.walk(ast.parse(text)):
            ours = isinstance(node, ast.ImportFrom) and node.module.startswith("cardrl")
            if ours and any(each.name.isupper() for each in node.names):
                assert Path(importlib.util.find_spec(node.module).origin) in allowed, file
        checked += 1
    assert checked > 20


SPY = """
from cardrl.engine import jit
real = jit._compile
jit._compile = lambda kernel, types: print(kernel.__qualname__) or real(kernel, types)
"""
EVERYTHING = """
import cardrl
for game, rules in (("skyjo", {}), ("kaboo", {}), ("kaboo", {"memory": "none"})):
    for encoding in ({}, {"encoding": "cards"}):
        env, batch = cardrl.env(game, **rules, **encoding), cardrl.batch(game, **rules, **encoding)
        env.reset(options={"decks": [[]]})
        env.step(env.resample("player_0").last()[0]["action_mask"].argmax())
        batch.reset()
        batch.step(batch.sample_actions())
tables = cardrl.SelfPlay("kaboo", 2, transitions=True)
tables.step(tables.reset().action_mask.argmax(axis=1))
cardrl.advantages([[0]], [[0.0]], [[[0.0, 0.0]]], [[False]])
from cardrl_baselines.rollouts.sampling import sampling_kernel
sampling_kernel()
for game in cardrl.GAMES:
    agents = ["random", "greedy", "search:16", "master:deep"]
    cardrl.tournament(game, agents, 2, rounds=1, turn_limit=2, judge="master")
"""


@pytest.mark.slow
def test_compiling_ahead_covers_every_kernel_that_is_used():
    """Other tests fill the cache too, so it is not enough that nothing compiles afterwards."""
    ahead = "from cardrl.cli import main; main(['compile', '--jobs', '1'])"
    said, _ = run(SPY + ahead + "; print('then')" + EVERYTHING)
    compiled, later = said.split("then\n")
    assert f"skyjo-v0, kaboo-v0 in {cache.root()}" in compiled
    assert "sampling_sample" in compiled and not later


FIRST_COMMAND = """
from cardrl.cli import compile, main
from cardrl.engine.kernels import KernelSet

def run_jobs(tasks, jobs):
    print("jobs", jobs)
    yield from (task() for task in tasks)
    print("then")

KernelSet.is_cached = lambda *_: False
compile.run_jobs = run_jobs
compile.count_jobs = lambda _: 64
main("eval kaboo Expert greedy --games 2 --json".split())
"""


def test_a_first_match_compiles_all_its_parts_side_by_side_and_no_others():
    ahead, later = run(SPY + FIRST_COMMAND)[0].split("then\n")
    kernels = "move_rows observe_rows_features_tracked expert greedy start first_illegal"
    assert ahead.splitlines() == ["jobs 6", *(f"kaboo_v0_{name}" for name in kernels.split())]
    assert json.loads(later)["games"] == 2


@pytest.mark.parametrize(
    ("words", "status", "cached", "writable"),
    [
        ("greedy random", 0, True, True),
        ("greedy random", 0, False, False),
        ("greedy randon", 2, False, True),
        ("greedy random --rule colour=red", 2, False, True),
    ],
    ids=["warm", "read-only", "misspelt", "bad rule"],
)
def test_no_process_starts_where_it_would_gain_nothing(
    cli, monkeypatch, words, status, cached, writable
):
    cardrl.evaluate("kaboo", "greedy", "random", 2)
    monkeypatch.setattr(KernelSet, "is_cached", lambda *_: cached)
    monkeypatch.setattr(cache, "claim", lambda _: writable)
    monkeypatch.setattr("cardrl.cli.compile.run_jobs", lambda *_: pytest.fail("it ran jobs"))
    cli("tournament", "kaboo", *words.split(), "--games", 2, status=status)


def test_compiling_ahead_refuses_an_unknown_game(cli):
    assert "Did you mean 'kaboo'" in cli("compile", "kabo", status=2).err
