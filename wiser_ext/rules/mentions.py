"""What an attribute rule and a relation rule are given: a span, or a pair of spans, in its text."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from wiser_ext.rules.instance import Instance, Token
from wiser_ext.sequences.relations import Attributes


@dataclass(eq=False)
class Mention:
    """A span in its text, as attribute and relation rules see it.

    It also has its `text` and `tokens`, and the words `before` and `after` it in its sentence, in lower case.

    Args:
        instance: The whole document, as a tagging rule gets it.
        start: Its first token.
        end: The token after its last.
        label: Its type.
        id: Its concept, if a dictionary with ids knows it.
        attributes: Its attributes. Only a relation rule gets them.
        mentions: All those of its document, in order.

    Examples:
        >>> mention = Mention(Instance(Document("1", ["No", "fever", "today"])), 1, 2, "Symptom")
        >>> mention.before, mention.text, mention.after
        (('no',), 'fever', ('today',))
    """

    instance: Instance = field(repr=False)
    start: int
    end: int
    label: str
    id: str | None = None
    attributes: Attributes = field(default_factory=dict)
    mentions: Sequence["Mention"] = field(default=(), repr=False)

    @cached_property
    def characters(self) -> tuple[int, int]:
        offsets = self.instance.offsets
        return offsets[self.start][0], offsets[self.end - 1][1]

    @cached_property
    def text(self) -> str:
        return self.instance.text[slice(*self.characters)]

    @property
    def tokens(self) -> tuple[Token, ...]:
        return self.instance.tokens[self.start : self.end]

    @cached_property
    def sentence(self) -> tuple[int, int]:
        """The first token and the end of its sentence, or of all that it touches."""
        sentences = self.instance.sentences
        first = bisect.bisect_right(sentences, (self.start, len(self.instance))) - 1
        last = bisect.bisect_left(sentences, (self.end, 0)) - 1
        return sentences[first][0], sentences[last][1]

    @property
    def before(self) -> tuple[str, ...]:
        return _lower_words(self.instance, self.sentence[0], self.start)

    @property
    def after(self) -> tuple[str, ...]:
        return _lower_words(self.instance, self.end, self.sentence[1])


@dataclass(eq=False, slots=True)
class Pair:
    """Two spans, of which a relation may lead from the head to the tail. Either may come first in the text.

    It has the words `between` them in lower case, the `text_between` as it is written, `is_head_first`, and
    the `instance`.

    Args:
        head: The span that the relation would start from.
        tail: The span that it would lead to.
        is_nearest: Whether no other span of the head's type or of the tail's lies between the two.

    Examples:
        >>> instance = Instance(Document("1", ["20", "mg", "of", "aspirin"]))
        >>> pair = Pair(Mention(instance, 3, 4, "Drug"), Mention(instance, 0, 2, "Dose"))
        >>> pair.between, pair.is_head_first
        (('of',), False)
    """

    head: Mention
    tail: Mention
    is_nearest: bool = True

    @property
    def instance(self) -> Instance:
        return self.head.instance

    @property
    def is_head_first(self) -> bool:
        return (self.head.start, -self.head.end) <= (self.tail.start, -self.tail.end)

    @property
    def gap(self) -> tuple[int, int]:
        """The first token between the two, and the end of those. There are none if the spans overlap."""
        end = max(self.head.start, self.tail.start)
        return min(self.head.end, self.tail.end, end), end

    @property
    def between(self) -> tuple[str, ...]:
        return _lower_words(self.instance, *self.gap)

    @property
    def text_between(self) -> str:
        starts, ends = zip(self.head.characters, self.tail.characters, strict=True)
        return self.instance.text[min(ends) : max(starts)]


def _lower_words(instance: Instance, start: int, end: int) -> tuple[str, ...]:
    return tuple(map(str.lower, instance.words[start:end]))
