"""Exports in which several people labelled one text."""

import json
from pathlib import Path

import pytest

from wiser_ext import WiserError, convert, read_documents
from wiser_ext.answers.file import Answers
from wiser_ext.answers.letters import Letters
from wiser_ext.documents.document import ANNOTATORS, CURATED
from wiser_ext.documents.readers import DatasetReader

CASES = Path(__file__).with_name("cases")
THREE = CASES / "prodigy-three-annotators.jsonl"
TEXT = "Ilse met Odo in Bergen"
ILSE = [0, 4, "PER"]
ODO = [9, 12, "PER"]
BERGEN = [16, 22, "LOC"]


def seen(path, format=None, reader=None):
    """Each document's plain gold, and what each annotator marked."""
    return [
        (
            None if document.spans is None else list(map(document.text_of, document.spans)),
            json.loads(json.dumps(document.metadata.get(ANNOTATORS))),  # spaCy gives tuples for lists.
        )
        for document in read_documents(path, format, reader)
    ]


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def prodigy(name, *marks, **keys):
    spans = [{"start": start, "end": end, "label": label} for start, end, label in marks]
    return {"text": TEXT, "spans": spans, "answer": "accept", "_annotator_id": name} | keys


def regions(*marks):
    return [
        {"start": start, "end": end, "text": TEXT[start:end], "labels": [label]}
        for start, end, label in marks
    ]


def label_studio(person, *marks, **keys):
    result = [{"to_name": "text", "type": "labels", "value": value} for value in regions(*marks)]
    return {"completed_by": person, "result": result} | keys


def webanno(*types):
    header = "#FORMAT=WebAnno TSV 3.3\n#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|value\n\n"
    words = ["0-4\tIlse", "5-8\tmet", "9-12\tOdo"]
    return header + "".join(f"1-{i + 1}\t{words[i]}\t{name}\t\n" for i, name in enumerate(types))


def test_prodigys_three_annotators_give_one_document_with_the_spans_of_most(caplog):
    agreed = [[0, 4, "PER"], [32, 38, "LOC"]]
    third = [[0, 4, "PER"], [23, 28, "ORG"], [32, 38, "ORG"]]
    assert seen(THREE) == [(["Ilse", "Bergen"], {"d-a": agreed, "d-b": agreed, "d-c": third})]
    assert "They differ on 3 spans in 1 text," in caplog.text


def test_doccanos_file_for_each_annotator():
    folder = CASES / "doccano-two-annotators"
    assert [document.id for document in read_documents(folder)] == ["1", "2"]
    assert seen(folder) == [
        ([], {"anna": [[0, 12, "PER"]], "ben": [[0, 4, "PER"]]}),
        (["Odo Prell"], {"ben": [[0, 9, "PER"]]}),
    ]
    assert seen(folder, "doccano:all_labelled=true")[1] == ([], {"anna": [], "ben": [[0, 9, "PER"]]})


def test_a_doccano_member_who_marked_nothing_adds_no_copies(write):
    write("in/admin.jsonl", jsonl({"id": 4, "text": TEXT, "label": [], "Comments": []}))
    path = write("in/ben.jsonl", jsonl({"id": 4, "text": TEXT, "label": [ODO], "Comments": []}))
    assert seen(Path(path).parent) == [(["Odo"], {"ben": [ODO]})]


def test_the_splits_of_a_corpus_are_no_annotators(write):
    write("in/dev.jsonl", jsonl({"id": 4, "text": TEXT, "label": [ILSE]}))
    path = write("in/train.jsonl", jsonl({"id": 5, "text": TEXT, "label": [ODO]}))
    assert seen(Path(path).parent) == [(["Ilse"], None), (["Odo"], None)]


def test_early_doccano_names_a_user_in_each_span(write):
    spans = [
        {"start_offset": start, "end_offset": end, "label": label, "user": user}
        for user, (start, end, label) in [(1, ILSE), (1, ODO), (2, ILSE)]
    ]
    path = write("old.jsonl", jsonl({"id": 1, "text": TEXT, "annotations": spans}))
    assert seen(path) == [(["Ilse"], {"1": [ILSE, ODO], "2": [ILSE]})]


@pytest.mark.parametrize("sessions", [("d-a", "d-a"), ("2026-03-01_09-00-00", "2026-03-02_14-30-05")])
def test_one_persons_sessions_are_merged(write, sessions):
    tasks = [prodigy(sessions[0], ILSE, _input_hash=1), prodigy(sessions[1], BERGEN, _input_hash=1)]
    assert seen(write("one.jsonl", jsonl(*tasks))) == [(["Ilse", "Bergen"], None)]


def test_a_skipped_task_is_no_vote_and_a_space_is_no_difference(write):
    tasks = [prodigy("c", answer="ignore"), prodigy("a", ODO), prodigy("b", [8, 13, "PER"])]
    assert seen(write("in.jsonl", jsonl(*tasks))) == [(["Odo"], {"a": [ODO], "b": [ODO]})]


def test_a_text_that_is_in_the_corpus_twice_stays_two_documents(write):
    tasks = [prodigy("a", ILSE), prodigy("a", ODO), prodigy("b", ILSE), prodigy("b", ODO)]
    assert [gold for gold, _ in seen(write("in.jsonl", jsonl(*tasks)))] == [["Ilse"], ["Odo"]]


def test_prodigys_files_in_a_folder_are_joined_and_a_bad_file_is_still_listed(write):
    write("in/a.jsonl", jsonl(prodigy("a", ILSE)))
    write("in/b.rtf", "{\\rtf1 x}")
    folder = Path(write("in/c.jsonl", jsonl(prodigy("c", ILSE, ODO)))).parent
    assert seen(folder) == [(["Ilse"], {"a": [ILSE], "c": [ILSE, ODO]})]
    assert read_documents(folder)[0].metadata["wiser_left_out"][0]["file"] == "b.rtf"


def test_a_review_is_the_gold(write):
    versions = [prodigy("a", ILSE) | {"sessions": ["a", "b"]}]
    review = prodigy("lead", BERGEN, _view_id="review", versions=versions)
    path = write("in.jsonl", jsonl(prodigy("a", ILSE), review))
    assert seen(path) == [(["Bergen"], {"a": [ILSE], "b": [ILSE]})]


def test_label_studios_annotators_and_ground_truth(write):
    outdated = label_studio(1, BERGEN, updated_at="2026-01-01")
    voted = [label_studio(1, ILSE, updated_at="2026-01-02"), outdated, label_studio({"id": 2}, ILSE, ODO)]
    curated = [label_studio(1, ODO, ground_truth=True), label_studio(2, ILSE), label_studio(3, ILSE)]
    tasks = [{"data": {"text": TEXT}, "annotations": annotations} for annotations in (voted, curated, [])]
    assert seen(write("in.json", json.dumps(tasks))) == [
        (["Ilse"], {"1": [ILSE], "2": [ILSE, ODO]}),
        (["Odo"], {"1": [ODO], "2": [ILSE], "3": [ILSE]}),
        (None, None),
    ]


def test_an_inception_project(write):
    write("in/annotation/a.txt/anna.tsv", webanno("PER", "_", "PER"))
    write("in/annotation/a.txt/ben.tsv", webanno("PER", "_", "_"))
    write("in/annotation/a.txt/INITIAL_CAS.tsv", webanno("_", "LOC", "_"))
    write("in/annotation/b.txt/anna.tsv", webanno("PER", "_", "_"))
    write("in/curation/b.txt/CURATION_USER.tsv", webanno("_", "_", "PER"))
    write("in/source/a.txt", "Ilse met Odo")
    folder = Path(write("in/exportedproject123.json", '{"name": "mine"}')).parent
    assert [document.id for document in read_documents(folder)] == ["a.txt", "b.txt"]
    assert seen(folder) == [(["Ilse"], {"anna": [ILSE, ODO], "ben": [ILSE]}), (["Odo"], {"anna": [ILSE]})]


def test_types_are_renamed_before_the_vote(tmp_path):
    reader = DatasetReader.by_name("auto")(type_map={"ORG": "LOC", "PER": "O"})
    convert(THREE, tmp_path / "kept.jsonl")
    for path in (THREE, tmp_path / "kept.jsonl"):
        assert seen(path, reader=reader)[0][1]["d-c"] == [[23, 28, "LOC"], [32, 38, "LOC"]]


@pytest.fixture
def curated_and_not(write):
    record = {"text": TEXT, "tokens": TEXT.split(), ANNOTATORS: {"a": [ILSE], "b": [ILSE, BERGEN], "c": []}}
    other = record | {"id": "y", "spans": [[2, 3, "PER"]], CURATED: True}
    return write("team.jsonl", jsonl(record | {"id": "x", "spans": [[0, 1, "PER"]]}, other))


@pytest.mark.parametrize("to", ["jsonl", "json", "parquet", "spacy", "prodigy", "label_studio"])
def test_writers_keep_annotators(curated_and_not, tmp_path, to):
    output = tmp_path / "out"
    convert(curated_and_not, output, to=to)
    assert seen(output) == seen(curated_and_not)
    assert [document.metadata.get(CURATED) for document in read_documents(output)] == [None, True]


def test_other_writers_say_that_they_drop_them(curated_and_not, tmp_path, caplog):
    convert(curated_and_not, tmp_path / "out.conll")
    assert "2 documents' annotators" in caplog.text


def test_a_tasks_corrections_get_a_line_for_each(curated_and_not, tmp_path):
    convert(curated_and_not, tmp_path / "corrections.jsonl")
    answers = Answers(tmp_path / "corrections.jsonl").current
    lines = [(answer.annotator, len(answer.annotations), answer.is_settled) for answer in answers]
    each = [("a", 1, False), ("b", 2, False), ("c", 0, False)]
    assert lines == [*each, *each, (None, 1, True)]
    with pytest.raises(WiserError, match="line 1: it holds the spans of several annotators"):
        _ = Answers(Path(curated_and_not)).current


def test_curated_gold_settles_a_tasks_text(curated_and_not):
    letters = [Letters.of(document, with_gold=True) for document in read_documents(curated_and_not)]
    voted, curated = Answers(None).locate([letters], {}).verdicts_on(letters)
    assert (curated.spans, curated.covers(0, 5)) == (((2, 3, "PER"),), True)
    assert voted.spans != curated.spans


def test_annotators_spans_are_checked(write):
    path = write("in.jsonl", jsonl({"text": TEXT, ANNOTATORS: {"a": [[20, 99, "LOC"]]}}))
    with pytest.raises(WiserError, match=r"'wiser_annotators\.a' has a span that is empty or outside"):
        read_documents(path)
