"""The audit behind the review page. It runs in a thread of its own, which gives way to all other work."""

import logging
import threading
import time
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from wiser_ext.answers.answer import SETTLED
from wiser_ext.answers.in_force import UNNAMED, in_force
from wiser_ext.answers.schema import Schema
from wiser_ext.core.errors import WiserError
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.mentions import in_characters
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import CheckedRange, Verdict, includes, outermost_and_inner
from wiser_ext.workflows.reviewing.background import SECONDS_TO_END
from wiser_ext.workflows.reviewing.files import Review
from wiser_ext.workflows.reviewing.loop import Loop
from wiser_ext.workflows.reviewing.marking import Said, for_page
from wiser_ext.workflows.reviewing.sentences import Sentence
from wiser_ext.workflows.reviewing.session import Session
from wiser_ext.workflows.reviewing.suspects import AUDITED, TaskSuspect, suspects_in, was_judged

logger = logging.getLogger(__name__)

_LEAST_SCORE = 0.25  # Below it, a person would look at many labels to find one error.
_SECONDS_OF_A_TURN = 0.01


class Proposal(NamedTuple):
    """A passage with its labels and with the suggested ones. All positions count its characters."""

    passage: Sentence
    types: list[str] | None  # Those that were checked throughout it.
    text: str
    place: tuple[int, int]
    given: Marks
    suggested: Marks


class _Stopped(Exception):
    pass


class Audit:
    """One run, on the answers as they were at its start. Its methods are called with `lock` held."""

    def __init__(self, review: Review, session: Session, loop: Loop, lock: threading.Lock) -> None:
        self.id = uuid.uuid4().hex
        self.suspects: list[TaskSuspect] | None = None  # None while it runs.
        self.problem: str | None = None
        self._review = review
        self._session = session
        self._loop = loop
        self._lock = lock
        self._located = loop.standing.located
        # Colleagues must neither see each other's answers in the share, nor a suggestion made from them.
        self._left_out = set(loop.standing.hidden)
        self._is_stopped = False
        self._turn_ends = 0.0
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def fits(self, loop: Loop) -> bool:
        """The loop is replaced when the labels are made again, or a type is renamed."""
        return loop is self._loop

    def stop(self, wait: bool = False) -> None:
        """Python aborts if it ends while the thread is inside torch, so an ending process waits."""
        self._is_stopped = True
        self._thread.join(SECONDS_TO_END if wait else 0)

    def first_from(self, position: int) -> dict[str, Any] | None:
        """The next suspect that still waits for a decision, as the page shows it."""
        for number, suspect in enumerate((self.suspects or [])[position:], position):
            if proposal := self._proposal(suspect):
                return {
                    "number": number,
                    "document": self._session.sentences.letters[suspect.sentence.row].id,
                    "kind": suspect.change.kind,
                    "score": suspect.score,
                    "text": proposal.text,
                    "place": proposal.place,
                    "given": for_page(proposal.given, self._loop.schema),
                    "suggested": for_page(proposal.suggested, self._loop.schema),
                }
        return None

    def decide(self, annotator: str | None, number: int, takes_suggestion: bool) -> dict[str, Any] | None:
        """Saves an answer, and gives what it takes to undo it. None says that the labels have changed."""
        suspects = (self.suspects or [])[number : number + 1]
        proposal = self._proposal(suspects[0]) if suspects else None
        if proposal is None:
            return None
        passage = proposal.passage
        # A plain answer would only differ from a colleague's, and leave the place open.
        names = {claim.annotator for claim in self._loop.standing.all_claims_on(passage)}
        has_colleagues = bool(names - {None, annotator or UNNAMED})
        version = self._session.save(
            annotator,
            passage,
            _said(proposal.suggested if takes_suggestion else proposal.given, proposal.given),
            SETTLED if has_colleagues else AUDITED,
            proposal.types,
            proposal.suggested.spans,
        )
        return {"id": self._session.sentences.id_of(passage), "version": version}

    def _proposal(self, suspect: TaskSuspect) -> Proposal | None:
        """None if the labels at its place have changed since the audit, or have been kept."""
        sentences = self._session.sentences
        standing = self._loop.standing
        sentence = suspect.sentence
        change = suspect.change.shifted(sentence.start)
        claims = standing.all_claims_on(sentence)
        verdict = in_force(claims, sentences.letters[sentence.row])
        new_types = [span.label for span in change.suggested]
        if (
            tuple(verdict.spans_touching(change.start, change.end)) != change.given
            or not verdict.covers(change.start, change.end, new_types)
            or not standing.hidden.isdisjoint(sentences.within(sentence))
            or was_judged(suspect, sentences, standing.located)
        ):
            return None
        checked = _checked_alike(verdict, sentence, change.start, change.end, new_types)
        passage = sentences.part(sentence.row, checked.start, checked.end)
        alone = sentences.alone(passage)
        change = change.shifted(-passage.start)
        start, end = alone.character_range(Span(change.start, change.end, ""))
        given = standing.marks_by(standing.all_claims_on(passage), passage, alone)
        suggested = _changed(given, start, end, in_characters(alone, change.suggested), self._loop.schema)
        types = None if checked.types is None else sorted(checked.types)
        return Proposal(passage, types, alone.text, (start, end), given, suggested)

    def _run(self) -> None:
        try:
            with on_device(self._review.device):
                suspects = suspects_in(
                    self._session.sentences, self._located, self._loop.encoder, self._pause, self._left_out
                )
            self.suspects = [suspect for suspect in suspects if suspect.score >= _LEAST_SCORE]
        except _Stopped:
            return
        except Exception as error:  # The person can go on answering, and must be told.
            if not isinstance(error, WiserError):
                logger.warning("The audit has failed.", exc_info=True)
            self.problem = str(error)

    def _pause(self) -> None:
        """It waits while a request is served, and while the next sentences are being prepared."""
        if not self._lock.locked() and time.monotonic() < self._turn_ends:
            return
        while not self._is_stopped and (self._lock.locked() or self._is_learning()):
            time.sleep(_SECONDS_OF_A_TURN)
        if self._is_stopped:
            raise _Stopped
        self._turn_ends = time.monotonic() + _SECONDS_OF_A_TURN

    def _is_learning(self) -> bool:
        return self._session.background.problem is None and not self._loop.is_ready


def _changed(given: Marks, start: int, end: int, new_spans: Sequence[Span], schema: Schema) -> Marks:
    """The marks with these in place of the outermost in a range.

    A new span takes over the attributes and relations of those that it overlaps most. Inner spans stay.
    """
    outermost, _ = outermost_and_inner(given.spans)

    def successor(span: Span) -> Span | None:
        if span not in outermost or span.end <= start or end <= span.start:
            return span
        shared = {new: min(new.end, span.end) - max(new.start, span.start) for new in new_spans}
        return max((new for new in new_spans if shared[new] > 0), key=shared.__getitem__, default=None)

    moved = given.moved(successor)
    attributes = {
        span: {
            name: choice
            for name, choice in chosen.items()
            if choice in schema.attributes_of(span.label).get(name, [])
        }
        for span, chosen in moved.attributes.items()
    }
    relations = [relation for relation in moved.relations or [] if relation.head != relation.tail]
    return Marks(sorted({*moved.spans, *new_spans}), attributes, relations)


def _said(marks: Marks, given: Marks) -> Said:
    """It repeats only the types of relation whose spans have changed. The others stand as they were."""
    moved = {relation.label for relation in set(marks.relations or []).difference(given.relations or [])}
    relations = [relation for relation in marks.relations or [] if relation.label in moved]
    return Said(marks._replace(relations=relations), sorted(moved))


def _checked_alike(
    verdict: Verdict, sentence: Sentence, start: int, end: int, types: list[str]
) -> CheckedRange:
    """The most of the sentence around these tokens that was checked for `types`, with all it was checked for.

    An answer on that says nothing of words or types that nobody has looked at.
    """
    parts = list(verdict.ranges_touching(start, end))
    for part in verdict.ranges_touching(parts[-1].end, sentence.end):
        if part.start == parts[-1].end and all(includes(part.types, name) for name in types):
            parts.append(part)
    for part in reversed(verdict.ranges_touching(sentence.start, parts[0].start)):
        if part.end == parts[0].start and all(includes(part.types, name) for name in types):
            parts.insert(0, part)
    limits = [part.types for part in parts if part.types is not None]
    shared = frozenset.intersection(*limits) if limits else None
    return CheckedRange(max(parts[0].start, sentence.start), min(parts[-1].end, sentence.end), shared)
