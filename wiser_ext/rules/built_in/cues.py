"""A rule of cue words with a scope, after the ConText algorithm (Harkema et al. 2009)."""

import bisect
import csv
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import ConfigError, DataError, suggest
from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import TYPE_SEPARATOR
from wiser_ext.documents.terms.term_index import TermIndex
from wiser_ext.documents.terms.term_lists import Term, read_terms
from wiser_ext.rules.base import Rule
from wiser_ext.rules.mentions import Mention
from wiser_ext.rules.structure import NO, YES, AttributeRule, Names, as_names
from wiser_ext.sequences.spans import Span

ENGLISH_CUES = {path.stem: path for path in sorted(Path(__file__).with_name("cue_words").glob("*.tsv"))}
BEFORE, AFTER, JUST_BEFORE, JUST_AFTER, INSIDE = "before", "after", "just before", "just after", "inside"
STOP, IGNORE = "stop", "ignore"
_ROLES = (BEFORE, AFTER, JUST_BEFORE, JUST_AFTER, INSIDE, STOP, IGNORE)


@Rule.register("cues")
class CueRule(AttributeRule):
    """Votes for an attribute's choice on each span that is in the scope of a cue word, whatever its case.

    A term's type says where it stands: `before` or `after` the spans of its sentence, `just before` or
    `just after` one, or `inside` one. A `stop` ends a scope. A phrase to `ignore` hides the cues within it.

    Args:
        name: The rule's name in tables and configs.
        attribute: The attribute's name.
        terms: A table with the columns `term` and `type`, or a dictionary of the terms of each type. The
            tables "english-negation", "english-past" and "english-hypothesis" are built in.
        choice: The value to vote for.
        usual: The value of a span on which no rule votes.
        types: The types of the spans to vote on. The default is those that have the attribute, or else all.
        max_words: How many tokens may lie between a cue and a span. The default is any in the sentence.

    Examples:
        >>> rule = CueRule("negation", "negated", {"before": ["kein"], "stop": ["aber"]})
        >>> instance = Instance(Document("1", ["Kein", "Fieber", ",", "aber", "Husten"]))
        >>> [rule.vote(Mention(instance, start, start + 1, "Symptom")) for start in (1, 4)]
        ['yes', None]
    """

    _reads_ids = False

    def __init__(
        self,
        name: str,
        attribute: str,
        terms: str | os.PathLike[str] | Mapping[str, Names] | Sequence[str],
        choice: str = YES,
        usual: str = NO,
        types: Names = (),
        max_words: int | None = None,
    ) -> None:
        super().__init__(name, attribute, (usual, choice), types)
        self._max_words = max_words
        self._is_ours = isinstance(terms, str) and terms in ENGLISH_CUES
        self._terms = TermIndex(uncased=True)
        for term, label in _listed(terms):
            role = " ".join((label or "").lower().replace("_", " ").split())
            if role not in _ROLES:
                raise ConfigError(
                    f"the cue '{term}' needs a type that says where it stands. {suggest(role, _ROLES)}",
                    "terms",
                )
            self._terms.add([term], role)

    def write_terms(self, path: StrPath) -> None:
        """Writes its terms to a new table, which can be edited and then given as `terms`."""
        if Path(path).exists():
            raise DataError(f"{path} exists, and is left as it is. Name a new file.")
        rows = [(term, role) for role, terms in self._terms.by_label().items() for term in terms]
        delimiter = "," if Path(path).suffix.lower() == ".csv" else "\t"
        with Path(path).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([("term", "type"), *rows])

    def vote(self, mention: Mention) -> str | None:
        cues = mention.instance._matches(self._terms)
        if not cues:
            return None
        first, end = (bisect.bisect_left(cues, (bound,)) for bound in mention.sentence)
        in_sentence = cues[first:end]
        # A cue that reaches into the span still counts, as "history of" does for "of gout".
        before = [
            (mention.start - cue.end, cue) for cue in reversed(in_sentence) if cue.start < mention.start
        ]
        after = [(cue.start - mention.end, cue) for cue in in_sentence if cue.end > mention.end]
        is_cued = (
            self._reaches(before, BEFORE, JUST_BEFORE)
            or self._reaches(after, AFTER, JUST_AFTER)
            or any(
                mention.start <= cue.start and cue.end <= mention.end and INSIDE in _roles(cue)
                for cue in in_sentence
            )
        )
        return self.choices[1] if is_cued else None

    def _reaches(self, cues: list[tuple[int, Span]], role: str, close_role: str) -> bool:
        """Whether one of the cues on one side has the span in its scope. The nearest comes first."""
        for distance, cue in cues:
            roles = _roles(cue)
            if self._max_words is not None and distance > self._max_words:
                break
            if role in roles or (close_role in roles and distance <= 0):
                return True
            if STOP in roles:
                break
        return False

    def _count_listed(self) -> int:
        return 0 if self._is_ours else len(list(self._terms.terms()))

    def _data(self) -> dict[str, Any]:
        return self._terms.stored() | {"is_ours": self._is_ours}

    def _set_data(self, data: dict[str, Any]) -> None:
        self._terms.restore(data)
        self._is_ours = data["is_ours"]


def _roles(cue: Span) -> list[str]:
    return cue.label.split(TYPE_SEPARATOR)


def _listed(terms: str | os.PathLike[str] | Mapping[str, Names] | Sequence[str]) -> Sequence[Term]:
    if isinstance(terms, Mapping):
        return [Term(term, role) for role, words in terms.items() for term in as_names(words)]
    if isinstance(terms, str) and terms.startswith("english") and not Path(terms).suffix:
        if terms not in ENGLISH_CUES:
            raise ConfigError(f"no table of cues is named '{terms}'. {suggest(terms, ENGLISH_CUES)}", "terms")
        return read_terms(ENGLISH_CUES[terms])
    if isinstance(terms, str | os.PathLike):
        return read_terms(terms)
    return [Term(term, BEFORE) for term in terms]
