import os
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, run_quickly

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"```(sh|python)\n(.*?)```", re.DOTALL)
CURRENT = {page.name: page.read_text() for page in PAGES if BLOCK.search(page.read_text())}
EXAMPLES = CURRENT | {
    f"{manual.stem} {Path(name).name}": text
    for manual in sorted((ROOT / "tests/stored/manuals").glob("*.md"))
    for name, text in re.findall(r"(?ms)^## ([^\n]+)\n(.*?)(?=^## |\Z)", manual.read_text())
    if BLOCK.findall(text) != BLOCK.findall(CURRENT.get(Path(name).name, ""))
}
# The changelog's upgrade steps, where a released example needs one.
UPGRADES = {
    "recipes_dev.jsonl corrections.jsonl": "recipes_dev.jsonl cooking/corrections.jsonl",
    "wiser predict cooking/tagger -\n": "wiser predict cooking/tagger - --trust-rules\n",
    'model.tar.gz"})': 'model.tar.gz", "trust_rules": True})',
}
PRINTED = {"README.md": '"warfarin"', "tutorial.md": "('butter', 'Ingredient'), ('pan', 'Tool')"}


def _run_commands(code, monkeypatch):
    for line in code.replace("\\\n", "").splitlines():
        piped, command = re.fullmatch(r"(?:echo (.*) \| )?(.*)", line).groups()
        words = shlex.split(os.path.expandvars(command))
        while words and re.match(r"\w+=", words[0]):
            monkeypatch.setenv(*words.pop(0).split("=", 1))
        if words:
            yield run_quickly(*words, input=shlex.split(piped)[0] if piped else "").stdout


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(tmp_path, write, stand_ins, monkeypatch, page):
    """A Python block that starts with a file's name is written to it."""
    if "allennlp" in page:
        pytest.importorskip("allennlp")
    monkeypatch.chdir(stand_ins(tmp_path))
    for folder in ("configs/parts", "configs/sample", "rules", "data/sample"):
        shutil.copytree(ROOT / folder, folder, ignore=shutil.ignore_patterns("__pycache__"))
    if not page.endswith("README.md"):
        with Path("configs/sample/bilstm_crf.jsonnet").open("a") as config:
            config.write("+ { trainer+: { num_epochs: 1 } }")
    shutil.copy(SAMPLE / "train.txt", "notes.txt")
    shutil.copy(ROOT / "rules/sample.py", "my_rules.py")
    output = ""
    for language, code in BLOCK.findall(EXAMPLES[page]):
        for old, new in UPGRADES.items():
            code = code.replace(old, new)
        if file := re.match(r"# (\S+\.py)(, at the end)?\n", code):
            with Path(file[1]).open("a" if file[2] else "w") as module:
                module.write(code)
        elif language == "python":
            output += run_quickly(write("example.py", code)).stdout
        else:
            output += "".join(_run_commands(code, monkeypatch))
    assert PRINTED.get(page.split()[-1], "") in output


def test_the_reference_of_commands_is_that_of_the_parser():
    page = runpy.run_path(ROOT / "scripts/command_reference.py")["page"]()
    assert (ROOT / "docs/commands.md").read_text() == page


def test_every_environment_variable_is_documented():
    code = "".join(path.read_text() for path in (ROOT / "wiser_ext").rglob("*.py"))
    read = set(re.findall(r'(?:environ\.get\(|envvar=)"(WISER_\w+)"', code))
    assert read == set(re.findall(r"`(WISER_\w+)`", (ROOT / "docs/environment.md").read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
