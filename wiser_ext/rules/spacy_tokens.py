"""spaCy's tokens never equal another class's, so those that a rule is given are of a subclass that does."""

from typing import Any

from spacy.tokens import Token


class _Comparable(Token):
    def __eq__(self, other: object) -> Any:
        return Token.__eq__(self, other) if isinstance(other, Token) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return not self == other

    def __lt__(self, other: Any) -> bool:
        return self.i < other.i

    def __gt__(self, other: Any) -> bool:
        return self.i > other.i

    def __hash__(self) -> int:
        return self.i

    def nbor(self, i: int = 1) -> Token:
        return comparable(super().nbor(i))


def comparable(token: Any) -> Any:
    return _Comparable(token.vocab, token.doc, token.i)


def _wrapped(name: str, wrap: Any) -> property:
    inherited = getattr(Token, name).__get__
    return property(lambda token: wrap(inherited(token)))


for _name in ("head", "left_edge", "right_edge"):
    setattr(_Comparable, _name, _wrapped(_name, comparable))
for _name in ("children", "lefts", "rights", "subtree", "ancestors"):
    setattr(_Comparable, _name, _wrapped(_name, lambda tokens: map(comparable, tokens)))
_Comparable.conjuncts = _wrapped("conjuncts", lambda tokens: tuple(map(comparable, tokens)))  # type: ignore[method-assign,assignment]
