"""How well colleagues agree, and the passages on which they differ, for one of them to settle.

Nobody is shown the answers on a shared sentence that they have yet to answer, unless they give that up.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from wiser_ext.analysis.agreement import measure_agreement
from wiser_ext.answers.answer import SETTLED
from wiser_ext.answers.differences import Difference
from wiser_ext.answers.in_force import Claim
from wiser_ext.answers.letters import Letters, characters_of
from wiser_ext.sequences.marks import Marks
from wiser_ext.sequences.verdict import includes
from wiser_ext.workflows.reviewing.marking import Said, for_page
from wiser_ext.workflows.reviewing.notes import REVEALED, kind_for
from wiser_ext.workflows.reviewing.sentences import Sentence, digest_of
from wiser_ext.workflows.reviewing.session import Conflict, Session
from wiser_ext.workflows.reviewing.showing import context_of, version_of


class Settling:
    """What one person may see of the differences now. It lasts for one request."""

    def __init__(self, session: Session, annotator: str | None) -> None:
        self._session = session
        self._sentences = session.sentences
        self._annotator = annotator
        self._loop = session.loop_for(annotator)
        self._standing = standing = self._loop.standing
        self._disputed = standing.disputed()
        revealed = set(session.notes.listed(kind_for(REVEALED, annotator)))
        self._withheld = {
            sentence
            for sentence in standing.hidden - standing.answered_by(annotator)
            if digest_of(sentence.key) not in revealed
        }

    def waiting(self, sentence_id: str | None = None, step: int = 0) -> dict[str, Any]:
        """The open passage with this id, or one so many steps on. For a settled one comes the next."""
        passages = list(filter(self._may_see, self._disputed))
        number = 0
        if given := sentence_id and self._sentences.with_id(sentence_id):
            number = sum((passage.row, passage.end) <= (given.row, given.start) for passage in passages)
        number = (number + step) % max(len(passages), 1)
        return {
            "passage": self._side_by_side(passages[number]) if passages else None,
            "number": number + 1,
            "open": len(passages),
            "withheld": len(self._disputed) - len(passages),
        }

    def settle(self, sentence_id: str, said: Said, seen: str | None, types: Sequence[str]) -> str | None:
        """Gives the passage's new version. Lock the answers before you make this object."""
        passage = self._session.unchanged(self._annotator, sentence_id, seen)
        if passage not in self._disputed:
            raise Conflict
        return self._session.save(self._annotator, passage, said, SETTLED, types)

    def reveal(self) -> None:
        """The disputed sentences of the share may be shown to the person, and leave their queue."""
        disputed = {sentence for passage in self._disputed for sentence in self._sentences.within(passage)}
        digests = sorted(digest_of(sentence.key) for sentence in disputed & self._withheld)
        self._session.notes.note(kind_for(REVEALED, self._annotator), digests)

    def agreement(self) -> dict[str, Any]:
        """The figures of `wiser agreement`. It reads only what never changes, and so needs no lock."""
        located = self._standing.located
        result = measure_agreement(
            [(letters, located.own_claims(letters)) for letters in self._sentences.letters]
        )
        for kind in result["kinds"]:
            kind["examples"] = list(filter(None, map(self._example, kind["examples"])))
        return result

    def _may_see(self, passage: Sentence) -> bool:
        return self._withheld.isdisjoint(self._sentences.within(passage))

    def _example(self, place: dict[str, Any]) -> dict[str, Any] | None:
        letters = self._sentences.letters[place["row"]]
        passage = self._sentences.around(place["row"], *letters.tokens_touching(place["start"], place["end"]))
        if not self._may_see(passage):
            return None
        alone = self._sentences.alone(passage)
        first, _ = self._sentences.letter_range(passage)
        own_letters = Letters.of(alone)

        def in_characters(start: int, end: int) -> tuple[int, int]:
            return characters_of(alone, own_letters, start - first, end - first)

        return {
            "text": alone.text,
            "words": in_characters(place["start"], place["end"]),
            "marks": [
                [name, [(*in_characters(start, end), label) for start, end, label in marks]]
                for name, marks in place["marks"].items()
            ],
        }

    def _side_by_side(self, passage: Sentence) -> dict[str, Any]:
        alone = self._sentences.alone(passage)
        claims = self._standing.all_claims_on(passage)
        first, _ = self._sentences.letter_range(passage)
        letters = Letters.of(alone)
        differences: list[Difference] = self._disputed[passage]
        ranges = [characters_of(alone, letters, start - first, end - first) for start, end, *_ in differences]
        by_annotator: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            if claim.annotator is not None and not claim.is_settled:
                by_annotator[claim.annotator].append(claim)
        schema = self._loop.schema
        in_force = self._standing.marks_by(claims, passage, alone)
        sides: list[dict[str, Any]] = []
        for name, own in sorted(by_annotator.items()):
            marks = _filled(self._standing.marks_by(own, passage, alone), _relation_types_in(own), in_force)
            spans = for_page(marks, schema)
            if alike := [side for side in sides if side["spans"] == spans]:
                alike[0]["annotators"].append(name)
            else:
                sides.append({"annotators": [name], "spans": spans})
        return context_of(self._sentences, passage) | {
            "id": self._sentences.id_of(passage),
            "version": version_of(self._loop, passage),
            "text": alone.text,
            "offsets": alone.token_offsets,
            "types": [
                name for name in self._loop.types if any(includes(claim.types, name) for claim in claims)
            ],
            "details": self._details_checked_by(claims),
            "differences": ranges,
            "agreed": [
                mark
                for mark in for_page(in_force, schema)
                if not any(mark[0] < end and start < mark[1] for start, end in ranges)
            ],
            "answers": sides,
        }

    def _details_checked_by(self, claims: Sequence[Claim]) -> dict[str, Any]:
        """The attributes and relation types that any of the colleagues has looked at."""
        schema = self._loop.schema
        structures = [claim.structure for claim in claims if claim.structure]
        answered = {name for said in structures for chosen in said.attributes.values() for name in chosen}
        attributes = {
            known.name: choices
            for known in schema.active
            if (choices := {name: listed for name, listed in known.attributes.items() if name in answered})
        }
        checked = _relation_types_in(claims)
        relations = [relation.name for relation in schema.active_relations if relation.name in checked]
        return {"attributes": attributes, "relations": relations}


def _relation_types_in(claims: Sequence[Claim]) -> set[str]:
    return {name for claim in claims if claim.structure for name in claim.structure.relation_types}


def _filled(own: Marks, relation_types: set[str], in_force: Marks) -> Marks:
    """One person's marks, with the others' word on the attributes and relations that they did not check."""
    attributes = {
        span: in_force.attributes.get(span, {}) | own.attributes.get(span, {}) for span in own.spans
    }
    others = [
        relation
        for relation in in_force.relations or []
        if relation.label not in relation_types
        and relation.head in attributes
        and relation.tail in attributes
    ]
    return Marks(own.spans, attributes, [*(own.relations or []), *others])
