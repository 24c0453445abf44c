"""Exports of annotation tools, in the shapes that real projects give them."""

import json
import unicodedata
from pathlib import Path

import pytest

from wiser_ext import WiserError, read_documents

CASES = Path(__file__).with_name("cases")
NAMED_ENTITY = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value"
PARTS_OF_SPEECH = "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue"


def mentions(document):
    if document.spans is None:
        return None
    return [(document.text_of(span), span.label) for span in document.spans]


def texts_and_mentions(path, format=None):
    return [(document.text, mentions(document)) for document in read_documents(path, format)]


def webanno(layers, *rows):
    """Each row is given with spaces for tabs."""
    lines = ["#FORMAT=WebAnno TSV 3.3", *layers, "", "", *(row.replace(" ", "\t") + "\t" for row in rows)]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "inception-two-features.tsv",
            [("No fever on aspirin", [("fever", "Symptom"), ("aspirin", "Drug")])],
        ),
        ("inception-slot.tsv", [("aspirin 5mg", [("aspirin", "Drug"), ("5mg", "Dose")])]),
        ("inception-only-pos.tsv", [("Nothing happened", None)]),
        ("inception-backslash.tsv", [(r"Open C:\temp\notes now", [(r"C:\temp\notes", "PATH")])]),
        ("inception-zero-width.tsv", [("Ilse signed", [("Ilse", "PER")])]),
        ("inception-folder", [("Ilse signed", [("Ilse", "PER")]), ("Nothing happened", None)]),
        ("gliner-null.json", [("Ilse Marwick signed", [("Ilse Marwick", "person")]), ("Nothing here", None)]),
        (
            "label-studio-two-texts.json",
            [
                ("Bergen news", [("Bergen", "LOC")]),
                ("Prell left Bergen today.", [("Prell", "PER"), ("Bergen", "LOC")]),
            ],
        ),
    ],
)
def test_the_cases(name, expected):
    assert texts_and_mentions(CASES / name) == expected


@pytest.mark.parametrize(
    ("layers", "first", "second"),
    [
        (["#T_SP=webanno.custom.Finding|absent|what"], "true Symptom", "false Drug"),
        (["#T_SP=webanno.custom.Finding|certainty|entityType|score"], "high Symptom 0.5", "low Drug 1"),
        (["#T_SP=webanno.custom.Finding|comment|what"], "* Symptom", "* Drug"),
        (["#T_SP=webanno.custom.Symptom|", "#T_SP=webanno.custom.Drug|"], "* _", "_ *"),
        ([PARTS_OF_SPEECH, "#T_SP=webanno.custom.Finding|what"], "NN Symptom", "NN Drug"),
        (
            [NAMED_ENTITY, "#T_RL=webanno.custom.Treats|how|BT_x.NamedEntity"],
            "* Symptom well 1-2",
            "* Drug _ _",
        ),
        (["#T_SP=a.Ent|ROLE_a.Ent:args_a.Link|a.Ent|what"], "of 1-2[7] Symptom", "_[7] * Drug[7]"),
    ],
)
def test_inceptions_types_are_found_among_other_features_and_layers(write, layers, first, second):
    path = write("f.tsv", webanno(layers, f"1-1 0-5 fever {first}", f"1-2 6-13 aspirin {second}"))
    assert texts_and_mentions(path) == [("fever aspirin", [("fever", "Symptom"), ("aspirin", "Drug")])]


@pytest.mark.parametrize(
    ("layers", "option"),
    [
        (["#T_SP=webanno.custom.Finding|mood|what"], "feature=what"),
        (["#T_SP=webanno.custom.Section|name", "#T_SP=webanno.custom.Finding|what"], "layer=Finding"),
    ],
)
def test_two_places_that_may_hold_the_types_are_refused_until_one_is_named(write, layers, option):
    path = write("f.tsv", webanno(layers, "1-1 0-5 fever past Symptom"))
    with pytest.raises(WiserError, match=f"--format webanno:{option.split('=')[0]}="):
        read_documents(path)
    assert texts_and_mentions(path, f"webanno:{option}") == [("fever", [("fever", "Symptom")])]
    with pytest.raises(WiserError, match="has no"):
        read_documents(path, f"webanno:{option}x")


def test_all_files_of_an_inception_project_are_read_by_one_layer(write, tmp_path):
    write("project/a/anna.tsv", webanno(["#T_SP=webanno.custom.Section|name"], "1-1 0-4 Plan Heading"))
    write("project/b/anna.tsv", webanno([NAMED_ENTITY], "1-1 0-4 Ilse * PER"))
    write("project/c/anna.tsv", webanno([]))
    assert texts_and_mentions(tmp_path / "project") == [("Plan", None), ("Ilse", [("Ilse", "PER")])]
    assert texts_and_mentions(tmp_path / "project", "webanno:all_labelled=true")[0] == ("Plan", [])


def test_inceptions_stacked_spans_keep_their_concepts_and_the_rest_is_counted(write, caplog):
    rows = [r"1-1 0-4 Oslo NNP http://kb/1[1]|*[2] LOC[1]|A\|B[2]", r"1-2 5-8 a\_b NN *[2] A\|B[2]"]
    (document,) = read_documents(write("f.tsv", webanno([PARTS_OF_SPEECH, NAMED_ENTITY], *rows)))
    assert mentions(document) == [("Oslo", "LOC"), ("Oslo a_b", "A|B")]
    assert document.gold_ids == [(0, 4, "LOC", "http://kb/1")]
    assert "2 annotations of the layer POS are left out" in caplog.text


def region(start, text, label):
    return {"start": start, "end": start + len(text), "text": text, "labels": [label]}


def test_label_studios_tags_need_not_be_named_like_their_keys(write):
    def task(number, *result):
        data = {"head": "Oslo news", "body": "In Oslo today", "note": "Oslo"}
        entries = [{"to_name": name, "type": "labels", "value": value} for name, value in result]
        return {"id": number, "data": data, "annotations": [{"result": entries}]}

    tasks = [task(1, ("t1", region(0, "Oslo news", "ORG")), ("t2", region(3, "Oslo", "LOC"))), task(2)]
    documents = read_documents(write("f.json", json.dumps(tasks)))
    assert [(document.id, mentions(document)) for document in documents] == [
        ("1:head", [("Oslo news", "ORG")]),
        ("1:body", [("Oslo", "LOC")]),
        ("2:head", []),
        ("2:body", []),
    ]
    assert documents[0].source_columns == {"note": "Oslo"}


def test_label_studios_flat_export_has_each_region_in_its_own_text(write, caplog):
    record = {"id": 1, "annotation_id": 5, "title": "Bergen news", "text": "Prell left Bergen"}
    record |= {"in_title": [region(0, "Bergen", "LOC")], "in_text": [region(0, "Prell", "PER")]}
    path = write("f.json", json.dumps([record]))
    body = ("Prell left Bergen", [("Prell", "PER")])
    assert texts_and_mentions(path) == [("Bergen news", [("Bergen", "LOC")]), body]
    assert texts_and_mentions(path, "label_studio:text_column=text") == [body]
    assert "1 regions are in 'title', which is not read" in caplog.text


def test_label_studios_tasks_may_hold_their_text_under_different_keys(write):
    result = [{"to_name": "text", "type": "labels", "value": region(0, "Oslo", "LOC")}]
    tasks = [{"data": {key: "Oslo"}, "annotations": [{"result": result}]} for key in ("text", "$undefined$")]
    assert texts_and_mentions(write("f.json", json.dumps(tasks))) == [("Oslo", [("Oslo", "LOC")])] * 2


HEADER = "annotation_id,annotator,id,label,lead_time,text"
REGIONS = json.dumps([region(0, "Anna", "PER")]).replace('"', '""')


@pytest.mark.parametrize(
    "table",
    [
        f'{HEADER.upper()}\n7,1,3,"{REGIONS}",2.5,Anna flew\n',
        f'{HEADER.replace("_", " ").title()}\n7,1,3,"{REGIONS}",2.5,Anna flew\n',
        f'{HEADER}\n7,1,3," {REGIONS} ",2.5,Anna flew\n',
        f'{HEADER}\n7,1,3,"{REGIONS}",2.5,Anna flew\nTotal,1,,,2.5,\n',
    ],
)
def test_label_studios_csv_is_read_after_a_spreadsheet_has_saved_it(write, table):
    assert texts_and_mentions(write("f.csv", table)) == [("Anna flew", [("Anna", "PER")])]


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        (
            "f.csv",
            f'{HEADER}\n7,1,3,"{REGIONS[:-2]}",2.5,Anna flew\n',
            "line 2: the regions .* not valid JSON",
        ),
        ("f.csv", "sentence,word,tag\n,Anna,B-PER\n,flew,O\n", "line 2: .* Number the sentences"),
        ("f.tsv", webanno([NAMED_ENTITY], "1-1 0-4 * PER"), "line 5: it lacks"),
    ],
)
def test_a_damaged_table_is_refused_with_its_line(write, name, content, problem):
    with pytest.raises(WiserError, match=problem):
        read_documents(write(name, content))


def test_offsets_may_be_written_as_text(write):
    task = {"text": "Anna flew", "answer": "accept", "spans": [{"start": "0", "end": "4", "label": "PER"}]}
    assert texts_and_mentions(write("f.jsonl", json.dumps(task))) == [("Anna flew", [("Anna", "PER")])]


@pytest.mark.parametrize("start", [15, 17])
def test_offsets_hold_whether_they_count_accents_or_not(write, start):
    content = f"7|t|Müller in Köln has gout\n7\t{start}\t{start + 3}\thas\tVerb\t-\n"
    (document,) = read_documents(write("f.txt", unicodedata.normalize("NFD", content)))
    assert mentions(document) == [("has", "Verb")]
