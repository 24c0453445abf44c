import errno
import runpy

import numba
from numba.core.caching import IndexDataCacheFile

SOURCE = """from wiser_ext.sequences.chain import kernel

@kernel
def inner(number):
    return number + {}

@kernel
def outer(number):
    return 2 * inner(number)
"""


def test_kernels_run_when_the_disk_is_full_and_leave_no_stale_code(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def result():
        return runpy.run_path(str(module), run_name="__main__")["outer"](1)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    module = tmp_path / "kernels.py"
    module.write_text(SOURCE.format(1))
    assert result() == 4 and len(list(tmp_path.rglob("*.nbc"))) == 2
    module.write_text(SOURCE.format(10))
    with monkeypatch.context() as full_disk:
        full_disk.setattr(IndexDataCacheFile, "_save_data", fail)
        assert result() == 22
    assert result() == 22
