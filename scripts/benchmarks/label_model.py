"""From documents with votes to labelled ones: fit on train, and label train and test."""

from functools import partial
from typing import Any

from benchmarks.measure import Case, Contender
from wiser_ext import AdaptiveHMM, Document, Span, read_documents
from wiser_ext.sequences.metrics import SpanScorer


def _splits(task: str) -> tuple[list[Document], list[Document]]:
    train, test = (read_documents(f"$WISER_DATA/wrench/{task}/{split}.json") for split in ("train", "test"))
    return train, test


def _f1(found: list[Any], test: list[Document]) -> float:
    scorer = SpanScorer()
    for spans, document in zip(found[-len(test) :], test, strict=True):
        scorer.add(spans, document.spans or [])
    return 100 * scorer.metrics()["f1-measure-overall"]


def _ours(task: str) -> Contender:
    train, test = _splits(task)
    return Contender(
        lambda: AdaptiveHMM().fit(train).label(train + test),
        lambda labelled: _f1([document.predicted_spans for document in labelled], test),
    )


def _skweak(task: str) -> Contender:
    import spacy
    from skweak.generative import HMM

    (train, test), vocab, docs = _splits(task), spacy.blank("en").vocab, []
    for document in train + test:
        docs.append(doc := spacy.tokens.Doc(vocab, document.tokens))
        for rule, spans in document.tag_votes.items():
            doc.spans[rule] = [spacy.tokens.Span(doc, *span) for span in spans]
    types = sorted(
        {span.label for document in train for spans in document.tag_votes.values() for span in spans}
    )

    def work() -> list[Any]:
        model = HMM("hmm", types)
        model.fit(docs[: len(train)])
        return list(model.pipe(docs))

    def output(labelled: list[Any]) -> float:
        return _f1([[Span(s.start, s.end, s.label_) for s in doc.spans.pop("hmm")] for doc in labelled], test)

    return Contender(work, output)


CASES = [
    Case(
        f"Label model, WRENCH's {name}",
        partial(_ours, task),
        {"skweak's HMM": partial(_skweak, task)},
        "test F1 {:.1f}, {:.1f} (paper track)".format,
        rounds=3,
    )
    for name, task in (("NCBI", "ncbi-disease"), ("BC5CDR", "bc5cdr"))
]
