import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


@pytest.mark.parametrize(
    ("page", "printed"),
    [("README.md", '"warfarin"'), ("docs/tutorial.md", "('butter', 'Ingredient'), ('pan', 'Tool')")],
)
def test_the_examples_run(tmp_path, page, printed, stand_ins):
    """A Python block that starts with a file's name is written to it. CI itself runs the scripts.

    The commands that serve until they are stopped have tests of their own.
    """
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    output, _ = "", stand_ins(tmp_path)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if file := re.match(r"# (\S+\.py)(, at the end)?\n", code):
            with (tmp_path / file[1]).open("a" if file[2] else "w") as module:
                module.write(code)
        elif not code.startswith("scripts/") and not re.match(r"wiser (review|serve) \S+\n$", code):
            command = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}[language]
            result = subprocess.run(
                [*command, code], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            assert result.returncode == 0, code + result.stderr
            output += result.stdout
    assert printed in output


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
