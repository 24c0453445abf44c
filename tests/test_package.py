import ast
import os
import shutil
import sys
import zipfile
from pathlib import Path

from support import ROOT, run

import wiser_ext

LAYERS = """core sequences documents rules label_models answers learner analysis tasks posteriors taggers
    workflows integrations commands""".split()


def test_a_layer_imports_only_from_those_below_it():
    for height, layer in enumerate(LAYERS):
        for path in (ROOT / "wiser_ext" / layer).rglob("*.py"):
            nodes = list(ast.walk(ast.parse(path.read_text())))
            modules = [
                f"{node.module}.{name.name}" if isinstance(node, ast.ImportFrom) else name.name
                for node in nodes
                if isinstance(node, ast.Import | ast.ImportFrom)
                for name in node.names
            ]
            assert not any(isinstance(node, ast.ImportFrom) and node.level for node in nodes), path
            used = {module.split(".")[1] for module in modules if module.startswith("wiser_ext.")}
            assert used <= set(LAYERS[: height + 1]), path


def test_every_package_is_a_layer_and_every_public_name_exists():
    assert {path.parent.name for path in (ROOT / "wiser_ext").glob("*/__init__.py")} == set(LAYERS)
    assert all(getattr(wiser_ext, name) is not None for name in wiser_ext.__all__)


def test_the_wheel_works_outside_the_checkout_and_installs_no_start_up_hook(tmp_path):
    python, source, site = Path(sys.executable).name, tmp_path / "source", tmp_path / "site"
    for name in ("wiser_ext", "configs", "rules", "data/sample"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, source)
    run(python, "-c", "from setuptools import build_meta; build_meta.build_wheel('..')", cwd=source)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert not [name for name in wheel.namelist() if name.endswith(".pth")]
        wheel.extractall(site)
    shutil.rmtree(source)
    code = """
import re
import wiser_ext
from pathlib import Path
from fastapi.testclient import TestClient
from wiser_ext.commands.main import app
from wiser_ext.workflows.web.hosting import Access, new_app
from wiser_ext.workflows.web.review_app import review_app

for command in ("demo -s demo", "report demo", "init --train data/sample/train.txt --types Drug", "label ."):
    app(command.split(), standalone_mode=False)
config = Path("config.jsonnet")
config.write_text(re.sub("transformer = '.*'", "transformer = null", config.read_text()))
review = review_app(Path(), None, "localhost", None)
client = TestClient(review, "http://localhost")
assert client.get("/static/review.js").is_success and client.get("/api/sentence").json()["sentence"]
review.state.close()  # Python aborts if it ends while the thread that learns is inside compiled code.
client = TestClient(new_app("serve", Access("localhost"), {"/": 1}), "http://localhost")
assert client.get("/").is_success
print(wiser_ext.__file__)
"""
    for path in (ROOT / "wiser_ext").rglob(
        "*.nb[ic]"
    ):  # Compiled kernels hold while their source's time does.
        module = (path.parent.parent / f"{path.name.partition('.')[0]}.py").relative_to(ROOT)
        if (site / module).exists():
            shutil.copystat(ROOT / module, site / module)
            (site / path.relative_to(ROOT)).parent.mkdir(exist_ok=True)
            shutil.copy(path, site / path.relative_to(ROOT))
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = run(python, "-c", code, cwd=tmp_path, env=environment).stdout
    assert printed.splitlines()[-1].startswith(str(site))
    assert (tmp_path / "demo/report.html").exists() and (tmp_path / "rules.py").exists()
