"""Keeps a pure rule's votes on a set of documents, for as long as the votes that it read stay the same."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.documents.document import Links
from wiser_ext.rules.base import LinkingRule, Rule, name_of
from wiser_ext.rules.instance import ALL_RULES, Instance
from wiser_ext.sequences.spans import as_spans


class VoteCache:
    def __init__(self, context: object) -> None:
        """`context` stands for the documents, and for all else that every rule's votes depend on."""
        self._context = content_key(context)
        self._cache = Cache("votes")
        self._digests: dict[str, str] = {}

    def restore(self, rule: Rule, key: str, instances: Sequence[Instance]) -> bool:
        """Gives the instances the rule's votes, if they are stored and still hold."""
        if (entry := self._cache.get_decoded(content_key(key, self._context), _header_and_body)) is None:
            return False
        read, body = entry
        if read != self._digests_of(read, instances, name_of(rule)):
            return False
        name, is_link = name_of(rule), isinstance(rule, LinkingRule)
        for instance, votes in zip(instances, json.loads(body), strict=True):
            instance._add_votes(name, Links(*votes) if is_link else as_spans(votes))
        self._digests[name] = hashlib.sha256(body).hexdigest()
        return True

    def store(self, rule: Rule, key: str, instances: Sequence[Instance]) -> None:
        read = set().union(*(instance._rules_read for instance in instances))
        header = json.dumps(self._digests_of(read, instances, name_of(rule))).encode()
        body = _serialised(name_of(rule), instances)
        self._digests[name_of(rule)] = hashlib.sha256(body).hexdigest()
        self._cache.put(content_key(key, self._context), header + b"\n" + body)

    def _digests_of(self, rules: Iterable[str], instances: Sequence[Instance], reader: str) -> dict[str, Any]:
        def digest(name: str) -> Any:
            if name in known and name not in self._digests:
                instances[0]._run_deferred([name])
                self._digests[name] = hashlib.sha256(_serialised(name, instances)).hexdigest()
            return name in known and self._digests[name]

        known = {
            name
            for instance in instances
            if rules
            for name in (*instance._tag_votes, *instance._link_votes, *instance._deferred)
        } - {reader}
        return {
            name: [[other, digest(other)] for other in sorted(known)] if name == ALL_RULES else digest(name)
            for name in sorted(rules)
        }


def _serialised(name: str, instances: Sequence[Instance]) -> bytes:
    def votes_of(instance: Instance) -> object:
        if name in instance._tag_votes:
            return instance._tag_votes[name] + instance._covered_votes.get(name, [])
        return instance._link_votes.get(name)

    return json.dumps(list(map(votes_of, instances))).encode()


def _header_and_body(entry: bytes) -> tuple[Any, bytes]:
    header, _, body = entry.partition(b"\n")
    return json.loads(header), body
