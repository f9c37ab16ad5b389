"""One test for each use of Numba that it does not document. `cardrl.engine.jit` lists them."""

from pathlib import Path

import numba
import numpy as np
import pytest

from cardrl.engine import cache, intrinsics, simd
from cardrl.engine.jit import Sources, kernel, unchecked
from cardrl.engine.kernels import INT, INTS, ROW, ROWS


@pytest.fixture
def sources(monkeypatch, tmp_path):
    monkeypatch.setenv("CARDRL_CACHE_DIR", str(tmp_path))
    return Sources("test")


def doubled(number):
    return 2 * number


def test_kernels_count_no_references(sources):
    with pytest.raises(Exception, match="NRT"):
        kernel(sources, "allocate", lambda size: np.empty(size).size, INT)


def test_an_unchecked_kernel_is_its_bare_entry_point(sources):
    entry = unchecked(kernel(sources, "doubled", doubled, INT))
    assert type(entry) is type(len) and entry(21) == 42


def test_our_settings_reach_the_compiler_and_are_then_undone(sources):
    def total(numbers):
        result = 0
        for index in range(len(numbers)):
            result += numbers[index]
        return result

    names = ("LOOP_VECTORIZE", "OPT", "CACHE_DIR", "DISABLE_JIT")
    before = [getattr(numba.config, name) for name in names]
    ours = kernel(sources, "total", total, INTS)
    assert [getattr(numba.config, name) for name in names] == before
    assert Path(ours.stats.cache_path).parent == cache.folder_of(sources)
    usual = numba.njit((INTS,))(total)
    assert [" x i64>" in f.inspect_llvm((INTS,)) for f in (ours, usual)] == [False, True]


def test_numbas_slp_pass_which_can_miscompile_stays_off(sources):
    def four(row):
        row[0] += 1
        row[1] += 1
        row[2] += 1
        row[3] += 1

    assert " x float>" not in kernel(sources, "four", four, ROW).inspect_llvm((ROW,))


def test_a_dispatcher_compiles_one_signature_and_then_no_other(sources):
    dispatcher = kernel(sources, "doubled", doubled, INT)
    assert dispatcher.signatures == [(INT,)], "Dispatcher.compile has changed"
    with pytest.raises(TypeError, match="No matching definition"):
        dispatcher(np.ones(2))


def test_an_intrinsic_can_prefer_literals():
    @numba.extending.intrinsic(prefer_literal=True)
    def is_literal(_context, name):
        answer = isinstance(name, numba.types.StringLiteral)
        return numba.boolean(name), lambda context, *_: context.get_constant(numba.boolean, answer)

    assert numba.njit(lambda: is_literal("field"))()


def test_numbas_version_is_in_a_file_that_we_hash(sources):
    (file,) = (Path(name) for name in sources.checksums if name.endswith("_version.py"))
    assert numba.__version__ in file.read_text()


def test_the_seal_covers_every_file_that_numba_caches(sources):
    kernel(sources, "doubled", doubled, INT)
    assert kernel(sources, "doubled", doubled, INT).stats.cache_hits
    files = list(cache.folder_of(sources).glob("*/*"))
    assert len(files) == 2
    for file in files:
        file.write_bytes(file.read_bytes() + b"damage")
        again = kernel(sources, "doubled", doubled, INT)
        assert again.stats.cache_misses and again(21) == 42


PAIR = np.dtype([("first", np.float32), ("rest", np.float32, (7,))], align=True)
SMALL = np.dtype([("a", np.int8, (7,)), ("b", np.int8, (7,)), ("c", np.int32, (6,))], align=True)
load_eight, load_all = simd.loader(8), simd.loader(simd.LANES)


def use_every_intrinsic(records, rows, results):
    record, row = records[0], rows[0]
    intrinsics.copy_to(record.b, record.a, 5)
    intrinsics.clear(intrinsics.record_at(row, 8, PAIR))
    results[0], results[1] = intrinsics.one_if(row[0] < 0), intrinsics.either(row[0] > 0, 3, 4)
    results[2], results[3] = intrinsics.scaled(3, 8), intrinsics.quotient(-7, 2)
    results[4], results[5] = intrinsics.count_bits(22), intrinsics.lowest_bit(24)
    results[6] = intrinsics.bits_at_least(record.c, 4)
    first, counts = load_eight(row), simd.floats(record.a)
    results[7] = simd.dot(first, counts)
    results[8] = simd.nonzero_bits(load_all(row))
    simd.store(row[16:], simd.relu(simd.add(first, counts)))
    simd.store_from(intrinsics.record_at(row, 24, PAIR), "first", simd.add_scaled(first, counts, 2))
    intrinsics.prefetch(rows, 9)


def test_each_intrinsic_does_what_numpy_does():
    records, row, results = np.zeros(1, SMALL), np.zeros(64, np.float32), np.zeros(9, np.float32)
    records["a"], records["c"], row[:16] = range(1, 8), [4, 3, 9, -1, 4, 0], np.arange(-4, 12)
    first, counts = row[:8].copy(), np.append(records["a"], 0)
    arguments = simd.records_of(SMALL), ROWS, ROW
    sources = Sources("intrinsics-test", Path(__file__))
    kernel(sources, "all", use_every_intrinsic, *arguments)(records, row[None], results)
    assert records["b"].tolist() == [[1, 2, 3, 4, 5, 0, 0]]
    assert results.tolist() == [1, 4, 0.375, -3, 3, 3, 0b10101, first @ counts, 0b11101111]
    expected = [first, np.zeros(8), np.maximum(first + counts, 0), first + 2 * counts]
    assert np.array_equal(row[:32], np.concatenate(expected))
