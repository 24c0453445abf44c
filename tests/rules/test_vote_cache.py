import sys

import pytest

from wiser_ext import Document, apply_rules
from wiser_ext.rules import applier

MODULE = """
import functools
import re
from pathlib import Path

import toy_helpers
from wiser_ext import DictionaryMatcher, PatternRule, TaggingRule, tagging_rule

HERE = Path(__file__).parent
WANTED = {"a", "z"}
PATTERN = re.compile("b")


@functools.cache
def is_wanted(word):
    return word in WANTED or PATTERN.match(word)


@tagging_rule
def by_helper(instance):
    return ["I-X" if is_wanted(word) else "ABS" for word in instance.words]


@tagging_rule
def by_other_rule(instance):
    return instance.spans("by_helper")


@tagging_rule
def by_import(instance):
    return [(toy_helpers.position(), toy_helpers.position() + 1, "X")]


@tagging_rule
def by_late_file(instance):
    return [(0, int((HERE / "end.txt").read_text()), "X")]


class ByMethod(TaggingRule):
    limit = 1

    def apply_instance(self, instance):
        return ["O" if token.is_stop and token.i < self.limit else "ABS" for token in instance.tokens]


listed = DictionaryMatcher("listed", HERE / "terms.txt", i_label="X")
pattern = PatternRule("pattern", [[{"LOWER": "c"}]], "X")
"""
FILES = {
    "toy.py": MODULE,
    "toy_helpers.py": "def position():\n    return 0\n",
    "end.txt": "1",
    "terms.txt": "c\n",
}
ALL = ["by_helper", "by_other_rule", "by_import", "by_late_file", "ByMethod", "listed", "pattern"]


@pytest.fixture
def label(tmp_path, write, monkeypatch):
    """Gives the names of the rules that ran, after checking the votes against a run without the cache."""
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    sys.modules.pop("toy_helpers", None)  # That of another test.
    for name, content in FILES.items():
        write(name, content)
    ran, run = [], applier._run
    monkeypatch.setattr(
        applier, "_run", lambda rule, instance: ran.append(applier.name_of(rule)) or run(rule, instance)
    )

    def rules_run(text="a b c d"):
        documents = [Document("1", text.split())]
        fresh = apply_rules([str(tmp_path / "toy.py")], documents)
        ran.clear()
        assert apply_rules([str(tmp_path / "toy.py")], documents, cache=True) == fresh
        return list(ran)

    assert rules_run() == ALL
    return rules_run


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("toy.py", "import re\n", "import re\n\n# A comment\n", []),
        ("toy.py", '{"a", "z"}', '{"a", "y"}', ["by_helper"]),
        ("toy.py", '{"a", "z"}', '{"d", "z"}', ["by_helper", "by_other_rule"]),
        ("toy.py", 'compile("b")', 'compile("c")', ["by_helper", "by_other_rule"]),
        ("toy.py", "word in WANTED", "word not in WANTED", ["by_helper", "by_other_rule"]),
        ("toy.py", "limit = 1", "limit = 0", ["ByMethod"]),
        ("toy.py", '"LOWER": "c"', '"LOWER": "d"', ["pattern"]),
        ("toy_helpers.py", "0", "1", ["by_import"]),
        ("end.txt", "1", "2", ALL[3:]),
        ("terms.txt", "c", "d", ["listed"]),
    ],
)
def test_only_what_an_edit_touches_runs_again(label, write, file, old, new, expected):
    write(file, FILES[file].replace(old, new))
    assert label() == expected


@pytest.mark.parametrize("at_import", ["", "end()"])
def test_a_file_counts_for_every_rule_that_shares_its_loader(label, write, at_import):
    shared = f"""
@functools.cache
def end():
    return int((HERE / "shared.txt").read_text())
{at_import}
first, second = (tagging_rule(lambda _: [(0, end(), "X")], name=name) for name in ("first", "second"))
"""
    write("toy.py", MODULE + shared)
    for content in "12":
        write("shared.txt", content)
        assert label() == ["first", "second"]


def test_all_rules_run_on_edited_text(label):
    assert label("a b c e") == ALL


@pytest.mark.parametrize(
    "edit",
    [
        ("    limit = 1", "    limit = 1\n    is_cacheable = False"),
        ("token.i < self.limit", "'X' in __import__('os').environ"),
    ],
)
def test_a_rule_with_hidden_inputs_always_runs(label, write, edit):
    write("toy.py", MODULE.replace(*edit))
    assert label() == label() == ["ByMethod"]
