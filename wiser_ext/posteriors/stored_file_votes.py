"""The votes of labelled files on the training text, so that `predict` gives there what `label` does.

They stay in the folder of the labels, and go into no model that is shared.
"""

import itertools
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from wiser_ext.answers.letters import Letters
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, read_json, write_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import in_tokens
from wiser_ext.sequences.spans import Span, as_spans, without_overlaps

FORMAT = Format("wiser votes of files", 1)

# By a document's digest, its id and then the rule. The spans count letters.
_ByDocument = dict[str, dict[str, dict[str, list[Span]]]]


def store_file_votes(documents: Iterable[Document], rules: Collection[str], path: Path) -> None:
    votes: _ByDocument = {}
    for document in documents:
        if any(document.tag_votes.get(rule) for rule in rules):
            letters = Letters.of(document)
            votes.setdefault(letters.digest, {})[document.id] = {
                rule: [Span(letters.bounds[start], letters.bounds[end], label) for start, end, label in spans]
                for rule, spans in document.tag_votes.items()
                if rule in rules
            }
    write_json(path, FORMAT.stamp() | {"votes": votes}, indent=None)


class StoredFileVotes:
    def __init__(self, rules: Collection[str], path: Path) -> None:
        self._rules = rules
        self._votes: _ByDocument = {}
        if path.exists():
            content = read_json(path)
            FORMAT.verify(content, path)
            if not isinstance(content.get("votes"), dict):
                raise DataError(f"{path} is damaged. Run `wiser label` again.")
            self._votes = content["votes"]

    def added_to(self, documents: Sequence[Document]) -> list[Document]:
        """The files abstain on a document that the training text lacks."""
        return [
            document.replace(tag_votes=self._votes_on(document) | document.tag_votes)
            for document in documents
        ]

    def _votes_on(self, document: Document) -> dict[str, list[Span]]:
        letters = Letters.of(document)
        copies = self._votes.get(letters.digest, {})
        stored = copies.get(document.id) or next(iter(copies.values()), {})
        offsets = list(itertools.pairwise(letters.bounds))
        return {
            rule: without_overlaps(in_tokens(as_spans(stored.get(rule, [])), offsets)) for rule in self._rules
        }
