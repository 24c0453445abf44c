import os

import pytest

from wiser_ext import WiserError
from wiser_ext.core.cache import Cache, content_key, entries, shrink_to


def test_what_was_used_longest_ago_goes_first_and_other_files_stay(tmp_path, write, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path))
    monkeypatch.setenv("WISER_CACHE_GB", "0.0000035")
    mine, cache, keys = write("toy/ab/notes.txt", "mine"), Cache("toy"), list(map(content_key, range(4)))
    for age, key in enumerate(keys[:3]):
        cache.put(key, bytes(1000))
        os.utime(cache._path(key), (age, age))
    cache.get(keys[0])
    cache.put(keys[3], bytes(1000))
    assert [key in cache for key in keys] == [True, False, True, True]
    shrink_to(0)
    assert entries() == [] and mine.exists()


def test_a_wrong_limit_is_named(monkeypatch):
    monkeypatch.setenv("WISER_CACHE_GB", "lots")
    with pytest.raises(WiserError, match="WISER_CACHE_GB"):
        Cache("toy")
