import json
import random
import string
import tarfile
from pathlib import Path

import pytest
from answering import found, write_text
from clinic import made_small

import wiser_ext
from wiser_ext import Document, LabelledFile, Span, WiserError, apply_rules

DRUGS = [f"{start}{end}" for start in "al be cu do ef fi ga ho".split() for end in ("mycin", "olol", "azole")]
SENTENCES = [f"The patient takes {drug} daily for gout." for drug in DRUGS]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_labels(name, marks_by_text, **keys):
    with Path(name).open("w") as file:
        for text, marks in marks_by_text.items():
            spans = [
                {"start": text.index(words), "end": text.index(words) + len(words), "label": label}
                for words, label in marks.items()
            ]
            print(json.dumps({"text": text, "spans": spans, **keys}), file=file)
    return name


def drugs_in(sentences, **others):
    return {text: {text.split()[3]: "Drug"} | others for text in sentences}


def task_with(*votes, text=SENTENCES, rules=None, types=(), **options):
    write_text({str(number): sentence for number, sentence in enumerate(text)})
    wiser_ext.init("task", "text.jsonl", types, votes=votes, language="en", **options)
    if rules:
        Path("task/rules.py").write_text(f"from wiser_ext import *\n{rules}\n")
    return made_small("task")


def votes_on(text, path, **options):
    (document,) = apply_rules([LabelledFile("old", path, **options)], [text])
    return [(document.text_of(span), span.label) for span in document.tag_votes["old"]]


def test_sentences_with_other_tokens_are_found_in_a_longer_document():
    Path("old.conll").write_text(
        "It O\ndidn't O\nhelp O\n. O\n\nShe O\ntakes O\nco-codamol B-Drug\nevery O\nnight. O\n\nNo. O\n"
    )
    text = "She takes co-codamol every night. This one is new. It didn't help."
    assert votes_on(text, "old.conll") == [
        ("She takes", "O"),
        ("co-codamol", "Drug"),
        ("every night.", "O"),
        ("It didn't help.", "O"),
    ]


def test_a_sentence_is_found_in_a_longer_document_of_the_file():
    write_labels(
        "old.jsonl", {"He is well, and she takes aspirin every night. Then she sleeps.": {"aspirin": "Drug"}}
    )
    assert ("aspirin", "Drug") in votes_on("she takes aspirin every night. Then she", "old.jsonl")
    assert votes_on("They say that she takes aspirin every night or so.", "old.jsonl") == []


def test_copies_of_a_sentence_keep_their_own_labels():
    same = "The cold is getting worse by the day."
    text = f"It is January in Oslo. {same} He coughs a lot at night. {same}"
    span = {"start": text.rindex("cold"), "end": text.rindex("cold") + 4, "label": "Condition"}
    Path("old.jsonl").write_text(json.dumps({"text": text, "spans": [span]}))
    assert ("cold", "Condition") in votes_on(f"He coughs a lot at night. {same}", "old.jsonl")
    assert ("cold", "Condition") not in votes_on(f"It is January in Oslo. {same}", "old.jsonl")


def test_predictions_vote_in_place_of_the_gold_beside_them():
    tokens = ["Take", "aspirin", "now"]
    document = Document("1", tokens, spans=[Span(0, 1, "Gold")], predicted_spans=[Span(1, 2, "CHEM")])
    wiser_ext.write_documents([document], "old.jsonl")
    assert votes_on("Take aspirin now", "old.jsonl", type_map={"CHEM": "Drug"})[1] == ("aspirin", "Drug")


def test_a_file_without_labels_is_refused_before_anything_is_written():
    Path("plain.txt").write_text("Only text.")
    with pytest.raises(WiserError, match=r"plain\.txt marks no entity"):
        task_with("plain.txt")
    assert not Path("task/config.jsonnet").exists()


def test_files_vote_on_whole_spans_and_silence_counts_only_against_their_own_types():
    text = "She takes low dose aspirin daily for gout."
    Path("a").mkdir()
    task = task_with(
        write_labels("old.jsonl", {text: {"low dose aspirin": "Drug", "daily": "Drug"}}),
        write_labels("a/old.jsonl", {text: {"aspirin": "Drug"}}),
        write_labels("terms.jsonl", {text: {"aspirin": "Drug"}}),
        write_labels("conditions.jsonl", {text: {"gout": "Condition"}}),
        text=[text],
    )
    expected = [("aspirin", "Drug"), ("gout", "Condition")]
    assert found() == {"0": expected}
    wiser_ext.label(task)
    (document,) = wiser_ext.read_documents("task/labels/train.parquet")
    assert [(document.text_of(span), span.label) for span in document.predicted_spans] == expected
    assert {"old", "old_2", "terms_2", "conditions"} <= document.tag_votes.keys()


def test_a_rule_counts_against_one_silent_file_and_on_new_text():
    rules = 'mine = DictionaryMatcher("mine", ["patient", "nurse"], i_label="Drug")'
    task_with(write_labels("old.jsonl", drugs_in(SENTENCES)), rules=rules)
    assert found()["0"] == [("patient", "Drug"), (DRUGS[0], "Drug")]
    tagged = wiser_ext.load_tagger("task/labels").tag("A nurse came.")
    assert list(map(tagged.text_of, tagged.predicted_spans)) == ["nurse"]


@pytest.mark.parametrize("text", [SENTENCES, SENTENCES[-4:]], ids=["a part", "another corpus"])
def test_a_file_teaches_about_text_that_it_does_not_cover(text):
    task_with(write_labels("old.jsonl", drugs_in(SENTENCES[:-4])), text=text)
    assert list(found().values()) == [[(sentence.split()[3], "Drug")] for sentence in text]


def test_workers_and_shards_give_the_same():
    task = task_with(write_labels("old.jsonl", drugs_in(SENTENCES[:-4])))
    wiser_ext.label(task, overrides={"dataset_reader.shard_size": 300}, workers=2)
    documents = wiser_ext.read_documents("task/labels/train.parquet")
    assert [document.text_of(span) for document in documents for span in document.predicted_spans] == DRUGS


def test_answers_show_and_mend_a_low_recall():
    marks = drugs_in(SENTENCES) | drugs_in(SENTENCES[:2], gout="Condition")
    task = task_with(write_labels("old.jsonl", marks))
    write_labels("task/corrections.jsonl", drugs_in(SENTENCES[2:8], gout="Condition"))
    metrics = wiser_ext.label(task)
    assert (metrics["votes_precision-old"], metrics["votes_recall-old"]) == (1, 0.5)
    assert found()["20"] == [(DRUGS[20], "Drug"), ("gout", "Condition")]


def test_answers_refute_a_bad_file():
    task_with(write_labels("junk.jsonl", {text: {"daily": "Drug"} for text in SENTENCES}))
    assert found()["20"] == [("daily", "Drug")]
    write_labels("task/corrections.jsonl", drugs_in(SENTENCES[:8]))
    assert found()["20"] == [(DRUGS[20], "Drug")]


def test_answers_mend_a_file_that_has_the_wrong_type_on_its_text_and_on_new_text():
    marks = {text: {text.split()[3]: "Condition"} for text in SENTENCES}
    task = task_with(write_labels("old.jsonl", marks), types=["Drug"])
    write_labels("task/corrections.jsonl", drugs_in(SENTENCES[:10]))
    wiser_ext.label(task)
    tagger = wiser_ext.load_tagger("task/labels")
    for text in (SENTENCES[20], "The patient takes zumycin daily for gout."):
        assert tagger.tag(text).predicted_spans == [Span(3, 4, "Drug")]


def test_neither_the_estimate_nor_the_dev_score_sees_the_votes():
    """The file is the gold, and nothing in the text tells which word it marks."""
    chance = random.Random(0)
    marks = {}
    for _ in range(60):
        words = ["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(6)]
        marks[" ".join(words)] = {chance.choice(words): "Code"}
    texts = list(marks)
    dev = write_labels("dev.jsonl", {text: marks[text] for text in texts[40:]})
    task = task_with(write_labels("old.jsonl", marks), text=texts[:40], dev=dev)
    write_labels("task/corrections.jsonl", {text: marks[text] for text in texts[:20]}, chosen="random")
    metrics = wiser_ext.label(task)
    assert metrics["votes_precision-old"] == metrics["votes_recall-old"] == 1
    assert metrics["estimated_f1"] < 0.5
    assert metrics["validation_f1-measure-overall"] < 0.5


def test_a_renamed_type_and_an_edited_file_are_followed():
    task = task_with(write_labels("old.jsonl", drugs_in(SENTENCES)))
    wiser_ext.types(task, rename=("Drug", "Medicine"))
    wiser_ext.label(task)
    assert found()["0"] == [(DRUGS[0], "Medicine")]
    write_labels("old.jsonl", {text: {"gout": "Drug"} for text in SENTENCES})
    assert found()["0"] == [("gout", "Medicine")]


def test_a_tagger_learns_from_the_file_and_ships_without_it():
    task = task_with(write_labels("old.jsonl", drugs_in(SENTENCES)))
    wiser_ext.train(task)
    Path("old.jsonl").unlink()
    (archive,) = task.rglob("model.tar.gz")
    tagged = wiser_ext.load_tagger(archive).tag("The patient takes zumycin daily for gout.")
    assert list(map(tagged.text_of, tagged.predicted_spans)) == ["zumycin"]
    with tarfile.open(archive) as content:
        assert not any("file_votes" in name or "old.jsonl" in name for name in content.getnames())
