import csv
import gzip
import io
import json

import pytest
from support import SCISPACY, corpus

from wiser_ext import DatasetReader, Span, Tokenizer, read_documents
from wiser_ext.core.config.recipe import check
from wiser_ext.core.errors import DataError
from wiser_ext.documents.tokens.finer_tokens import as_read

PUBTATOR = """
1|t|Café fever
1|a|Aspirin-induced asthma is rare. It passes.
1\t5\t10\tfever\tDisease\tD1
1\t11\t18\tAspirin\tChemical\tD2\textra
1\tCID\tD1\tD2

2|t|Nothing here.
2|a|"""
CONLL = "-DOCSTART- O\n\n# O\nCafé B-ORG\nOslo I-ORG\n\nBergen B-LOC\n"
JSONL = '{"id": 7, "tokens": ["Café", "Oslo"], "spans": [[1, 2.0, "LOC"]]}\n{"text": "No gold. None."}\n'
SEMEVAL = """<?xml version="1.0"?>
<sentences><sentence id="9"><text> A &quot;café&quot;\u00a0screen and fan</text><aspectTerms>
<aspectTerm term="fan" from="21" to="24"/><aspectTerm term="screen" from="10" to="16"/>
</aspectTerms></sentence></sentences>"""


def mentions(document):
    return [(document.text_of(span), span.label) for span in document.spans]


def test_pubtator(write):
    first, second = read_documents(write("f", PUBTATOR))
    assert mentions(first) == [("fever", "Disease"), ("Aspirin", "Chemical")]
    assert [first.tokens[start] for start in first.sentence_starts] == ["Café", "Aspirin", "It"]
    assert (second.id, second.spans) == ("2", [])


def test_pubtator_without_any_mention_is_unlabelled(write):
    assert read_documents(write("f", "1|t|A title\n1|a|Text.\n"))[0].spans is None


def test_gold_that_misses_the_tokens_is_kept_and_counted_in_one_warning(write, caplog):
    lines = [
        "1|t|bad fevers here",
        "1\t4\t9\tfever\tD",
        "1\t0\t3\tflu\tD",
        "1\t0\t10\tbad fevers\tD",
        "1\t4\t10\tfevers\tD",
    ]
    (document,) = read_documents(write("f", "\n".join(lines)))
    assert (len(document.spans), len(document.unaligned_spans)) == (2, 2)
    assert len(caplog.records) == 1
    assert "2 gold mentions cut a token or miss their text (first" in caplog.text


def test_semeval(write):
    assert mentions(read_documents(write("f", SEMEVAL))[0]) == [("screen", "Aspect"), ("fan", "Aspect")]


@pytest.mark.parametrize("separator", [" ", "\t", "  NNP "])
@pytest.mark.parametrize(
    "tags",
    [
        "I-A I-A O I-B I-A",
        "A A O B_ A",
        "B-A I-A O B-B B-A",
        "B-A E-A O S-B S-A",
        "B-A L-A O U-B U-A",
    ],
)
def test_conll_in_every_scheme(write, tags, separator):
    lines = [f"{token}{separator}{tag}" for token, tag in zip("ab#de", tags.split(), strict=True)]
    (document,) = read_documents(write("f", "\n".join(lines)), None if "-" in tags else "conll")
    assert document.tokens == list("ab#de")
    assert [(s, e, label[0]) for s, e, label in document.spans] == [(0, 2, "A"), (3, 4, "B"), (4, 5, "A")]


def test_conll_documents_and_sentences(write):
    (document,) = read_documents(write("f", CONLL))
    assert (document.sentence_starts, mentions(document)) == (
        [0, 3],
        [("Café Oslo", "ORG"), ("Bergen", "LOC")],
    )


@pytest.mark.parametrize(
    ("delimiter", "quoting"), [(",", csv.QUOTE_MINIMAL), (";", csv.QUOTE_MINIMAL), ("\t", csv.QUOTE_ALL)]
)
def test_conll_saved_by_a_spreadsheet(write, delimiter, quoting):
    text = io.StringIO()
    rows = [["Oslo", "B-LOC"], [",", "O"], ['"', "O"], ["", ""], [";", "O"]]
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    documents = read_documents(write("f", text.getvalue()))
    assert [(d.tokens, d.spans) for d in documents] == [(["Oslo", ",", '"'], [(0, 1, "LOC")]), ([";"], [])]


def test_pubtator_with_spaces_after_the_title(write):
    (document,) = read_documents(write("f", "1|t|Flu.  \n1|a|Gout.\n1\t0\t3\tFlu\tD\n1\t5\t9\tGout\tD\n"))
    assert mentions(document) == [("Flu", "D"), ("Gout", "D")]


def test_jsonl(write):
    first, second = read_documents(write("f", JSONL))
    assert (first.id, first.spans, first.token_offsets) == ("7", [Span(1, 2, "LOC")], [(0, 4), (5, 9)])
    assert (second.spans, second.sentence_starts) == (None, [0, 3])


@pytest.mark.parametrize("tokenizer", ["spacy", SCISPACY, "whitespace", {"type": "spacy", "language": "zh"}])
def test_offsets_map_back_to_the_text(tokenizer):
    text = " 北京大学 is  big 👩‍🔬.\n\nCafe\u0301\u00a05-HT(2A) "
    document = check(Tokenizer, tokenizer).build().tokenize("1", text)
    assert [as_read(text[start:end]) for start, end in document.token_offsets] == list(
        map(as_read, document.tokens)
    )
    assert as_read("".join(document.tokens)) == as_read("".join(text.split()))


@pytest.mark.parametrize(("unit", "count"), [("line", 3), ("paragraph", 2), ("file", 1)])
def test_text_documents(write, unit, count):
    assert len(DatasetReader.by_name("text")(documents=unit).read(write("f", "a\nb\n\nc\n"))) == count


def test_prose_with_a_tag_like_word_is_text(write):
    documents = read_documents(write("f", "Blood group O\nShe has B-cell lymphoma.\nI know\n"))
    assert [document.spans for document in documents] == [None] * 3


@pytest.mark.parametrize(
    "content", [PUBTATOR, CONLL, JSONL, SEMEVAL, "The café opens at nine.\nIt has two rooms.\n"]
)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"\ufeff{text}".encode("utf-16-be"),
        lambda text: text.encode("cp1252"),
        lambda text: gzip.compress(text.encode()),
        lambda text: f"\n\n{text}\n\n".encode(),
    ],
)
def test_files_saved_in_other_ways_read_the_same(write, content, save):
    assert read_documents(write("other", save(content))) == read_documents(write("clean", content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n{"text": ', "line 2: not valid JSON"),
        ('{"a": ' + "[" * 100_000, "line 1: .*nested over 100 levels"),
        ('{"words": ["a"]}', "line 1: a record needs 'text' or 'tokens'"),
        ('{"tokens": "a b"}', "'tokens' should be like"),
        ('{"text": "ab cde", "spans": [[0, 4, "X"]]}', "Offsets count tokens"),
        ('{"tokens": ["a"], "spans": [{"start": 0, "end": 1, "label": "X"}]}', r"\[start, end, type\]"),
        ('{"text": "a b", "tokens": ["a", "c"]}', "'c', is not in 'text'"),
        ('{"text": "a b", "tag_votes": {"r": [[0, 2, "X"], [1, 2, "Y"]]}}', "two different votes"),
        ('{"text": "a b", "link_votes": {"r": {"same": [2]}}}', "link_votes.r.same' holds 2"),
        ('{"text": "\\ud800"}', "no character"),
        ('{"text": "a", "labels": ["O", "I-X"], "unary_marginals": [[1, 1]]}', "sum to 1"),
        ('Title\n{"text": "a"}', "line 1: not valid JSON"),
        ("1|t|A\n2\t0\t1\tA\tX", "line 2: this belongs to '2'"),
        ("1|t|A\n1 0 1 A X", "line 2: .* tabs"),
        ("a O\nb O\nc\nd O", "line 3: .* has 1 columns"),
        ("a O\nb B-X\nc X\nd I-X", "line 3: 'X' is not a tag"),
        ("a B-X B-Y\nb O O", "tag_column=1"),
        ('<!DOCTYPE a [<!ENTITY x "y">]><sentences/>', "XML entities"),
        (b"\x89PNG\x00\x00\x01\x02" * 9, "not a text file"),
        (gzip.compress(b"some text", mtime=0)[:-5], "cut-off gzip"),
        ("é\n".encode() + b"\xff", "mixes UTF-8"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_files_get_a_message(write, content, message):
    with pytest.raises(DataError, match=message):
        read_documents(write("f", content))


def test_a_misspelt_key_is_kept_with_a_warning(write, caplog):
    (document,) = read_documents(write("f", json.dumps({"text": "a", "span": []})))
    assert document.metadata == {"span": []}
    assert "Did you mean 'spans'" in caplog.text


def test_the_train_and_dev_parts_of_a_file_are_fixed_and_disjoint(write):
    path = write("f", "\n".join(f"line {i}" for i in range(10)))
    train, dev = ([document.id for document in read_documents(f"{path}#{part}")] for part in ("train", "dev"))
    assert dev == ["5", "7"]
    assert sorted(train + dev, key=int) == [str(i) for i in range(1, 11)]


@pytest.mark.parametrize(
    ("name", "num_documents", "num_mentions"),
    [
        ("ncbi-disease/NCBItrainset_corpus.txt", 593, 5145),
        ("ncbi-disease/NCBIdevelopset_corpus.txt", 100, 787),
        ("ncbi-disease/NCBItestset_corpus.txt", 100, 960),
        ("bc5cdr/CDR_TrainingSet.PubTator.txt", 500, 9385),
        ("laptop-review/Laptop_Train_v2.xml", 3045, 2358),
        ("laptop-review/Laptops_Test_Data_phaseB.xml", 800, 654),
    ],
)
def test_real_corpora_have_their_published_counts(name, num_documents, num_mentions):
    documents = read_documents(corpus(name))
    assert len(documents) == num_documents
    assert sum(len(document.spans) + len(document.unaligned_spans) for document in documents) == num_mentions
