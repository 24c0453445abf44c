"""Gathers what the report shows. The page's script puts users' text in as text, and never as markup."""

import base64
import hashlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from wiser_ext.analysis.disputes import disputed_spans
from wiser_ext.analysis.report import plots
from wiser_ext.analysis.rule_table import RuleCounts, rule_rows
from wiser_ext.analysis.stored_reasons import StoredReasons, counted_from
from wiser_ext.analysis.suggestions import suggest_terms
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.encoders.service import small_encoder
from wiser_ext.documents.parts import by_tokens
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.sequences.spans import OUTSIDE, Span

# What a browser searches without a pause. The tables and plots are of all documents.
_TOKENS_PER_SPLIT = 150_000
_LONGEST_DOCUMENT = 5_000
_SUGGESTIONS = 50
_TOKENS_AT_ONCE = 10_000  # Their vectors are in memory together.


def label_sections(
    model: LabelModel,
    train: Sequence[Document],
    votes: Votes,
    dev: Sequence[Document],
    language: str,
    rejected: Collection[str],
    stored: StoredReasons,
) -> dict[str, Any]:
    splits = {"dev": dev, "train": train}
    shown = {name: [_document(document, name) for document in _sample(own)] for name, own in splits.items()}
    for entry, document in zip(shown["train"], stored.located.settled(_sample(train)), strict=True):
        entry["corrected"] = [part[:2] for part in document.verdict.ranges] if document.verdict else []
    if _has_a_learner_at_hand(stored):
        for name, documents in splits.items():
            for entry, reasons in zip(shown[name], _reasons(stored, _sample(documents)), strict=True):
                entry["reasons"] = reasons
    return {
        "model": model.registered_name(),
        "types": model.tag_set.entity_types,
        "counts": {name: len(documents) for name, documents in splits.items()},
        "rules": list(
            map(
                asdict, rule_rows(model, votes, RuleCounts.of([one.posterior for one in train], votes), [dev])
            )
        ),
        **_suggestions(model, train, language, rejected, stored.answered),
        "disputes": disputed_spans(train),
        "documents": [*shown["dev"], *shown["train"]],
        "plots": [plots.overlap(votes), plots.calibration(train, dev)],
    }


def render(title: str, sections: Mapping[str, Any], epochs: Sequence[Mapping[str, Any]]) -> str:
    images = [*sections.get("plots", []), *([plots.training_curves(epochs)] if epochs else [])]
    folder = Path(__file__).parent
    script, style = (
        "".join((folder / name).read_text(encoding="utf-8") for name in names)
        for names in (("spans.js", "report.js"), ("look.css", "report.css"))
    )
    script = re.sub(r"(?m)^import .*\n", "", script)  # The report is one file, so its two modules are one.
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(folder), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html").render(
        title=title,
        images=images,
        data={key: value for key, value in sections.items() if key != "plots"},
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
    )


def _suggestions(
    model: LabelModel,
    train: Sequence[Document],
    language: str,
    rejected: Collection[str],
    answered: Sequence[Document],
) -> dict[str, Any]:
    if not small_encoder(language).is_downloaded:  # A report downloads nothing.
        return {"suggestions": None}
    return {
        "suggestions": list(
            map(asdict, suggest_terms(model, _sample(train), _SUGGESTIONS, language, rejected, answered))
        )
    }


def _has_a_learner_at_hand(stored: StoredReasons) -> bool:
    """Without a learner, the votes that the report shows are the whole reason. A report downloads nothing."""
    learner = stored.learner
    return learner is not None and (learner.encoder is None or learner.encoder.is_downloaded)


def _reasons(stored: StoredReasons, documents: Sequence[Document]) -> Iterator[list[list[Any]]]:
    """For each document, `[start, end, type, reason]` of its spans and of the voted ones that it lacks."""
    for group in by_tokens(documents, _TOKENS_AT_ONCE):
        all_spans = list(map(_spans_to_explain, group))
        for document, spans, sentences in zip(group, all_spans, stored.around(group, all_spans), strict=True):
            rows = []
            for start, end, reasons in sentences:
                labels = [
                    counted_from(start, span)
                    for span in document.predicted_spans or []
                    if start <= span.start < end
                ]
                for span in spans:
                    if start <= span.start < end:
                        here = counted_from(start, span)
                        rows.append(
                            [*span, reasons.why(here) if here in labels else reasons.why_not(here, labels)]
                        )
            yield rows


def _spans_to_explain(document: Document) -> list[Span]:
    """Its spans, and the votes for an entity where it has none."""
    labels = document.predicted_spans or []
    is_labelled = {token for span in labels for token in range(span.start, span.end)}
    lacking = {
        vote._replace(label=vote.label.split(TYPE_SEPARATOR)[0])
        for votes in document.tag_votes.values()
        for vote in votes
        if vote.label != OUTSIDE and is_labelled.isdisjoint(range(vote.start, vote.end))
    }
    return sorted(span for span in {*labels, *lacking} if span.end <= _LONGEST_DOCUMENT)


def _sample(documents: Sequence[Document]) -> Sequence[Document]:
    tokens = sum(min(len(document.tokens), _LONGEST_DOCUMENT) + 5 for document in documents)
    return documents[:: max(-(-tokens // _TOKENS_PER_SPLIT), 1)]


def _document(document: Document, split: str) -> dict[str, Any]:
    offsets, length = document.token_offsets[:_LONGEST_DOCUMENT], min(len(document.tokens), _LONGEST_DOCUMENT)

    def shown(spans: Sequence[Any] | None) -> list[Any] | None:
        return None if spans is None else [span for span in spans if span.end <= length]

    next_starts = [*(start for start, _ in offsets[1:]), 0][:length]
    return {
        "id": document.id,
        "split": split,
        "tokens": [
            token + " " * (start > end)
            for token, (_, end), start in zip(document.tokens, offsets, next_starts, strict=False)
        ],
        "isCut": length < len(document.tokens),
        "entity": np.rint(100 * plots.entity_probabilities(document)[:length]).astype(int).tolist(),
        "predicted": shown(document.predicted_spans),
        "corrected": [],
        "reasons": [],
        "gold": shown(document.spans),
        "tags": {rule: shown(spans) for rule, spans in document.tag_votes.items() if spans},
        "links": {
            rule: [[i for i in positions if i < length] for positions in links]
            for rule, links in document.link_votes.items()
            if any(links)
        },
    }
