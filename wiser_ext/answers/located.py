"""Answers at the places where they stand in a text."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from wiser_ext.answers.answer import Answer, from_line, to_line
from wiser_ext.answers.claimed_structure import (
    moved_structure,
    renamed_structure,
    stored_structure,
    structure_in_letters,
    structure_row,
)
from wiser_ext.answers.differences import overlapping_groups
from wiser_ext.answers.gold_claims import completed_gold, gold_claims_on, marks_of, types_checked_by
from wiser_ext.answers.in_force import GOLD, UNNAMED, Claim, WeighedMark, in_force
from wiser_ext.answers.letters import Letters, TextIndex
from wiser_ext.answers.places import Match, Piece, edited_match, matches_of, unchanged_matches
from wiser_ext.answers.weighing import key_of_claims, weigh_differences
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.renaming import NewNames, renamed_types
from wiser_ext.documents.structure import gold_attributes_by_span, gold_relations_of_spans
from wiser_ext.documents.tokens.tokenizers import WhitespaceTokenizer
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.verdict import CheckedTypes, Verdict

FORMAT = Format("wiser located answers", 1)
LOCATED_FILE = "answers.json"

Claims = dict[str, dict[str, list[Claim]]]  # By a document's digest, and then by its id.


@dataclass(frozen=True)
class Located:
    """A text's answers and gold, with their types' present names."""

    answers: Sequence[Answer] = ()
    types: Sequence[CheckedTypes] = ()  # Those that each answer has checked.
    new_names: NewNames = field(default_factory=dict)
    # It also lists the text's documents that have an answer's words, and are not where that stands.
    claims: Claims = field(default_factory=dict)
    lost: Sequence[int] = ()  # The numbers of the answers that stand nowhere.
    # What the label model chose where colleagues differ, by `key_of_claims`.
    weighed: Mapping[str, Sequence[WeighedMark]] = field(default_factory=dict)
    # The number of the first answer whose spans overlap, or GOLD. Earlier answers keep their flat meaning.
    nested_from: int | None = None

    def __bool__(self) -> bool:
        return bool(self.answers or self.claims)

    @cached_property
    def implied_relation_types(self) -> frozenset[str]:
        """The lines with relations that name no relation types have checked those that any of them marks."""
        unnamed = (answer for answer in self.answers if answer.relation_types is None)
        return frozenset(relation.label for answer in unnamed for relation in answer.relations or ())

    def claims_on(self, documents: Sequence[Letters]) -> list[list[Claim]]:
        """For documents of any text. Those that the located text lacks are searched, each by itself."""
        others = [document for document in documents if document.digest not in self.claims]
        elsewhere = self._claims_elsewhere(others)
        return [elsewhere.get(document) or self.own_claims(document) for document in documents]

    def verdicts_on(self, documents: Sequence[Letters]) -> list[Verdict | None]:
        """What is in force on each document."""
        return [
            self.verdict_of(claims, document) if claims else None
            for document, claims in zip(documents, self.claims_on(documents), strict=True)
        ]

    def verdict_of(self, claims: Sequence[Claim], document: Letters) -> Verdict:
        """What is in force by these claims, with the label model's choice where colleagues differ."""
        weighed = self.weighed.get(key_of_claims(claims, document)) if self.weighed else None
        verdict = in_force(claims, document, weighed)
        return verdict if self.nested_from is None else dataclasses.replace(verdict, is_nested=True)

    def settled(self, documents: Sequence[Document]) -> list[Document]:
        """The documents, each with what is in force on it as its `verdict`."""
        if not self:
            return list(documents)
        verdicts = self.verdicts_on(list(map(Letters.of, documents)))
        return [
            document.replace(verdict=verdict) if verdict or document.verdict else document
            for document, verdict in zip(documents, verdicts, strict=True)
        ]

    def own_claims(self, document: Letters) -> list[Claim]:
        """Under another id, a document is known if all its copies in the located text were answered alike."""
        copies = self.claims.get(document.digest)
        if not copies:
            return []
        if document.id in copies:
            return copies[document.id]
        first, *others = copies.values()
        is_agreed = all(_said(claims) == _said(first) for claims in others)
        return first if is_agreed else []

    def alone(self, numbers: Iterable[int]) -> list[tuple[Document, list[Claim]]]:
        """These answers on their own passages, without the text. Those of one passage go together."""
        successors = _successors(self.answers)
        passages: dict[object, tuple[Document, list[Claim]]] = {}
        for number in numbers:
            answer = latest = self.answers[number]
            while latest.id in successors and successors[latest.id].letters == answer.letters:
                latest = successors[latest.id]
            if latest.id not in successors:
                key = (latest.letters, latest.document, latest.place and latest.place.start)
                claims = passages.pop(key, (None, []))[1]
                claims += self.claims_at(number, [Piece(0, 0, len(answer.letters))], teaches=True)
                passages[key] = answer.passage, claims
        return list(passages.values())

    def marked_types(self) -> set[str]:
        in_answers = (annotation.type for answer in self.answers for annotation in answer.annotations)
        in_gold = (mark[2] for claim in self.gold_claims() for mark in claim.marks)
        return {*renamed_types(in_answers, self.new_names), *in_gold}

    def gold_claims(self) -> Iterator[Claim]:
        for copies in self.claims.values():
            yield from (claim for claims in copies.values() for claim in claims if claim.answer == GOLD)

    def claims_at(self, number: int, pieces: Sequence[Piece], teaches: bool) -> list[Claim]:
        """What an answer says of the letters that it shares with a document."""
        answer = self.answers[number]
        bounds = answer.letter_bounds
        marks = marks_of(answer.spans, bounds, self.new_names)
        claims = []
        shifts: dict[Span, int] = {}  # How far each mark that is left has moved.
        for piece in pieces:
            shift = piece.in_document - piece.in_answer
            for start, end in _unedited_ranges(marks, piece.in_answer, piece.in_answer + piece.length):
                inside = [mark for mark in marks if start <= mark.start and mark.end <= end]
                shifts |= dict.fromkeys(inside, shift)
                claim = Claim(
                    answer=number,
                    start=start + shift,
                    end=end + shift,
                    types=self.types[number],
                    marks=tuple((first + shift, last + shift, name) for first, last, name in inside),
                    annotator=answer.annotator or UNNAMED,
                    teaches=teaches,
                    is_settled=answer.is_settled,
                    is_nested=self.nested_from is not None and number >= self.nested_from,
                )
                claims.append(claim)
        if not (claims and answer.has_structure):
            return claims
        said = structure_in_letters(
            bounds,
            answer.spans,
            gold_attributes_by_span(answer.labelled),
            None if answer.relations is None else gold_relations_of_spans(answer.labelled),
        )
        checked = self.implied_relation_types if answer.relation_types is None else answer.relation_types
        structure = moved_structure(
            renamed_structure(said, checked, self.new_names), shifts, claims[0].start, claims[-1].end
        )
        return [claim._replace(structure=structure) for claim in claims]

    def save(self, path: Path) -> None:
        content: dict[str, Any] = {
            "answers": list(map(to_line, self.answers)),
            "types": list(map(_listed, self.types)),
            "new_names": self.new_names,
            "claims": [
                [digest, document_id, list(map(_claim_row, claims))]
                for digest, copies in self.claims.items()
                for document_id, claims in copies.items()
            ],
            "lost": self.lost,
        }
        if self.weighed:
            content["weighed"] = self.weighed
        if self.nested_from is not None:
            content["nested_from"] = self.nested_from
        write_json(path, FORMAT.stamp() | content, indent=None)

    @classmethod
    def load(cls, path: Path) -> "Located":
        content = read_json(path)
        FORMAT.verify(content, path)
        try:
            claims: Claims = {}
            for digest, document_id, rows in content["claims"]:
                claims.setdefault(digest, {})[document_id] = list(map(_stored_claim, rows))
            answers = [from_line(line, "", 0, WhitespaceTokenizer()) for line in content["answers"]]
            types = list(map(_as_set, content["types"]))
            weighed = {
                key: [WeighedMark(*mark) for mark in marks]
                for key, marks in content.get("weighed", {}).items()
            }
            nested_from = content.get("nested_from")
            return cls(answers, types, content["new_names"], claims, content["lost"], weighed, nested_from)
        except (LookupError, TypeError, ValueError) as error:
            raise DataError(f"{path} is damaged ({error}). Run `wiser label` again.") from None

    def _claims_elsewhere(self, documents: Sequence[Letters]) -> dict[Letters, list[Claim]]:
        if not documents:
            return {}
        index = TextIndex.of_strangers(documents)
        ranked = defaultdict(list)
        for number, answer in enumerate(self.answers):
            for document, matches in itertools.groupby(_by_document(matches_of(answer, index)), _document_of):
                for match in _best(answer, [], matches):
                    # Of two answers for the same words, that which fits the place better is the later.
                    order = (answer.place is not None, match.rank if answer.place else (), number)
                    ranked[document].append((order, self.claims_at(number, match.pieces, teaches=False)))
        return {
            document: [claim for _, claims in sorted(found, key=lambda pair: pair[0]) for claim in claims]
            for document, found in ranked.items()
        }


class Search:
    """Looks for answers in a text, one shard after another."""

    def __init__(self, answers: Sequence[Answer]) -> None:
        self.answers = answers
        self._best: dict[Answer, list[Match]] = {}
        self._seen: dict[tuple[str, str], None] = {}  # The digest and id of each document with their words.
        self._gold: dict[tuple[str, str], list[Claim]] = {}
        self._seen_in_result = 0
        self._with_annotators: list[Letters] = []  # The documents whose gold names who gave it.

    def look_in(self, index: TextIndex) -> None:
        for document in index.documents:
            if document.text and (claims := gold_claims_on(document)):
                self._gold[document.digest, document.id] = claims
                if document.gold_by_annotator:
                    self._with_annotators.append(document)
        self.look_for(self.answers, index)

    def look_for(self, answers: Iterable[Answer], index: TextIndex) -> None:
        strings = set()
        for answer in answers:
            matches = [match for match in unchanged_matches(answer, index) if match.rank]
            matches = matches or list(matches_of(answer, index))
            with_its_words = [match.document for match in matches]
            if answer.place and answer.letters not in strings:
                strings.add(answer.letters)
                with_its_words += index.uses_as_tokens(answer.letters)
            self._seen.update(dict.fromkeys((document.digest, document.id) for document in with_its_words))
            best = _best(answer, self._best.get(answer, []), matches)
            if not best and (edited := edited_match(answer, index)):
                best = [edited]
            self._best[answer] = best

    def follow(self, answers: Sequence[Answer], index: TextIndex) -> None:
        """Goes on with a later state of the file, in a text that is this one index."""
        self.answers = answers
        self.look_for((answer for answer in answers if answer not in self._best), index)

    def result(self, new_names: NewNames) -> Located:
        claims: Claims = defaultdict(dict)
        self._seen_in_result = len(self._seen)
        for digest, document_id in self._seen:
            claims[digest][document_id] = []
        gold = completed_gold(list(self._gold.values()), new_names)
        for (digest, document_id), on_document in zip(self._gold, gold, strict=True):
            claims[digest][document_id] = on_document
        nested_from = GOLD if gold and gold[0][0].is_nested else _first_nested(self.answers)
        lost: list[int] = []
        types = _checked_types(self.answers, new_names)
        located = Located(self.answers, types, new_names, claims, lost, nested_from=nested_from)
        matches = self._final_matches()
        # A line without a place gives way to a sentence's own answer.
        for number, answer in sorted(enumerate(self.answers), key=lambda pair: pair[1].place is not None):
            for rank, match in enumerate(matches[answer]):
                on_document = claims[match.document.digest].setdefault(match.document.id, [])
                on_document += located.claims_at(number, match.pieces, teaches=rank == 0)
        lost += [number for number, answer in enumerate(self.answers) if not matches[answer]]
        return dataclasses.replace(located, claims=dict(claims))

    def result_after(self, earlier: Located) -> tuple[Located, list[Letters]] | None:
        """Goes on from an earlier result, and also gives the documents that have changed.

        It is None unless the only news are answers from the page that move no other.
        """
        count = len(earlier.answers)
        new = self.answers[count:]
        is_plain = all(
            answer.place
            and _names_what_it_checked(answer)
            and self._best[answer]
            and self._moves_none(answer)
            for answer in new
        )
        if not is_plain or self.answers[:count] != earlier.answers:
            return None
        claims = dict(earlier.claims)
        for digest, document_id in itertools.islice(self._seen, self._seen_in_result, None):
            claims[digest] = {document_id: []} | claims.get(digest, {})
        self._seen_in_result = len(self._seen)
        types = [*earlier.types, *_checked_types(new, earlier.new_names)]
        nested_from = _first_nested(new, count) if earlier.nested_from is None else earlier.nested_from
        located = Located(
            self.answers, types, earlier.new_names, claims, earlier.lost, nested_from=nested_from
        )
        changed = []
        for number, answer in enumerate(new, count):
            document, pieces, _ = self._best[answer][0]
            copies = claims.get(document.digest, {})
            added = located.claims_at(number, pieces, teaches=True)
            claims[document.digest] = copies | {document.id: [*copies.get(document.id, []), *added]}
            changed.append(document)
        return located, changed

    def weighed_result(self, new_names: NewNames) -> Located:
        """As `result`, with the differences between colleagues weighed. It is too slow for the page."""
        located = self.result(new_names)
        if not self._with_annotators and len({answer.annotator for answer in self.answers}) < 2:
            return located
        answered = (match.document for matches in self._best.values() for match in matches)
        documents = dict.fromkeys([*self._with_annotators, *answered])
        claimed = [(document, located.own_claims(document)) for document in documents]
        claimed += [(Letters.of(passage), claims) for passage, claims in located.alone(located.lost)]
        return dataclasses.replace(located, weighed=weigh_differences(claimed))

    def _moves_none(self, answer: Answer) -> bool:
        """Whether the answers that it goes over stand just where it does, by themselves."""
        if not answer.replaces:
            return True
        places = [match[:2] for match in self._best[answer]]
        replaced = (other for other in self.answers if other.id in answer.replaces)
        return all([match[:2] for match in self._best[other]] == places for other in replaced)

    def _final_matches(self) -> dict[Answer, list[Match]]:
        """An answer that was gone over again stands where the later one does, whose place is fresher."""
        matches = {answer: self._best.get(answer, []) for answer in self.answers}
        successors = _successors(self.answers)
        for answer in reversed(self.answers):
            successor = successors.get(answer.id)
            if successor and answer.place and successor.letters == answer.letters:
                matches[answer] = matches[successor]
        return matches


def _first_nested(answers: Sequence[Answer], first_number: int = 0) -> int | None:
    return next((number for number, answer in enumerate(answers, first_number) if answer.is_nested), None)


def _names_what_it_checked(answer: Answer) -> bool:
    return answer.types is not None and (answer.relations is None or answer.relation_types is not None)


def _unedited_ranges(marks: Sequence[Span], start: int, end: int) -> list[tuple[int, int]]:
    """The parts of a range of letters on which an answer still stands, in order.

    A span that an edit has cut into is left open, but the whole spans inside it stand.
    """
    whole = []
    first = start
    last = end
    for group in overlapping_groups(marks):
        group_start = group[0].start
        group_end = max(mark.end for mark in group)
        if group_start < start < group_end:
            first = group_end
        if group_start < end < group_end:
            last = group_start
        if group_start < start < group_end or group_start < end < group_end:
            whole += [mark for mark in group if start <= mark.start and mark.end <= end]
    ranges = [(group[0].start, max(mark.end for mark in group)) for group in overlapping_groups(whole)]
    return sorted([*ranges, (first, last)] if first < last else ranges)


def _best(answer: Answer, earlier: Sequence[Match], matches: Iterable[Match]) -> list[Match]:
    """An answer with a place stands at one match, and a line without one at all that are as good."""
    accepted = [*earlier, *(match for match in matches if match.rank)]
    best_rank = max((match.rank for match in accepted), default=())
    best = [match for match in accepted if match.rank == best_rank]
    return best if answer.place is None else best[:1]


def _successors(answers: Sequence[Answer]) -> dict[str, Answer]:
    """For the id of each answer that a later one went over, the last that did."""
    successors: dict[str, Answer] = {}
    earlier_ids = set()
    for answer in answers:
        successors |= {replaced: answer for replaced in answer.replaces if replaced in earlier_ids}
        earlier_ids.add(answer.id)
    return successors


def _checked_types(answers: Sequence[Answer], new_names: NewNames) -> list[CheckedTypes]:
    """The lines that name no types have checked those that any of them marks, or was offered."""
    marked = [{annotation.type for annotation in answer.annotations} for answer in answers]
    seen = set[str]()
    for answer, names in zip(answers, marked, strict=True):
        if answer.types is None:
            seen.update(names, (span.label for span in answer.suggested or []))
    implied = types_checked_by(seen, new_names)
    return [
        implied if answer.types is None else frozenset(renamed_types([*answer.types, *names], new_names))
        for answer, names in zip(answers, marked, strict=True)
    ]


def _said(claims: Sequence[Claim]) -> list[object]:
    return [(claim.start, claim.end, claim.types, claim.marks, claim.structure) for claim in claims]


def _document_of(match: Match) -> Letters:
    return match.document


def _by_document(matches: Iterable[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: id(match.document))


def _listed(types: CheckedTypes) -> Any:
    return None if types is None else sorted(types)


def _as_set(types: list[str] | None) -> CheckedTypes:
    return None if types is None else frozenset(types)


def _claim_row(claim: Claim) -> list[Any]:
    """A flat task's rows leave out the last two fields."""
    *row, is_nested, structure = claim._replace(types=_listed(claim.types))
    return [*row, is_nested, structure and structure_row(structure)] if is_nested or structure else row


def _stored_claim(row: list[Any]) -> Claim:
    claim = Claim(*row)
    marks = tuple((start, end, label) for start, end, label in claim.marks)
    structure = claim.structure and stored_structure(claim.structure)
    return claim._replace(types=_as_set(row[3]), marks=marks, structure=structure)
