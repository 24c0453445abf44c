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
from wiser_ext.documents.document import ANNOTATORS, Document
from wiser_ext.documents.mentions import tokens_exactly_at
from wiser_ext.documents.parts import bounds_without_spaces, key_of
from wiser_ext.documents.records import Record, from_record
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.documents.tokens.tokenizers import Tokenizer
from wiser_ext.sequences.spans import OUTSIDE, Span, without_overlaps

logger = logging.getLogger(__name__)

RANDOM, DISPUTED, SEARCHED, RECHECKED = "random", "disputed", "searched", "rechecked"
SHARED = "shared"  # Every annotator is asked about the sentence.
READ = "read"  # The person corrected or accepted the sentence while reading its document.
FINISHED = "finished"  # It was accepted as it stood, when its document was marked as finished.
EVERY_USE = "every use"  # The answer is on a string alone, and was given for its other uses too.
SETTLED = "settled"  # In place of how a sentence was chosen: the answer ends a disagreement.
TAKES_BACK = "takes_back"  # The key of a line that is no answer, and names one that no longer counts.


@dataclass(frozen=True)
class Annotation:
    """A typed range of characters in an answer's text."""

    start: int
    end: int
    type: str
    id: str | None = None  # Within its answer, for relations to name it.
    confidence: float = 1.0
    concept: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)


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
_PRODIGYS_ANNOTATOR = "_annotator_id"
_OWN_KEYS = ("answer_id", "types", "document", "place", "annotator", "time", "replaces", "annotations")


class _Line(pydantic.BaseModel):
    """The keys of a line that say more than a JSONL record does."""

    answer_id: str | None = None
    types: list[str] | None = None
    place: Place | None = None
    replaces: list[str] = []
    annotations: list[Annotation] | None = None


def new_answer(
    passage: Document,
    annotations: Sequence[Annotation],
    types: Iterable[str],
    place: Place,
    suggested: Sequence[Annotation] | None = None,
    replaces: Iterable[str] = (),
    annotator: str | None = None,
    **notes: Any,
) -> Answer:
    """An answer that is given now. A ValueError says that its annotations do not fit the passage."""
    passage = _cut_for(passage, [*annotations, *(suggested or [])])
    _check(passage, annotations)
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
    )


def annotations_of(passage: Document, spans: Iterable[Span]) -> list[Annotation]:
    return [Annotation(*passage.character_range(span), span.label) for span in spans]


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
    if list(answer.annotations) != annotations_of(answer.passage, answer.spans):
        line["annotations"] = [dataclasses.asdict(annotation) for annotation in answer.annotations]
    optional = {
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
    annotations = [_without_spaces(annotation, passage.text) for annotation in annotations]
    if _PRODIGYS_ANNOTATOR in notes:
        annotations = _longest_of_overlapping(annotations, number)
    passage = _cut_for(passage, annotations)
    _check(passage, annotations)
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
    annotations = [span | {"type": span.get("label", span.get("type"))} for span in spans]
    return line | {"spans": None, "annotations": annotations}


def _without_spaces(annotation: Annotation, text: str) -> Annotation:
    """A drag with the mouse often takes a space along. Offsets that fit no words are left to be refused."""
    covered = text[annotation.start : annotation.end]
    if not (covered.strip() and 0 <= annotation.start < annotation.end <= len(text)):
        return annotation
    start = annotation.end - len(covered.lstrip())
    return dataclasses.replace(annotation, start=start, end=start + len(covered.strip()))


def _longest_of_overlapping(annotations: Sequence[Annotation], line: int) -> list[Annotation]:
    """Another tool may have let a person mark the same words twice. That must not stop a whole crowd."""
    by_span = {
        Span(annotation.start, annotation.end, annotation.type): annotation for annotation in annotations
    }
    kept = without_overlaps(by_span)
    if len(kept) < len(by_span):
        logger.warning("On line %d of the corrections, spans overlap. The longest is kept.", line)
    return [by_span[span] for span in kept]


def _text_or_none(value: object) -> str | None:
    return None if value is None else str(whole(value))


def _passage_record(answer: Answer) -> Record:
    passage = answer.passage
    return {"text": passage.text, "tokens": passage.tokens, "token_offsets": passage.token_offsets}


def _cut_for(passage: Document, annotations: Sequence[Annotation]) -> Document:
    """The bare text, in tokens that no annotation cuts."""
    bare = Document(passage.id, passage.tokens, passage.text, passage.token_offsets, passage.sentence_starts)
    return with_cuts(bare, (bound for mark in annotations for bound in (mark.start, mark.end)))


def _check(passage: Document, annotations: Sequence[Annotation]) -> None:
    if not key_of(passage.tokens):
        raise ValueError("it has no text. Remove the line.")
    if any(annotation.type == OUTSIDE for annotation in annotations):
        raise ValueError("'O' is no type. Leave out the spans that are no entities.")
    spans = spans_of(passage, annotations)
    if len(spans) < len(annotations):
        raise ValueError("a span does not start and end at a letter of the text. Check its offsets.")
    if len(without_overlaps(spans)) < len(spans):
        raise ValueError("two of its spans overlap. Keep one.")
