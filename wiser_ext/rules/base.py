"""Tagging rules and linking rules, as classes or as decorated functions."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

from wiser_ext.config.registry import Registrable
from wiser_ext.core.paths import StrPath
from wiser_ext.rules.instance import Instance
from wiser_ext.rules.projects import Project

RuleFunction = Callable[[Instance], Iterable[Any]]
Inputs = Sequence[StrPath] | None


class Rule(Registrable):
    """A `helper` casts no vote: its output is there for later rules to read."""

    # Defaults for subclasses whose constructors do not call this one, as WISER's need not.
    name: str = ""
    helper: bool = False
    # Set if something that the rule needs is absent. It then abstains everywhere, and is not counted.
    left_out_because: str = ""
    # Set it to have the votes cached: the files, folders and "$VARIABLES" that they depend on, if any.
    cache_inputs: Inputs = None
    is_cacheable: bool = True  # False keeps even a stock rule out of the cache.
    _project: Project | None = None  # If it was loaded from a module.
    _needs_corpus: bool = True  # If it has a `fit`.

    def __init__(self, name: str | None = None, helper: bool | None = None) -> None:
        self.name = name or self.name
        self.helper = self.helper if helper is None else helper

    def fit(self, corpus: Sequence[Instance]) -> None:
        """Sees the training text, with the votes of earlier rules, before this rule votes on anything."""

    def apply_instance(self, instance: Instance) -> Iterable[Any]:
        raise NotImplementedError("a rule needs an apply_instance method")

    def _prepare(self, instances: Sequence[Instance]) -> None:
        """Of a stock rule: sees a shard before it votes on it, so that a network can run in batches."""

    def _settings(self) -> list[object] | None:
        """Of a stock rule: all that its votes depend on, beside the text and other rules' votes."""
        return None


def name_of(rule: Rule) -> str:
    return rule.name or type(rule).__name__


class TaggingRule(Rule):
    """Returns a tag per token (`I-Type`, `B-Type`, `O` or `ABS`), or spans `(start, end, type)`."""


class LinkingRule(Rule):
    """Returns SAME, DIFF or 0 for each token and the one before it, or spans `(start, end)` to link."""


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


class _Decorator:
    """Makes a rule of a function. Use it bare, or with `name` and `helper`."""

    def __init__(self, rule_class: type[_FunctionRule]) -> None:
        self._rule_class = rule_class

    @overload
    def __call__(
        self,
        function: RuleFunction,
        *,
        name: str | None = None,
        helper: bool = False,
        cache_inputs: Inputs = None,
    ) -> Rule: ...

    @overload
    def __call__(
        self, *, name: str | None = None, helper: bool = False, cache_inputs: Inputs = None
    ) -> Callable[[RuleFunction], Rule]: ...

    def __call__(
        self,
        function: RuleFunction | None = None,
        *,
        name: str | None = None,
        helper: bool = False,
        cache_inputs: Inputs = None,
    ) -> Rule | Callable[[RuleFunction], Rule]:
        if function is None:
            return lambda decorated: self._rule_class(decorated, name, helper, cache_inputs)
        return self._rule_class(function, name, helper, cache_inputs)


tagging_rule = _Decorator(_TaggingFunction)
linking_rule = _Decorator(_LinkingFunction)
