"""A document as HTML, for notebooks."""

import itertools
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from html import escape
from typing import TYPE_CHECKING

from wiser_ext.sequences.spans import OUTSIDE, Span

if TYPE_CHECKING:
    from wiser_ext.documents.document import Document

_LEGEND = "shaded: predicted; underlined: gold; hover for the votes"


def document_html(document: "Document") -> str:
    notes: list[list[str]] = [[] for _ in document.tokens]
    for rule, spans in document.tag_votes.items():
        for start, end, label in spans:
            for note in notes[start:end]:
                note.append(f"{rule}: {label}")
    for rule, links in document.link_votes.items():
        for vote, positions in zip(("SAME as", "DIFF from"), links, strict=True):
            for position in positions:
                notes[position].append(f"{rule}: {vote} the token before")
    if (posterior := document.posterior) is not None:
        for note, outside in zip(notes, posterior.unary[:, posterior.labels.index(OUTSIDE)], strict=True):
            note.append(f"P(entity) = {1 - outside:.2f}")

    predicted = _depths(document.predicted_spans or [])
    gold = _depths(document.spans or [])
    labels = _labels_by_end(document, predicted)
    parts = []
    done = 0
    for position, (start, end) in enumerate(document.token_offsets):
        style = ""
        if position in predicted:
            style += f"background:#f6b73c{'66' if predicted[position] == 1 else 'cc'};"
        if position in gold:
            style += f"border-bottom:{'2px solid' if gold[position] == 1 else '4px double'} #2a7;"
        title = escape("\n".join(notes[position]))
        parts += [
            escape(document.text[done:start]),
            f'<span style="{style}" title="{title}">{escape(document.text[start:end])}</span>',
        ]
        if position + 1 in labels:
            parts.append(f"<sub>{escape(' | '.join(labels[position + 1]))}</sub>")
        done = end
    items = "".join(f"<li>{escape(line)}</li>" for line in _relation_lines(document))
    # The class keeps Jupyter from reading "$5 and $6" as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><small><b>{escape(document.id)}</b> ({_LEGEND})</small>'
        f'<p style="white-space:pre-wrap;line-height:1.9">{"".join(parts)}</p>'
        f"{items and f'<ul>{items}</ul>'}</div>"
    )


def _depths(spans: Iterable[Span]) -> Counter[int]:
    """In how many spans each token lies."""
    return Counter(position for start, end, _ in set(spans) for position in range(start, end))


def _labels_by_end(document: "Document", predicted_tokens: Container[int]) -> dict[int, list[str]]:
    """The types and attributes of the spans that end at each position, the innermost first.

    Gold is named only where nothing is predicted.
    """
    attributes = {
        span: document.gold_attributes.get(document.extent_of(span), {})
        for span in document.spans or []
        if span.end - 1 not in predicted_tokens
    }
    for span, chosen in itertools.zip_longest(document.predicted_spans or [], document.predicted_attributes):
        attributes[span] = chosen or {}
    labels: dict[int, list[str]] = {}
    for span in sorted(attributes, key=lambda span: -span.start):
        choices = (f"{name}={choice}" for name, choice in attributes[span].items())
        labels.setdefault(span.end, []).append(" ".join([span.label, *choices]))
    return labels


def _relation_lines(document: "Document") -> Iterator[str]:
    texts = [document.text_of(span) for span in document.predicted_spans or []]
    for head, tail, label, confidence in document.predicted_relations or []:
        yield f"{texts[head]} —{label}→ {texts[tail]} ({confidence:.0%})"
    for relation in document.gold_relations or []:
        head_text, tail_text = (document.text[start:end] for start, end, _ in (relation.head, relation.tail))
        yield f"{head_text} —{relation.label}→ {tail_text} (gold)"
