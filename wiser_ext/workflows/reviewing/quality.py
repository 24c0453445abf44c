"""What the answers say of the rules, and of each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.learner.memory import Memory, Words
from wiser_ext.learner.score import scores
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.metrics import errors_in
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.workflows.reviewing.loop import Answer
from wiser_ext.workflows.reviewing.sentences import id_of


def rule_rows(model: LabelModel, answers: Sequence[Answer]) -> list[dict[str, Any]]:
    """Worst first. A rule's harm is how many fewer errors the label model makes without it."""
    voted = [one for one in answers if one.sentence.predicted_spans is not None]
    sentences, drawn = [one.sentence for one in voted], [one.sentence for one in voted if one.is_random]
    if not sentences:
        return []
    votes = model.counted(Votes.from_documents(sentences, model.tag_set.entity_types))
    gold = {(number, span) for number, sentence in enumerate(sentences) for span in sentence.spans or []}

    def errors(*hidden: str) -> int:
        spans = Decoded(model.tag_set, model.best_path(model.hide(votes, hidden)), votes.offsets).spans()
        return len(gold ^ {(number, span) for number, own in enumerate(spans) for span in own})

    with_all, rows = errors(), []
    for rule in (*votes.tagging_rules, *votes.linking_rules):
        verdicts = [verdict for sentence in sentences for verdict in _verdicts(rule, sentence)]
        rows.append(
            {"name": rule, "votes": len(verdicts), "right": sum(verdicts), "harm": with_all - errors(rule)}
            | {"precision": scores([(one.tag_votes.get(rule, []), one) for one in drawn])["precision"]}
        )
    return sorted(rows, key=lambda row: (-row["harm"], row["right"] - row["votes"]))


def _verdicts(rule: str, sentence: Document) -> Iterator[bool]:
    """Whether each of its votes is right: a span, a token that is to be O, or a link."""
    gold = sentence.spans or []
    tags = TagSet({span.label: None for span in gold}, "IO").encode(gold, len(sentence.tokens))
    for start, end, label in sentence.tag_votes.get(rule, []):
        if label == OUTSIDE:
            yield from (tags[start:end] == 0).tolist()
        else:
            yield any((start, end, name) in gold for name in label.split(TYPE_SEPARATOR))
    for is_same, positions in zip((True, False), sentence.link_votes.get(rule, ()), strict=False):
        yield from ((np.diff(tags)[[i - 1 for i in positions]] == 0) == is_same).tolist()


def contradictions(answers: Sequence[Answer], memory: Memory) -> list[dict[str, Any]]:
    """The strings that were answered in several ways, each with the sentences of each way, rarest first."""
    uses: dict[Words, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    texts = {}
    for answer in answers:
        for words, span in memory.uses_in(answer.sentence):
            uses[words][span.label].append(id_of(answer.key))
            texts[words] = answer.sentence.text_of(span)
    found = [
        {"text": texts[words], "ways": sorted(ways.items(), key=lambda way: len(way[1]))}
        for words, ways in uses.items()
        if len(ways) > 1
    ]
    return sorted(found, key=lambda one: -len(one["ways"][-1][1]) / len(one["ways"][0][1]))


def kinds_of_error(suggested: Sequence[Span], gold: Sequence[Span]) -> Counter[str]:
    return Counter(error.kind for error in errors_in(suggested, gold))
