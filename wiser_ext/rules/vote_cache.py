"""Keeps each rule's votes on a set of documents, for as long as nothing that it read has changed."""

import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.spans import as_spans
from wiser_ext.core.watching import file_stamp, noting_reads
from wiser_ext.data.document import Links
from wiser_ext.rules.base import LinkingRule, Rule, name_of
from wiser_ext.rules.instance import ALL_RULES, Instance


class VoteCache:
    """`files` are those that any rule has read so far: a shared helper may open its file only once."""

    def __init__(self, instances: Sequence[Instance], files: set[str]) -> None:
        self._instances = instances
        self._files = files
        self._cache = Cache("votes")
        self._digests: dict[str, str] = {}
        self._stamp = functools.cache(file_stamp)
        # By rule: a digest of its key and of all that it read.
        self.origins: dict[str, str] = {}

    def restore(self, rule: Rule, key: str | None) -> bool:
        """Gives the instances the rule's votes, if they are stored and still hold."""
        if key is None or (entry := self._cache.get_decoded(key, _sources_and_votes)) is None:
            return False
        sources, body = entry
        if sources != self._sources(sources["rules"], sources["files"]):
            return False
        self._files.update(sources["files"])
        name, is_link = name_of(rule), isinstance(rule, LinkingRule)
        for instance, votes in zip(self._instances, json.loads(body), strict=True):
            instance._add_votes(name, Links(*votes) if is_link else as_spans(votes))
        self._digests[name] = hashlib.sha256(body).hexdigest()
        self.origins[name] = content_key(key, sources)
        return True

    @contextmanager
    def storing(self, rule: Rule, key: str | None) -> Iterator[None]:
        """Stores the votes that the rule casts in the block, with the rules and files that it read."""
        for instance in self._instances:
            instance._rules_read.clear()
        with noting_reads(self._files):
            yield
        if key is not None:
            rules = set().union(*(instance._rules_read for instance in self._instances))
            sources = self._sources(rules, self._files, before=name_of(rule))
            self._cache.put(key, json.dumps(sources).encode() + b"\n" + self._serialised(name_of(rule)))
            self.origins[name_of(rule)] = content_key(key, sources)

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
                for name in sorted(rules)
            },
            "files": {file: self._stamp(file) for file in sorted(files)},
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


def _sources_and_votes(entry: bytes) -> tuple[Any, bytes]:
    header, _, body = entry.partition(b"\n")
    return json.loads(header), body
