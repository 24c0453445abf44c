"""From the texts of a document to what replaces each hidden place in them."""

import bisect
import copy
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from wiser_ext.core.errors import WiserError, suggest
from wiser_ext.core.user_files import file_stamp
from wiser_ext.documents.document import Extent
from wiser_ext.documents.renaming import renamed_types
from wiser_ext.documents.tokens.languages import ENGLISH, checked_language, stop_words
from wiser_ext.documents.values.declared import ValueTypes
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.rules.built_in.identifiers import IDENTIFIER_TYPES, find_identifiers, regions_of
from wiser_ext.sequences.spans import OUTSIDE
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.student_tagger import StudentTagger
from wiser_ext.workflows.redaction.kinds import Kinds
from wiser_ext.workflows.redaction.reading import Doubt, Reading, marked_strings, read
from wiser_ext.workflows.redaction.recall import DEFAULT_RECALL, promise_for, scores_of
from wiser_ext.workflows.redaction.spreading import Names
from wiser_ext.workflows.redaction.surrogate_store import SurrogateStore
from wiser_ext.workflows.redaction.words import WORD, folded, whole_words

if TYPE_CHECKING:
    from wiser_ext.workflows.redaction.surrogates import Surrogates

Style = Literal["type", "mask", "surrogate"]
MASK = "█"

_DOUBTFUL_SHARE = 0.5  # A word that is left is listed from this share of the threshold on.
_GAP = re.compile(r"(?:[^\w\s]|[ \xa0_]){0,3}")  # What may lie between two places that are hidden as one.
_LINE_OR_CELL = re.compile(r"\S(?:[^\t-\r\x85\u2028\u2029]*\S)?")


class Replacement(NamedTuple):
    """It counts the characters of one text, and holds no line break or tab."""

    start: int
    end: int
    new_text: str
    type: str


class Redacted(NamedTuple):
    """One document's result. The lists have an entry for each of its texts."""

    replacements: list[list[Replacement]]
    doubts: list[list[Doubt]]  # The words nearest to the threshold that were left.
    words: int
    hidden_words: int


class _Place(NamedTuple):
    start: int
    end: int
    type: str
    is_fragment: bool  # Whether only its words were found, and not its edges.


class Redactor:
    """Its arguments are those of `redact`. `held_out` takes the place of the model's own."""

    def __init__(
        self,
        tagger: BaseTagger,
        recall: float = DEFAULT_RECALL,
        style: Style = "type",
        types: Sequence[str] | None = None,
        identifiers: bool = True,
        language: str | None = None,
        surrogates: Mapping[str, str] | None = None,
        held_out: HeldOut | None = None,
    ) -> None:
        check_choices(recall, style)
        # Only each token's probabilities are needed, and the caller's tagger stays as it is.
        self._tagger = copy.copy(tagger)
        self._tagger.keeps_all_pairs = False
        self._tagger.value_types = ValueTypes()
        self._date_order = tagger.value_types.date_order
        self.reader = tagger.reader
        self.style = style
        marked = list(marked_strings(tagger.answers))
        new_names = tagger.answers.new_names
        known = types_of(tagger)
        self._identifiers = identifiers
        self.types = _chosen_types(types, known, identifiers)
        self._kinds = Kinds(surrogates or {})
        _chosen_types(list(self._kinds.given), known, identifiers)

        held_out = tagger.held_out() if held_out is None else held_out
        is_every_type = self.types == known and OUTSIDE not in new_names.values()
        self.promise = promise_for(
            scores_of(held_out, None if is_every_type else self.types, new_names, identifiers), recall
        )
        judged = {mention.type for sentence in held_out.sentences for mention in sentence.mentions}
        self.unjudged_types = sorted(set(self.types) - set(renamed_types(judged, new_names)))

        self._locale = (
            _locale_of(language) if language else getattr(tagger.reader.tokenizer, "language", ENGLISH)
        )
        self._language = self._locale.partition("_")[0]
        self._regions = regions_of(self._locale)
        self._stop_words = frozenset(map(folded, _stop_words_of(tagger, self._language)))
        self._marked = Names(self._language, self._stop_words)
        for string, type_name in marked:
            if type_name in self.types:
                self._marked.add_whole(string, type_name)
        self._surrogates: Surrogates | None = None

    @property
    def settings(self) -> dict[str, Any]:
        """All that the copies depend on, beside the files and the run's secret."""
        answers = self._tagger.answers.answers
        return {
            "model": [file_stamp(str(file)) for file in self._tagger.files],
            "answers": [len(answers), answers[-1].id if answers else None],
            "threshold": self.promise.threshold,
            "types": self.types,
            "style": self.style,
            "identifiers": self._identifiers,
            "language": self._locale,
            "surrogates": self._kinds.given,
        }

    @contextmanager
    def open(self, state_folder: Path | None) -> Iterator[None]:
        """Surrogates are kept in this folder, so that a run goes on with the same ones after a kill."""
        if self.style != "surrogate":
            yield
            return
        from wiser_ext.workflows.redaction.surrogates import Surrogates

        with closing(SurrogateStore(state_folder)) as store:
            self._surrogates = Surrogates(
                store, self._locale, self._kinds, self._stop_words, self._date_order
            )
            yield

    def redact(self, documents: Sequence[Sequence[str]]) -> list[Redacted]:
        """Each document is a list of texts that belong together. What one of them reveals, all hide."""
        texts = [text for document in documents for text in document]
        readings = read(self._tagger, texts, self.types, _DOUBTFUL_SHARE * self.promise.threshold)
        results = [self._redacted(document, [readings[text] for text in document]) for document in documents]
        if self._surrogates is not None:
            self._surrogates.store.commit()
        return results

    def _redacted(self, texts: Sequence[str], readings: Sequence[Reading]) -> Redacted:
        names = Names(self._language, self._stop_words)
        found = [self._found_in(text, reading, names) for text, reading in zip(texts, readings, strict=True)]
        places = []
        for text, in_text in zip(texts, found, strict=True):
            uses = names.uses_in(text) if names else ()
            places.append(self._joined(text, [*in_text, *(_Place(*use, True) for use in uses)]))
        replacements = self._replacements(texts, places, found)
        doubts = [_left(reading.words, hidden) for reading, hidden in zip(readings, places, strict=True)]
        hidden_text = " ".join(
            text[place.start : place.end]
            for text, hidden in zip(texts, places, strict=True)
            for place in hidden
        )
        words = sum(len(WORD.findall(text)) for text in texts)
        return Redacted(replacements, doubts, words, len(WORD.findall(hidden_text)))

    def _found_in(self, text: str, reading: Reading, names: Names) -> list[_Place]:
        """The places that this text gives away by itself. Their names are added to `names`."""
        mentions = [*reading.mentions, *(self._marked.uses_in(text) if self._marked else ())]
        if self._identifiers:
            mentions += find_identifiers(text, self._regions)
        for mention, type_name in dict.fromkeys((text[start:end], label) for start, end, label in mentions):
            names.add_whole(mention, type_name)
            names.add_parts(mention, type_name, self._kinds.of(type_name))
        places = _without_overlaps(_Place(start, end, label, False) for start, end, label in mentions)
        likely = [word for word in reading.words if word.probability >= self.promise.threshold]
        for start, end, type_name, _ in _left(likely, places):
            names.add_doubtful(text[start:end], type_name)
            places.append(_Place(start, end, type_name, True))
        return places

    def _joined(self, text: str, places: Iterable[_Place]) -> list[_Place]:
        """The places as whole words, in order and apart. Neighbours that would read as one are one."""
        widened = (
            _Place(*whole_words(text, place.start, place.end), place.type, place.is_fragment)
            for place in places
        )
        joined: list[_Place] = []
        for place in _without_overlaps(widened):
            last = joined[-1] if joined else None
            if last and _GAP.fullmatch(text, last.end, place.start) and self._go_together(last, place):
                joined[-1] = last._replace(end=place.end, is_fragment=last.is_fragment and place.is_fragment)
            else:
                joined.append(place)
        return joined

    def _go_together(self, first: _Place, second: _Place) -> bool:
        if self.style == "mask":
            return True
        if self.style == "surrogate":
            # A name has to stay by itself to get its surrogate, but a date has to be whole to be moved.
            is_in_pieces = first.is_fragment and second.is_fragment and first.type == second.type
            return is_in_pieces and self._kinds.of(first.type) not in ("person", None)
        return first.type == second.type and (first.is_fragment or second.is_fragment)

    def _replacements(
        self, texts: Sequence[str], places: Sequence[list[_Place]], found: Sequence[list[_Place]]
    ) -> list[list[Replacement]]:
        """`found` are the places before any name was spread."""
        lines = [
            [
                Extent(*line.span(), place.type)
                for place in hidden
                for line in _LINE_OR_CELL.finditer(text, place.start, place.end)
            ]
            for text, hidden in zip(texts, places, strict=True)
        ]
        mentions = [
            (text[start:end], label)
            for text, in_text in zip(texts, lines, strict=True)
            for start, end, label in in_text
        ]
        new_texts = iter(self._new_texts(mentions, texts, found))
        return [
            [Replacement(start, end, next(new_texts), label) for start, end, label in part] for part in lines
        ]

    def _new_texts(
        self, mentions: Sequence[tuple[str, str]], texts: Sequence[str], found: Sequence[list[_Place]]
    ) -> list[str]:
        if self.style == "mask":
            return [MASK * len(mention) for mention, _ in mentions]
        surrogates = {}
        if self._surrogates is not None:
            surrogates = self._surrogates.for_document(mentions, texts, _in_no_mention(texts, found))
        return [surrogates.get((mention, name)) or f"[{name}]" for mention, name in mentions]


def types_of(tagger: BaseTagger) -> list[str]:
    """The types that it can find, or that people have marked in its task, by their present names."""
    inner = tagger.structure.schema.names if tagger.structure else []
    own = renamed_types([*tagger.tag_set.entity_types, *inner], tagger.answers.new_names)
    return sorted({*own, *tagger.answers.marked_types()})


def check_choices(recall: float, style: str) -> None:
    if not 0 < recall < 1:
        raise WiserError(f"The recall is a share above 0 and below 1, such as 0.98; got {recall:g}.")
    if style not in get_args(Style):
        raise WiserError(f"Nothing is replaced with '{style}'. {suggest(style, get_args(Style))}")


def _chosen_types(asked: Sequence[str] | None, known: Sequence[str], identifiers: bool) -> list[str]:
    """The model's types among those that were asked for. The built-in rules do not depend on the choice."""
    choices = [*known, *(IDENTIFIER_TYPES if identifiers else ())]
    if not choices:
        raise WiserError(
            "The model has no types, and the built-in rules are off, so nothing would be hidden."
        )
    for name in asked or []:
        if name not in choices:
            raise WiserError(f"The model has no type '{name}'. {suggest(name, choices)}")
    return sorted({name for name in known if not asked or name in asked})


def _locale_of(language: str) -> str:
    """A language's code with its country, if one is given: "pt-br" is "pt_BR"."""
    code, *country = re.split("[-_]", language.strip())
    return "_".join([checked_language(code), *map(str.upper, country[-1:])])


def _stop_words_of(tagger: BaseTagger, language: str) -> Collection[str]:
    """A student has its own, so that it needs no spaCy."""
    if isinstance(tagger, StudentTagger) and tagger.student.settings["language"] == language:
        return list(tagger.student.settings["stop_words"])
    return stop_words(language)


def _without_overlaps(places: Iterable[_Place]) -> list[_Place]:
    """Places that overlap become one. It has the type of the longest mention, or else of the longest."""
    merged: list[_Place] = []
    best_rank = (False, 0)
    for place in sorted(places, key=lambda place: place.start):
        rank = (not place.is_fragment, place.end - place.start)
        if merged and place.start < merged[-1].end:
            named_by = place if rank > best_rank else merged[-1]
            merged[-1] = named_by._replace(start=merged[-1].start, end=max(merged[-1].end, place.end))
            best_rank = max(best_rank, rank)
        else:
            merged.append(place)
            best_rank = rank
    return merged


def _in_no_mention(texts: Sequence[str], found: Sequence[list[_Place]]) -> set[str]:
    """The folded words that are hidden by their probability alone."""
    in_fragments = set[str]()
    in_mentions = set[str]()
    for text, places in zip(texts, found, strict=True):
        for place in places:
            words = map(folded, WORD.findall(text, place.start, place.end))
            (in_fragments if place.is_fragment else in_mentions).update(words)
    return in_fragments - in_mentions


def _left(words: Iterable[Doubt], places: Sequence[_Place]) -> list[Doubt]:
    """The words that none of these places holds. The places are in order and apart."""
    starts = [place.start for place in places]

    def is_held(word: Doubt) -> bool:
        before = bisect.bisect_right(starts, word.start) - 1
        return before >= 0 and word.end <= places[before].end

    return [word for word in words if not is_held(word)]
