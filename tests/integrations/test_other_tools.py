import json
import shutil

import pytest
from hypothesis import given, strategies as st
from support import SAMPLE, small_config

import wiser_ext
from wiser_ext import Span, WiserError, read_documents, write_documents
from wiser_ext.documents.readers import DatasetReader
from wiser_ext.documents.readers.table import TableReader
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer
from wiser_ext.sequences.spans import without_overlaps

TOKENIZER = SpacyTokenizer()
READER = DatasetReader.by_name("auto")(tokenizer=TOKENIZER)


@st.composite
def labelled_documents(draw):
    words, gaps = (
        st.sampled_from(["Oslo", "é", "北京", "😀", '"', "<b>", "#", "x|y"]),
        st.sampled_from([" ", "  ", "\n", " . "]),
    )
    parts = draw(st.lists(st.tuples(words, gaps), min_size=1, max_size=6))
    document = TOKENIZER.tokenize("d1", "".join(word + gap for word, gap in parts) + "end")
    positions = st.integers(0, len(document.tokens) - 1)
    spans = draw(st.lists(st.tuples(positions, positions, st.sampled_from("AB")), min_size=1, max_size=4))
    document.spans = without_overlaps(Span(min(a, b), max(a, b) + 1, label) for a, b, label in spans)
    return document


@pytest.mark.parametrize("name", ["pubtator", "spacy", "brat", "prodigy", "label_studio"])
@given(labelled_documents())
def test_text_and_mentions_come_back(tmp_path_factory, name, document):
    path = tmp_path_factory.mktemp(name) / "out"
    write_documents([document], path, format=name)
    (found,) = READER.read(path)
    assert (found.id, found.text) == (
        "d1",
        document.text.replace("\n", " ") if name == "pubtator" else document.text,
    )
    assert [(*found.character_range(s), s.label) for s in found.spans] == [
        (*document.character_range(s), s.label) for s in document.spans
    ]


@pytest.mark.parametrize("scheme", ["IO", "IOB1", "BIO", "BIOES", "BILUO"])
@given(labelled_documents())
def test_conll_comes_back_in_every_scheme(tmp_path_factory, scheme, document):
    path = tmp_path_factory.mktemp(scheme) / "out.conll"
    if scheme == "IO":  # It cannot keep adjacent entities apart.
        document.spans = document.spans[::2]
    write_documents([document], path, scheme=scheme)
    (found,) = READER.read(path)
    assert (found.tokens, found.spans) == (document.tokens, document.spans)


@pytest.mark.parametrize(
    ("scheme", "tags"), [("IOB1", "I-A B-A I-A"), ("IO", "I-A I-A I-A"), ("BIOES", "S-A B-A E-A")]
)
def test_conll_tags(tmp_path, scheme, tags):
    document = wiser_ext.Document("1", list("abc"), spans=[Span(0, 1, "A"), Span(1, 3, "A")])
    write_documents([document], tmp_path / "a.conll", scheme=scheme)
    assert (tmp_path / "a.conll").read_text().split()[3::2] == tags.split()


OSLO = {"start": 3, "end": 7}
RESULT = [{"type": "labels", "value": OSLO | {"labels": ["LOC"]}}, {"type": "choices", "value": {}}]


@pytest.mark.parametrize(
    ("task", "spans"),
    [
        ({"text": "In Oslo", "spans": [OSLO | {"label": "LOC"}], "answer": "accept"}, [(1, 2, "LOC")]),
        ({"text": "In Oslo", "spans": [OSLO | {"label": "LOC"}], "answer": "reject"}, None),
        ({"text": "In Oslo", "_input_hash": 1, "answer": "accept"}, []),
        (
            [
                {
                    "data": {"note": "In Oslo"},
                    "annotations": [{"result": RESULT}, {"result": [], "was_cancelled": True}],
                }
            ],
            [(1, 2, "LOC")],
        ),
        ([{"data": {"text": "In Oslo"}, "predictions": [{"result": RESULT}]}], None),
        ([{"text": "In Oslo", "annotation_id": 1, "label": [OSLO | {"labels": ["LOC"]}]}], [(1, 2, "LOC")]),
    ],
)
def test_exports_of_prodigy_and_label_studio(write, task, spans):
    assert READER.read(write("export.json", json.dumps(task)))[0].spans == spans


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('// Exported today\n[\n {\n "data": {"text": "a"}\n }\n]', "line 1: not valid JSON"),
        ('[{"data": {"id": "7"}}]', "under 'text'"),
        ('{"text": "An edit", "tokens": [{"text": "In", "start": 0, "end": 2}]}', "do not fit"),
    ],
)
def test_damaged_exports_are_refused(write, content, message):
    with pytest.raises(WiserError, match=message):
        READER.read(write("export.json", content))


@pytest.mark.parametrize("start", [3, 4], ids=["counted without CR", "counted with CR"])
def test_brat_from_windows(write, start):
    write("in/a.txt", "In\r\nOslo")
    folder = write(
        "in/a.ann", f"T1\tLOC {start} {start + 4}\tOslo\r\nR1\tIn Arg1:T1 Arg2:T1\r\n#1\tNote T1\tx"
    ).parent
    assert READER.read(folder)[0].spans == [(1, 2, "LOC")]
    with pytest.raises(WiserError, match="new folder"):
        write_documents([], folder, format="brat")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text,n\n7,"Say ""hi"", Bo",1\n'),
        ("a.csv", 'sep=;\nMy notes;;\n\nID; Text ;n\n7;"Say ""hi"", Bo";1\n;;\n'),
        ("a.tsv", 'id\ttext\tn\n7\tSay "hi", Bo\t1\n'),
        ("a.txt", 'id\ttext\tn\n7\t"Say ""hi"", Bo"\t1\n'),
    ],
)
def test_text_in_a_table(write, name, content):
    (document,) = READER.read(write(name, content))
    assert (document.id, document.text, document.metadata) == ("7", 'Say "hi", Bo', {"columns": {"n": "1"}})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,note\n1,a\n", "Choices: id, note"),
        ("id,text\n1,a\nTotal\n", "line 3.*ends before"),
        ("id,text\n1,a, b\n", "line 2.*more cells"),
        ('id,text\n1,"a\n2,b\n', "line 2.*not closed"),
    ],
)
def test_faults_in_a_table(write, content, message):
    with pytest.raises(WiserError, match=message):
        TableReader(tokenizer=TOKENIZER).read(write("a.csv", content))


def test_pandas_and_datasets_load_a_posterior_dataset(trained, tmp_path):
    import datasets
    import pandas

    path = trained / "labels/dev.parquet"
    first = read_documents(path)[0]
    loaded = datasets.Dataset.from_parquet(str(path), cache_dir=str(tmp_path))
    for row in (pandas.read_parquet(path).iloc[0], loaded[0]):
        assert list(row["tokens"]) == first.tokens
        assert [list(marginal) for marginal in row["unary_marginals"]] == first.posterior.unary.tolist()


def test_the_spacy_component_tags_as_the_archive_does_and_is_saved_whole(trained, tmp_path):
    import spacy

    archive = shutil.copy(trained / "model.tar.gz", tmp_path)
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "Mine", "pattern": "Zed"}])
    nlp.add_pipe("wiser_tagger", config={"archive": archive})
    nlp.to_disk(tmp_path / "nlp")
    (tmp_path / "model.tar.gz").unlink()
    loaded, expected = spacy.load(tmp_path / "nlp"), wiser_ext.predict(trained, SAMPLE / "test.jsonl")
    found = [
        [(e.start_char, e.end_char, e.label_) for e in doc.ents]
        for doc in loaded.pipe(d.text for d in expected)
    ]
    assert found == [[(*d.character_range(s), s.label) for s in d.predicted_spans] for d in expected] and any(
        found
    )
    assert [entity.label_ for entity in loaded("Zed").ents] == ["Mine"]


def test_an_exported_tagger_gives_the_same_spans_in_a_transformers_pipeline(tiny_bert, trained, tmp_path):
    import transformers

    embedder = {"type": "pretrained_transformer_mismatched", "model_name": str(tiny_bert)}
    model = {"type": "softmax_tagger", "text_field_embedder": {"token_embedders": {"bert": embedder}}}
    wiser_ext.train(small_config(model=model, trainer__num_epochs=6), tmp_path / "run")
    wiser_ext.export(tmp_path / "run", tmp_path / "model")
    pipeline = transformers.pipeline(
        "token-classification", str(tmp_path / "model"), aggregation_strategy="first", device=-1
    )
    documents = wiser_ext.predict(tmp_path / "run", SAMPLE / "test.jsonl")
    documents = [document for document in documents if document.text[:-1].replace(" ", "").isalpha()]
    found = [[(e["start"], e["end"], e["entity_group"]) for e in pipeline(d.text)] for d in documents]
    assert found == [
        [(*d.character_range(s), s.label) for s in d.predicted_spans] for d in documents
    ] and any(found)
    with pytest.raises(WiserError, match="Only a softmax_tagger"):
        wiser_ext.export(trained, tmp_path / "other")
