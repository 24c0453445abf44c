"""A conversion keeps concept ids, and counts whatever it leaves out."""

import json

import numpy as np
import pytest
from support import read_jsonl

from wiser_ext import Document, Span, WiserError, convert, read_documents, write_documents
from wiser_ext.documents.mentions import rename_gold_details
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.tag_set import TagSet

PUBTATOR = (
    "7|t|Aspirin and gout.\n7|a|It eases pain.\n"
    "7\t0\t7\tAspirin\tChemical\tMESH:D001241\n7\t12\t16\tgout\tDisease\tD006073|D1\n"
    "7\t27\t31\tpain\tDisease\t-\n"
)
IDS = [(0, 7, "Chemical", "MESH:D001241"), (12, 16, "Disease", "D006073|D1")]


def test_pubtator_to_pubtator_keeps_ids_and_relations(write, tmp_path, caplog):
    # One mention cuts a token, and one is listed twice.
    mentions = PUBTATOR + "7\t27\t31\tpain\tSign\tS1\n7\t27\t31\tpain\tSign\tS2\n7\t28\t31\tain\tPart\tP1\n"
    convert(write("in.txt", mentions + "7\tCID\tD001241\tD006073\n"), tmp_path / "out.pubtator")
    assert (tmp_path / "out.pubtator").read_text() == mentions + "7\tCID\tD001241\tD006073\n\n"
    convert(tmp_path / "in.txt", tmp_path / "out", to="brat")
    assert "1 relations between concepts" in caplog.text


@pytest.mark.parametrize("format", ["pubtator", "brat", "jsonl", "json", "parquet", "spacy", "prodigy"])
def test_ids_pass_through_every_format_that_holds_them(write, tmp_path, caplog, format):
    convert(write("in.txt", PUBTATOR), tmp_path / "out", to=format)
    assert read_documents(tmp_path / "out")[0].gold_ids == IDS
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("format", ["pubtator", "brat", "spacy", "prodigy"])
def test_the_ids_of_predictions_are_written_too(tmp_path, format):
    document = Document("1", ["gout"], predicted_spans=[Span(0, 1, "Disease")], predicted_ids=["D1"])
    write_documents([document], tmp_path / "out", format=format)
    (read,) = read_documents(tmp_path / "out")
    assert [*read.predicted_ids, *(gold_id.concept for gold_id in read.gold_ids)] == ["D1"]


def test_ids_follow_renamed_types_and_go_with_the_gold(write):
    (document,) = read_documents(write("in.txt", PUBTATOR))
    assert document.replace(spans=None).gold_ids == []
    rename_gold_details(document, {"Chemical": "O", "*": "Term"})
    assert document.gold_ids == [(12, 16, "Term", "D006073|D1")]


def test_brat_to_brat_keeps_ids_and_counts_the_rest(write, tmp_path, caplog):
    write("in/a.txt", "Aspirin eases arm and leg pain")
    kept = "T1\tDrug 0 7\tAspirin\nN1\tReference T1 MESH:D1\tAspirin\nN2\tReference T1 RX:2\tAspirin\n"
    others = [
        "T2\tSign 14 17;26 30\tarm pain",
        "A1\tNegated T2",
        "A2\tCertainty T2 Low",
        "R1\tTreats Arg1:T1 Arg2:T2",
        "E1\tEase:T2 Agent:T1",
        "#1\tAnnotatorNotes T1\tCheck it",
    ]
    write("in/a.ann", kept + "\n".join(others))
    convert(tmp_path / "in", tmp_path / "out", to="brat")
    assert (tmp_path / "out/a.ann").read_text().startswith(kept)
    assert (tmp_path / "out/a.ann").read_text().splitlines()[4:] == [
        "A1\tNegated T2 yes",
        "A2\tCertainty T2 Low",
        "R1\tTreats Arg1:T1 Arg2:T2",
        "R2\tAgent Arg1:T2 Arg2:T1",
    ]
    for count in ("1 notes", "1 mentions are in several parts"):
        assert count in caplog.text


def test_biocs_ids_are_read(write, caplog):
    path = write(
        "in.xml",
        "<collection><document><id>1</id><passage><offset>0</offset><text>Gout.</text><annotation>"
        '<infon key="type">Disease</infon><infon key="MESH">D006073</infon><infon key="by">me</infon>'
        '<location offset="0" length="4"/></annotation></passage><relation id="R0"/></document></collection>',
    )
    assert read_documents(path)[0].gold_ids == [(0, 4, "Disease", "D006073")]
    assert "1 relations name neither" in caplog.text
    assert "1 mentions have infons" in caplog.text


def test_a_writer_counts_what_its_format_cannot_hold(write, tmp_path, caplog):
    more = "7\t0\t16\tAspirin and gout\tTopic\t-\n7\t28\t31\tain\tPart\t-\n"
    convert(write("in.txt", PUBTATOR + more), tmp_path / "out.conll")
    assert "2 spans that overlap another; 1 mentions that do not fit the tokens; 2 concept ids" in caplog.text
    document = Document("1", ["a"], spans=[], tag_votes={"rule": []}, predicted_spans=[Span(0, 1, "X")])
    write_documents([document.replace(metadata={"ward": 3})], tmp_path / "out.pubtator")
    assert "1 documents' votes; 1 predicted spans beside the gold; 1 documents' metadata" in caplog.text


@pytest.mark.parametrize(
    ("record", "note"),
    [
        ({"tokenized_text": ["a"], "ner": [], "relations": [[0, 0, "r"]]}, "1 entries under 'relations'"),
        ({"text": "a", "spans": [], "answer": "accept", "accept": ["x"]}, "1 entries under 'accept'"),
        (["a", {"entities": [], "cats": {"X": 1, "Y": 0}}], "2 entries under 'cats'"),
        ({"data": {"text": "a"}, "annotations": [{"result": [{"type": "relation"}]}]}, "type 'relation'"),
        ({"text": "gout", "meta": {}, "spans": [{"start": 1, "end": 3, "label": "X"}]}, "1 predicted spans"),
    ],
)
def test_a_reader_counts_what_it_leaves_out(write, caplog, record, note):
    read_documents(write("in.json", json.dumps([record])))
    assert note in caplog.text


def test_a_malformed_id_is_named(write):
    with pytest.raises(WiserError, match=r"line 1: 'gold_ids' holds .* \[start, end, type, id\]"):
        read_documents(write("in.jsonl", '{"text": "a", "spans": [], "gold_ids": ["D1"]}'))


def mixture(tag_set):
    """The posterior of three equally likely readings of four tokens."""
    readings = [[Span(0, 3, "T0")], [Span(1, 2, "T0"), Span(2, 4, "T1")], []]
    parts = [Posterior.certain(tag_set, np.array(tag_set.encode(spans, 4))) for spans in readings]
    unary = np.mean([part.unary for part in parts], axis=0, dtype=np.float32)
    pairwise = np.mean([part.pairwise for part in parts], axis=0, dtype=np.float32)
    return Posterior(tag_set.tags, unary, pairwise)


def test_pairwise_marginals_are_written_only_when_asked_for(tmp_path, caplog):
    posterior = mixture(TagSet({"T0", "T1"}, "BIO"))
    write_documents([Document("1", list("abcd"), posterior=posterior)], dataset := tmp_path / "train.parquet")
    convert(dataset, tmp_path / "small.jsonl")
    (record,) = read_jsonl(tmp_path / "small.jsonl")
    assert "pairwise_marginals" not in record
    assert record["unary_marginals"] == posterior.unary.tolist()
    assert "pass --marginals" in caplog.text
    convert(dataset, tmp_path / "whole.jsonl", marginals=True)
    convert(dataset, tmp_path / "copy.parquet")
    for name in ("whole.jsonl", "copy.parquet"):
        assert np.array_equal(read_documents(tmp_path / name)[0].posterior.pairwise, posterior.pairwise)


@pytest.mark.parametrize("type_count", [2, 40])
def test_unary_marginals_alone_give_well_formed_targets(tmp_path, caplog, type_count):
    tag_set = TagSet({f"T{number}" for number in range(type_count)}, "BIO")
    document = Document("1", list("abcd"), posterior=mixture(tag_set))
    write_documents([document], tmp_path / "train.jsonl", pairwise_marginals=False)
    posterior = read_documents(tmp_path / "train.jsonl")[0].posterior
    assert not posterior.pairwise[:, ~tag_set.allowed_transitions].any()
    assert np.allclose(posterior.pairwise.sum(axis=2), posterior.unary[:-1], atol=1e-5)
    assert np.allclose(posterior.pairwise.sum(axis=1), posterior.unary[1:], atol=1e-5)
    assert "estimated from the unary ones" in caplog.text


def test_ids_outlast_the_merging_of_ncbis_classes_and_reach_a_table(write, tmp_path, caplog):
    convert(write("in.txt", "1|t|Gout.\n1\t0\t4\tGout\tSpecificDisease\tD1\n"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "1,Gout,Disease,,0,4,Gout.,D1,"
    assert "1 mentions have one of NCBI-Disease's four classes" in caplog.text
