"""Tagging rules and linking rules, as classes or as decorated functions."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any, overload

from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.file_reads import reading_for
from wiser_ext.core.paths import StrPath
from wiser_ext.documents.document import Document
from wiser_ext.rules.instance import Instance
from wiser_ext.rules.projects import Project

RuleFunction = Callable[[Instance], Iterable[Any]]
Inputs = Sequence[StrPath] | None
_STORED_APART = ("terms", "pairs")  # Arguments that may name a file. `_data` stands for them.


# While a stored module runs again: the built-in rules that it makes, which are stored with their data.
_stored_rules: ContextVar[Mapping[str, "Rule"] | None] = ContextVar("stored_rules", default=None)


@contextmanager
def reusing(stored: Mapping[str, "Rule"]) -> Iterator[None]:
    token = _stored_rules.set(stored)
    try:
        yield
    finally:
        _stored_rules.reset(token)


def _remembering(constructor: Callable[..., None]) -> Callable[..., None]:
    @wraps(constructor)
    def construct(rule: "Rule", *arguments: Any, **named: Any) -> None:
        stored = (_stored_rules.get() or {}).get(arguments[0] if arguments else named.get("name", ""))
        if (
            stored is not None
            and rule._is_built_in
            and (type(stored) is type(rule) or stored.left_out_because)
        ):
            vars(rule).update(vars(stored))
            return
        with reading_for(rule):
            constructor(rule, *arguments, **named)
        given = inspect.signature(constructor).bind(rule, *arguments, **named).arguments
        rule._arguments = {
            key: [] if key in _STORED_APART else value for key, value in list(given.items())[1:]
        }

    return construct


class Rule(Registrable):
    """The base of tagging and linking rules. A subclass implements `apply_instance`, and `fit` if it learns
    from text.

    Args:
        name: The rule's name in tables and configs.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> Rule.by_name("dictionary") is DictionaryMatcher
        True
    """

    # Defaults for subclasses whose constructors do not call this one, as WISER's need not.
    name: str = ""
    helper: bool = False
    # Set if something that the rule needs is absent. It then abstains everywhere, and is not counted.
    left_out_because: str = ""
    # Set it to have the votes cached: the files, folders and "$VARIABLES" that they depend on, if any.
    cache_inputs: Inputs = None
    is_cacheable: bool = True  # False keeps even a built-in rule out of the cache.
    _project: Project | None = None  # If it was loaded from a module.
    _is_built_in: bool = False
    _section: dict[str, Any] | None = None  # If a config made it.
    _learned: Sequence[str] = ()  # The attributes that `fit` has changed.
    _needs_corpus: bool = True  # If it has a `fit`.
    _votes_on_new_text: bool = True
    _needs_one_process: bool = False
    _is_trusted: bool = False  # Its votes are a person's labels.

    _arguments: dict[str, Any] | None = None  # Of a built-in rule, less its terms, so that it can be stored.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._is_built_in = cls.__module__.startswith("wiser_ext.rules.built_in.")
        if cls._is_built_in and "__init__" in vars(cls):
            cls.__init__ = _remembering(cls.__init__)  # type: ignore[method-assign]

    def __init__(self, name: str | None = None, helper: bool | None = None) -> None:
        self.name = name or self.name
        self.helper = self.helper if helper is None else helper

    def fit(self, corpus: Sequence[Instance]) -> None:
        """Sees the training text, with the votes of earlier rules, before this rule votes on anything."""

    def apply_instance(self, instance: Instance) -> Iterable[Any]:
        raise NotImplementedError("a rule needs an apply_instance method")

    def _cuts(self, document: Document) -> Iterable[int]:
        """Of a built-in rule: the characters at which its matches start or end, also inside a token."""
        return ()

    def _prepare(self, instances: Sequence[Instance]) -> None:
        """Of a built-in rule: sees a shard before it votes on it, so that a network can run in batches."""

    def _data(self) -> dict[str, Any]:
        """Of a built-in rule: JSON values that stand for a file it has read or for what it has learned."""
        return {}

    def _set_data(self, data: dict[str, Any]) -> None:
        """Of a built-in rule: takes back what `_data` gave."""

    def _settings(self) -> list[object] | None:
        """Of a built-in rule: all that its votes depend on, beside the text and other rules' votes."""
        return None


def name_of(rule: Rule) -> str:
    return rule.name or type(rule).__name__


def is_built_in(rule: Rule) -> bool:
    """Whether it runs none of the user's Python."""
    return rule._is_built_in and "apply_instance" not in vars(rule)


class TaggingRule(Rule):
    """Votes on tags. `apply_instance` returns a tag per token (`I-Type`, `B-Type`, `O` or `ABS`), or spans
    `(start, end, type)`.

    Args:
        name: The rule's name in tables and configs.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> class Inflammations(TaggingRule):
        ...     def apply_instance(self, instance):
        ...         return ["I-Condition" if word.endswith("itis") else ABS for word in instance.words]
        >>> apply_rules([Inflammations()], ["acute gastritis"])[0].tag_votes
        {'Inflammations': [Span(start=1, end=2, label='Condition')]}
    """


class LinkingRule(Rule):
    """Votes on whether neighbours have the same tag. `apply_instance` returns SAME, DIFF or ABSTAIN for each
    token and the one before it, or spans `(start, end)` to link.

    Args:
        name: The rule's name in tables and configs.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> class Possessives(LinkingRule):
        ...     def apply_instance(self, instance):
        ...         return [SAME if word == "'s" else ABSTAIN for word in instance.words]
        >>> apply_rules([Possessives()], ["Crohn's disease"])[0].link_votes
        {'Possessives': Links(same=[1], diff=[])}
    """


class _FunctionRule(Rule):
    def __init__(self, function: RuleFunction, name: str | None, helper: bool, cache_inputs: Inputs) -> None:
        super().__init__(name or function.__name__, helper)
        self.__doc__ = function.__doc__
        self.cache_inputs = cache_inputs
        self._function = function

    def apply_instance(self, instance: Instance) -> Iterable[Any]:
        return self._function(instance)


class _TaggingFunction(_FunctionRule, TaggingRule):
    pass


class _LinkingFunction(_FunctionRule, LinkingRule):
    pass


@overload
def tagging_rule(
    function: RuleFunction, *, name: str | None = None, helper: bool = False, cache_inputs: Inputs = None
) -> Rule: ...


@overload
def tagging_rule(
    *, name: str | None = None, helper: bool = False, cache_inputs: Inputs = None
) -> Callable[[RuleFunction], Rule]: ...


def tagging_rule(
    function: RuleFunction | None = None,
    *,
    name: str | None = None,
    helper: bool = False,
    cache_inputs: Inputs = None,
) -> Rule | Callable[[RuleFunction], Rule]:
    """Makes a `TaggingRule` of a function. Use it bare, or with arguments.

    Args:
        function: Takes an `Instance`, and returns votes.
        name: The rule's name. The default is the function's.
        helper: Cast no vote, and only let later rules read the output.
        cache_inputs: Have the votes cached: the files, folders and "$VARIABLES" that they depend on, or `[]`.

    Examples:
        >>> @tagging_rule
        ... def numbers(instance):
        ...     return ["O" if token.like_num else ABS for token in instance.tokens]
        >>> apply_rules([numbers], ["two pills"])[0].tag_votes
        {'numbers': [Span(start=0, end=1, label='O')]}
    """
    make = partial(_TaggingFunction, name=name, helper=helper, cache_inputs=cache_inputs)
    return make if function is None else make(function)


@overload
def linking_rule(
    function: RuleFunction, *, name: str | None = None, helper: bool = False, cache_inputs: Inputs = None
) -> Rule: ...


@overload
def linking_rule(
    *, name: str | None = None, helper: bool = False, cache_inputs: Inputs = None
) -> Callable[[RuleFunction], Rule]: ...


def linking_rule(
    function: RuleFunction | None = None,
    *,
    name: str | None = None,
    helper: bool = False,
    cache_inputs: Inputs = None,
) -> Rule | Callable[[RuleFunction], Rule]:
    """Makes a `LinkingRule` of a function. Use it bare, or with arguments.

    Args:
        function: Takes an `Instance`, and returns votes.
        name: The rule's name. The default is the function's.
        helper: Cast no vote, and only let later rules read the output.
        cache_inputs: Have the votes cached: the files, folders and "$VARIABLES" that they depend on, or `[]`.

    Examples:
        >>> @linking_rule
        ... def commas(instance):
        ...     return [DIFF if word == "," else ABSTAIN for word in instance.words]
        >>> apply_rules([commas], ["gout, asthma"])[0].link_votes
        {'commas': Links(same=[], diff=[1])}
    """
    make = partial(_LinkingFunction, name=name, helper=helper, cache_inputs=cache_inputs)
    return make if function is None else make(function)
