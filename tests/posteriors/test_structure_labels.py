"""Attributes and relations on the road from a task's rules and answers to its labels."""

import json
import tarfile

import pytest
from clinic import made_small

import wiser_ext
from wiser_ext import Document, Span, load_tagger, read_documents
from wiser_ext.commands.display import score_rows
from wiser_ext.core.errors import DataError, RuleError
from wiser_ext.documents.structure import predicted_attributes_by_span, predicted_relations_of_spans

NOTES = [
    "She takes aspirin 20 mg for gout.",
    "No sign of asthma, but gout persists.",
    "He was given 5 mg of warfarin. Asthma was ruled out.",
    "Her mother has asthma.",
    "Stopped warfarin, and began aspirin 75 mg.",
]
SPAN_RULES = """from wiser_ext import *

drugs = DictionaryMatcher("drugs", ["aspirin", "warfarin"], i_label="Drug")
conditions = DictionaryMatcher("conditions", ["asthma", "gout"], uncased=True, i_label="Condition")
doses = RegexRule("doses", "[0-9]+ mg", "Dose")
"""
BUILT_IN_RULES = """
negation = CueRule("negation", "negated", "english-negation", types="Condition")
next_to = WordsBetween("next_to", "dose", "Drug", "Dose", max_words=0)
dose_of = PairPattern("dose_of", "dose", "Drug", "Dose", "{tail} of {head}")
"""
PYTHON_RULES = """
@attribute_rule("person", ["patient", "relative"], types="Condition")
def relatives(mention):
    return "relative" if "mother" in mention.before else None

@relation_rule("treats", "Drug", "Condition")
def taken_for(pair):
    return pair.between[-1:] == ("for",) and pair.tail.attributes["negated"] == "no"
"""


def new_task(folder, rules, notes=NOTES):
    (folder / "notes.jsonl").write_text("".join(json.dumps({"text": note}) + "\n" for note in notes))
    wiser_ext.init(task := folder / "task", folder / "notes.jsonl", ["Drug", "Condition", "Dose"])
    (task / "rules.py").write_text(SPAN_RULES + rules)
    return made_small(task)


def said(document):
    """The attributes that are not the usual ones, and the relations, in words."""
    attributes = {
        (document.text_of(span), choice)
        for span, chosen in predicted_attributes_by_span(document).items()
        for choice in chosen.values()
        if choice not in ("no", "patient")
    }
    return attributes | {
        (document.text_of(head), label, document.text_of(tail))
        for head, tail, label in predicted_relations_of_spans(document)
    }


SAID = [
    {("aspirin", "dose", "20 mg"), ("aspirin", "treats", "gout")},
    {("asthma", "yes")},
    {("warfarin", "dose", "5 mg"), ("Asthma", "yes")},
    {("asthma", "relative")},
    {("aspirin", "dose", "75 mg")},
]


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    task = new_task(tmp_path_factory.mktemp("structure"), BUILT_IN_RULES + PYTHON_RULES)
    wiser_ext.label(task)
    return task


def test_rules_alone_give_attributes_and_relations_in_the_dataset_and_on_new_text(task):
    assert list(map(said, read_documents(task / "labels/train.parquet"))) == SAID
    assert list(map(said, load_tagger(task / "labels").predict(NOTES))) == SAID


def test_the_rule_table_has_them(task):
    table = wiser_ext.rule_table(task)
    rows = table.loc[["negation", "next_to", "taken_for"]]
    assert rows["kind"].tolist() == ["attribute", "relation", "relation"]
    assert rows["votes"].tolist() == [2, 2, 1]
    assert table.loc["negation", "coverage"] == 2 / 5


def test_python_rules_in_a_copy_of_the_labels_need_trust(task, tmp_path):
    wiser_ext.label(task, tmp_path / "copy")
    (tmp_path / "copy/run.json").unlink(missing_ok=True)
    with pytest.raises(RuleError, match=r"relatives, taken_for.*--trust-rules"):
        load_tagger(tmp_path / "copy")
    assert list(map(said, load_tagger(tmp_path / "copy", trust_rules=True).predict(NOTES))) == SAID


def test_a_trained_tagger_runs_and_holds_no_python_rule_for_structure(task, tmp_path):
    wiser_ext.train(task, tmp_path / "tagger")
    with tarfile.open(tmp_path / "tagger/model.tar.gz") as archive:
        assert not [name for name in archive.getnames() if name.endswith(".py")]
    tagger = load_tagger(tmp_path / "tagger/model.tar.gz", given_spans=True)
    assert list(map(said, tagger.predict(read_documents(task / "labels/train.parquet")))) == SAID


def test_workers_give_the_same(task, tmp_path):
    wiser_ext.label(task, tmp_path / "shared", {"dataset_reader.shard_size": 60}, workers=2)
    assert list(map(said, read_documents(tmp_path / "shared/train.parquet"))) == SAID


def test_an_answer_stands_against_the_rules(tmp_path):
    task = new_task(tmp_path, BUILT_IN_RULES)
    spans = [
        {"start": 10, "end": 17, "label": "Drug"},
        {"start": 18, "end": 23, "label": "Dose"},
        {"start": 28, "end": 32, "label": "Condition", "attributes": {"negated": "yes"}},
    ]
    relation = {"head_span": spans[0], "child_span": spans[2], "label": "treats"}
    answer = {"text": NOTES[0], "spans": spans, "relations": [relation]}
    (task / "corrections.jsonl").write_text(json.dumps(answer) + "\n")
    wiser_ext.label(task)
    # The answer has not looked for doses, so the rule's relation stays.
    expected = {("gout", "yes"), ("aspirin", "treats", "gout"), ("aspirin", "dose", "20 mg")}
    stored = read_documents(task / "labels/train.parquet")
    assert said(stored[0]) == said(load_tagger(task / "labels").tag(NOTES[0])) == expected
    assert ("asthma", "yes") in said(stored[1])
    assert [len(document.predicted_checked) for document in stored] == [3, 2, 3, 1, 3]


def test_a_config_without_a_task_scores_them_and_judges_the_rules(tmp_path):
    (tmp_path / "rules.py").write_text(SPAN_RULES + BUILT_IN_RULES)
    (tmp_path / "train.txt").write_text("\n\n".join(NOTES))
    drug, dose = {"start": 0, "end": 7, "label": "Drug"}, {"start": 8, "end": 12, "label": "Dose"}
    condition = {"start": 17, "end": 21, "label": "Condition", "attributes": {"negated": "yes"}}
    relations = [{"head_span": drug, "child_span": dose, "label": "dose"}]
    gold = {"text": "aspirin 9 mg, no gout", "spans": [drug, dose, condition], "relations": relations}
    (tmp_path / "dev.jsonl").write_text(json.dumps(gold))
    config = {
        "dataset_reader": {"rules": [str(tmp_path / "rules.py")]},
        "train_data_path": str(tmp_path / "train.txt"),
        "validation_data_path": str(tmp_path / "dev.jsonl"),
    }
    metrics = wiser_ext.label(config, tmp_path / "labels")
    assert metrics["validation_relation-f1-measure-dose"] == 1
    assert metrics["validation_attribute-f1-measure-negated=yes"] == 1
    shown = score_rows("labels", metrics, ["validation"])
    assert ["  relation dose", "dev", "100.0", "100.0", "100.0"] in shown
    row = wiser_ext.rule_table(tmp_path / "labels").loc["next_to"]
    assert (row["precision"], row["recall"], row["f1_without"]) == (1, 1, -1)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (
            "@attribute_rule('time')\ndef odd(mention): return 'past'",
            "Rule 'odd'.*'past', which is no choice",
        ),
        ("@relation_rule('dose')\ndef odd(pair): return 1 / 0", r"Rule 'odd'.*ZeroDivisionError.*rules.py"),
        ("@relation_rule('dose')\ndef odd(pair): return 'no'", "Rule 'odd'.*Return True if 'dose' holds"),
        ("odd = WordsBetween('odd', 'dose', 'Drugs', 'Dose')", "rule 'odd'.*Did you mean 'Drug'"),
        ("@attribute_rule\ndef odd(mention): pass", "name the attribute"),
    ],
)
def test_a_mistake_in_a_rule_is_named(tmp_path, rule, message):
    with pytest.raises(RuleError, match=message):
        wiser_ext.label(new_task(tmp_path, rule))


def test_a_flat_task_stores_no_structure(tmp_path):
    wiser_ext.label(task := new_task(tmp_path, ""))
    assert not list(task.rglob("structure*"))
    assert read_documents(task / "labels/train.parquet")[0].predicted_relations is None


def test_given_spans_are_kept_with_their_concepts_and_get_the_rest(task, tmp_path):
    text = "No fever on Xarelto10 mg"
    spans = [
        {"start": 3, "end": 8, "label": "Condition", "attributes": {"negated": "no"}},
        {"start": 12, "end": 19, "label": "Drug", "kb_id": "D1"},
        {"start": 19, "end": 24, "label": "Dose"},
    ]
    (tmp_path / "given.jsonl").write_text(json.dumps({"text": text, "spans": spans}))
    (document,) = wiser_ext.predict(task / "labels", tmp_path / "given.jsonl", given_spans=True)
    assert said(document) == {("fever", "yes"), ("Xarelto", "dose", "10 mg")}
    assert document.predicted_ids == [None, "D1", None]
    with pytest.raises(DataError, match="has no spans to keep"):
        load_tagger(task / "labels", given_spans=True).tag(text)


def test_given_spans_need_no_tagging_rule(tmp_path):
    (tmp_path / "train.txt").write_text(NOTES[1])
    rule = {"type": "cues", "name": "cues", "attribute": "negated", "terms": {"before": ["sin"]}}
    wiser_ext.label(
        {"dataset_reader": {"rules": [rule]}, "train_data_path": str(tmp_path / "train.txt")},
        tmp_path / "labels",
    )
    document = Document("1", ["tos", "sin", "fiebre"], spans=[Span(0, 1, "Signo"), Span(2, 3, "Signo")])
    (tagged,) = load_tagger(tmp_path / "labels", given_spans=True).predict([document])
    assert tagged.predicted_attributes == [{"negated": "no"}, {"negated": "yes"}]


def test_gold_teaches_which_neighbouring_sentences_are_not_related(tmp_path):
    def record(number, second_sentence):
        text = f"She takes aspirin since {1990 + number}. {second_sentence} 20 mg."
        drug = {"start": 10, "end": 17, "label": "Drug"}
        dose = {"start": len(text) - 6, "end": len(text) - 1, "label": "Dose"}
        relations = [{"head_span": drug, "child_span": dose, "label": "dose"}] * second_sentence.count("Its")
        return {"text": text, "spans": [drug, dose], "relations": relations}

    records = [record(number, start) for number in range(10) for start in ("Its dose is", "He lost")]
    (tmp_path / "gold.jsonl").write_text("\n".join(map(json.dumps, records)))
    wiser_ext.init(task := tmp_path / "task", tmp_path / "gold.jsonl")
    wiser_ext.label(made_small(task))
    new_texts = [record(25, start)["text"] for start in ("Its dose is", "He lost")]
    tagged = load_tagger(task / "labels").predict(new_texts)
    assert [len(document.predicted_spans) for document in tagged] == [2, 2]
    assert list(map(said, tagged)) == [{("aspirin", "dose", "20 mg")}, set()]
