"""Keeps each rule's votes on a set of documents, for as long as nothing that it read has changed."""

import functools
import hashlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.paths import cache_root
from wiser_ext.core.spans import Span
from wiser_ext.data.document import Links
from wiser_ext.rules.base import LinkingRule, Rule, name_of
from wiser_ext.rules.fingerprint import fingerprint, is_library_file
from wiser_ext.rules.instance import ALL_RULES, Instance

_LARGEST_HASHED_FILE = 2**26
# The files that the running rule has opened.
_recorders: list[set[str]] = []


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if (
        _recorders
        and event in ("open", "os.scandir", "os.listdir")
        and isinstance(arguments[0], str | os.PathLike)
    ):
        _recorders[-1].add(os.path.abspath(arguments[0]))  # noqa: PTH100 (resolving would raise more events)


sys.addaudithook(_on_audit)


class VoteCache:
    def __init__(self, instances: Sequence[Instance], context: object) -> None:
        self._instances = instances
        self._context = context
        self._cache = Cache("votes")
        self._digests: dict[str, str] = {}
        # Of all rules so far, since a helper that several share may open its file only for the first.
        self._files: set[str] = set()
        self._stamp = functools.cache(_file_stamp)

    def key(self, rule: Rule) -> str | None:
        own = fingerprint(rule) if rule.is_cacheable else None
        return own and content_key(own, self._context)

    def restore(self, rule: Rule, key: str | None) -> bool:
        """Gives the instances the rule's votes, if they are stored and still hold."""
        if key is None or (content := self._cache.get(key)) is None:
            return False
        header, _, body = bytes(content).partition(b"\n")
        sources = json.loads(header)
        if sources != self._sources(sources["rules"], sources["files"]):
            return False
        self._files.update(sources["files"])
        name, is_link = name_of(rule), isinstance(rule, LinkingRule)
        for instance, votes in zip(self._instances, json.loads(body), strict=True):
            instance._add_votes(name, Links(*votes) if is_link else list(map(Span._make, votes)))
        self._digests[name] = hashlib.sha256(body).hexdigest()
        return True

    @contextmanager
    def storing(self, rule: Rule, key: str | None) -> Iterator[None]:
        """Stores the votes that the rule casts in the block, with the rules and files that it read."""
        for instance in self._instances:
            instance._rules_read.clear()
        opened: set[str] = set()
        _recorders.append(opened)
        try:
            yield
        finally:
            _recorders.pop()
        ignored = (os.path.abspath(cache_root()), "/proc/", "/sys/", "/dev/")  # noqa: PTH100
        self._files.update(
            file for file in opened if not is_library_file(file) and not file.startswith(ignored)
        )
        if key is not None:
            rules = set().union(*(instance._rules_read for instance in self._instances))
            header = json.dumps(self._sources(rules, self._files, before=name_of(rule)))
            self._cache.put(key, header.encode() + b"\n" + self._serialised(name_of(rule)))

    def _sources(self, rules: Any, files: Any, before: str = "") -> dict[str, Any]:
        known = {
            name for instance in self._instances for name in (*instance._tag_votes, *instance._link_votes)
        }
        everything = (
            content_key([(name, self._digest(name)) for name in sorted(known - {before})])
            if ALL_RULES in rules
            else None
        )
        return {
            "rules": {
                name: everything if name == ALL_RULES else name in known and self._digest(name)
                for name in rules
            },
            "files": {file: self._stamp(Path(file)) for file in files},
        }

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            self._digests[name] = hashlib.sha256(self._serialised(name)).hexdigest()
        return self._digests[name]

    def _serialised(self, name: str) -> bytes:
        votes = [
            instance._tag_votes.get(name, instance._link_votes.get(name)) for instance in self._instances
        ]
        return json.dumps(votes).encode()


def _file_stamp(path: Path) -> Any:
    try:
        if path.is_dir():
            return sorted(entry.name for entry in path.iterdir())
        if path.stat().st_size > _LARGEST_HASHED_FILE:
            return [path.stat().st_size, path.stat().st_mtime_ns]
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return None
