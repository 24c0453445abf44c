"""Evaluates jsonnet configs and applies overrides, as AllenNLP does."""

import functools
import itertools
import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import _jsonnet

from wiser_ext.core import limits
from wiser_ext.core.errors import ConfigError, WiserError, suggest
from wiser_ext.core.paths import StrPath, data_root, find_file
from wiser_ext.core.text_files import read_text

Config = dict[str, Any]
Overrides = str | Mapping[str, Any] | None


_STRING_COMMENT_OR_BRACKET = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|(?://|#).*|[][(){}]""")


def load_config(source: StrPath | Mapping[str, Any], overrides: Overrides = None) -> Config:
    """The config in a jsonnet file or a dictionary, after `overrides`."""
    if isinstance(source, Mapping):
        config = _plain(source)
    else:
        path = find_file(source)
        config = _evaluate(path.as_posix(), read_text(path))
    for dotted_key, value in parsed_overrides(overrides).items():
        if dotted_key.startswith("dataset_reader.") and isinstance(config.get("dataset_reader"), str):
            config["dataset_reader"] = {"type": config["dataset_reader"]}
        _override(config, dotted_key, value)
    return config


def parsed_overrides(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, str):
        return _evaluate("--overrides", overrides) if overrides.strip() else {}
    return dict(_plain(dict(overrides or {})))


def map_strings(value: Any, change: Callable[[str, str], Any], key: str = "") -> Any:
    """A copy in which each string is `change(key, string)`."""
    if isinstance(value, dict):
        return {name: map_strings(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change, key) for item in value]
    return change(key, value) if isinstance(value, str) else value


def _plain(value: Any) -> Any:
    """A copy in JSON's types. Paths become strings."""
    try:
        return json.loads(json.dumps(value, default=os.fspath))
    except TypeError as error:
        raise ConfigError(
            f"A config holds only JSON values and paths ({error}). Name rules by their module."
        ) from None


def _evaluate(name: str, snippet: str) -> Config:
    # Python holds undecodable bytes as surrogates, which jsonnet cannot take.
    variables = {key: value for key, value in os.environ.items() if not _has_surrogate(key + value)}
    variables["WISER_DATA"] = str(data_root())
    _check_nesting(name, snippet)
    try:
        text, imported = _as_json(name, snippet, tuple(variables.items()))
        if any(_import(*place) != content for place, content in imported.items()):
            _as_json.cache_clear()
            text, _ = _as_json(name, snippet, tuple(variables.items()))
    except (RuntimeError, WiserError) as error:
        message = " ".join(str(error).split())
        fix = " Set it in the environment." if "undefined external variable" in message else ""
        raise ConfigError(f"not valid jsonnet: {message}.{fix}", name) from None
    config = json.loads(text)
    if not isinstance(config, dict):
        raise ConfigError("should be an object, in curly brackets.", name)
    return config


@functools.lru_cache(64)
def _as_json(name: str, snippet: str, variables: tuple[tuple[str, str], ...]) -> tuple[str, dict[Any, Any]]:
    """Gives the JSON, and the files that were imported. It is cached, since jsonnet takes 50 ms a file."""
    imported: dict[Any, Any] = {}
    text = _jsonnet.evaluate_snippet(
        name,
        snippet,
        ext_vars=dict(variables),
        import_callback=lambda *place: imported.setdefault(place, _import(*place)),
    )
    return text, imported


def _check_nesting(name: str, snippet: str) -> None:
    """jsonnet's parser would overflow its stack. Brackets in strings and comments do not count."""
    marks = (match[0] for match in _STRING_COMMENT_OR_BRACKET.finditer(snippet))
    depths = itertools.accumulate((mark in "{[(") - (mark in "}])") for mark in marks)
    if any(depth > limits.NESTING for depth in depths):
        raise ConfigError(f"it is nested over {limits.NESTING} levels deep. Check the file.", name)


def _has_surrogate(text: str) -> bool:
    return re.search("[\ud800-\udfff]", text) is not None


def _import(folder: str, name: str) -> tuple[str, bytes]:
    beside = Path(folder, name)
    path = beside if beside.exists() else find_file(name)
    return str(path), read_text(path).encode()


def _override(config: Config, dotted_key: str, value: Any) -> None:
    keys = dotted_key.split(".")
    node: Any = config
    for depth, key in enumerate(keys):
        is_last = depth == len(keys) - 1
        parent = ".".join(keys[:depth]) or "the config"
        slot: str | int = key
        if isinstance(node, list) and key.isdecimal() and int(key) < len(node):
            slot = int(key)
        elif not isinstance(node, dict):
            raise ConfigError(f"{parent} has no part '{key}'. Override {parent} as a whole.", dotted_key)
        elif key not in node and not is_last:
            raise ConfigError(f"{parent} has no key '{key}' to override. {suggest(key, node)}", dotted_key)
        if is_last:
            node[slot] = value
        else:
            node = node[slot]
