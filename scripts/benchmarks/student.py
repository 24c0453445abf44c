"""From the text of NCBI-Disease's test split to entities, with a distilled student."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import trained
from benchmarks.measure import Case, Contender
from wiser_ext import Span, load_tagger
from wiser_ext.core.cache import filling
from wiser_ext.sequences.metrics import SpanScorer


def _f1(found: list[list[Span]]) -> float:
    """By characters, since spaCy has other tokens."""
    scorer = SpanScorer()
    for spans, one in zip(found, trained.test_split(), strict=True):
        scorer.add(spans, [Span(*one.character_range(span), span.label) for span in one.spans or []])
    return 100 * scorer.f1


def _ours(model: Callable[[], Path]) -> Contender:
    texts, tagger = [one.text for one in trained.test_split()], load_tagger(model(), trust_rules=True)

    def work() -> list[list[Span]]:
        with filling(False):  # Or the teacher's rules would find their work done in the next round.
            tagged = tagger.predict([tagger.reader.tokenizer.tokenize("", text) for text in texts])
        return [[Span(*one.character_range(s), s.label) for s in one.predicted_spans or []] for one in tagged]

    return Contender(work, _f1)


def _spacy() -> Contender:
    import spacy

    texts, nlp = [one.text for one in trained.test_split()], spacy.load(trained.spacy_student())
    return Contender(
        lambda: [[Span(e.start_char, e.end_char, e.label_) for e in doc.ents] for doc in nlp.pipe(texts)], _f1
    )


CASES = [
    Case(
        "Tagging NCBI's test split with the student, in int8",
        partial(_ours, trained.exported_student),
        {name: peer},
        "test F1 {:.1f}, {:.1f} (clean track)".format,
        targets,
        rounds=rounds,
        warms_up=False,
    )
    for name, peer, targets, rounds in (
        ("its teacher", partial(_ours, trained.teacher), "8, 20", 1),
        ("spaCy's NER", _spacy, "–, 1", 3),
    )
]
