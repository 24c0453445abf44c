"""How long a person waits in `wiser review` for a document of 20,000 words to open, and to take an edit.

    python scripts/benchmarks/document.py GOLD [EDITS]

The document is made of GOLD's texts, and its marked strings are the rules. The times are those in Chromium:
from a click until the document is drawn, and from a key until the page says that the edit is on disk.
"""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from clients import serving
from playwright.sync_api import Page, sync_playwright
from review import marked_strings

import wiser_ext

WORDS = 20_000
MILLISECONDS_BETWEEN_EDITS = 1000
SECONDS_FOR_THE_ENCODER = 15

UNTIL = """
const until = (holds) => new Promise((resolve) => {
  const observer = new MutationObserver(() => holds() && resolve(observer.disconnect()));
  observer.observe(document.body, { subtree: true, childList: true, attributes: true });
});
const drawn = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
const node = (id) => document.getElementById(id);
"""
OPEN = """
const started = performance.now();
document.querySelector("#document-list button").click();
await until(() => !node("document").hidden && !node("document-content").hidden);
await drawn();
return performance.now() - started;
"""
# The key gives the selected word the first type, or removes its span.
EDIT = """
const started = performance.now();
const key = document.querySelector("#sheet .entity .selected") ? "Backspace" : "1";
node("sheet").dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
await until(() => node("document-saved").textContent === "Saved");
return performance.now() - started;
"""
READ_TO_THE_END = """
for (let top = 0; top < document.body.scrollHeight; top += innerHeight / 2) {
  scrollTo(0, top);
  await drawn();
}
"""


def main(gold: str, edits: str = "40") -> None:
    with tempfile.TemporaryDirectory() as folder:
        task = new_task(gold, Path(folder))
        with serving("review", task) as (address, _):
            while not httpx.get(f"{address}api/sentence", timeout=60).json()["isWhole"]:
                time.sleep(1)
            time.sleep(SECONDS_FOR_THE_ENCODER)
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                measure(page, address, "A new document", int(edits))
                finish(page)
                measure(page, address, "A finished document", int(edits))
            client = httpx.Client(base_url=address, timeout=60)
            waits = [client.get("api/sentence").elapsed.total_seconds() * 1000 for _ in range(20)]
            print(f"The next sentence after that: {summary(waits)}")


def new_task(gold: str, folder: Path) -> Path:
    """Its first document is the long one, and the rest of the gold's texts follow."""
    texts = [document.text for document in wiser_ext.read_documents(gold)]
    count = int(np.searchsorted(np.cumsum([len(text.split()) for text in texts]), WORDS)) + 1
    documents = ["\n\n".join(texts[:count]), *texts[count:]]
    print(f"The document has {len(documents[0].split()):,} words.")
    lines = [json.dumps({"id": f"text-{number}x", "text": text}) for number, text in enumerate(documents)]
    (folder / "text.jsonl").write_text("\n".join(lines))
    marked = marked_strings(gold)
    types = sorted(set(marked.values()))
    task = folder / "task"
    wiser_ext.init(task, folder / "text.jsonl", types)
    rules = ["from wiser_ext import DictionaryMatcher"]
    for number, name in enumerate(types):
        terms = [term for term, label in marked.items() if label == name]
        rules.append(f"terms_{number} = DictionaryMatcher('terms_{number}', {terms!r}, i_label={name!r})")
    (task / "rules.py").write_text("\n".join(rules), encoding="utf-8")
    return task


def measure(page: Page, address: str, name: str, edits: int) -> None:
    page.goto("about:blank")
    page.goto(f"{address}#documents")
    page.wait_for_selector("#document-list button")
    print(f"{name} opens in {run(page, OPEN):.0f} ms.")
    waits = []
    for _ in range(edits):
        for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight"):
            page.keyboard.press(key)
        page.wait_for_timeout(MILLISECONDS_BETWEEN_EDITS)
        waits.append(run(page, EDIT))
    print(f"It takes an edit: {summary(waits)}")


def finish(page: Page) -> None:
    """A suggestion that comes late sends the reader back to its sentence, so this may take several tries."""
    while page.locator("#finish-document").is_visible():
        run(page, READ_TO_THE_END)
        page.wait_for_timeout(MILLISECONDS_BETWEEN_EDITS)
        page.keyboard.press("f")
        page.wait_for_timeout(MILLISECONDS_BETWEEN_EDITS)
    page.wait_for_selector("#document-status[data-status=finished]")


def run(page: Page, script: str) -> float:
    return page.evaluate(f"async () => {{ {UNTIL} {script} }}")


def summary(milliseconds: list[float]) -> str:
    return f"{np.median(milliseconds):.0f} ms at the median, and {max(milliseconds):.0f} ms at most."


if __name__ == "__main__":
    main(*sys.argv[1:])
