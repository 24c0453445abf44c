import sqlite3
from contextlib import closing

import pytest

from wiser_ext import Document, WiserError, apply_rules
from wiser_ext.rules import applier

MODULE = """
import os
from pathlib import Path

import toy_helpers
from wiser_ext import ConsistencyRule, DictionaryMatcher, PatternRule, tagging_rule

HERE = Path(__file__).parent

@tagging_rule
def own(instance):
    return [(0, 1, "X")]

@tagging_rule(cache_inputs=[HERE / "end.txt", "$TOY_TYPE"])
def declared(instance):
    return [(toy_helpers.position(), int((HERE / "end.txt").read_text()), os.environ["TOY_TYPE"])]

listed = DictionaryMatcher("listed", HERE / "terms.txt", i_label="X")
pattern = PatternRule("pattern", [[{"LOWER": "c"}]], "X")
repeated = ConsistencyRule("repeated", ["own"])
"""
FILES = {
    "toy.py": MODULE,
    "toy_helpers.py": "def position():\n    return 0\n",
    "end.txt": "2",
    "terms.txt": "c\n",
}
ALL = ["own", "declared", "listed", "pattern", "repeated"]


@pytest.fixture
def label(tmp_path, write, monkeypatch):
    """Gives the names of the rules that ran, after checking the votes against a run without the cache."""
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TOY_TYPE", "X")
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
        ("toy.py", "", "", []),
        ("toy.py", '[(0, 1, "X")]', '[(1, 2, "X")]', ["declared", "repeated"]),
        ("toy.py", '"LOWER": "c"', '"LOWER": "d"', ["declared", "pattern"]),
        ("toy_helpers.py", "0", "1", ["declared"]),
        ("end.txt", "2", "3", ["declared"]),
        ("terms.txt", "c", "d", ["listed"]),
    ],
)
def test_own_code_always_runs_and_other_rules_when_an_edit_touches_them(
    label, write, file, old, new, expected
):
    write(file, FILES[file].replace(old, new))
    assert label() == ["own", *expected]


def test_a_declared_variable_counts(label, monkeypatch):
    monkeypatch.setenv("TOY_TYPE", "Y")
    assert label() == ["own", "declared"]


def test_all_rules_run_on_edited_text(label):
    assert label("a b c e") == ALL


def test_a_stock_rule_can_be_kept_out_of_the_cache(label, write):
    write("toy.py", MODULE + "listed.is_cacheable = False\n")
    label()
    assert label() == ["own", "listed"]


def test_a_declared_file_must_exist(label, tmp_path):
    (tmp_path / "end.txt").unlink()
    with pytest.raises(WiserError, match=r"'declared' lists .*end\.txt in cache_inputs"):
        apply_rules([str(tmp_path / "toy.py")], ["a b"], cache=True)


@pytest.mark.parametrize(
    "reading",
    [
        "(HERE / 'word.txt').read_text()",
        "os.environ['TOY_WORD']",
        "sqlite3.connect(HERE / 'words.db').execute('select word from words').fetchone()[0]",
        "subprocess.check_output(['cat', HERE / 'word.txt'], text=True)",
    ],
)
@pytest.mark.parametrize(
    "rule",
    [
        "rule = tagging_rule(lambda doc: [(i := doc.words.index({0}), i + 1, 'X')], name='rule')",
        "rule = DictionaryMatcher('rule', [{0}], i_label='X')",
        "class Own(DictionaryMatcher):\n"
        "    def apply_instance(self, doc): return [(i := doc.words.index({0}), i + 1, 'X')]\n"
        "rule = Own('rule', [])",
    ],
)
def test_a_change_in_the_world_reaches_the_votes(tmp_path, write, monkeypatch, reading, rule):
    imports = (
        "import os, pathlib, sqlite3, subprocess\nfrom wiser_ext import DictionaryMatcher, tagging_rule\n"
    )
    module = write("toy.py", f"{imports}HERE = pathlib.Path(__file__).parent\n{rule.format(reading)}")
    for position, word in enumerate("ab"):
        write("word.txt", word)
        monkeypatch.setenv("TOY_WORD", word)
        with closing(sqlite3.connect(tmp_path / "words.db")) as database:
            database.executescript(f"drop table if exists words; create table words as select '{word}' word")
        (voted,) = apply_rules([str(module)], ["a b"], cache=True)
        assert voted.tag_votes["rule"] == [(position, position + 1, "X")]
