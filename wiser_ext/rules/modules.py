"""Finds the rules in a user's module."""

import importlib.util
import inspect
import logging
import sys
import traceback
import types
from collections import UserDict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wiser_ext.core.config.registry import importing_from
from wiser_ext.core.errors import RuleError, WiserError, abridge, suggest
from wiser_ext.core.file_reads import watch_opened_files
from wiser_ext.core.paths import absolute, expand_path
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule, name_of
from wiser_ext.rules.projects import ModuleSource, Project
from wiser_ext.rules.structure import AttributeRule, RelationRule, StructureRule

logger = logging.getLogger(__name__)


def load_rules(sources: Iterable[str | ModuleSource | Rule]) -> list[Rule]:
    """Each source is a rule, the path of a Python file, or a dotted module name."""
    rules: list[Rule] = []
    projects: dict[tuple[Path, ...], Project] = {}
    for source in [sources] if isinstance(sources, str | Rule) else sources:
        if isinstance(source, Rule):
            rules.append(source)
        else:
            rules += _load_module(
                source if isinstance(source, ModuleSource) else _locate(str(source)), projects
            )
    seen = set()
    for rule in rules:
        if not isinstance(rule, TaggingRule | LinkingRule | AttributeRule | RelationRule):
            raise RuleError(
                f"{abridge(rule)} is not a rule. List instances of TaggingRule, LinkingRule, AttributeRule "
                "or RelationRule."
            )
        if isinstance(rule, StructureRule) and type(rule).fit is not Rule.fit:
            raise RuleError(
                f"The rule '{name_of(rule)}' has a fit method, which attribute and relation rules cannot "
                "have. Do that work in its constructor."
            )
        if name_of(rule) in seen:
            raise RuleError(
                f"Two rules are named '{name_of(rule)}'. Give one another name, as in name='...'."
            )
        seen.add(name_of(rule))
    return rules


def module_text(source: str) -> str:
    return _locate(source)[0].read_text(encoding="utf-8", errors="replace")


def _locate(source: str) -> ModuleSource:
    if source.endswith(".py") or "/" in source:
        path = expand_path(source if source.endswith(".py") else f"{source}.py")
        if path.is_file():
            return ModuleSource(path, path.parent, path.stem)
    else:
        path = expand_path(source.replace(".", "/") + ".py")
        if path.is_file():
            return ModuleSource(path, path.parents[source.count(".")], source)
        try:
            with importing_from(Path.cwd()):
                spec = importlib.util.find_spec(source)
        except (ImportError, ValueError):
            spec = None
        if spec is not None and spec.origin is not None and spec.origin.endswith(".py"):
            is_package = spec.submodule_search_locations is not None
            return ModuleSource(Path(spec.origin), Path.cwd(), f"{source}.__init__" if is_package else source)
    neighbours = [file.stem for file in expand_path(path.parent).glob("[!_]*.py")]
    raise RuleError(
        f"The rule module '{source}' was not found. Give a path such as my_rules.py, or a dotted name. "
        + (suggest(path.stem, neighbours) if neighbours else "")
    )


def _load_module(source: ModuleSource, projects: dict[tuple[Path, ...], Project]) -> list[Rule]:
    """Runs the file afresh, so that an edit counts at once, also in a notebook."""
    path, import_root, name = source
    watch_opened_files()
    folders = import_root.resolve(), path.parent.resolve(), Path.cwd()
    project = projects.setdefault(folders, Project(*folders))
    project.sources.append(ModuleSource(absolute(path), absolute(import_root), name))
    module = types.ModuleType(f"_wiser_rules_{name.replace('.', '_')}")
    module.__file__ = str(path.absolute())
    module.__package__ = name.rpartition(".")[0]
    sys.modules[module.__name__] = project.modules[module.__name__] = module
    namespace = _Namespace(vars(module))
    with project.entered():
        try:
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module), namespace)
        except (Exception, SystemExit) as error:
            raise RuleError(f"The rule module {path} cannot be loaded. {describe(error)}") from error
        rules = _rules_in(module)
    for rule in filter(lambda rule: isinstance(rule, Rule), rules):
        vars(rule).setdefault("_project", project)
    if "RULES" not in namespace:
        for variable, lost in namespace.replaced:
            if not any(lost is rule for rule in rules):
                logger.warning(
                    "The rule '%s' does not run, since %s gives its variable '%s' another value. "
                    "Give each rule a variable of its own, or put them in a list.",
                    name_of(lost),
                    path,
                    variable,
                )
    return rules


class _Namespace(UserDict[str, Any]):
    """A module's variables, which notes each rule that an assignment pushes out."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.data = variables
        self.replaced: list[tuple[str, Rule]] = []

    def __setitem__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            held = self.data.get(name)
            items = held if isinstance(held, list | tuple) else [held]
            self.replaced += [(name, item) for item in items if isinstance(item, Rule)]
        self.data[name] = value


def _rules_in(module: types.ModuleType) -> list[Rule]:
    """The list `RULES`, or else each rule object and each rule class without one, in the module's order."""
    members = vars(module)
    if "RULES" in members:
        if not isinstance(members["RULES"], list | tuple):
            raise RuleError(f"RULES in {module.__file__} should be a list of rules.")
        return [_instantiate(rule, module) if _is_rule_class(rule) else rule for rule in members["RULES"]]
    public = [value for name, value in members.items() if not name.startswith("_")]
    flat = [item for value in public for item in (value if isinstance(value, list | tuple) else [value])]
    candidates = {id(item): item for item in flat if isinstance(item, Rule) or _is_rule_class(item)}.values()
    in_use = {type(item) for item in candidates}
    rules = [
        item if isinstance(item, Rule) else _instantiate(item, module)
        for item in candidates
        if isinstance(item, Rule) or (item not in in_use and _is_finished_in(item, module))
    ]
    if not rules:
        raise RuleError(f"{module.__file__} holds no rules. Define some, or list them in RULES.")
    return rules


def _is_rule_class(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, Rule)


def _is_finished_in(rule_class: type[Rule], module: types.ModuleType) -> bool:
    """Whether the module defines the class as a rule, and not as a base for others."""
    votes = rule_class.apply_instance is not Rule.apply_instance or "vote" in vars(rule_class)
    is_base = bool(rule_class.__subclasses__()) and (not votes or _needs_arguments(rule_class))
    return rule_class.__module__ == module.__name__ and not is_base


def _needs_arguments(rule_class: type[Rule]) -> bool:
    try:
        inspect.signature(rule_class).bind()
    except TypeError:
        return True
    return False


def _instantiate(rule_class: type[Rule], module: types.ModuleType) -> Rule:
    place = f"The rule class {rule_class.__name__} in {module.__file__}"
    if _needs_arguments(rule_class):
        raise RuleError(
            f"{place} needs arguments. Make an instance in the module, or list the rules in RULES."
        )
    try:
        return rule_class()
    except (Exception, SystemExit) as error:
        raise RuleError(f"{place} cannot be made. {describe(error)}") from error


def describe(error: BaseException) -> str:
    """An error from a user's code, with the last line of that code that ran."""
    message = str(error) if isinstance(error, WiserError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        message = f"it called sys.exit({'' if error.code is None else abridge(error.code)})"
    package = Path(__file__).parents[1]
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.endswith(".py") and not Path(frame.filename).is_relative_to(package)
    ]
    own_frames = [frame for frame in frames if frame.filename == frames[0].filename]
    return f"{message} ({own_frames[-1].filename}, line {own_frames[-1].lineno})" if frames else message
