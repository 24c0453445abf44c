"""Copies the shipped configs, rule sets and sample into the wheel. The rest is in pyproject.toml."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithBundledFiles(build_py):
    def run(self) -> None:
        super().run()
        for folder in ("configs", "rules", "data/sample"):
            target = Path(self.build_lib, "wiser_ext", "_bundled", folder)
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(folder, target, ignore=shutil.ignore_patterns("__pycache__"))


setup(cmdclass={"build_py": BuildWithBundledFiles})
