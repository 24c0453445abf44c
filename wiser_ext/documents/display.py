"""A document as HTML, for notebooks."""

from html import escape
from typing import TYPE_CHECKING

from wiser_ext.sequences.spans import OUTSIDE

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

    predicted, gold = (
        {i: s for s in spans or [] for i in range(s.start, s.end)}
        for spans in (document.predicted_spans, document.spans)
    )
    parts, done = [], 0
    for position, (start, end) in enumerate(document.token_offsets):
        style = "background:#f6b73c66;" * (position in predicted) + "border-bottom:2px solid #2a7;" * (
            position in gold
        )
        title = escape("\n".join(notes[position]))
        parts += [
            escape(document.text[done:start]),
            f'<span style="{style}" title="{title}">{escape(document.text[start:end])}</span>',
        ]
        if (span := predicted.get(position) or gold.get(position)) and span.end == position + 1:
            parts.append(f"<sub>{escape(span.label)}</sub>")
        done = end
    # The class keeps Jupyter from reading "$5 and $6" as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><small><b>{escape(document.id)}</b> ({_LEGEND})</small>'
        f'<p style="white-space:pre-wrap;line-height:1.9">{"".join(parts)}</p></div>'
    )
