import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from letter_corpus import JUNK, LISTS, NAMES, UNLISTED, WORDS, documents
from support import read_jsonl, run_quickly

import wiser_ext
from wiser_ext import Document, Span, WiserError, read_documents, write_documents
from wiser_ext.answers.file import Answers
from wiser_ext.answers.letters import Letters
from wiser_ext.core.config.loading import load_config
from wiser_ext.core.storage import read_json
from wiser_ext.taggers.archives.archive import weights_in

MODULE = """
from pathlib import Path
from wiser_ext import ConsistencyRule, DictionaryMatcher, TaggingRule

print("The module runs.")
first = DictionaryMatcher("first", "first.txt", i_label="X")

class Second(TaggingRule):
    def fit(self, corpus):
        self.terms = set(Path("second.txt").read_text().split())

    def apply_instance(self, instance):
        return ["I-X" if word in self.terms else "ABS" for word in instance.words]

again = ConsistencyRule("again", ["first"], scope="corpus")
"""


def config(bert, **reader):
    words = {"type": "pretrained_transformer_mismatched", "model_name": str(bert), "frozen_layers": 1}
    return {
        "dataset_reader": {"type": "jsonl", "rules": ["toy.py"]} | reader,
        "train_data_path": "train.jsonl",
        "model": {
            "type": "wiser_crf_tagger",
            "text_field_embedder": {"token_embedders": {"votes": {"type": "rule_votes"}, "words": words}},
        },
        "data_loader": {"batch_size": 16, "shuffle": True},
        "trainer": {"optimizer": {"type": "adam", "lr": 0.01}, "num_epochs": 3},
    }


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, tiny_bert):
    folder = tmp_path_factory.mktemp("project")
    (folder / "toy.py").write_text(MODULE)
    for name, terms in LISTS.items():
        (folder / f"{name}.txt").write_text("\n".join(terms))
    # Only the second list is right, which the rules cannot tell.
    gold = [d.replace(tag_votes={}, spans=d.tag_votes["second"]) for d in documents(300)]
    write_documents(gold[:250], folder / "gold.jsonl")
    write_documents(gold[250:], folder / "test.jsonl")
    write_documents([one.replace(spans=None) for one in gold[:250]], folder / "train.jsonl")
    (folder / "config.jsonnet").write_text(json.dumps(config(tiny_bert)))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        wiser_ext.train("config.jsonnet", "run")
    return folder


@pytest.fixture
def project(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run, tmp_path / "project"))


def test_corrections_teach_the_tagger(project):
    before = wiser_ext.evaluate(wiser_ext.load_tagger("run", trust_rules=True), "test.jsonl")
    run_quickly("wiser", "review", "run", "--oracle", "gold.jsonl", "--budget", 100)
    written = Path("corrections.jsonl").read_bytes()
    log = run_quickly(
        "wiser", "train", "config.jsonnet", "-s", "run", "--corrections", "corrections.jsonl"
    ).stderr
    after = wiser_ext.evaluate(wiser_ext.load_tagger("run", trust_rules=True), "test.jsonl")
    assert before["f1-measure-overall"] < 0.75 and after["f1-measure-overall"] > 0.9
    assert "Training on 100 corrected" in log
    assert Path("corrections.jsonl").read_bytes() == written


def test_the_oracle_writes_its_budget_half_at_random_and_never_twice(project):
    for _ in range(2):
        wiser_ext.simulate_review("run", "gold.jsonl", 15)
    records, gold = (
        read_jsonl(Path("corrections.jsonl")),
        {d.text: d.spans for d in read_documents("gold.jsonl")},
    )
    assert len({record["text"] for record in records}) == len(records) == 30
    assert sum(record["chosen"] == "random" for record in records) == 15
    assert all(
        record["simulated"] and list(map(tuple, record["spans"])) == gold[record["text"]]
        for record in records
    )
    with pytest.raises(WiserError, match="only 220 sentences"):
        wiser_ext.simulate_review("run", "gold.jsonl", 221)
    with pytest.raises(WiserError, match="run's folder"):
        wiser_ext.simulate_review("run", "gold.jsonl", 1, "run/corrections.jsonl")


def test_the_archive_holds_its_rules_and_runs_no_module_unless_trusted(
    first_run, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(first_run / "run/model.tar.gz", "model.tar.gz")
    sentence = Document("1", [WORDS[0], NAMES[0], WORDS[1], WORDS[2], NAMES[100]])

    def voters(tagger):
        return [rule for rule, spans in tagger.labeller.label([sentence])[0].tag_votes.items() if spans]

    with pytest.raises(WiserError, match=r"\(Second\).*--trust-rules"):
        wiser_ext.load_tagger("model.tar.gz")
    wiser_ext.load_tagger("model.tar.gz", without_rules=True)
    assert not capsys.readouterr().out
    trusted = wiser_ext.load_tagger("model.tar.gz", trust_rules=True)
    assert voters(trusted) == ["first", "Second", "again"]
    assert trusted.predict([sentence])[0].predicted_spans == [(1, 2, "X"), (4, 5, "X")]


def test_corrections_replace_the_posterior_and_refute_a_harmful_rule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    corpus = documents(200, lists=LISTS | {"junk": JUNK})
    write_documents(corpus, "train.jsonl")
    elsewhere = Document("new", ["not", "here"], spans=[Span(0, 1, "Y")])
    write_documents([*(one.replace(tag_votes={}) for one in corpus[:40]), elsewhere], "corrections.jsonl")
    reader = {"corrections": "corrections.jsonl", "shard_size": 3000}
    metrics = wiser_ext.label({"dataset_reader": reader, "train_data_path": "train.jsonl"}, "labels")
    assert (metrics["corrections"], metrics["unmatched_corrections"]) == (41, 1)
    assert metrics["training_precision-overall"] == 1
    labelled = read_documents("labels/train.parquet")
    assert any(one.tokens[span.start] in UNLISTED for one in labelled[:40] for span in one.spans)
    for one in labelled[:40]:
        assert one.predicted_spans == one.spans and set(one.posterior.unary.ravel()) == {0, 1}
        np.testing.assert_allclose(one.posterior.pairwise.sum(axis=2), one.posterior.unary[:-1])
    assert not any(one.tokens[span.start] in JUNK for one in labelled for span in one.predicted_spans)


def test_a_correction_outlives_the_tokenizer_and_the_last_line_counts(write):
    first = {"tokens": ["An", "anti-TNF", "drug."], "spans": []}
    path = write("c.jsonl", f"{json.dumps(first)}\r\n\r\n{json.dumps(first | {'spans': [[1, 2, 'Drug']]})}")
    tokens = "Yes . An anti - TNF drug . An anti - TNF drug . x".split()
    document = Letters("1", tokens, [0, 2, 8])
    (verdict,) = Answers(path).locate([[document]], {}).verdicts_on([document])
    assert verdict.spans == ((3, 6, "Drug"),) and [part[:2] for part in verdict.ranges] == [(2, 8)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"tokens": ["a"], "spans": [', "not valid JSON"),
        ('{"tokens": ["a"]}', "no 'spans'"),
        ('{"tokens": ["a"], "spans": [[0, 2, "X"]]}', "there are 1 tokens"),
        ('{"tokens": ["a", "b"], "spans": [[0, 2, "O"]]}', "'O' is no type"),
        ('{"tokens": ["a"], "spans": [[0, 1, "x"]]}', "Did you mean 'X'"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_deleted(project, tiny_bert, line, message):
    Path("bad.jsonl").write_text(f'{{"tokens": ["b"], "spans": []}}\n{line}\n')
    with pytest.raises(WiserError, match=f"bad.jsonl, line 2: .*{message}"):
        wiser_ext.train(config(tiny_bert, corrections="bad.jsonl", entity_types=["X"]), "run", force=True)
    assert Path("run/model.tar.gz").exists()


@pytest.mark.parametrize("way", ["from_archive", "initializer"])
def test_training_starts_from_trained_weights(project, tiny_bert, way):
    given = config(tiny_bert) | {"trainer": {"optimizer": {"type": "sgd", "lr": 0}, "num_epochs": 1}}
    if way == "from_archive":
        given["model"] = {"type": "from_archive", "archive_file": "run/model.tar.gz"}
    else:
        given["model"]["initializer"] = {
            "regexes": [[".*", {"type": "pretrained", "weights_file_path": "run/model.tar.gz"}]]
        }
    wiser_ext.train(given, "next")
    torch.testing.assert_close(weights_in(Path("next/model.tar.gz")), weights_in(Path("run/model.tar.gz")))
    shutil.rmtree("run")
    assert wiser_ext.load_tagger("next", trust_rules=True).tag(f"{WORDS[0]} {NAMES[0]}").predicted_spans == [
        (1, 2, "X")
    ]


def test_the_lowest_layers_stay_frozen(first_run, tiny_bert):
    from transformers import AutoModel

    tuned = (
        wiser_ext.load_tagger(first_run / "run", trust_rules=True)
        .model.embedders[1]
        .transformer_model.state_dict()
    )
    changed = [
        n
        for n, w in AutoModel.from_pretrained(tiny_bert).state_dict().items()
        if not w.equal(tuned.get(n, w))
    ]
    assert changed and all(name.startswith("encoder.layer.1.") for name in changed)


def test_the_config_of_init_trains_under_allennlp_with_corrections_and_goes_on_from_its_archive(
    project, stand_ins
):
    pytest.importorskip("allennlp")
    stand_ins(Path())
    run_quickly("wiser", "init", "task", "--train", "train.jsonl", "--types", "X")
    Path("task/rules.py").write_text(
        'from wiser_ext import *\nfirst = DictionaryMatcher("first", "first.txt", i_label="X")'
    )
    wiser_ext.simulate_review("task", "gold.jsonl", 4)
    train = ["allennlp", "train", "task/config.jsonnet", "--include-package", "wiser_ext", "-s"]
    run_quickly(*train, "theirs", "-o", '{"trainer.optimizer.lr": 0.05, "trainer.num_epochs": 2}')
    assert read_json(Path("theirs/labels/metrics.json"))["corrections"] == 4
    assert wiser_ext.load_tagger("theirs").labeller is not None
    start = {
        "model": {"type": "from_archive", "archive_file": "theirs/model.tar.gz"},
        "trainer.num_epochs": 1,
    }
    start["vocabulary"] = {"type": "from_files", "directory": "theirs/model.tar.gz"}
    Path("on.json").write_text(json.dumps(load_config("task/config.jsonnet", start)))
    run_quickly(*train[:2], "on.json", *train[3:], "more")
    assert wiser_ext.evaluate("more", "gold.jsonl")["f1-measure-overall"] > 0
