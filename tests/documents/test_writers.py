import dataclasses

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, strategies as st

from wiser_ext import Document, Span, read_documents, write_documents
from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Links
from wiser_ext.documents.records import to_record
from wiser_ext.documents.tagger_inputs.examples import cut_examples
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.sequences.posterior import Posterior


@st.composite
def documents(draw):
    tokens = draw(st.lists(st.text(max_size=4), max_size=5))
    spans = [Span(i, i + 1, "X") for i in range(len(tokens)) if draw(st.booleans())]
    unary = np.random.default_rng(len(spans)).dirichlet([1, 1], len(tokens)).astype(np.float32)
    return Document(
        draw(st.text(max_size=3)),
        tokens,
        sentence_starts=[span.start for span in spans],
        spans=draw(st.sampled_from([None, spans])),
        unaligned_spans=spans[:1],
        tag_votes={"voting": spans, "silent": []},
        link_votes={"link": Links(list(range(1, len(tokens))), [])},
        posterior=draw(st.sampled_from([None, Posterior.independent(["O", "I-X"], unary)])),
        predicted_spans=spans,
        predicted_confidences=[0.1] * len(spans),
        metadata={"source": {"page": [1]}},
    )


@pytest.mark.parametrize("name", ["f.parquet", "f.jsonl", "f.jsonl.gz"])
@given(written=st.lists(documents(), max_size=3))
def test_round_trip(tmp_path_factory, name, written):
    path = tmp_path_factory.getbasetemp() / name
    write_documents(written, path)
    assert list(map(to_record, read_documents(path))) == list(map(to_record, written))


def test_conll_round_trip_keeps_adjacent_entities(tmp_path):
    written = [
        Document("1", ["a", "#", "c"], sentence_starts=[0, 2], spans=[Span(0, 1, "X"), Span(1, 2, "X")])
    ]
    write_documents(written, tmp_path / "f.conll")
    assert read_documents(tmp_path / "f.conll") == written


def test_a_cut_off_or_foreign_parquet_file_is_refused(tmp_path):
    path = tmp_path / "f.parquet"
    write_documents([Document("1", ["a"])], path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match="not a whole Parquet"):
        read_documents(path)
    pq.write_table(pa.table({"a": [1]}), path)
    with pytest.raises(DataError, match="no column named 'text'"):
        read_documents(path)


def test_gold_across_a_sentence_end_is_scored_once():
    document = Document("1", list("abcd"), sentence_starts=[0, 2], spans=[Span(1, 3, "X")])
    document = dataclasses.replace(document, unaligned_spans=[Span(6, 7, "X")])
    examples = list(cut_examples(document, split_sentences=True, use_posterior=False))
    assert [example.scored_spans() for example in examples] == [[Span(1, 3, "X")], []]
    assert [len(example.unaligned_spans) for example in examples] == [0, 1]


@given(st.lists(st.text(), unique=True))
def test_vocabulary_round_trip(tmp_path_factory, words):
    vocab, folder = (
        Vocabulary.from_entries({"tokens": words, "labels": ["O"]}),
        tmp_path_factory.getbasetemp() / "v",
    )
    vocab.save(folder)
    loaded = Vocabulary.load(folder)
    assert (loaded.entries("tokens"), loaded.entries("labels")) == (vocab.entries("tokens"), ["O"])
