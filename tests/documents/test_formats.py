"""Other tools' files, and prose that looks like one. The files in cases/ are made up and model-labelled."""

import json
import logging
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import corpus

from wiser_ext import Document, Span, WiserError, read_documents, write_documents

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
ANNA = [("Anna", "PER"), ("New York", "LOC")]
WORDS = "Anna flew to New York .".split()
TAGS = "B-PER O O B-LOC I-LOC O".split()


def mentions(document):
    if document.spans is None:
        return None
    return [(" ".join(document.text_of(span).split()), span.label) for span in document.spans]


def columns(line, tags=TAGS):
    return "".join(
        line.format(i=i, word=w, tag=t) + "\n" for i, (w, t) in enumerate(zip(WORDS, tags, strict=True), 1)
    )


@pytest.mark.parametrize("name", EXPECTED)
def test_the_cases(name):
    documents = read_documents(CASES / name)
    assert ["".join(document.text.split()) for document in documents] == [
        "".join(expected["text"].split()) for expected in EXPECTED[name]["documents"]
    ]
    assert list(map(mentions, documents)) == [
        expected["mentions"] and list(map(tuple, expected["mentions"]))
        for expected in EXPECTED[name]["documents"]
    ]
    assert not any(document.unaligned_spans for document in documents)


@pytest.mark.parametrize(
    "text",
    [
        "I",
        "So do I",
        "Vitamin B\nHepatitis B",
        "Blood group O",
        "We saw a B-cell\nThey saw a T-cell",
        "The U-turn",
        "Plan B failed, and I left.\nO my!",
        "Content, not form, matters\nThen, as now, it did",
        "Abstract; the art of it\nConcrete; the science",
        "[1] Smith said so.\n[2] Jones did not.",
        "{curly} words come first",
        "<3 is a heart",
        "PAR1 is a receptor.",
        "1\tThe first line\n2\tThe second line",
    ],
)
@pytest.mark.parametrize("name", ["input", "input.txt"])
def test_prose_is_text(write, name, text):
    assert [(d.text, d.spans) for d in read_documents(write(name, text))] == [
        (line, None) for line in text.split("\n")
    ]


@pytest.mark.parametrize(
    ("text", "flag"),
    [("Type O\nGroup O", "--format conll"), ("text, sound\nlight, heat", "--format table")],
)
def test_two_possible_readings_are_refused_until_one_is_named(write, text, flag):
    with pytest.raises(WiserError, match=f"{flag}, or --format text"):
        read_documents(write("f.txt", text))
    assert len(read_documents(write("f.txt", text), "text")) == 2


def test_one_line_says_what_was_read(caplog):
    caplog.set_level(logging.INFO, "wiser_ext")
    read_documents(CASES / "conll-index-column.conll")
    assert caplog.messages[-1].endswith(
        "as conll: 1 document (1 labelled), 2 mentions of 2 types (LOC, PER)."
    )


@pytest.mark.parametrize(
    "text",
    [
        "token tag\n" + columns("{word} {tag}"),
        "# sent_id = 1\n# text = Anna flew\n" + columns("{i}\t{word}\t{tag}"),
        columns("{tag} {word}"),
        columns("{word} {tag} {i}"),
        columns("{word} NNP B-NP {tag}"),
        columns("doc1\t{i}\t{word}\tNNP\t{tag}\t_"),
        columns("{word}\t{tag}", "b-PER o o b-LOC i-LOC o".split()),
        columns("{word}\t{tag}", "S_PER O O B_LOC E_LOC O".split()),
        columns("{word}\t{tag}", "B-PER _ _ B-LOC I-LOC _".split()),
        columns("{i}\t{word}\t_\tX\t_\t_\t0\troot\t_\tSpaceAfter=Yes|NER={tag}"),
        "# global.columns = ID FORM NE\n" + columns("{i}\t{word}\t{tag}"),
    ],
)
def test_token_columns(write, text):
    (document,) = read_documents(write("f", text))
    assert (document.tokens, mentions(document)) == (WORDS, ANNA)


def test_a_tag_layer_can_be_named(write):
    path = write("f", columns("{word} {tag} B-X"))
    assert mentions(read_documents(path, "conll:tag_column=1")[0]) == ANNA


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.conll", columns("{word}")),
        ("f.conllu", columns("{i}\t{word}\t_\tX\t_\t_\t0\troot\t_\t_")),
        ("f.jsonl", json.dumps({"tokens": WORDS, "ner_tags": [-1] * 6})),
        (
            "f.json",
            json.dumps([{"data": {"text": "a"}, "annotations": [{"was_cancelled": True, "result": []}]}]),
        ),
        ("f.jsonl", json.dumps({"text": "a", "spans": [], "answer": "ignore"})),
    ],
)
def test_unlabelled_stays_unlabelled(write, name, text):
    assert [document.spans for document in read_documents(write(name, text))] == [None]


def test_numbered_tags_need_their_names(write, tmp_path):
    names, record = ["O", "B-PER", "B-LOC", "I-LOC"], {"tokens": WORDS, "ner_tags": [1, 0, 0, 2, 3, 0]}
    path = write("f.jsonl", json.dumps(record))
    with pytest.raises(WiserError, match="tag_names"):
        read_documents(path)
    assert mentions(read_documents(path, f"huggingface:tag_names={','.join(names)}")[0]) == ANNA

    import datasets

    dataset = datasets.Dataset.from_list([record])
    dataset.cast_column("ner_tags", datasets.Sequence(datasets.ClassLabel(names=names))).to_parquet(
        tmp_path / "f.parquet"
    )
    assert mentions(read_documents(tmp_path / "f.parquet")[0]) == ANNA


def test_a_parquet_file_without_text_names_its_columns(tmp_path):
    pq.write_table(pa.table({"note": ["a"]}), tmp_path / "f.parquet")
    with pytest.raises(WiserError, match="Choices: note"):
        read_documents(tmp_path / "f.parquet")
    assert read_documents(tmp_path / "f.parquet", "table:text_column=note")[0].text == "a"


@pytest.mark.parametrize("format", ["prodigy", "label_studio", "spacy", "jsonl", "parquet"])
@pytest.mark.parametrize("spans", [[], [Span(0, 1, "PER")]])
def test_a_prediction_is_never_read_back_as_gold(tmp_path, format, spans):
    write_documents([Document("1", WORDS, predicted_spans=spans)], tmp_path / "f", format=format)
    (document,) = read_documents(tmp_path / "f")
    assert (document.spans, document.predicted_spans) == (None, spans)


def test_label_studios_csv_and_a_region_with_two_labels(write):
    regions = json.dumps([{"start": 0, "end": 4, "text": "Anna", "labels": ["PER", "Pilot"]}]).replace(
        '"', '""'
    )
    header = "annotation_id,annotator,created_at,id,label,lead_time,text,updated_at"
    (document,) = read_documents(write("f.csv", f'{header}\n7,1,2024,3,"{regions}",2.5,Anna flew.,2024\n'))
    assert mentions(document) == [("Anna", "PER"), ("Anna", "Pilot")]


def test_a_brat_mention_over_a_line_end_is_written_in_fragments(tmp_path):
    write_documents(
        [Document("1", ["New", "York"], "New\nYork", spans=[Span(0, 2, "LOC")])],
        tmp_path / "f",
        format="brat",
    )
    assert (tmp_path / "f/1.ann").read_text() == "T1\tLOC 0 3;4 8\tNew York\n"
    assert mentions(read_documents(tmp_path / "f")[0]) == [("New York", "LOC")]


def test_conll_2012_gives_each_document_once(write, tmp_path):
    text = "#begin document (a); part 000\na 0 0 Run VB * run 01 - - * (V*) -\n\n#end document\n"
    for kind in ("auto", "gold"):
        write(f"corpus/a.v4_{kind}_conll", text)
    assert len(read_documents(tmp_path / "corpus")) == 1


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("1|t|Gout.\n1\t0\t4\tGout\tD\n1\tGout\tD\n", "1 lines of three cells"),
        (
            "<collection><document><id>1</id><passage><offset>0</offset><text>Gout.</text>"
            '<annotation><infon key="type">D</infon><location offset="0" length="4"/></annotation>'
            '<annotation><infon key="type">D</infon></annotation></passage></document></collection>',
            "1 annotations have no location",
        ),
    ],
)
def test_an_annotation_without_a_place_is_skipped_and_counted(write, caplog, text, warning):
    assert mentions(read_documents(write("f", text))[0]) == [("Gout", "D")]
    assert warning in caplog.text


def test_a_users_own_number_keeps_its_point(write, tmp_path):
    write_documents(read_documents(write("f.jsonl", '{"text": "a", "dose": 1.0}')), tmp_path / "out.jsonl")
    assert '"dose": 1.0' in (tmp_path / "out.jsonl").read_text()


def test_a_name_that_starts_with_a_tilde(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_documents(write("~x.txt", "a").name)[0].text == "a"


def test_nearly_all_of_bc5cdrs_gold_fits_the_default_tokens():
    documents = read_documents(corpus("bc5cdr/CDR_DevelopmentSet.PubTator.txt"))
    assert sum(len(d.unaligned_spans) for d in documents) < 0.005 * sum(len(d.spans) for d in documents)
