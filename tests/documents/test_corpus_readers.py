import json

import pytest
from support import corpus

from wiser_ext import DatasetReader, Span, WiserError, read_documents, write_documents
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer


def annotation(text, *ranges, infon=""):
    locations = "".join(f'<location offset="{offset}" length="{length}"/>' for offset, length in ranges)
    return f'<annotation><infon key="type">Disease</infon>{infon}{locations}<text>{text}</text></annotation>'


def bioc(*passages):
    body = "".join(
        f"<passage><offset>{offset}</offset><text>{text}</text>{marks}</passage>"
        for offset, text, marks in passages
    )
    head = "<?xml version='1.0'?><!DOCTYPE collection SYSTEM 'BioC.dtd'>"
    return f"{head}\n<collection><document><id>7</id>{body}</document></collection>"


def mentions(document):
    return [document.text_of(span) for span in document.spans]


def test_bioc_keeps_offsets_and_skips_the_parts_of_composite_mentions(write):
    part = '<infon key="CompositeRole">IndividualMention</infon>'
    marks = annotation("eye and ear pain", (12, 16)) + annotation("eye pain", (12, 3), (24, 4), infon=part)
    (document,) = read_documents(
        write("a", bioc((0, "Gout &amp; more", annotation("Gout", (0, 4))), (12, "eye and ear pain", marks)))
    )
    assert (document.id, document.text) == ("7", "Gout & more eye and ear pain")
    assert mentions(document) == ["Gout", "eye and ear pain"]
    assert (document.sentence_starts, document.unaligned_spans) == ([0, 3], [])


@pytest.mark.parametrize("offset", [8, 10], ids=["characters", "bytes"])
def test_bioc_offsets_may_count_characters_or_bytes(write, offset):
    (document,) = read_documents(write("a", bioc((0, "Ménière gout", annotation("gout", (offset, 4))))))
    assert mentions(document) == ["gout"]


def test_a_bioc_mention_in_pieces_counts_as_missed(write):
    marks = annotation("eye pain", (0, 3), (12, 4))
    (document,) = read_documents(write("a", bioc((0, "eye and ear pain", marks))))
    assert (document.spans, document.unaligned_spans) == ([], [Span(0, 16, "Disease")])


def test_a_far_bioc_offset_costs_no_memory(write):
    (document,) = read_documents(
        write("a", bioc((0, "A", ""), (10**8, "gout", annotation("gout", (10**8, 4)))))
    )
    assert (document.text, mentions(document)) == ("A gout", ["gout"])


SRL = """#begin document (d); part 000
d 0 0 We   PRP (TOP* -    -  - - * (ARG0*)     (ARG0*) -
d 0 1 never RB *     -    -  - - * (ARGM-NEG*) *       -
d 0 2 Call VB  *     call 01 - - * (V*         *       -
d 0 3 up   RP  *     -    -  - - * *)          *       -
d 0 4 to   TO  *     -    -  - - * (ARGM-PRP*  *       -
d 0 5 eat  VB  *)    eat  01 - - * *)          (V*)    -

d 0 0 Hi   UH  (TOP*) -   -  - - * -

#end document
"""


def test_srl_gives_a_document_for_each_predicate(write):
    call, eat = read_documents(write("a", SRL))
    assert (call.predicate, eat.predicate, call.tokens) == (2, 5, eat.tokens)
    assert call.spans == [(0, 1, "ARG0"), (1, 2, "ARGM-NEG"), (4, 6, "ARGM-PRP")]
    assert call.id != eat.id


def test_srl_reads_nested_folders_and_filters(write, tmp_path):
    write("train/english/bc/00/a.gold_conll", SRL)
    write("train/english/nw/01/b.v4_gold_conll", SRL.replace("We ", "You"))
    write("train/english/nw/01/b.gold_skel", SRL.replace("We ", "[WORD]"))
    reader = DatasetReader.by_name("conll2012_srl")(verbs=["call"], roles=["arg0"])
    assert [mentions(document) for document in reader.read(tmp_path / "train")] == [["We"], ["You"]]


@pytest.mark.parametrize("ending", ["jsonl", "parquet"])
def test_the_predicate_is_stored(write, tmp_path, ending):
    documents = read_documents(write("a", SRL))
    write_documents(documents, tmp_path / f"b.{ending}")
    assert read_documents(tmp_path / f"b.{ending}") == documents


def test_a_folder_may_mix_formats(write, tmp_path):
    write("in/a.txt", "One text.")
    write("in/more/b.jsonl", '{"id": "b", "text": "Another."}')
    write("in/.git/config", b"\0\0")
    assert [document.id for document in read_documents(tmp_path / "in")] == ["a.txt", "b"]


ENTRY = {"label": [[0, 1, "X"]], "data": {"text": ["a", "b"]}, "weak_labels": [[[0, 2, "X"]], []]}


def test_wrench_names_its_rules_from_the_meta_file(write):
    path = write("train.json", json.dumps({"5": ENTRY}))
    assert list(read_documents(path)[0].tag_votes) == ["rule_0", "rule_1"]
    write("meta.json", json.dumps({"lf": ["good", "poor"], "lf_rec": ["good"]}))
    (document,) = read_documents(path)
    assert (document.id, document.spans, document.tag_votes) == ("5", [(0, 1, "X")], {"good": [(0, 2, "X")]})
    assert list(DatasetReader.by_name("wrench")(subset="all").read(path)[0].tag_votes) == ["good", "poor"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bioc((0, "gout", annotation("gout", ("x", 4)))), "document '7'.*'offset'"),
        (bioc((0, "gout", ""))[:-20], "not well-formed"),
        (SRL.replace("* *)          (V*)", "* *           (V*)"), "line 6: the role ARGM-PRP is not closed"),
        (SRL.replace("(ARGM-NEG*)", "*)"), "line 3"),
        (SRL.replace("(ARGM-NEG*)", ""), "line 3.*13 columns"),
        (SRL.replace("We ", "[WORD]"), "skeleton"),
        (json.dumps({"5": ENTRY | {"label": ["B-X", "O"]}}), "entry '5'.*start, end, type"),
        (json.dumps({"5": ENTRY, "6": {}}), "entry '6'"),
    ],
    ids=range(8),
)
def test_faults_are_named(write, content, message):
    with pytest.raises(WiserError, match=message):
        read_documents(write("a", content))


def test_split_at_makes_tokens_of_single_characters():
    document = SpacyTokenizer(split_at="()-").tokenize("1", "An (ISO)-induced fall.")
    assert document.tokens == ["An", "(", "ISO", ")", "-", "induced", "fall", "."]


@pytest.mark.parametrize(("split", "count"), [("Training", 9385), ("Development", 9591), ("Test", 9809)])
def test_bc5cdr_counts(split, count):
    reader = DatasetReader.by_name("auto")(tokenizer=SpacyTokenizer())
    documents = reader.read(corpus(f"bc5cdr/CDR_{split}Set.BioC.xml"))
    assert (len(documents), sum(len(d.spans) + len(d.unaligned_spans) for d in documents)) == (500, count)
    assert documents == reader.read(corpus(f"bc5cdr/CDR_{split}Set.PubTator.txt"))


@pytest.mark.parametrize(("split", "count"), [("train", 40_385), ("dev", 4910), ("test", 4795)])
def test_ewt_srl_counts(split, count):
    assert len(read_documents(corpus(f"ewt-srl/{split}.gold_conll"))) == count


@pytest.mark.parametrize(
    ("name", "counts"),
    [("ncbi-disease", [592, 99, 99]), ("bc5cdr", [500] * 3), ("laptop-review", [2436, 609, 800])],
)
def test_wrench_counts(name, counts):
    assert [
        len(read_documents(corpus(f"wrench/{name}/{s}.json"))) for s in ("train", "valid", "test")
    ] == counts
