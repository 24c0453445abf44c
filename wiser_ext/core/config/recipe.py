"""Checks config sections against constructors' signatures, and builds the objects later.

Checking and building are apart so that every wrong key is found before any slow work.
"""

import functools
import inspect
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Union, get_args, get_origin, get_type_hints

import pydantic

from wiser_ext.core.config.registry import Configurable, Registrable
from wiser_ext.core.errors import ConfigError, abridge, suggest

T = TypeVar("T")

# Arguments that the caller of `build` provides: the first never appear in a config, the second may.
_HIDDEN = {"vocab", "assets"}
_INFERRED = {"input_size", "input_dim"}

# Keys and names of AllenNLP 0.8, in which the original WISER configs are written.
_REPLACED = {
    "iterator": "'data_loader', such as {batch_sampler: {type: 'bucket', batch_size: 32}}",
    "validation_iterator": "'validation_data_loader'",
    "bert-pretrained": "'pretrained_transformer_mismatched' with 'model_name'",
    "pretrained_model": "'model_name'",
    "embedder_to_indexer_map": "the same keys in 'token_embedders' as in the reader's 'token_indexers'",
    "allow_unmatched_keys": "the same keys in 'token_embedders' as in the reader's 'token_indexers'",
    "num_serialized_models_to_keep": "trainer.checkpointer.keep_most_recent_by_count",
    "top_layer_only": "'last_layer_only'",
}


@dataclass(frozen=True)
class Recipe(Generic[T]):
    """A checked config section. A constructor that asks for `Recipe[X]` builds the X itself."""

    cls: type[T]
    arguments: dict[str, Any]
    place: str = ""

    def build(self, **context: Any) -> T:
        """Builds the object. `context` fills arguments that the config left out, at any depth."""
        arguments = {}
        for name, (annotation, _) in _parameters(self.cls).items():
            if name in self.arguments:
                value = self.arguments[name]
                arguments[name] = value if _is_deferred(annotation) else _build_nested(value, context)
            elif name in context:
                arguments[name] = context[name]
        try:
            return self.cls(**arguments)
        except ConfigError as error:
            if not self.place or error.place.startswith(self.place):
                raise
            raise ConfigError(error.problem, _join(self.place, error.place)) from error


def realize(value: T | Recipe[T], **context: Any) -> T:
    """The object itself, whether it came from a config or from Python."""
    return value.build(**context) if isinstance(value, Recipe) else value


def check(cls: type[T], section: Any, place: str = "", shared_with: Iterable[str] = ()) -> Recipe[T]:
    """Checks `section` against `cls`, or against the registered subclass that its `type` names.

    `shared_with` lists keys of the section that belong to another class.
    """
    if issubclass(cls, Registrable) and isinstance(section, str):
        section = {"type": section}
    if not isinstance(section, Mapping):
        keys = ", ".join(name for name in _parameters(cls) if name not in _HIDDEN) or "type"
        raise ConfigError(f"expected an object (with keys such as {keys}), got {abridge(section)}.", place)
    given = {key: value for key, value in section.items() if key not in shared_with}
    chosen: type[T] = _choose_class(cls, given, place) if issubclass(cls, Registrable) else cls
    parameters = {name: spec for name, spec in _parameters(chosen).items() if name not in _HIDDEN}
    for key in given:
        if key not in parameters:
            problem = _replacement(key) or f"unknown key. {suggest(key, [*parameters, *shared_with])}"
            raise ConfigError(problem, _join(place, key))
    for name, (_, required) in parameters.items():
        if required and name not in given and name not in _INFERRED:
            raise ConfigError("this key is required. Add it.", _join(place, name))
    arguments = {key: _check_value(parameters[key][0], given[key], _join(place, key)) for key in given}
    return Recipe(chosen, arguments, place)


def _choose_class(kind: Any, section: dict[str, Any], place: str) -> Any:
    """Takes `type` out of the section, and gives the class that it names."""
    if "type" not in section and Registrable not in kind.__bases__:
        return kind
    name = section.pop("type", kind.default_type)
    if not isinstance(name, str):
        raise ConfigError(
            f"name a {kind.__name__}. {suggest('', kind.list_available())}", _join(place, "type")
        )
    try:
        return kind.by_name(name)
    except ConfigError as error:
        raise ConfigError(_replacement(name) or error.problem, _join(place, "type")) from None


def _replacement(name: str) -> str | None:
    return f"'{name}' is from AllenNLP 0.8. Use {_REPLACED[name]}." if name in _REPLACED else None


def _read_parameters(cls: type) -> dict[str, tuple[Any, bool]]:
    """Each argument's annotation, and whether it is required. `**kwargs` adds those of the base class."""
    arguments: dict[str, tuple[Any, bool]] = {}
    for owner in cls.__mro__:
        constructor = vars(owner).get("__init__")
        if not inspect.isfunction(constructor):
            continue
        if owner.__module__.startswith("torch."):
            break
        hints = get_type_hints(constructor, include_extras=True)
        parameters = list(inspect.signature(constructor).parameters.values())[1:]
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                required = parameter.default is parameter.empty
                arguments.setdefault(parameter.name, (hints.get(parameter.name, Any), required))
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
    return arguments


# Telling a file's format builds some twenty readers, for each file of a folder.
_parameters: Callable[[type], dict[str, tuple[Any, bool]]] = functools.lru_cache(1000)(_read_parameters)


def _check_value(annotation: Any, value: Any, place: str) -> Any:
    """Checks a value against an annotation. Each component in it becomes a `Recipe`."""
    if not _holds_component(annotation):
        return _check_plain(annotation, value, place)
    origin = get_origin(annotation)
    options = get_args(annotation)
    if origin is None:
        return check(annotation, value, place)
    if origin is Recipe:
        return check(options[0], value, place)
    if origin in (Union, types.UnionType):
        if (value is None and type(None) in options) or (isinstance(value, str) and str in options):
            return value
        return _check_value(next(filter(_holds_component, options)), value, place)
    if origin in (dict, Mapping):
        entries = _check_plain(dict[str, Any], value, place)
        return {key: _check_value(options[1], entry, _join(place, key)) for key, entry in entries.items()}
    items = _check_plain(list[Any], value, place)
    if origin is tuple:
        if len(items) != len(options):
            raise ConfigError(f"expected a list of {len(options)} items, got {abridge(value)}.", place)
    else:
        options = options * len(items)
    checked = [_check_value(options[index], item, _join(place, index)) for index, item in enumerate(items)]
    return tuple(checked) if origin is tuple else checked


def _check_plain(annotation: Any, value: Any, place: str) -> Any:
    is_union = get_origin(annotation) in (Union, types.UnionType)
    if isinstance(value, str) and is_union and str in get_args(annotation):
        return value  # Where a list is allowed too, pydantic may take a string for one of characters.
    # Not strict: an environment variable reaches the config as a string, also where a number is meant.
    adapter = pydantic.TypeAdapter(annotation, config=pydantic.ConfigDict(arbitrary_types_allowed=True))
    try:
        checked = adapter.validate_python(value)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].replace("Input should", "should")
        if first["type"] in ("sequence_str", "list_type"):
            problem = "should be a list, in square brackets"
        raise ConfigError(f"{problem}; got {abridge(value)}.", place) from None
    if isinstance(value, bool) and not isinstance(checked, bool):
        raise ConfigError(f"should be a number; got {str(value).lower()}.", place)
    return checked


def _holds_component(annotation: Any) -> bool:
    if get_origin(annotation) is None:
        return isinstance(annotation, type) and issubclass(annotation, Configurable)
    return any(map(_holds_component, get_args(annotation)))


def _is_deferred(annotation: Any) -> bool:
    """Whether the constructor asks for a recipe, and builds the object itself."""
    return get_origin(annotation) is Recipe or any(map(_is_deferred, get_args(annotation)))


def _build_nested(value: Any, context: dict[str, Any]) -> Any:
    if isinstance(value, Recipe):
        return value.build(**context)
    if isinstance(value, dict):
        return {key: _build_nested(entry, context) for key, entry in value.items()}
    if isinstance(value, Sequence) and type(value) in (list, tuple):
        items = [_build_nested(item, context) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value


def _join(place: str, key: str | int) -> str:
    return ".".join(str(part) for part in (place, key) if part != "")
