"""What ships is what was scored, and nothing more."""

import logging
import shutil
import tarfile

import numpy as np
import pytest
import spacy
from clinic import LINES, new_clinic, tagged
from support import SAMPLE, run_quickly, small_config

import wiser_ext
from wiser_ext import Document, Span, WiserError, load_tagger, read_documents, write_documents

PYTHON_RULE = """

@tagging_rule{options}
def listed(instance):
    return ["I-Condition" if word in {words} else ABS for word in instance.words]
"""
FROM_A_FOLDER = "[word for path in (HERE / 'lists').glob('*.txt') for word in path.read_text().split()]"


def members(task):
    with tarfile.open(task / "tagger/model.tar.gz") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def test_an_archive_holds_only_what_tagging_reads_and_outlives_its_project(tmp_path, monkeypatch, caplog):
    rules = """
def never_called():
    return open("db.json"), open("notes.txt")

llm = LLMVoter("llm", "any", {"Drug": "A drug"}, "http://localhost:1/v1", examples="gold.jsonl", sample=0)
known = PartialLabels("known", "gold.jsonl")
WORDS = open("lists/more.txt").read().split()
""" + PYTHON_RULE.format(options="", words="WORDS")
    task = new_clinic(project := tmp_path / "secret project", more_rules=rules)
    monkeypatch.chdir(project)
    (project / "lists").mkdir()
    (project / "lists/more.txt").write_text("pain fever")
    (project / "db.json").write_text('{"password": "hunter2"}')
    write_documents([Document("1", ["Mrs", "Confidential"], spans=[Span(1, 2, "Drug")])], "gold.jsonl")
    (task / "drugs.txt").write_text("term,note\naspirin,Confidential\nwarfarin,none\nmetformin,none\n")
    caplog.set_level(logging.INFO, "wiser_ext")
    wiser_ext.train(task)
    held, expected = members(task), tagged(task, trust_rules=True)
    assert sorted(name for name in held if "rule_files" in name) == [
        "rules/rule_files/project/clinic/rules.py",
        "rules/rule_files/project/lists/more.txt",
    ]
    for name, content in held.items():
        assert f"  {name}" in caplog.text and "/." not in f"/{name}"
        assert not any(
            text.encode() in content for text in ("hunter2", "Confidential", LINES[0], "secret project")
        )
    archive = shutil.copy(task / "tagger/model.tar.gz", tmp_path)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(project)
    assert tagged(archive, trust_rules=True) == expected


def test_local_models_and_lists_travel_without_their_paths(tmp_path, tiny_bert):
    project = tmp_path / "secret_project"
    encoder = shutil.copytree(tiny_bert, project / "encoder")
    spacy.blank("en").to_disk(project / "pipeline")
    (project / "terms.txt").write_text("aspirin\n")
    (project / "vectors.txt").write_text("aspirin 1 2\ngout 3 4\n")
    transformer = {"type": "pretrained_transformer_mismatched", "model_name": str(encoder)}
    config = small_config(
        trainer__num_epochs=1,
        dataset_reader__tokenizer={"pipeline": str(project / "pipeline")},
        dataset_reader__rules=[
            "rules.sample",
            {"type": "similarity_link", "name": "alike", "model_name": str(encoder)},
        ],
        dataset_reader__token_indexers={"tokens": {}, "tuned": transformer},
        model__text_field_embedder__token_embedders={
            "tokens": {"embedding_dim": 2, "pretrained_file": str(project / "vectors.txt")},
            "tuned": transformer | {"transformer_kwargs": {"token": "hf_secret_project"}},
            "frozen": transformer | {"train_parameters": False},
            "terms": {"type": "gazetteer", "terms": str(project / "terms.txt")},
            "votes": {"type": "rule_votes"},
        },
    )
    wiser_ext.train(config, tmp_path / "tagger")
    assert [name for name, content in members(tmp_path).items() if b"secret_project" in content] == []
    expected = tagged(tmp_path / "tagger", trust_rules=True)
    shutil.rmtree(project)
    assert tagged(tmp_path / "tagger", trust_rules=True) == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (FROM_A_FOLDER, r"lists/pain\.txt.*cache_inputs"),
        ("[path.stem for path in (HERE / 'lists').glob('*')]", "votes differently.*cache_inputs"),
        ("open({path!r}).read().split()", "a path of this machine"),
        ("(HERE / '../notes.txt').read_text().split()[:3]", r"notes\.txt.*cache_inputs"),
    ],
)
def test_training_says_what_a_rule_has_to_declare(tmp_path, words, message):
    path = tmp_path / "clinic/lists/pain.txt"
    task = new_clinic(tmp_path, more_rules=PYTHON_RULE.format(options="", words=words.format(path=str(path))))
    path.parent.mkdir()
    path.write_text("pain")
    wiser_ext.label(task)
    with pytest.raises(WiserError, match=message):
        wiser_ext.train(task)


def test_a_search_for_plugins_reads_no_file_of_a_rule(tmp_path, monkeypatch):
    words = "[one.name for one in __import__('importlib.metadata').metadata.entry_points(group='pains')]"
    task = new_clinic(tmp_path, more_rules=PYTHON_RULE.format(options="", words=words))
    (task / "own.egg-info").mkdir()
    (task / "own.egg-info/entry_points.txt").write_text("[pains]\nache = own\n")
    monkeypatch.syspath_prepend(task)
    wiser_ext.label(task)
    assert wiser_ext.load_tagger(task / "labels", trust_rules=True).predict(["No ache."])


def test_python_rules_run_only_by_choice_and_are_left_out_only_by_choice(tmp_path):
    rule = PYTHON_RULE.format(options="(cache_inputs=[HERE / 'lists'])", words=FROM_A_FOLDER)
    task = new_clinic(tmp_path / "project", more_rules=rule)
    (task / "lists").mkdir()
    (task / "lists/more.txt").write_text("pain fever")
    wiser_ext.train(task)
    wiser_ext.export(task, tmp_path / "onnx", to="onnx", trust_rules=True)
    task = (tmp_path / "project").rename(tmp_path / "renamed") / "clinic"
    for model in (task, tmp_path / "onnx"):
        with pytest.raises(WiserError, match=r"--trust-rules.*--without-rules"):
            load_tagger(model)
        assert load_tagger(model, trust_rules=True).labeller.label(read_documents(SAMPLE / "train.txt"))
        assert tagged(model, without_rules=True) != tagged(model, trust_rules=True)
    assert run_quickly("wiser", "predict", task, SAMPLE / "dev.jsonl", "--without-rules").stdout


LEARNS = """
import re
from collections import defaultdict

class Frequent(TaggingRule):
    def __init__(self):
        self.counts, self.word = defaultdict(int), re.compile("[a-z]+")

    def fit(self, corpus):
        for instance in corpus:
            for word in instance.words:
                self.counts[word] += 1
        {more}

    def apply_instance(self, instance):
        return ["O" if self.counts[word] > 5 and self.word.match(word) else ABS for word in instance.words]
"""


def test_what_a_rule_has_learned_is_stored_or_refused(tmp_path):
    wiser_ext.train(task := new_clinic(tmp_path, more_rules=LEARNS.format(more="")))
    labeller = load_tagger(task, trust_rules=True).labeller
    assert labeller.label([Document("1", ["unseen", "for"])])[0].tag_votes["Frequent"] == [(1, 2, "O")]
    task = new_clinic(tmp_path, more_rules=LEARNS.format(more="self.word = re.compile('.')"), name="other")
    with pytest.raises(WiserError, match="'Frequent' has learned in 'word' cannot be stored"):
        wiser_ext.train(task)


def test_the_onnx_export_and_the_spacy_component_give_the_archives_spans(tmp_path):
    wiser_ext.train(task := new_clinic(tmp_path, 180), overrides={"data_loader.batches_per_epoch": 20})
    wiser_ext.export(task, tmp_path / "onnx", to="onnx")
    expected = [spans for spans, _ in tagged(task)]
    assert [spans for spans, _ in tagged(tmp_path / "onnx")] == expected
    exported, with_rules, without_rules = (
        np.concatenate([unary for _, unary in results])
        for results in (tagged(tmp_path / "onnx"), tagged(task), tagged(task, without_rules=True))
    )
    assert abs(exported - with_rules).max() < 1e-3 and abs(exported - without_rules).max() > 0.05
    nlp = spacy.blank("en")
    nlp.tokenizer = spacy.tokenizer.Tokenizer(nlp.vocab)  # It leaves the full stop on a word.
    nlp.add_pipe("wiser_tagger", config={"archive": str(task)})
    for document in load_tagger(task).predict(LINES[:20]):
        found = [(entity.start_char, entity.end_char) for entity in nlp(document.text).ents]
        assert found == list(map(document.character_range, document.predicted_spans))


@pytest.mark.parametrize("reads_votes", [False, True])
def test_one_file_has_one_score(tmp_path, write, reads_votes):
    tokenizer = wiser_ext.Tokenizer.by_name("spacy")()
    document = tokenizer.tokenize("1", "He has Hepatitis. B and gout.")
    assert len(document.sentence_starts) == 2
    write_documents(
        [document.replace(spans=[Span(2, 5, "Condition"), Span(6, 7, "Condition")])], tmp_path / "dev.jsonl"
    )
    config = small_config(
        train_data_path=str(write("train.txt", "She has Hepatitis. B and gout.\n" * 60)),
        validation_data_path=str(tmp_path / "dev.jsonl"),
        test_data_path=None,
        dataset_reader__rules=[
            {"type": "dictionary", "name": "terms", "terms": ["Hepatitis. B", "gout"], "i_label": "Condition"}
        ],
        trainer__num_epochs=4,
    )
    if reads_votes:
        config["model"]["text_field_embedder"]["token_embedders"]["votes"] = {"type": "rule_votes"}
    score = wiser_ext.train(config, tmp_path / "run")["best_validation_f1-measure-overall"]
    assert wiser_ext.evaluate(tmp_path / "run", tmp_path / "dev.jsonl")["f1-measure-overall"] == score > 0


def test_a_posterior_dataset_brings_its_tokenizer(tmp_path):
    wiser_ext.label(small_config(dataset_reader__tokenizer="whitespace"), tmp_path / "labels")
    config = small_config(train_data_path=str(tmp_path / "labels/train.parquet"), trainer__num_epochs=1)
    del config["dataset_reader"]["rules"], config["dataset_reader"]["label_model"]
    wiser_ext.train(config, tmp_path / "run")
    assert load_tagger(tmp_path / "run").tag("For gout.").tokens == ["For", "gout."]
