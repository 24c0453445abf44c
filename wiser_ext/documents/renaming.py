"""Gives the types in a document their new names. A type whose new name is O is dropped.

The same mapping holds the new names of attributes, choices and relation types. Their keys have a bar, which
no type's name has, and the empty name stands for one that is removed.
"""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from wiser_ext.documents.annotators import rename_annotators_types
from wiser_ext.documents.document import TYPE_SEPARATOR, Document, Extent, GoldRelation
from wiser_ext.documents.mentions import gold_in_characters, rename_gold_details
from wiser_ext.documents.structure import with_spans_replaced
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.relations import Attributes, PredictedRelation, Relation
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag

NewNames = Mapping[str, str]

_AnyRelation = TypeVar("_AnyRelation", Relation, GoldRelation, PredictedRelation)

REMOVED = ""
_UNMARKED = "unmarked"


def attribute_key(name: str, entity_type: str | None = None) -> str:
    """An attribute is renamed in all types at once, and removed from one type at a time."""
    return TYPE_SEPARATOR.join(
        ["attribute", name] if entity_type is None else ["attribute", name, entity_type]
    )


def choice_key(attribute: str, choice: str) -> str:
    return TYPE_SEPARATOR.join(["choice", attribute, choice])


def relation_key(name: str) -> str:
    return TYPE_SEPARATOR.join(["relation", name])


def unmarked_key(entity_type: str, attribute: str) -> str:
    """It names the choice of a gold span that lacks the attribute, where gold marks only the rare choices."""
    return TYPE_SEPARATOR.join([_UNMARKED, entity_type, attribute])


def of_types(new_names: NewNames) -> dict[str, str]:
    """The new names of entity types alone."""
    return {old: new for old, new in new_names.items() if TYPE_SEPARATOR not in old}


def renamed_attributes(entity_type: str, attributes: Attributes, new_names: NewNames) -> Attributes:
    """A span's attributes by their present names. One whose choice is removed is open again."""
    entity_type = new_names.get(entity_type, entity_type)
    renamed = {}
    for name, choice in attributes.items():
        name = new_names.get(attribute_key(name), name)
        choice = new_names.get(choice_key(name, choice), choice)
        if choice != REMOVED and attribute_key(name, entity_type) not in new_names:
            renamed[name] = choice
    return renamed


def renamed_relation_type(name: str, new_names: NewNames) -> str | None:
    """It is None if the type is removed."""
    return new_names.get(relation_key(name), name) or None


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


def renamed_relations(relations: Iterable[_AnyRelation], new_names: NewNames) -> list[_AnyRelation]:
    """The relations whose types are left, with those types' present names. Their ends stay as they are."""
    return [
        relation._replace(label=label)
        for relation in relations
        if (label := renamed_relation_type(relation.label, new_names))
    ]


def with_renamed_gold(document: Document, new_names: NewNames) -> Document:
    if not new_names or document.spans is None:
        return document
    renamed = document.replace(
        spans=renamed_spans(document.spans, new_names),
        unaligned_spans=renamed_spans(document.unaligned_spans, new_names),
    )
    rename_gold_details(renamed, new_names)
    rename_annotators_types(renamed, new_names)
    renamed.gold_attributes = {
        extent: present
        for extent, attributes in renamed.gold_attributes.items()
        if (present := renamed_attributes(extent.label, attributes, new_names))
    }
    _name_unmarked_choices(renamed, new_names)
    if renamed.gold_relations:
        relations = renamed_relations(renamed.gold_relations, new_names)
        renamed.gold_relations = sorted({link for link in relations if link.head != link.tail})
    return renamed


def with_renamed_votes(document: Document, new_names: NewNames) -> Document:
    if not new_names:
        return document
    votes = {rule: renamed_spans(spans, new_names) for rule, spans in document.tag_votes.items()}
    covered = {rule: renamed_spans(spans, new_names) for rule, spans in document.covered_votes.items()}
    return document.replace(tag_votes=votes, covered_votes=covered)


def with_renamed_predictions(document: Document, new_names: NewNames) -> Document:
    """For a model that was made before the types changed."""
    if not new_names or document.predicted_spans is None:
        return document
    spans = document.predicted_spans
    renamed = document.replace(
        predicted_attributes=[
            renamed_attributes(span.label, attributes, new_names)
            for span, attributes in zip(spans, document.predicted_attributes, strict=False)
        ],
        predicted_relations=document.predicted_relations
        and renamed_relations(document.predicted_relations, new_names),
        posterior=document.posterior and _renamed_posterior(document.posterior, new_names),
    )
    return with_spans_replaced(
        renamed, [next(iter(renamed_spans([span], new_names)), None) for span in spans]
    )


def _name_unmarked_choices(document: Document, new_names: NewNames) -> None:
    for key, choice in new_names.items():
        if key.startswith(_UNMARKED + TYPE_SEPARATOR) and choice != REMOVED:
            _, entity_type, attribute = key.split(TYPE_SEPARATOR, 2)
            for mention in gold_in_characters(document):
                if mention.label == entity_type:
                    document.gold_attributes.setdefault(Extent(*mention), {}).setdefault(attribute, choice)


def _renamed_posterior(posterior: Posterior, new_names: NewNames) -> Posterior:
    renamed = [_renamed_tag(tag, new_names) for tag in posterior.labels]
    if renamed == posterior.labels:
        return posterior
    return posterior.renamed(renamed)


def _renamed_tag(tag: str, new_names: NewNames) -> str:
    name = split_tag(tag)[1]
    new_name = new_names.get(name, name)
    return OUTSIDE if new_name == OUTSIDE else tag.removesuffix(name) + new_name
