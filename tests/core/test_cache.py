import pytest
from support import run_quickly

from wiser_ext import WiserError
from wiser_ext.core.cache import Cache, content_key, open_store


def test_what_was_used_longest_ago_goes_first_and_other_files_stay(tmp_path, write, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path))
    monkeypatch.setenv("WISER_CACHE_GB", "0.003")
    cache, keys = Cache("toy"), list(map(content_key, range(40)))
    for key in keys:
        cache.put(key, bytes(100_000))
        cache.get(keys[0])
    assert [keys[i] in cache for i in (0, 1, -1)] == [True, False, True]
    mine, earlier, paid = (
        write(name, "text") for name in ("toy/ab/notes.txt", f"toy/ab/{'ab' * 32}", f"llm/ab/{'ab' * 32}")
    )
    run_quickly("wiser", "cache", "clear")
    assert not len(open_store()) and [path.exists() for path in (mine, earlier, paid)] == [True, False, True]


def test_a_damaged_cache_only_repeats_work(tmp_path, write, monkeypatch, caplog):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path))
    write("entries/cache.db", "no database" * 100)
    Cache("toy").put("key", b"content")
    assert Cache("toy").get("key") is None and "Delete it" in caplog.text


def test_a_wrong_limit_is_named(monkeypatch):
    monkeypatch.setenv("WISER_CACHE_GB", "lots")
    with pytest.raises(WiserError, match="WISER_CACHE_GB"):
        Cache("toy")


def test_the_limit_holds_when_large_entries_follow_small_ones(tmp_path, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path))
    monkeypatch.setenv("WISER_CACHE_GB", "0.002")
    cache = Cache("toy")
    for number in range(1000):
        cache.put(f"small {number}", bytes(1500))
    for number in range(60):
        cache.put(f"large {number}", bytes(100_000))
        assert open_store().volume() <= 2_000_000
    assert "large 59" in cache
