"""Gives the types in a document their new names. A type whose new name is O is dropped."""

import itertools
from collections.abc import Iterable, Mapping

from wiser_ext.documents.annotators import rename_annotators_types
from wiser_ext.documents.document import TYPE_SEPARATOR, Document
from wiser_ext.documents.mentions import rename_gold_ids
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag

NewNames = Mapping[str, str]


def renamed_types(names: Iterable[str], new_names: NewNames) -> list[str]:
    """Each type once, in the order in which they were given."""
    renamed = dict.fromkeys(new_names.get(name, name) for name in names)
    return [name for name in renamed if name != OUTSIDE]


def renamed_spans(spans: Iterable[Span], new_names: NewNames) -> list[Span]:
    """A vote for several types keeps those that are left, and a vote for O stays one."""
    renamed = []
    for span in spans:
        if span.label == OUTSIDE:
            renamed.append(span)
        elif types := renamed_types(span.label.split(TYPE_SEPARATOR), new_names):
            renamed.append(span._replace(label=TYPE_SEPARATOR.join(types)))
    return renamed


def with_renamed_gold(document: Document, new_names: NewNames) -> Document:
    if not new_names or document.spans is None:
        return document
    renamed = document.replace(
        spans=renamed_spans(document.spans, new_names),
        unaligned_spans=renamed_spans(document.unaligned_spans, new_names),
    )
    rename_gold_ids(renamed, new_names)
    rename_annotators_types(renamed, new_names)
    return renamed


def with_renamed_votes(document: Document, new_names: NewNames) -> Document:
    if not new_names:
        return document
    votes = {rule: renamed_spans(spans, new_names) for rule, spans in document.tag_votes.items()}
    return document.replace(tag_votes=votes)


def with_renamed_predictions(document: Document, new_names: NewNames) -> Document:
    """For a model that was made before the types changed."""
    if not new_names or document.predicted_spans is None:
        return document
    is_kept = [new_names.get(span.label) != OUTSIDE for span in document.predicted_spans]
    return document.replace(
        predicted_spans=renamed_spans(document.predicted_spans, new_names),
        predicted_confidences=list(itertools.compress(document.predicted_confidences, is_kept)),
        posterior=document.posterior and _renamed_posterior(document.posterior, new_names),
    )


def _renamed_posterior(posterior: Posterior, new_names: NewNames) -> Posterior:
    renamed = [_renamed_tag(tag, new_names) for tag in posterior.labels]
    if renamed == posterior.labels:
        return posterior
    return posterior.renamed(renamed)


def _renamed_tag(tag: str, new_names: NewNames) -> str:
    name = split_tag(tag)[1]
    new_name = new_names.get(name, name)
    return OUTSIDE if new_name == OUTSIDE else tag.removesuffix(name) + new_name
