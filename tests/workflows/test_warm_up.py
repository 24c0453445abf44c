import subprocess

from wiser_ext.sequences import chain
from wiser_ext.workflows import warm_up


def test_kernels_are_compiled_in_the_background_only_while_none_are_kept(tmp_path, monkeypatch):
    started = []
    warm_up.use_the_kernels(tmp_path)
    assert (tmp_path / "labels/train.parquet").exists()
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: started.append(command))
    warm_up.compile_in_background()
    assert not started
    monkeypatch.setattr(chain._forward_backward._cache._cache_file, "_index_path", str(tmp_path / "none"))
    warm_up.compile_in_background()
    assert [command[-1] for command in started] == [warm_up.__name__]
