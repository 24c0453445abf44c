"""What the answers say of the rules, and of each other."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wiser_ext.analysis.contradictions import Use, contradictions_in
from wiser_ext.documents.document import TYPE_SEPARATOR, Document, verdict_on
from wiser_ext.documents.parts import part_of
from wiser_ext.documents.renaming import renamed_spans
from wiser_ext.label_models import Votes
from wiser_ext.learner.score import scores
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.metrics import errors_in
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.workflows.reviewing.loop import Loop

_SENTENCES_OF_A_WAY = 5


def rule_rows(loop: Loop) -> list[dict[str, Any]]:
    """Worst first. A rule's harm is how many fewer errors the label model makes without it."""
    answers = [answered for answered in loop.answers if answered.letters is not None]
    if not answers:
        return []
    sentences = [answered.sentence for answered in answers]
    model = loop.sentences.model
    new_names = loop.sentences.new_names
    as_stored = sentences
    if new_names:  # The label model knows the types by the names that they had.
        places = filter(None, map(loop.standing.sentence_of, answers))
        as_stored = [
            part_of(loop.sentences.stored_document(row), start, end) for _, row, start, end in places
        ]
    votes = Votes.from_documents(as_stored, model.tag_set.entity_types)

    def errors(*hidden: str) -> int:
        path = model.best_path(model.counted(model.hide(votes, hidden)))
        predicted = Decoded(model.tag_set, path, votes.offsets).spans()
        return sum(
            len(
                {*verdict_on(sentence).spans}
                ^ set(filter(verdict_on(sentence).overrules, renamed_spans(spans, new_names)))
            )
            for sentence, spans in zip(sentences, predicted, strict=True)
            if sentence.spans is not None
        )

    with_all = errors()
    rows = []
    for rule in (*votes.tagging_rules, *votes.linking_rules):
        are_right = [is_right for sentence in sentences for is_right in _judged_votes(rule, sentence)]
        drawn = [
            (list(_judged_spans(rule, answered.sentence)), answered.sentence)
            for answered in answers
            if answered.is_random
        ]
        rows.append(
            {
                "name": rule,
                "votes": len(are_right),
                "right": sum(are_right),
                "harm": with_all - errors(rule),
                "precision": scores(drawn)["precision"],
            }
        )
    return sorted(rows, key=lambda row: (-row["harm"], row["right"] - row["votes"]))


def _judged_spans(rule: str, sentence: Document) -> Iterator[Span]:
    """The rule's votes for an entity that the answers say anything of."""
    verdict = verdict_on(sentence)
    for span in sentence.tag_votes.get(rule, []):
        names = span.label.split(TYPE_SEPARATOR)
        if span.label != OUTSIDE and all(verdict.overrules(span._replace(label=name)) for name in names):
            yield span


def _judged_votes(rule: str, sentence: Document) -> Iterator[bool]:
    """Whether each of its votes is right: a span, a token that is to be O, or a link."""
    gold = sentence.spans or []
    outermost = verdict_on(sentence).spans
    tags = TagSet({span.label: None for span in gold}, "IO").encode(outermost, len(sentence.tokens))
    for start, end, label in _judged_spans(rule, sentence):
        yield any((start, end, name) in gold for name in label.split(TYPE_SEPARATOR))
    for start, end, label in sentence.tag_votes.get(rule, []):
        if label == OUTSIDE:
            yield from (tags[start:end] == 0).tolist()
    for is_same, positions in zip((True, False), sentence.link_votes.get(rule, ()), strict=False):
        yield from ((np.diff(tags)[[i - 1 for i in positions]] == 0) == is_same).tolist()


def contradictions(loop: Loop) -> list[dict[str, Any]]:
    """The words that were answered in several ways, each way with some of its sentences, in characters."""
    placed = [answered for answered in loop.answers if answered.letters is not None]

    def shown(use: Use) -> dict[str, Any]:
        answered = placed[use.answer]
        sentence = answered.sentence
        place = loop.standing.sentence_of(answered)
        return {
            "id": place and loop.sentences.id_of(place),
            "text": sentence.text,
            "words": sentence.character_range(Span(use.start, use.end, "")),
            "marks": [
                [*sentence.character_range(mark), mark.label]
                for mark in verdict_on(sentence).spans_touching(use.start, use.end)
            ],
        }

    return [
        {
            "text": text,
            "kinds": kinds,
            "ways": [
                {"count": len(uses), "sentences": list(map(shown, uses[:_SENTENCES_OF_A_WAY]))}
                for _, uses in ways
            ],
        }
        for text, kinds, ways in contradictions_in([answered.sentence for answered in placed])
    ]


def kinds_of_error(suggested: Sequence[Span], gold: Sequence[Span]) -> Counter[str]:
    return Counter(error.kind for error in errors_in(suggested, gold))
