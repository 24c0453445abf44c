import pytest
import spacy
from spacy.tokens import DocBin
from support import SAMPLE, small_config

import wiser_ext
from wiser_ext import (
    DictionaryMatcher,
    UmlsMatcher,
    load_tagger,
    read_documents,
    read_ontology,
    write_documents,
)
from wiser_ext.rules.built_in.dictionaries import concepts_of

ROWS = ["heart failure;C1", "HF;C9", "cold;C2", "cold;C3", "tumor;C4", "gout;"]
TABLE = "Name;ID;Type\n" + "".join(f"{row};Disease\n" for row in ROWS)
TEXT = "Heart-failure? No: heart failure (HF) with HF, a cold, gout and Tumors."


def linked(document):
    return list(zip(map(document.text_of, document.predicted_spans), document.predicted_ids, strict=True))


@pytest.fixture
def labels(write, tmp_path):
    rules = [
        {"type": "dictionary", "name": "terms", "terms": str(write("terms.csv", TABLE)), "uncased": True},
        {"type": "regex", "name": "plurals", "pattern": "Tumors", "label": "Disease"},
    ]
    config = {"dataset_reader": {"rules": rules}, "train_data_path": str(write("text.txt", TEXT))}
    wiser_ext.label(config, tmp_path / "labels")
    return tmp_path / "labels"


def test_a_span_has_its_terms_id_and_an_abbreviation_that_of_its_long_form(labels):
    tagger = load_tagger(labels)
    assert linked(tagger.tag(TEXT)) == [
        *[("heart failure", "C1"), ("HF", "C1"), ("HF", "C1")],
        *[("cold", None), ("gout", None), ("Tumors", "C4")],
    ]
    assert linked(tagger.tag("She has HF.")) == [("HF", "C9")]
    assert "heart" not in (labels / "concepts.json").read_text()


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_ids_are_written_and_read_back(labels, tmp_path, name):
    document = load_tagger(labels).tag(TEXT)
    write_documents([document], tmp_path / name)
    assert linked(read_documents(tmp_path / name)[0]) == linked(document)
    assert document.replace(predicted_spans=[]).predicted_ids == []


def test_spacy_gets_the_id_as_kb_id(labels, tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("wiser_tagger", config={"archive": str(labels)})
    nlp.to_disk(tmp_path / "nlp")
    write_documents([load_tagger(labels).tag("gout or heart failure")], tmp_path / "out.spacy")
    written = next(DocBin().from_disk(tmp_path / "out.spacy").get_docs(nlp.vocab))
    for doc in (spacy.load(tmp_path / "nlp")("gout or heart failure"), written):
        assert [entity.kb_id_ for entity in doc.ents] == ["", "C1"]


def test_an_archive_that_reads_no_votes_and_its_export_keep_the_ids(write, tmp_path):
    rule = {
        "type": "dictionary",
        "name": "ids",
        "terms": str(write("ids.tsv", "term\tid\naspirin\tD1\n")),
        "i_label": "Drug",
    }
    wiser_ext.train(small_config(dataset_reader__rules=["rules.sample", rule]), tmp_path / "run")
    wiser_ext.export(tmp_path / "run", tmp_path / "onnx", to="onnx")
    for model in ("run", "onnx"):
        tagged = load_tagger(tmp_path / model).predict(read_documents(SAMPLE / "train.txt"))
        assert {
            (text.lower(), id) for one in tagged if one.predicted_spans for text, id in linked(one) if id
        } == {("aspirin", "D1")}


def test_obo_and_umls_terms_keep_their_ids(write, tmp_path):
    obo = write("small.obo", '[Term]\nid: D:1\nname: gout\nsynonym: "podagra" EXACT []\n')
    write("umls/MRSTY.RRF", "C7|T047|B|Disease or Syndrome|\n")
    write("umls/MRCONSO.RRF", "C7|ENG" + "|" * 13 + "Asthma||N|\n")
    umls = UmlsMatcher("umls", {"T047": "Disease"}, str(tmp_path / "umls"))
    for terms in (obo, read_ontology(obo)):
        concepts = concepts_of([DictionaryMatcher("obo", terms, i_label="Disease"), umls])
        assert [concepts.id_of(name, "Disease") for name in ("Podagra", "asthma", "flu")] == [
            "D:1",
            "C7",
            None,
        ]
        assert concepts.id_of("gout", "Drug") is None
