"""Relation rules that need no code: by the words between two spans, by a pattern, or by a table of pairs."""

import bisect
import functools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from wiser_ext.core.errors import ConfigError, DataError, abridge, suggest
from wiser_ext.documents.terms.atoms import cut_atoms
from wiser_ext.documents.terms.term_lists import read_rows
from wiser_ext.rules.base import Rule
from wiser_ext.rules.built_in.dictionaries import Terms, term_index
from wiser_ext.rules.mentions import Mention, Pair
from wiser_ext.rules.structure import Names, RelationRule

Order = Literal["head first", "tail first", "any"]
_ORDERS = ("head first", "tail first", "any")
_HEAD, _TAIL = "\ue000", "\ue001"  # Characters for private use, which stand for the two spans.
_CONTEXT_CHARACTERS = 300  # That a pattern sees on either side of a pair.


@Rule.register("words_between")
class WordsBetween(RelationRule):
    """Votes on each pair that has one of the terms between its spans. With no terms, being near is enough.

    Args:
        name: The rule's name in tables and configs.
        relation: The relation's name.
        heads: The types that it starts from. The default is the schema's, or else any.
        tails: The types that it leads to.
        terms: Words and phrases in any case, or the path of a file of them.
        order: "head first", "tail first" or "any".
        max_words: How many tokens may lie between the two.
        nearest: Abstain if another span of the head's type or of the tail's lies between.
        holds: With False, it votes against the relation.
        window: In how many sentences in a row the two spans lie, at most. The default is the schema's, or 1.

    Examples:
        >>> rule = WordsBetween("treats", "treats", "Drug", "Disease", ["for"])
        >>> instance = Instance(Document("1", ["aspirin", "for", "gout"]))
        >>> rule.vote(Pair(Mention(instance, 0, 1, "Drug"), Mention(instance, 2, 3, "Disease")))
        True
    """

    _reads_ids = False

    def __init__(
        self,
        name: str,
        relation: str,
        heads: Names = (),
        tails: Names = (),
        terms: Terms = (),
        order: Order = "head first",
        max_words: int = 10,
        nearest: bool = False,
        holds: bool = True,
        window: int | None = None,
    ) -> None:
        super().__init__(name, relation, heads, tails, window)
        if order not in _ORDERS:
            raise ConfigError(f"there is no order {order!r}. {suggest(order, _ORDERS)}", "order")
        self._terms = term_index(name, terms, True, "I")
        self._needs_terms = isinstance(terms, str | os.PathLike) or any(self._terms.terms())
        self._order = order
        self._max_words = max_words
        self._needs_nearest = nearest
        self._vote = holds

    def vote(self, pair: Pair) -> bool | None:
        start, end = pair.gap
        if end - start > self._max_words or (self._needs_nearest and not pair.is_nearest):
            return None
        if self._order != "any" and pair.is_head_first != (self._order == "head first"):
            return None
        if not self._needs_terms:
            return self._vote
        matches = pair.instance._matches(self._terms)
        first = bisect.bisect_left(matches, (start,))
        return self._vote if first < len(matches) and matches[first].end <= end else None

    def _count_listed(self) -> int:
        return len(list(self._terms.terms()))

    def _data(self) -> dict[str, Any]:
        return self._terms.stored() | {"needs_terms": self._needs_terms}

    def _set_data(self, data: dict[str, Any]) -> None:
        self._terms.restore(data)
        self._needs_terms = data["needs_terms"]


@Rule.register("pair_pattern")
class PairPattern(RelationRule):
    """Votes on each pair whose text matches a regular expression with `{head}` and `{tail}` for its spans.

    Spaces beside a span are optional, and a line break counts as a space.

    Args:
        name: The rule's name in tables and configs.
        relation: The relation's name.
        heads: The types that it starts from. With `()`, they are the schema's, or else any.
        tails: The types that it leads to.
        pattern: A Python regular expression.
        uncased: Ignore letter case.
        holds: With False, it votes against the relation.
        window: In how many sentences in a row the two spans lie, at most. The default is the schema's, or 1.

    Examples:
        >>> rule = PairPattern("dose_of", "dose", "Drug", "Dose", "{tail} of {head}")
        >>> instance = Instance(Document("1", ["20", "mg", "of", "aspirin"]))
        >>> rule.vote(Pair(Mention(instance, 3, 4, "Drug"), Mention(instance, 0, 2, "Dose")))
        True
    """

    _reads_ids = False

    def __init__(
        self,
        name: str,
        relation: str,
        heads: Names,
        tails: Names,
        pattern: str,
        uncased: bool = True,
        holds: bool = True,
        window: int | None = None,
    ) -> None:
        super().__init__(name, relation, heads, tails, window)
        expression = pattern
        for placeholder, mark in (("{head}", _HEAD), ("{tail}", _TAIL)):
            if placeholder not in pattern:
                raise ConfigError(
                    f"{pattern!r} lacks {placeholder}. Write it as in '{{head}} works for {{tail}}'.",
                    "pattern",
                )
            # A space that is escaped or repeated stays as the user wrote it.
            spaced = rf"(?:(?<!\\) )?{re.escape(placeholder)}(?: (?![?*+]|\{{\d))?"
            expression = re.sub(spaced, f"(?: ?{mark} ?)", expression)
        try:
            self._pattern = re.compile(expression, re.IGNORECASE if uncased else 0)
        except re.error as error:
            raise ConfigError(f"{pattern!r} is not a regular expression: {error.msg}.", "pattern") from None
        self._vote = holds

    def vote(self, pair: Pair) -> bool | None:
        first, second = (pair.head, pair.tail) if pair.is_head_first else (pair.tail, pair.head)
        if first.end > second.start:
            return None
        marks = (_HEAD, _TAIL) if pair.is_head_first else (_TAIL, _HEAD)
        text, offsets = pair.instance.text, pair.instance.offsets
        start, end = first.characters[0], second.characters[1]
        before = text[max(offsets[first.sentence[0]][0], start - _CONTEXT_CHARACTERS) : start]
        after = text[end : min(offsets[second.sentence[1] - 1][1], end + _CONTEXT_CHARACTERS)]
        masked = " ".join(f"{before}{marks[0]}{pair.text_between}{marks[1]}{after}".split())
        return self._vote if self._pattern.search(masked) else None


@Rule.register("known_pairs")
class KnownPairs(RelationRule):
    """Votes on each pair that a table lists, by its spans' texts in any case or by their concepts' ids.

    The table has two columns, or a header that names `head` and `tail`. If that names a `relation` too, only
    the rows of this rule's relation count.

    Args:
        name: The rule's name in tables and configs.
        relation: The relation's name.
        heads: The types that it starts from. With `()`, they are the schema's, or else any.
        tails: The types that it leads to.
        pairs: The path of the table, or the heads with their tails.
        holds: With False, it votes against the relation.
        window: In how many sentences in a row the two spans lie, at most. The default is the schema's, or 1.

    Examples:
        >>> rule = KnownPairs("capitals", "capital_of", "City", "Country", [("Oslo", "Norway")])
        >>> instance = Instance(Document("1", ["Norway", "'s", "Oslo"]))
        >>> rule.vote(Pair(Mention(instance, 2, 3, "City"), Mention(instance, 0, 1, "Country")))
        True
    """

    def __init__(
        self,
        name: str,
        relation: str,
        heads: Names,
        tails: Names,
        pairs: str | os.PathLike[str] | Iterable[Sequence[str]],
        holds: bool = True,
        window: int | None = None,
    ) -> None:
        super().__init__(name, relation, heads, tails, window)
        listed = _pairs_in(pairs, self.relation) if isinstance(pairs, str | os.PathLike) else pairs
        self._set_data({"pairs": list(listed)})
        self._vote = holds

    def vote(self, pair: Pair) -> bool | None:
        is_known = any((head, tail) in self._keys for head in _keys(pair.head) for tail in _keys(pair.tail))
        return self._vote if is_known else None

    def _count_listed(self) -> int:
        return len(self._pairs)

    def _data(self) -> dict[str, Any]:
        return {"pairs": self._pairs}

    def _set_data(self, data: dict[str, Any]) -> None:
        self._pairs = data["pairs"]
        for pair in self._pairs:
            if isinstance(pair, str) or len(pair) != 2:
                raise ConfigError(f"{abridge(pair)} is not a head with its tail.", "pairs")
        self._keys = {(_key(str(head)), _key(str(tail))) for head, tail in self._pairs}


def _keys(mention: Mention) -> list[bytes]:
    """A mention may name several concepts, whose ids are then joined by bars."""
    return [_key(name) for name in (mention.text, *(mention.id.split("|") if mention.id else ()))]


@functools.lru_cache(2**16)
def _key(name: str) -> bytes:
    """Equal for the names that a dictionary takes for the same."""
    return cut_atoms(name)[0][1].tobytes()


def _pairs_in(path: str | os.PathLike[str], relation: str) -> Iterator[tuple[str, str]]:
    rows = read_rows(path)
    headers = [[cell.lower() for cell in cells] for _, cells in rows[:6]]
    place = next((place for place, names in enumerate(headers) if {"head", "tail"} <= set(names)), None)
    if place is not None:
        names = headers[place]
        columns = [names.index(name) for name in ("head", "tail", "relation") if name in names]
        rows = rows[place + 1 :]
    else:
        columns = sorted({column for _, cells in rows for column, cell in enumerate(cells) if cell})
        if rows and len(columns) != 2:
            raise DataError(f"{path} should have two columns, or a header that names 'head' and 'tail'.")
    relations = set()
    for number, cells in rows:
        head, tail, *labels = (cells[column] if column < len(cells) else "" for column in columns)
        if not (head and tail):
            raise DataError(
                f"{path}, line {number}: {abridge(cells)} lacks a head or a tail. Fix or remove it."
            )
        relations.update(labels)
        if all(label.casefold() == relation.casefold() for label in labels):
            yield head, tail
    if relations and relation.casefold() not in map(str.casefold, relations):
        raise DataError(f"{path} has no row of the relation '{relation}'. {suggest(relation, relations)}")
