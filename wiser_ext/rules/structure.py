"""Rules that vote on a span's attribute, or on a relation between two spans.

They need the spans, so they run after the label model and the learner have found those.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from wiser_ext.core import limits
from wiser_ext.core.errors import ConfigError, RuleError, abridge, suggest
from wiser_ext.documents.renaming import NewNames, renamed_attributes
from wiser_ext.rules.base import Inputs, Rule
from wiser_ext.rules.mentions import Mention, Pair

NO, YES = "no", "yes"
Names = str | Sequence[str]  # One name, or several.


def as_names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class StructureRule(Rule):
    """The base of attribute and relation rules."""

    _reads_ids: bool = True  # Whether it may read the concepts of spans.

    def _named_types(self) -> list[str]:
        """The entity types that it is for, if it names any."""
        raise NotImplementedError

    def _count_listed(self) -> int:
        """Of a built-in rule: how many terms or pairs of the user's it stores as they are."""
        return 0


class AttributeRule(StructureRule):
    """Votes on an attribute of spans. `vote` gets a `Mention`, and returns a choice, or None to abstain.

    True and False stand for "yes" and "no".

    Args:
        name: The rule's name in tables and configs.
        attribute: The attribute's name.
        choices: Its values. The first is the usual one, which a span has if no rule votes.
        types: The types of the spans to vote on. The default is those that have the attribute, or else all.

    Examples:
        >>> class Doubted(AttributeRule):
        ...     def vote(self, mention):
        ...         return "yes" if "possible" in mention.before else None
        >>> Doubted("doubted", "uncertain").choices
        ('no', 'yes')
    """

    attribute: str = ""
    choices: Sequence[str] = (NO, YES)
    types: Names = ()

    def __init__(
        self,
        name: str | None = None,
        attribute: str | None = None,
        choices: Sequence[str] | None = None,
        types: Names | None = None,
    ) -> None:
        super().__init__(name)
        self.attribute = _checked_name(attribute or self.attribute, "attribute", "negated")
        self.choices = as_names(self.choices if choices is None else choices)
        self.types = as_names(self.types if types is None else types)
        are_names = all(isinstance(choice, str) and choice for choice in self.choices)
        if not are_names or len(set(self.choices)) < max(len(self.choices), 2):
            raise ConfigError(
                f"list two or more different names, the usual one first; got {abridge(self.choices)}.",
                "choices",
            )

    def vote(self, mention: Mention) -> str | bool | None:
        raise NotImplementedError("an attribute rule needs a vote method")

    def _named_types(self) -> list[str]:
        return list(as_names(self.types))

    def _choice(self, mention: Mention, choices: Sequence[str], new_names: NewNames) -> str | None:
        """Its vote by its present name, which has to be one of the attribute's `choices`."""
        vote = self.vote(mention)
        if isinstance(vote, bool | np.bool_):
            vote = YES if vote else NO
        if isinstance(vote, str) and new_names:
            renamed = renamed_attributes(mention.label, {self.attribute: vote}, new_names)
            vote = next(iter(renamed.values()), None)
        if vote is not None and not (isinstance(vote, str) and vote in choices):
            raise RuleError(
                f"it returned {abridge(vote)}, which is no choice of '{self.attribute}'. Return None to "
                f"abstain, or list a new value in the rule's choices=[...]. {suggest(vote, choices)}"
            )
        return vote


class RelationRule(StructureRule):
    """Votes on a relation. `vote` gets a `Pair`, and returns True if it holds, False if not, or None.

    Args:
        name: The rule's name in tables and configs.
        relation: The relation's name.
        heads: The types that it starts from. The default is the schema's, or else any.
        tails: The types that it leads to.
        window: In how many sentences in a row the two spans lie, at most. The default is the schema's, or 1.

    Examples:
        >>> class Adjacent(RelationRule):
        ...     def vote(self, pair):
        ...         return True if not pair.between else None
        >>> Adjacent("adjacent", "dose", heads="Drug", tails="Dose").heads
        ('Drug',)
    """

    relation: str = ""
    heads: Names = ()
    tails: Names = ()
    window: int | None = None

    def __init__(
        self,
        name: str | None = None,
        relation: str | None = None,
        heads: Names | None = None,
        tails: Names | None = None,
        window: int | None = None,
    ) -> None:
        super().__init__(name)
        self.relation = _checked_name(relation or self.relation, "relation", "works_for")
        self.heads = as_names(self.heads if heads is None else heads)
        self.tails = as_names(self.tails if tails is None else tails)
        self.window = self.window if window is None else window
        if self.window is not None and self.window not in range(1, limits.WIDEST_WINDOW + 1):
            raise ConfigError(
                f"should be 1 to {limits.WIDEST_WINDOW} sentences; got {self.window!r}.", "window"
            )

    def vote(self, pair: Pair) -> bool | None:
        raise NotImplementedError("a relation rule needs a vote method")

    def _named_types(self) -> list[str]:
        return [*as_names(self.heads), *as_names(self.tails)]

    def _holds(self, pair: Pair) -> bool | None:
        """Its vote, checked. The relation's own name stands for True."""
        vote: object = self.vote(pair)
        if vote is None:
            return None
        if isinstance(vote, bool | np.bool_) or (isinstance(vote, str) and vote == self.relation):
            return bool(vote)
        raise RuleError(
            f"it returned {abridge(vote)}. Return True if '{self.relation}' holds, False if it does not, or "
            "None to abstain."
        )


def structure_rules(rules: Iterable[Rule]) -> list[StructureRule]:
    """The attribute and relation rules among these."""
    return [rule for rule in rules if isinstance(rule, StructureRule)]


def _checked_name(name: object, kind: str, example: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise ConfigError(f"name the {kind} that the rule votes on, such as '{example}'.", kind)
    return name.strip()


class _VotingFunction(StructureRule):
    _function: Callable[[Any], Any]

    def vote(self, item: Any) -> Any:
        return self._function(item)

    def taking(self, function: Callable[[Any], Any], cache_inputs: Inputs) -> Rule:
        self.name = self.name or function.__name__
        self.__doc__ = function.__doc__
        self.cache_inputs = cache_inputs
        self._function = function
        return self


class _AttributeFunction(_VotingFunction, AttributeRule):
    pass


class _RelationFunction(_VotingFunction, RelationRule):
    pass


def attribute_rule(
    attribute: str,
    choices: Sequence[str] = (NO, YES),
    *,
    types: Names = (),
    name: str | None = None,
    cache_inputs: Inputs = None,
) -> Callable[[Callable[[Mention], Any]], Rule]:
    """Makes an `AttributeRule` of a function that takes a `Mention`, and returns a choice or None.

    Args:
        attribute: The attribute's name.
        choices: Its values. The first is the usual one, which a span has if no rule votes.
        types: The types of the spans to vote on. The default is those that have the attribute, or else all.
        name: The rule's name. The default is the function's.
        cache_inputs: The files and folders that it reads, so that they are stored with it.

    Examples:
        >>> @attribute_rule("person", ["patient", "relative"], types="Condition")
        ... def relatives(mention):
        ...     return "relative" if {"mother", "father"} & set(mention.before) else None
        >>> relatives.name
        'relatives'
    """
    _checked_name(attribute, "attribute", "negated")
    return lambda function: _AttributeFunction(name, attribute, choices, types).taking(function, cache_inputs)


def relation_rule(
    relation: str,
    heads: Names = (),
    tails: Names = (),
    *,
    window: int | None = None,
    name: str | None = None,
    cache_inputs: Inputs = None,
) -> Callable[[Callable[[Pair], Any]], Rule]:
    """Makes a `RelationRule` of a function that takes a `Pair`, and returns True, False or None.

    Args:
        relation: The relation's name.
        heads: The types that it starts from. The default is the schema's, or else any.
        tails: The types that it leads to.
        window: In how many sentences in a row the two spans lie, at most. The default is the schema's, or 1.
        name: The rule's name. The default is the function's.
        cache_inputs: The files and folders that it reads, so that they are stored with it.

    Examples:
        >>> @relation_rule("dose", "Drug", "Dose")
        ... def dose_of(pair):
        ...     return True if pair.between == ("of",) else None
        >>> dose_of.tails
        ('Dose',)
    """
    _checked_name(relation, "relation", "works_for")

    def make(function: Callable[[Pair], Any]) -> Rule:
        return _RelationFunction(name, relation, heads, tails, window).taking(function, cache_inputs)

    return make
