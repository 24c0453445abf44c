"""How quickly `wiser review` starts on a million tokens, and shows the next sentence. It has no peer."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import wiser_ext
from wiser_ext.core.paths import expand_path

_COPIES, _ANSWERS = 9, 60
# From the key to the frame that shows the next sentence.
_TIME_AN_ANSWER = """async () => {
  const started = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
  await queue;
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def _write_corpus(path: Path) -> int:
    """BC5CDR's training votes, with other full stops in each copy, so that no sentence repeats."""
    records = list(
        map(json.loads, expand_path("$WISER_DATA/votes/bc5cdr/train.jsonl").read_text().splitlines())
    )
    with path.open("w") as file:
        for copy in range(1, _COPIES + 1):
            for record in records:
                tokens = ["." * copy if token == "." else token for token in record["tokens"]]
                print(json.dumps(record | {"tokens": tokens}), file=file)
    return _COPIES * sum(len(record["tokens"]) for record in records)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        tokens = _write_corpus(corpus := Path(name, "votes.jsonl"))
        wiser_ext.label({"dataset_reader": {}, "train_data_path": str(corpus)}, Path(name, "labels"))
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        command, started = (
            [sys.executable, "-m", "wiser_ext", "review", "labels", "--port", "0"],
            time.perf_counter(),
        )
        with subprocess.Popen(command, cwd=name, stdout=subprocess.PIPE, text=True) as server:
            try:
                page.goto(re.findall(r"http\S+", next(server.stdout or iter("")))[0])
                page.wait_for_selector(".word")
                seconds = time.perf_counter() - started
                times = sorted(page.evaluate(_TIME_AN_ANSWER) for _ in range(_ANSWERS))
            finally:
                server.kill()
    print(f"{tokens:,} tokens: the first sentence shows after {seconds:.1f} s.")
    print(
        f"The next shows after {statistics.median(times):.0f} ms at the median, and {times[-1]:.0f} ms at "
        "most."
    )
