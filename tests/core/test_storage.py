import pytest

from wiser_ext.core.cache import Cache, content_key, open_store
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, atomic_path


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(write):
    path = write("out.txt", "earlier")
    with pytest.raises(OSError, match="disk full"), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise OSError("disk full")
    assert [(entry.name, entry.read_text()) for entry in path.parent.iterdir()] == [("out.txt", "earlier")]


def test_a_newer_format_version_asks_for_an_upgrade():
    with pytest.raises(DataError, match=r"version 2 .* Upgrade"):
        Format("x", 1).verify(Format("x", 2).stamp(), "file")


def test_a_damaged_cache_entry_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path))
    cache, key = Cache("test"), content_key("a")
    cache.put(key, b"content")
    assert cache.get(key) == b"content"
    open_store()[f"test {key}"] = open_store()[f"test {key}"][:-1]
    assert cache.get(key) is None
