import gc
import os
import subprocess
import sys
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest

from driftline.jit import kernel, store
from driftline.jit.fingerprint import fingerprint

KERNELS = """
from driftline.jit import kernel
LIMIT = 1
UNUSED = 1

@kernel
def inner(scale=1):
    return LIMIT * scale + tables.SIZE

@kernel
def outer():
    return inner()  # a comment
"""


class Pair(NamedTuple):
    numbers: np.ndarray
    offset: float


@kernel
def same(value):
    return value


@kernel
def shifted_sum(pair):
    total = pair.offset
    for number in pair.numbers:
        total += number
    return total


@kernel
def halves(size):
    block = np.empty(2 * size, np.uint8)
    return block[:size], block[size:]


@kernel
def multiply_add(a, b, c):
    return a * b + c


def digest(source, size=1):
    tables = type(sys)("tables")
    tables.SIZE = size
    module = {"__name__": "kernels", "tables": tables}
    exec(source, module)
    return fingerprint(module["outer"], "()", "a processor")


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("LIMIT = 1", "LIMIT = 2", True),
        ("LIMIT = 1", "LIMIT = 1.0", True),
        ("scale=1", "scale=2", True),
        ("LIMIT * scale", "LIMIT + scale", True),
        ("UNUSED = 1", "UNUSED = 2\n\n", False),
        ("a comment", "another", False),
    ],
)
def test_a_kernel_is_compiled_again_only_if_something_that_it_reaches_changes(old, new, matters):
    assert (digest(KERNELS.replace(old, new)) != digest(KERNELS)) == matters


def test_a_constant_in_another_module_counts_too():
    assert digest(KERNELS, size=1) != digest(KERNELS, size=2)


def test_stored_code_runs_without_numba_and_damaged_code_is_replaced(tmp_path):
    script = (
        "import sys; from driftline.jit import kernel\n"
        "print(kernel(lambda: 7)(), 'numba' in sys.modules)"
    )

    def run():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", script], env=env, text=True)

    assert [run(), run()] == ["7 True\n", "7 False\n"]
    [stored] = (tmp_path / "driftline" / "kernels").iterdir()
    whole = stored.read_bytes()
    stored.write_bytes(whole[:-1])
    assert run() == "7 True\n"
    assert stored.read_bytes() != whole[:-1]


def test_a_cache_that_cannot_be_written_is_done_without(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", os.devnull)
    assert store.fetch("name", lambda: b"first") == b"first"
    assert store.fetch("name", lambda: b"second") == b"second"


def test_each_type_of_argument_gets_its_own_code():
    table = np.arange(6, dtype=np.float32).reshape(2, 3)
    frozen = np.frombuffer(table.tobytes(), np.float32)
    for array in (table, table.T, table[0], table[0].view(np.uint32), frozen, table):
        result = same(array)
        assert (result.dtype, result.tolist()) == (array.dtype, array.tolist())
        assert result.flags.writeable == array.flags.writeable
    for value in (-3, 2.5, True, None, np.int64(4), np.uint8(200), (1, 2.0), (1, 2.0, 3)):
        assert repr(same(value)) == repr(value.item() if isinstance(value, np.generic) else value)
    assert shifted_sum(Pair(table[1], 0.5)) == 12.5


def test_what_a_kernel_cannot_take_or_do_is_refused():
    with pytest.raises(TypeError, match="cannot take a str"):
        same("text")
    with pytest.raises(OverflowError):
        same(2**63)
    with pytest.raises(RuntimeError, match="halves failed"):
        halves(2**61)
    with pytest.raises(TypeError, match="needs numba at run time"):
        kernel(lambda: np.random.random())()


def test_stored_code_reports_a_failure_in_a_process_without_numba(tmp_path):
    (tmp_path / "huge.py").write_text(
        "import sys\nimport numpy as np\nfrom driftline.jit import kernel\n"
        "@kernel\ndef zeros(size):\n    return np.zeros(size)\n"
        "try:\n    zeros(2**61)\nexcept RuntimeError:\n    print('numba' in sys.modules)\n"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "huge.py"]
    runs = [subprocess.check_output(command, env=env, text=True) for _ in range(2)]
    assert runs == ["True\n", "False\n"]


def test_an_array_lives_as_long_as_a_view_of_it_and_no_longer():
    halves(1), same(np.ones(1))
    tracemalloc.start()
    try:
        first, second = halves(500_000)
        view = same(np.ones(250_000))
        del first
        held = tracemalloc.get_traced_memory()[0]
        del second, view
        gc.collect()
        left = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert (round(held / 1e6), round(left / 1e6)) == (3, 0)


def test_a_product_is_rounded_before_it_is_added():
    a = 1 + 2**-30
    assert multiply_add(a, a, -a * a) == 0
