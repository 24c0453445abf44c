import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, run, run_quickly

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def _output_of(language, code, folder, needs_shell):
    if language == "python":
        (folder / "example.py").write_text(code)
        return run_quickly(folder / "example.py", cwd=folder).stdout
    if needs_shell:
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        return run(shutil.which("bash"), "-euo", "pipefail", "-c", code, cwd=folder, env=environment).stdout
    lines = re.findall(r'(?m)^(?:echo "(.*)" \| )?(.+)', code.replace("\\\n", ""))
    return "".join(run_quickly(*shlex.split(line), cwd=folder, input=text).stdout for text, line in lines)


@pytest.mark.parametrize(
    ("page", "printed"),
    [("README.md", '"warfarin"'), ("docs/tutorial.md", "('butter', 'Ingredient'), ('pan', 'Tool')")],
)
def test_the_examples_run(tmp_path, page, printed, stand_ins):
    """A Python block that starts with a file's name is written to it. CI itself runs the scripts.

    The commands that serve until they are stopped have tests of their own.
    """
    output, _ = "", stand_ins(tmp_path)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if file := re.match(r"# (\S+\.py)(, at the end)?\n", code):
            with (tmp_path / file[1]).open("a" if file[2] else "w") as module:
                module.write(code)
        elif not code.startswith("scripts/") and not re.match(r"wiser (review|serve) \S+\n$", code):
            output += _output_of(language, code, tmp_path, needs_shell=page == "README.md")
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
