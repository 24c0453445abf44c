import csv
import random

import pytest
from letter_corpus import NAMES
from typer.testing import CliRunner

import wiser_ext
from wiser_ext import Document, Span, WiserError
from wiser_ext.commands.main import app


@pytest.fixture
def folder(tmp_path, stand_ins, monkeypatch):
    monkeypatch.chdir(stand_ins(tmp_path))
    rng, documents = random.Random(0), []
    for number in range(500):
        name, other, last = rng.choice(NAMES[:50]), *(f"word{rng.randrange(500)}" for _ in range(2))
        words = ["The", other, "is", "on", name, "for", "a", last, "."]
        documents.append(Document(str(number), words, spans=[Span(4, 5, "X")]))
    wiser_ext.write_documents(documents, "train.jsonl")
    return tmp_path


def init(*arguments):
    return CliRunner().invoke(
        app, ["init", "task", "--train", "train.jsonl", *arguments], catch_exceptions=False
    )


def test_a_few_examples_give_a_dictionary_and_rules_that_find_far_more(folder):
    examples = NAMES[:8]
    assert "terms.tsv" in init("--example", f"X={', '.join(examples)}").stdout
    with (folder / "task/terms.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert [row["term"] for row in rows if row["source"] == "example"] == examples
    rule = {"type": "dictionary", "name": "examples", "terms": examples, "i_label": "X"}
    rules_alone = {"dataset_reader.learn_from_gold": False}  # Gold that teaches is not scored.
    scores = [
        wiser_ext.label("task/config.jsonnet", name, rules_alone | overrides)["training_f1-measure-overall"]
        for name, overrides in (("grown", {}), ("matched", {"dataset_reader.rules": [rule]}))
    ]
    assert scores[0] > scores[1] + 0.15


def test_examples_that_the_text_lacks_are_kept_with_a_warning(folder, write, caplog):
    init("--terms", str(write("mine.csv", 'Type;Term\nX;"1,2-DMH"\n')))
    assert wiser_ext.read_terms("task/terms.tsv") == [("1,2-DMH", "X")]
    assert "No example of X is in the text" in caplog.text


def test_a_described_voter_is_written_as_text(folder):
    description = 'A "name", {with} \\ signs'
    init("--llm", "small", "--base-url", "http://127.0.0.1:9/v1", "--describe", f"X={description}")
    names = {"__file__": "task/rules.py"}
    exec((folder / "task/rules.py").read_text(), names)
    assert names["DESCRIPTIONS"] == {"X": description} and isinstance(names["llm"], wiser_ext.LLMVoter)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--types O", "Name each type"),
        ("--example aspirin", "Start with the type"),
        ("--types X,Y --example X=a", "--example 'Y="),
        ("--example X=a --example x=b", "differ only in case"),
        ("--types X --llm small", "--describe 'X="),
        ("--describe X=names", "Add --llm or --gliner"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(folder, arguments, message):
    with pytest.raises(WiserError, match=message):
        init(*arguments.split())
    assert not (folder / "task").exists()
