import importlib
import sys
from pathlib import Path

import pytest
from support import run

HERE = Path(__file__).parent
CHANGED = {
    # These defaults misread files with an index column or several layers of tags. The columns are now found.
    "config DatasetReader conll(tag_column) = -1",
    "config DatasetReader conll(token_column) = 0",
    # It passes its own column on, as it did.
    "config DatasetReader conll2003(tag_column) = -1",
    "config DatasetReader conll2003(token_column) = 0",
    "Votes.shortcut",  # Working memory of the adaptive HMM's fit.
}


@pytest.fixture(scope="module")
def present():
    return set(run(Path(sys.executable).name, HERE / "public_api.py").stdout.splitlines())


@pytest.mark.parametrize("release", sorted(HERE.glob("api/*.txt")), ids=lambda path: path.stem)
def test_nothing_public_has_gone_or_become_required(release, present):
    released = set(release.read_text().splitlines())
    assert [fact for fact in sorted(released - present - CHANGED) if not fact.endswith(" is required")] == []
    callables = {fact.partition("(")[0] for fact in released}
    required = [fact for fact in present - released if fact.endswith(" is required")]
    assert [fact for fact in required if fact.partition("(")[0] in callables] == []


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("commands.main", "main"),
        ("integrations.spacy_component", "make_tagger"),
        ("integrations.allennlp.compat", "mend"),
    ],
)
def test_what_installed_files_name_stays_in_its_place(module, name):
    assert callable(getattr(importlib.import_module(f"wiser_ext.{module}"), name))
