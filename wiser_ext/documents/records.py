"""The JSONL record: a document as plain values, checked on the way in."""

import itertools
import json
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wiser_ext.core.errors import abridge
from wiser_ext.core.json_stream import whole
from wiser_ext.documents.document import (
    ANNOTATORS,
    ANNOTATORS_STRUCTURE,
    CONCEPT_RELATIONS,
    LARGEST_OFFSET,
    TYPE_SEPARATOR,
    Document,
    Extent,
    GoldId,
    GoldRelation,
    Links,
)
from wiser_ext.documents.implied_pairs import with_implied_pairs
from wiser_ext.documents.mentions import gold_in_characters
from wiser_ext.documents.tokens.tokenizers import Tokenizer
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.relations import Attributes, PredictedRelation
from wiser_ext.sequences.spans import OUTSIDE, Span, as_spans, without_overlaps

Record = dict[str, Any]

RECORD_KEYS = (
    *("id", "text", "sentence", "tokens", "token_offsets", "sentence_starts", "spans", "unaligned_spans"),
    *("gold_ids", "predicate", "tag_votes", "link_votes", "labels", "unary_marginals", "pairwise_marginals"),
    *("predicted_spans", "predicted_confidences", "predicted_offsets", "predicted_texts", "predicted_ids"),
    *("predicted_checked", "predicted_attributes", "predicted_relations", "predicted_values"),
    *("gold_attributes", "gold_relations"),
)
_KEYS_THAT_COUNT_TOKENS = (
    "spans",
    "predicted_spans",
    "tag_votes",
    "link_votes",
    "sentence_starts",
    "predicate",
    "unary_marginals",
)


def to_record(document: Document, pairwise: bool = True) -> Record:
    record: Record = {
        "id": document.id,
        "text": document.text,
        "tokens": document.tokens,
        "token_offsets": document.token_offsets,
        "sentence_starts": document.sentence_starts,
    }
    if document.predicate is not None:
        record["predicate"] = document.predicate
    if document.spans is not None:
        record["spans"] = document.spans
    if document.unaligned_spans:
        record["unaligned_spans"] = document.unaligned_spans
    if document.gold_ids:
        record["gold_ids"] = document.gold_ids
    record |= structure_keys(document.gold_attributes, document.gold_relations)
    if document.tag_votes:
        record["tag_votes"] = document.tag_votes
    if document.link_votes:
        record["link_votes"] = {rule: links._asdict() for rule, links in document.link_votes.items()}
    if document.predicted_spans is not None:
        record["predicted_spans"] = document.predicted_spans
        record["predicted_confidences"] = document.predicted_confidences
        record["predicted_offsets"] = [document.character_range(span) for span in document.predicted_spans]
        record["predicted_texts"] = [document.text_of(span) for span in document.predicted_spans]
    if document.predicted_ids:
        record["predicted_ids"] = document.predicted_ids
    if document.predicted_checked:
        record["predicted_checked"] = document.predicted_checked
    if document.predicted_attributes:
        record["predicted_attributes"] = document.predicted_attributes
    if document.predicted_values:
        record["predicted_values"] = document.predicted_values
    if document.predicted_relations is not None:
        record["predicted_relations"] = document.predicted_relations
    if document.posterior is not None:
        record["labels"] = document.posterior.labels
        record["unary_marginals"] = document.posterior.unary.tolist()
        if pairwise:
            record["pairwise_marginals"] = document.posterior.pairwise.tolist()
    return record | {key: value for key, value in document.metadata.items() if key not in record}


def from_record(record: object, default_id: str, tokenizer: Tokenizer) -> Document:
    """Raises a ValueError that names the key, for the caller to put beside the file and line."""
    if not isinstance(record, Mapping):
        raise ValueError(f'expected an object such as {{"text": "..."}}, got {abridge(record)}.')
    given = {key: value for key, value in record.items() if value is not None}
    document = _text_and_tokens(given, str(whole(given.get("id", default_id))), tokenizer)
    length = len(document.tokens)
    if "predicate" in given:
        (document.predicate,) = _positions([given["predicate"]], "predicate", 0, length)
    if "spans" in given:
        document.spans = sorted(_spans(given["spans"], "spans", length))
    document.unaligned_spans = _spans(given.get("unaligned_spans", []), "unaligned_spans", None)
    if "gold_ids" in given:
        document.gold_ids = [_gold_id(item) for item in _typed(given["gold_ids"], list, "gold_ids")]
    if "gold_attributes" in given or "gold_relations" in given:
        structure = gold_structure(given, gold_in_characters(document))
        document.gold_attributes, document.gold_relations = structure
    for rule, spans in _typed(given.get("tag_votes", {}), dict, "tag_votes").items():
        document.tag_votes[rule] = _tag_votes(spans, f"tag_votes.{rule}", length)
    for rule, links in _typed(given.get("link_votes", {}), dict, "link_votes").items():
        document.link_votes[rule] = _links(links, f"link_votes.{rule}", length)
    if "predicted_spans" in given:
        document.predicted_spans = _spans(given["predicted_spans"], "predicted_spans", length)
        confidences = _list_of(given.get("predicted_confidences", []), (int, float), "predicted_confidences")
        if len(confidences) not in (0, len(document.predicted_spans)) or not all(
            0 <= c <= 1.001 for c in confidences
        ):
            raise ValueError("'predicted_confidences' needs one probability for each of 'predicted_spans'.")
        document.predicted_confidences = confidences
        document.predicted_ids = _list_of(given.get("predicted_ids", []), (str, type(None)), "predicted_ids")
        if len(document.predicted_ids) not in (0, len(document.predicted_spans)):
            raise ValueError("'predicted_ids' needs an id or null for each of 'predicted_spans'.")
        document.predicted_checked = _list_of(given.get("predicted_checked", []), bool, "predicted_checked")
        if len(document.predicted_checked) not in (0, len(document.predicted_spans)):
            raise ValueError("'predicted_checked' needs true or false for each of 'predicted_spans'.")
    _read_predicted_structure(given, document)
    check_characters(*document.tag_votes, *document.link_votes)
    document.metadata = {key: value for key, value in record.items() if key not in RECORD_KEYS}
    if ANNOTATORS in record:
        document.metadata[ANNOTATORS] = _annotators(given.get(ANNOTATORS, {}), len(document.text))
    if ANNOTATORS_STRUCTURE in record:
        marks = document.metadata.get(ANNOTATORS, {})
        document.metadata[ANNOTATORS_STRUCTURE] = {
            name: structure_keys(*gold_structure(_typed(keys, dict, name), as_spans(marks.get(name, []))))
            for name, keys in _typed(given.get(ANNOTATORS_STRUCTURE, {}), dict, ANNOTATORS_STRUCTURE).items()
        }
    if CONCEPT_RELATIONS in record:
        document.metadata[CONCEPT_RELATIONS] = _concept_relations(given.get(CONCEPT_RELATIONS, []))
    if "unary_marginals" in given:
        document.posterior = _posterior(given, length)
    elif "labels" in given:
        document.metadata["labels"] = given["labels"]
    return document


def check_characters(*texts: str) -> None:
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:
        raise ValueError(
            "it holds half of a \\uD800-\\uDFFF pair, which is no character. Remove it."
        ) from None


def checked_attributes(value: object, key: str = "attributes") -> Attributes:
    """A span's attributes as text. True and false are "yes" and "no", and null or "" leaves one open."""
    attributes = {}
    for name, choice in _typed(value, dict, key).items():
        if isinstance(choice, list) and len(choice) < 2:
            choice = choice[0] if choice else None
        if isinstance(choice, list | dict) or not isinstance(name, str) or not name.strip():
            raise ValueError(
                f"'{key}' holds {abridge({name: choice})}. "
                'Give each attribute a name and one choice, as in {"negated": "yes"}.'
            )
        if isinstance(choice, bool):
            choice = "yes" if choice else "no"
        if choice is not None and (text := str(whole(choice)).strip()):
            check_characters(name, text)
            attributes[name.strip()] = text
    return attributes


def checked_relation_type(label: object) -> str:
    if not isinstance(label, str) or not label.strip():
        raise ValueError(f"a relation has the label {abridge(label)}. Give its type's name.")
    check_characters(label)
    return label.strip()


def structure_keys(attributes: Mapping[Extent, Attributes], relations: list[GoldRelation] | None) -> Record:
    """The keys of a record that hold these gold attributes and relations."""
    keys: Record = {}
    if attributes:
        keys["gold_attributes"] = [[*extent, chosen] for extent, chosen in attributes.items()]
    if relations is not None:
        keys["gold_relations"] = [[list(head), list(tail), label] for head, tail, label in relations]
    return keys


def gold_structure(
    record: Record, mentions: Iterable[tuple[int, int, str]]
) -> tuple[dict[Extent, Attributes], list[GoldRelation] | None]:
    """The record's gold attributes and relations, which must be of these mentions."""
    known = set(mentions)

    def extent_at(item: object, key: str) -> Extent:
        (span,) = _spans([item], key, None)
        if span not in known:
            raise ValueError(
                f"'{key}' names {abridge(item)}, which is no gold mention. "
                "Give the start and end of one of 'spans' in characters, and its type."
            )
        return Extent(*span)

    attributes: dict[Extent, Attributes] = {}
    for item in _items(record, "gold_attributes", 4, "[start, end, type, {name: choice}]"):
        if chosen := checked_attributes(item[3], "gold_attributes"):
            attributes.setdefault(extent_at(item[:3], "gold_attributes"), {}).update(chosen)
    if record.get("gold_relations") is None:
        return attributes, None
    form = "[[start, end, type], [start, end, type], type]"
    relations = (
        GoldRelation(
            extent_at(head, "gold_relations"), extent_at(tail, "gold_relations"), checked_relation_type(label)
        )
        for head, tail, label in _items(record, "gold_relations", 3, form)
    )
    return attributes, list(dict.fromkeys(relations))


def _read_predicted_structure(record: Record, document: Document) -> None:
    count = len(document.predicted_spans or [])
    for key, what in (("predicted_attributes", "an object"), ("predicted_values", "a value or null")):
        if key in record and len(_typed(record[key], list, key)) not in (0, count):
            raise ValueError(f"'{key}' needs {what} for each of 'predicted_spans'.")
    document.predicted_values = record.get("predicted_values", [])
    document.predicted_attributes = [
        checked_attributes(chosen or {}, "predicted_attributes")
        for chosen in record.get("predicted_attributes", [])
    ]
    if "predicted_relations" not in record:
        return
    document.predicted_relations = []
    for item in _items(record, "predicted_relations", 4, "[head, tail, type, confidence]"):
        head, tail = _list_of(item[:2], int, "predicted_relations")
        (confidence,) = _list_of(item[3:], (int, float), "predicted_relations")
        if not (0 <= head < count and 0 <= tail < count and 0 <= confidence <= 1.001):
            raise ValueError(
                f"'predicted_relations' holds {abridge(item)}. Its head and tail are places among the "
                f"{count} 'predicted_spans', counted from 0, and its confidence is a probability."
            )
        relation = PredictedRelation(head, tail, checked_relation_type(item[2]), confidence)
        document.predicted_relations.append(relation)


def _concept_relations(value: object) -> list[list[str]]:
    items = _items({CONCEPT_RELATIONS: value}, CONCEPT_RELATIONS, 3, "[head's id, tail's id, type]")
    relations = [_list_of(item, str, CONCEPT_RELATIONS) for item in items]
    check_characters(*itertools.chain(*relations))
    return relations


def _items(record: Record, key: str, size: int, form: str) -> list[Any]:
    """The list under this key, whose items are lists of this size."""
    value = () if record.get(key) is None else record[key]
    items = list(value) if isinstance(value, tuple) else _typed(value, list, key)
    for item in items:
        if not isinstance(item, list | tuple) or len(item) != size:
            raise ValueError(f"'{key}' holds {abridge(item)}. Write each as {form}.")
    return items


def _text_and_tokens(record: Record, document_id: str, tokenizer: Tokenizer) -> Document:
    if not record.keys() & {"tokens", "text", "sentence"}:
        raise ValueError(f"a record needs 'text' or 'tokens'; this one has {abridge(list(record))}.")
    text = _typed(record.get("text", record.get("sentence", "")), str, "text")
    tokens = _list_of(record.get("tokens", []), str, "tokens")
    check_characters(document_id, text, *tokens)
    if "tokens" in record:
        document = Document(document_id, tokens, text, _token_offsets(record, len(tokens), len(text)))
    else:
        counts_tokens = any(record.get(key) for key in _KEYS_THAT_COUNT_TOKENS)
        document = (tokenizer.for_records() if counts_tokens else tokenizer).tokenize(document_id, text)
    if "sentence_starts" in record and document.tokens:
        starts = _positions(record["sentence_starts"], "sentence_starts", 0, len(document.tokens))
        document.sentence_starts = sorted({0, *starts})
    return document


def _token_offsets(record: Record, num_tokens: int, num_characters: int) -> list[tuple[int, int]]:
    pairs = [
        _list_of(pair, int, "token_offsets")
        for pair in _list_of(record.get("token_offsets", []), (list, tuple), "token_offsets")
    ]
    bounds = [0, *(bound for pair in pairs for bound in pair), num_characters]
    if pairs and (
        len(pairs) != num_tokens or {len(pair) for pair in pairs} != {2} or bounds != sorted(bounds)
    ):
        raise ValueError("'token_offsets' needs one [start, end] per token, in order and within 'text'.")
    return [(start, end) for start, end in pairs]


def _spans(value: object, key: str, length: int | None) -> list[Span]:
    if length is not None and (plain := _plain_spans(_typed(value, list, key), length)) is not None:
        return plain
    spans = []
    for item in _typed(value, list, key):
        try:
            start, end, label = item
        except (TypeError, ValueError):
            start = end = label = None
        if type(start) is float or type(end) is float:
            start, end = whole(start), whole(end)
        if type(start) is not int or type(end) is not int or not isinstance(label, str) or not label.strip():
            raise ValueError(f"'{key}' holds {abridge(item)}. Write each span as [start, end, type].")
        if length is not None and not 0 <= start < end <= length:
            raise ValueError(
                f"'{key}' holds {abridge(item)}, but there are {length} tokens. "
                "Offsets count tokens, not characters, and the end is excluded."
            )
        if not 0 <= min(start, end) <= max(start, end) <= LARGEST_OFFSET:
            raise ValueError(f"'{key}' holds {abridge(item)}. Its offsets count characters, from 0.")
        check_characters(label)
        spans.append(Span(start, end, label.strip()))
    return spans


def _annotators(value: object, num_characters: int) -> dict[str, list[list[Any]]]:
    by_annotator = {}
    for name, items in _typed(value, dict, ANNOTATORS).items():
        key = f"{ANNOTATORS}.{name}"
        spans = _spans(items, key, None)
        by_annotator[name] = [list(span) for span in spans]
        if not all(span.start < span.end <= num_characters for span in spans):
            raise ValueError(f"'{key}' has a span that is empty or outside 'text'. They count characters.")
    check_characters(*by_annotator)
    return by_annotator


def _gold_id(item: object) -> GoldId:
    if not isinstance(item, list | tuple) or len(item) != 4 or not isinstance(item[3], str):
        raise ValueError(f"'gold_ids' holds {abridge(item)}. Write each as [start, end, type, id].")
    check_characters(item[3])
    (span,) = _spans([item[:3]], "gold_ids", None)
    return GoldId(*span, item[3])


def _plain_spans(items: list[Any], length: int) -> list[Span] | None:
    """Checks all at once, which is far quicker. None if any needs fixing or a message."""
    if not items:
        return []
    try:
        starts, ends, labels = zip(*items, strict=True)
        is_plain = all(label and label == label.strip() and label.isprintable() for label in set(labels))
    except (TypeError, ValueError, AttributeError):
        return None
    if not is_plain or {*map(type, starts), *map(type, ends)} != {int}:
        return None
    is_within = min(starts) >= 0 and max(ends) <= length and all(map(operator.lt, starts, ends))
    return as_spans(items) if is_within else None


def _tag_votes(value: object, key: str, length: int) -> list[Span]:
    items = _typed(value, list, key)
    if (spans := _plain_spans(items, length)) is None:
        for index, item in enumerate(items):
            if isinstance(item, list) and len(item) == 3 and isinstance(item[2], list):
                items[index] = [*item[:2], TYPE_SEPARATOR.join(_list_of(item[2], str, key))]
        spans = _spans(items, key, length)
    labels = set(map(operator.itemgetter(2), spans))
    for label in labels:
        if not all(map(str.strip, label.split(TYPE_SEPARATOR))):
            raise ValueError(f"'{key}' votes for {label!r}. Name a type on each side of '{TYPE_SEPARATOR}'.")
    if len(labels) > 1 and any(one.end > other.start for one, other in itertools.pairwise(spans)):
        by_label = {
            label: [span for span in spans if span.label == label] for label in {s.label for s in spans}
        }
        covered = [{i for span in group for i in range(span.start, span.end)} for group in by_label.values()]
        if sum(map(len, covered)) != len(set().union(*covered)):
            clash = min(set(spans) - set(without_overlaps(spans)))
            raise ValueError(
                f"'{key}' gives a token two different votes, near {list(clash)}. "
                f'Keep one, or vote for several types at once, as in "A{TYPE_SEPARATOR}B".'
            )
    return spans


def _links(value: object, key: str, length: int) -> Links:
    votes = _typed(value, dict, key)
    if votes.keys() - {"same", "diff"}:
        raise ValueError(f"'{key}' has the keys {list(votes)}. Only 'same' and 'diff' exist.")
    same, diff = (_positions(votes.get(kind, []), f"{key}.{kind}", 1, length) for kind in ("same", "diff"))
    if both := set(same) & set(diff):
        raise ValueError(f"'{key}' has {min(both)} under both 'same' and 'diff'. Keep one.")
    return Links(same, diff)


def _positions(value: object, key: str, lowest: int, length: int) -> list[int]:
    positions = _list_of(value, int, key)
    if positions:
        for position in [min(positions), max(positions)]:
            if not lowest <= position < length:
                raise ValueError(
                    f"'{key}' holds {position}. Use token positions from {lowest} to {length - 1}."
                )
    return positions


def _posterior(record: Record, length: int) -> Posterior:
    labels = _list_of(record.get("labels"), str, "labels")
    check_characters(*labels)
    if OUTSIDE not in labels or len(set(labels)) != len(labels):
        raise ValueError(f"'labels' is {abridge(labels)}. It needs 'O', and each tag once.")
    unary = _marginals(record, "unary_marginals", (length, len(labels)))
    if "pairwise_marginals" not in record:
        return with_implied_pairs(labels, unary)
    pairwise = _marginals(record, "pairwise_marginals", (max(length - 1, 0), len(labels), len(labels)))
    return Posterior(labels, unary, pairwise)


def _marginals(record: Record, key: str, shape: tuple[int, ...]) -> np.ndarray:
    problem = f"'{key}' should be {' x '.join(map(str, shape))} probabilities that sum to 1 for each token."
    try:
        marginals = np.array(record[key], dtype=np.float32)
        if marginals.size and marginals.shape != shape:
            raise ValueError
        marginals = marginals.reshape(shape)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(problem) from None
    if (marginals < 0).any() or not np.allclose(
        marginals.sum(axis=tuple(range(1, len(shape)))), 1, atol=0.01
    ):
        raise ValueError(problem)
    return marginals


def _typed(value: Any, expected: type, key: str) -> Any:
    if not isinstance(value, expected):
        raise ValueError(f"'{key}' should be like {json.dumps(expected())}, but is {abridge(value)}.")
    return value


def _list_of(value: Any, expected: type | tuple[type, ...], key: str) -> list[Any]:
    items = list(value) if isinstance(value, tuple) else _typed(value, list, key)
    if {*map(type, items)} <= {expected}:
        return items
    items = list(map(whole, items)) if expected is int else items
    for item in items:
        if not isinstance(item, expected) or isinstance(item, bool):
            kind = {str: "strings", int: "whole numbers"}.get(expected, "values of one kind")  # type: ignore[arg-type]
            raise ValueError(f"'{key}' should be a list of {kind}, but holds {abridge(item)}.")
    return items
