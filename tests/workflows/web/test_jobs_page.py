"""The page's view of jobs and downloads, in a browser."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from answering import new_task

expect = pytest.importorskip("playwright.sync_api").expect

TEXT = [f"Patient {number} takes aspirin." for number in range(5)]
# In a job it waits for ever, once the file `wait` exists.
RULES = """
import os, pathlib, time
drugs = DictionaryMatcher("drugs", ["aspirin"], i_label="Drug")
if pathlib.Path("wait").exists():
    print("Waiting in", os.getpid())
    time.sleep(600)
"""
PATIENCE = 180_000


@contextlib.contextmanager
def serving(port=0):
    command = [sys.executable, "-m", "wiser_ext", "review", "task", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.kill()


def start_training(page):
    page.locator("#train").click()
    expect(page.locator("#stop")).to_be_visible()
    expect(page.locator("#log")).to_contain_text("Waiting in", timeout=PATIENCE)
    return int(re.search(r"Waiting in (\d+)", page.locator("#log").inner_text())[1])


def test_jobs_and_downloads_are_told_truly_through_reloads_and_kills(tmp_path, monkeypatch, chromium):
    monkeypatch.chdir(tmp_path)
    new_task(TEXT, rules=RULES)
    page = chromium.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    outcome = page.locator("#outcome")
    downloads = page.locator("#downloads")
    with serving() as address:
        page.goto(f"{address}#finish")
        page.locator("#entities").click()
        expect(page.locator("#stop")).to_be_visible()
        page.reload()
        link = downloads.get_by_role("link", name="entities.xlsx")
        expect(link).to_be_visible(timeout=PATIENCE)
        with page.expect_download() as download:
            link.click()
        assert Path(download.value.path()).read_bytes().startswith(b"PK")
        expect(downloads).to_contain_text(re.compile(r"\d kB.*Made from your rules and 0 answers"))
        expect(downloads).not_to_contain_text("behind")
        with page.expect_download(timeout=PATIENCE) as download:
            page.locator("#document-rows").click()
        assert download.value.suggested_filename == "documents.xlsx"

        page.locator("#redact-with").select_option("mask")
        expect(page.locator("#redact-types").get_by_label("Drug")).to_be_checked()
        page.locator("#redact").click()
        expect(downloads).to_contain_text("No recall can be vouched for", timeout=PATIENCE)
        with page.expect_download() as download:
            downloads.get_by_role("link", name="redacted.zip").click()
        with zipfile.ZipFile(download.value.path()) as copies:
            assert copies.namelist() == ["text.jsonl"]
            assert "Patient 3 takes ███████." in json.loads(copies.read("text.jsonl").splitlines()[3])["text"]
        with page.expect_download() as download:
            downloads.get_by_role("link", name="report.json").click()
        assert json.loads(Path(download.value.path()).read_bytes())["with"] == "mask"

        Path("task/corrections.jsonl").write_text('{"text": "Patient 0 takes aspirin.", "spans": []}\n')
        page.reload()
        expect(downloads).to_contain_text("It is behind. The answers have changed.")

        Path("wait").touch()
        os.kill(start_training(page), signal.SIGKILL)
        expect(outcome).to_contain_text("Training was killed")
        page.reload()
        expect(outcome).to_contain_text("Training was killed")
        start_training(page)
    expect(outcome).to_contain_text("If it has stopped, so has training")
    expect(page.locator("#working")).to_be_hidden()

    Path("wait").unlink()
    with serving(re.search(r":(\d+)/", address)[1]):
        expect(outcome).to_contain_text("Training was interrupted")
        page.reload()
        expect(outcome).to_contain_text("Training was interrupted")
        expect(page.locator("#train")).to_be_enabled()
    assert errors == []
