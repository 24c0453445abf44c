"""An answer, and the line of `corrections.jsonl` that holds it."""

import dataclasses
import logging
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import pydantic

from wiser_ext.core.errors import abridge
from wiser_ext.core.json_stream import whole
from wiser_ext.documents.document import ANNOTATORS, Document, Extent, GoldRelation
from wiser_ext.documents.mentions import tokens_exactly_at
from wiser_ext.documents.parts import bounds_without_spaces, key_of
from wiser_ext.documents.records import Record, checked_attributes, checked_relation_type, from_record
from wiser_ext.documents.structure import gold_attributes_by_span
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.documents.tokens.tokenizers import Tokenizer
from wiser_ext.sequences.relations import Attributes
from wiser_ext.sequences.spans import OUTSIDE, Span
from wiser_ext.sequences.verdict import has_overlaps

logger = logging.getLogger(__name__)

RANDOM, DISPUTED, SEARCHED, RECHECKED = "random", "disputed", "searched", "rechecked"
SHARED = "shared"  # Every annotator is asked about the sentence.
READ = "read"  # The person corrected or accepted the sentence while reading its document.
FINISHED = "finished"  # It was accepted as it stood, when its document was marked as finished.
EVERY_USE = "every use"  # The answer is on a string alone, and was given for its other uses too.
PHRASE = "phrase"  # The learner asked about a few words, and the answer is on those alone.
RARE_TYPE = "rare type"  # The same, for words that may be of a type with few mentions.
SETTLED = "settled"  # In place of how a sentence was chosen: the answer ends a disagreement.
TAKES_BACK = "takes_back"  # The key of a line that is no answer, and names one that no longer counts.


@dataclass(frozen=True)
class Annotation:
    """A typed range of characters in an answer's text."""

    start: int
    end: int
    type: str
    id: str | None = None  # Within its answer.
    confidence: float = 1.0
    concept: str | None = None
    attributes: Attributes = field(default_factory=dict)  # Those that were answered. Any other is open.

    @property
    def extent(self) -> Extent:
        return Extent(self.start, self.end, self.type)


@dataclass(frozen=True)
class Place:
    """Where an answer stood when it was given. Positions count letters, which are all but the spaces."""

    digest: str  # Of its document's letters.
    start: int
    before: str  # The letters next to it.
    after: str
    documents_around: tuple[str, str]  # Their digests.
    use: tuple[int, int]  # Which use of these words in the document it was, and how many there were.
    rivals: tuple[tuple[int, ...], ...] = ()  # How like this place the other uses of these words were.


@dataclass(frozen=True, eq=False)
class Answer:
    """What one person said of a phrase, a sentence or a document. It says nothing of other text or types."""

    id: str
    passage: Document  # Its tokens are cut wherever an annotation starts or ends.
    annotations: tuple[Annotation, ...]
    types: frozenset[str] | None = None  # Those that were checked. None if the line does not say.
    document: str | None = None
    place: Place | None = None
    annotator: str | None = None
    time: str | None = None
    replaces: tuple[str, ...] = ()  # The answers that the person saw there, and went over again.
    notes: Mapping[str, Any] = field(default_factory=dict)  # The line's other keys.
    line: int = 0
    relations: tuple[GoldRelation, ...] | None = None  # Between annotations. None if it says nothing of any.
    relation_types: frozenset[str] | None = None  # Those that were checked. None if the line does not say.

    @cached_property
    def letters(self) -> str:
        return key_of(self.passage.tokens)

    @cached_property
    def letter_bounds(self) -> list[int]:
        """Where each token starts among the letters, and where the last one ends."""
        return bounds_without_spaces(self.passage.tokens)

    @cached_property
    def spans(self) -> list[Span]:
        return spans_of(self.passage, self.annotations)

    @cached_property
    def labelled(self) -> Document:
        """The passage, with what the person said as its gold."""
        return self.passage.replace(
            spans=self.spans,
            gold_attributes={mark.extent: mark.attributes for mark in self.annotations if mark.attributes},
            gold_relations=None if self.relations is None else list(self.relations),
        )

    @cached_property
    def is_nested(self) -> bool:
        return has_overlaps(self.spans)

    @cached_property
    def has_structure(self) -> bool:
        """Whether it says anything of attributes or relations."""
        return self.relations is not None or any(mark.attributes for mark in self.annotations)

    @property
    def is_random(self) -> bool:
        """Only a sentence that was drawn at random can count in a score."""
        return self.notes.get("chosen") == RANDOM

    @property
    def is_settled(self) -> bool:
        return self.notes.get("chosen") == SETTLED

    @property
    def suggested(self) -> list[Span] | None:
        """The spans that the person was shown, in the passage's tokens."""
        try:
            spans = _SPANS.validate_python(self.notes["suggested"])
        except (KeyError, pydantic.ValidationError):
            return None
        return [span for span in spans if 0 <= span.start < span.end <= len(self.passage.tokens)]


_SPANS = pydantic.TypeAdapter(list[Span])
_OFFSETS = pydantic.TypeAdapter(tuple[int, int])
_PRODIGYS_ANNOTATOR = "_annotator_id"
_OWN_KEYS = (
    *("answer_id", "types", "document", "place", "annotator", "time", "replaces", "annotations"),
    "relation_types",
)


class _Line(pydantic.BaseModel):
    """The keys of a line that say more than a JSONL record does."""

    answer_id: str | None = None
    types: list[str] | None = None
    place: Place | None = None
    replaces: list[str] = []
    annotations: list[Annotation] | None = None
    relation_types: list[str] | None = None


def new_answer(
    passage: Document,
    annotations: Sequence[Annotation],
    types: Iterable[str],
    place: Place,
    suggested: Sequence[Annotation] | None = None,
    replaces: Iterable[str] = (),
    annotator: str | None = None,
    relations: Iterable[GoldRelation] = (),
    relation_types: Iterable[str] = (),
    **notes: Any,
) -> Answer:
    """An answer that is given now. A ValueError says that its annotations do not fit the passage.

    `relation_types` are those that the person has looked for, between any two of the annotations.
    """
    passage = _cut_for(passage, [*annotations, *(suggested or [])])
    annotations = _each_once(annotations)
    relations = tuple(sorted(set(relations)))
    _check(passage, annotations, relations)
    checked_relations = frozenset(relation_types).union(relation.label for relation in relations)
    if suggested is not None:
        notes["suggested"] = spans_of(passage, suggested)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Answer(
        id=uuid.uuid4().hex[:16],
        passage=passage,
        annotations=tuple(annotations),
        types=frozenset(types),
        document=passage.id,
        place=place,
        annotator=annotator,
        time=now,
        replaces=tuple(replaces),
        notes=notes,
        relations=relations if checked_relations else None,
        relation_types=checked_relations or None,
    )


def annotations_of(
    passage: Document, spans: Iterable[Span], attributes: Mapping[Span, Attributes] | None = None
) -> list[Annotation]:
    attributes = attributes or {}
    return [Annotation(*passage.extent_of(span), attributes=dict(attributes.get(span, {}))) for span in spans]


def spans_of(passage: Document, annotations: Iterable[Annotation]) -> list[Span]:
    """Those that do not start and end with a token are left out."""
    spans = []
    for annotation in annotations:
        if bounds := tokens_exactly_at(passage.token_offsets, annotation.start, annotation.end):
            spans.append(Span(*bounds, annotation.type))
    return sorted(spans)


def to_line(answer: Answer) -> Record:
    """It is a JSONL record too, so that every reader of those takes the file."""
    line = _passage_record(answer) | {"spans": answer.spans, "answer_id": answer.id}
    attributes = gold_attributes_by_span(answer.labelled) if answer.has_structure else {}
    if list(answer.annotations) != annotations_of(answer.passage, answer.spans, attributes):
        line["annotations"] = [dataclasses.asdict(annotation) for annotation in answer.annotations]
    starts = answer.passage.sentence_starts
    optional = {
        "gold_attributes": [[*mark.extent, mark.attributes] for mark in answer.annotations if mark.attributes]
        or None,
        "gold_relations": answer.relations,
        # A relation's window counts sentences.
        "sentence_starts": starts if answer.relations is not None and len(starts) > 1 else None,
        "relation_types": None if answer.relation_types is None else sorted(answer.relation_types),
        "types": None if answer.types is None else sorted(answer.types),
        "document": answer.document,
        "annotator": answer.annotator,
        "time": answer.time,
        "replaces": answer.replaces or None,
        "place": answer.place and dataclasses.asdict(answer.place),
    }
    return line | dict(answer.notes) | {key: value for key, value in optional.items() if value is not None}


def taking_back(answer: Answer) -> Record:
    return _passage_record(answer) | {TAKES_BACK: answer.id}


def from_line(line: object, default_id: str, number: int, tokenizer: Tokenizer) -> Answer:
    """A ValueError names the key that is wrong."""
    prodigys_tokens = line.get("tokens") if isinstance(line, dict) else None
    line = _with_character_spans_apart(line)
    passage = from_record(line, f"correction {number}", tokenizer)
    notes = passage.metadata
    if notes.get(ANNOTATORS):
        raise ValueError(
            "it holds the spans of several annotators. "
            "`wiser convert FILE corrections.jsonl` writes a line for each."
        )
    if not isinstance(notes.get("place"), dict):  # A record of the user's may have such a key of its own.
        notes.pop("place", None)
    try:
        keys = _Line.model_validate(notes)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise ValueError(f"'{key}' is {abridge(problem['input'])}. {problem['msg']}.") from None
    if keys.annotations is None and passage.spans is None:
        raise ValueError("it has no 'spans'. Give its entities as [start, end, type], or [] for none.")
    annotations = keys.annotations
    if annotations is None:
        annotations = annotations_of(passage, sorted(set(passage.spans or [])))
    annotations = _each_once(_completed(annotation, passage) for annotation in annotations)
    relations = passage.gold_relations
    if isinstance(notes.get("relations"), list):
        linked = _prodigys_relations(
            notes.pop("relations"), prodigys_tokens, annotations, passage.text, number
        )
        relations = [*(relations or []), *linked]
    elif relations is None and keys.relation_types:
        relations = []
    passage = _cut_for(passage, annotations)
    _check(passage, annotations, relations or [])
    return Answer(
        id=keys.answer_id or default_id,
        passage=passage,
        annotations=tuple(annotations),
        types=None if keys.types is None else frozenset(keys.types),
        document=_text_or_none(notes.get("document")),
        place=keys.place,
        annotator=_text_or_none(notes.get("annotator", notes.get(_PRODIGYS_ANNOTATOR))),
        time=_text_or_none(notes.get("time")),
        replaces=tuple(keys.replaces),
        notes={key: value for key, value in notes.items() if key not in _OWN_KEYS},
        line=number,
        relations=None if relations is None else tuple(sorted(set(relations))),
        relation_types=None if keys.relation_types is None else frozenset(keys.relation_types),
    )


def has_own_tokens(line: object) -> bool:
    """Whether the line's answer is the same whatever the tokenizer is."""
    tokens = line.get("tokens") if isinstance(line, dict) else None
    return isinstance(tokens, list) and all(isinstance(token, str) for token in tokens)


def _with_character_spans_apart(line: object) -> object:
    """Prodigy writes a span as an object that counts characters, and its tokens as objects too."""
    if not isinstance(line, dict):
        return line
    if isinstance(line.get("tokens"), list) and any(isinstance(token, dict) for token in line["tokens"]):
        line = line | {"tokens": None}
    spans = line.get("spans")
    if not (isinstance(spans, list) and spans and all(isinstance(span, dict) for span in spans)):
        return line
    annotations = [
        span
        | {
            "type": span.get("label", span.get("type")),
            "attributes": checked_attributes(span.get("attributes") or {}),
        }
        for span in spans
    ]
    return line | {"spans": None, "annotations": annotations}


def _without_spaces(annotation: Annotation, text: str) -> Annotation:
    """A drag with the mouse often takes a space along. Offsets that fit no words are left to be refused."""
    covered = text[annotation.start : annotation.end]
    if not (covered.strip() and 0 <= annotation.start < annotation.end <= len(text)):
        return annotation
    start = annotation.end - len(covered.lstrip())
    return dataclasses.replace(annotation, start=start, end=start + len(covered.strip()))


def _completed(annotation: Annotation, passage: Document) -> Annotation:
    """The annotation without spaces at its ends, and with the attributes that its line gives apart."""
    annotation = _without_spaces(annotation, passage.text)
    attributes = passage.gold_attributes.get(annotation.extent)
    if not attributes:
        return annotation
    return dataclasses.replace(annotation, attributes=annotation.attributes | attributes)


def _each_once(annotations: Iterable[Annotation]) -> list[Annotation]:
    """Another tool may have let a person mark the same words twice with one type."""
    by_extent: dict[Extent, Annotation] = {}
    for annotation in annotations:
        if earlier := by_extent.get(annotation.extent):
            annotation = dataclasses.replace(earlier, attributes=earlier.attributes | annotation.attributes)
        by_extent[annotation.extent] = annotation
    return list(by_extent.values())


def _prodigys_relations(
    links: list[Any], tokens: Any, annotations: Sequence[Annotation], text: str, number: int
) -> list[GoldRelation]:
    """Each names its ends as spans of characters, or by the numbers of their tokens."""
    by_characters = {annotation.extent[:2]: annotation.extent for annotation in reversed(annotations)}
    extents = {annotation.extent for annotation in annotations}

    def end_of(link: Any, side: str) -> Extent | None:
        span = link.get(f"{side}_span") or tokens[link[side]]
        start, end = _OFFSETS.validate_python((span["start"], span["end"]))
        extent = _without_spaces(Annotation(start, end, span.get("label")), text).extent
        # The span may have been given another type since it was linked.
        return extent if extent in extents else by_characters.get(extent[:2])

    relations = []
    for link in links:
        try:
            head = end_of(link, "head")
            tail = end_of(link, "child")
        except (AttributeError, LookupError, TypeError, pydantic.ValidationError):
            raise ValueError(
                f"'relations' holds {abridge(link)}. Give each a 'label', and a 'head_span' and a "
                "'child_span' with 'start' and 'end' in characters."
            ) from None
        if head is None or tail is None or head == tail:
            logger.warning(
                "On line %d of the corrections, a relation joins no two spans. It is left out.", number
            )
        elif link.get("answer", "accept") == "accept":
            relations.append(GoldRelation(head, tail, checked_relation_type(link.get("label"))))
    return relations


def _text_or_none(value: object) -> str | None:
    return None if value is None else str(whole(value))


def _passage_record(answer: Answer) -> Record:
    passage = answer.passage
    return {"text": passage.text, "tokens": passage.tokens, "token_offsets": passage.token_offsets}


def _cut_for(passage: Document, annotations: Sequence[Annotation]) -> Document:
    """The bare text, in tokens that no annotation cuts."""
    bare = Document(passage.id, passage.tokens, passage.text, passage.token_offsets, passage.sentence_starts)
    return with_cuts(bare, (bound for mark in annotations for bound in (mark.start, mark.end)))


def _check(passage: Document, annotations: Sequence[Annotation], relations: Iterable[GoldRelation]) -> None:
    if not key_of(passage.tokens):
        raise ValueError("it has no text. Remove the line.")
    if any(annotation.type == OUTSIDE for annotation in annotations):
        raise ValueError("'O' is no type. Leave out the spans that are no entities.")
    spans = spans_of(passage, annotations)
    if len(spans) < len(annotations):
        raise ValueError("a span does not start and end at a letter of the text. Check its offsets.")
    extents = {annotation.extent for annotation in annotations}
    if any(head == tail or not {head, tail} <= extents for head, tail, _ in relations):
        raise ValueError("a relation does not join two of its spans. Mark both ends, or remove the relation.")
