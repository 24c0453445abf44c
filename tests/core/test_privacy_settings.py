import gc
import io
import os
import sys
from pathlib import Path

from support import run

from wiser_ext.core.paths import cache_root, private_scratch
from wiser_ext.documents.readers.source import Source

PYTHON = Path(sys.executable).name
DIES_WITH_A_FILE = """
import os
from wiser_ext.core.paths import private_scratch

with private_scratch() as folder:
    (folder / "notes.txt").write_text("Ilse Marwick")
    print(folder, flush=True)
    os._exit(0)
"""


def test_scratch_lies_in_the_cache_and_a_dead_process_leaves_none_for_long():
    in_use = private_scratch()
    abandoned = Path(run(PYTHON, "-c", DIES_WITH_A_FILE).stdout.strip())
    assert abandoned.is_relative_to(cache_root().resolve()) and (abandoned / "notes.txt").exists()
    with private_scratch() as folder:
        assert folder.stat().st_mode & 0o777 == 0o700
    assert in_use.path.is_dir()
    for removed in (abandoned, folder):
        assert not list(removed.parent.glob(f"{removed.name}*"))


def test_scratch_needs_no_cache(write, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(write("a file", "") / "cache"))
    with private_scratch() as folder:
        assert folder.is_dir()
    assert not folder.exists()


def test_piped_text_is_copied_to_the_cache_alone(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"Ilse Marwick")))
    source = Source.open("-")
    copy = source.path
    assert source.text == "Ilse Marwick" and copy.is_relative_to(cache_root().resolve())
    del source
    gc.collect()
    assert not copy.exists()


def test_telemetry_is_off_even_if_the_hubs_client_came_first():
    code = """
import os
from huggingface_hub import constants
import wiser_ext
NAMES = ("HF_HUB", "ORT")
print(constants.HF_HUB_DISABLE_TELEMETRY, *(os.environ[f"{name}_DISABLE_TELEMETRY"] for name in NAMES))
"""
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert run(PYTHON, "-c", code, env=environment).stdout == "True 1 1\n"
