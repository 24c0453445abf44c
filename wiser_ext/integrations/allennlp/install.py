"""`wiser setup allennlp`: installs the real AllenNLP beside current torch and transformers."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from wiser_ext.core.errors import WiserError
from wiser_ext.core.storage import atomic_path

# AllenNLP pins a torch that has no build for this Python, so its needs are installed apart from it.
_NEEDS = (
    *("base58", "cached-path", "dill", "fairscale==0.4.6", "h5py", "lmdb", "more-itertools", "nltk"),
    *("pytest", "scikit-learn", "scipy", "sentencepiece", "tensorboardX", "termcolor"),
    # Named again, so that pip fits them to what cached-path allows.
    *("transformers>=5", "rich", "typer"),
)
_HOOK = "_wiser_allennlp_hook"


def install_allennlp() -> Path:
    """Returns the path of the `allennlp` command."""
    if sys.version_info[:2] != (3, 11):
        raise WiserError(
            "AllenNLP 2.10.1 is set up only under Python 3.11. Use that, or `wiser train`, "
            "which runs the same configs."
        )
    _run("-m", "pip", "install", "--quiet", "--no-warn-conflicts", *_NEEDS)
    _run("-m", "pip", "install", "--quiet", "--no-deps", "allennlp==2.10.1")
    site_packages = Path(sysconfig.get_path("purelib"))
    for name, content in (
        (f"{_HOOK}.py", Path(__file__).with_name("_hook.py").read_text(encoding="utf-8")),
        (f"{_HOOK}.pth", f"import {_HOOK}; {_HOOK}.install()\n"),
    ):
        with atomic_path(site_packages / name) as temporary:
            temporary.write_text(content, encoding="utf-8")
    _run("-c", "import allennlp.commands")
    return Path(sysconfig.get_path("scripts"), "allennlp")


def _run(*arguments: str) -> None:
    if subprocess.run([sys.executable, *arguments], check=False).returncode:
        raise WiserError(
            f"`python {' '.join(arguments)}` failed, for the reason above. Fix that and run this again."
        )
