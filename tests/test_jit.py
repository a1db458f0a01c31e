import subprocess
import sys

KERNEL = "from driftline.jit import kernel\n{imports}\n@kernel\ndef {name}():\n    return {value}\n"


def test_a_cached_kernel_is_not_used_once_a_kernel_that_it_calls_has_changed(tmp_path):
    caller = KERNEL.format(imports="from inner import inner", name="outer", value="inner()")
    (tmp_path / "outer.py").write_text(caller)
    script = "from outer import outer; print(outer(), len(outer.stats.cache_hits))"

    def result_and_cache_hits(value):
        (tmp_path / "inner.py").write_text(KERNEL.format(imports="", name="inner", value=value))
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path).split()

    assert [result_and_cache_hits(value) for value in (1, 1, 2)] == [
        [b"1", b"0"],
        [b"1", b"1"],
        [b"2", b"0"],
    ]
