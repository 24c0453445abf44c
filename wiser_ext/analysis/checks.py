"""Faults in an experiment that make its scores mean less than they seem to."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from wiser_ext.analysis.leaks import mention_spellings, share_listed, spelling
from wiser_ext.documents.document import Document
from wiser_ext.rules import DictionaryMatcher, PhraseLinker, Rule
from wiser_ext.rules.base import name_of

# Large public vocabularies hold up to about half of the mentions that a training split lacks.
_SUSPICIOUS_SHARE = 0.8
_FEWEST_MENTIONS = 20
_MOST_HELD_OUT = 100_000
_DOCUMENTS_AT_ONCE = 1000

Splits = Mapping[str, Iterable[Document]]


def text_digests(documents: Iterable[Document]) -> list[tuple[str, str]]:
    """With each document's id. Case and spaces do not count."""
    return [
        (hashlib.sha256(f"{d.predicate} {spelling(d.text)}".encode(errors="replace")).hexdigest()[:16], d.id)
        for d in documents
        if d.tokens
    ]


def shared_documents(splits: Mapping[str, Iterable[tuple[str, str]]]) -> Iterator[str]:
    """From each split's `text_digests`. The training split's are only gone through, and never held."""
    held_out: dict[str, dict[str, str]] = {name: {} for name in splits if name != "train"}
    sizes = dict.fromkeys(held_out, 0)
    for name, ids in held_out.items():
        for digest, document_id in splits[name]:
            sizes[name] += 1
            if len(ids) < _MOST_HELD_OUT:
                ids[digest] = document_id
    wanted = {digest for ids in held_out.values() for digest in ids}
    texts = {"train": {digest: "" for digest, _ in splits["train"] if digest in wanted}, **held_out}
    for first, second in itertools.combinations(texts, 2):
        if shared := [document_id for text, document_id in texts[second].items() if text in texts[first]]:
            yield (
                f"{len(shared)} of the {sizes[second]} {second} documents are also in {first} (first: "
                f"'{shared[0]}'), which flatters the {second} score. Remove them from one."
            )


def leaking_dictionaries(rules: Sequence[Rule], splits: Splits) -> Iterator[str]:
    listed = [rule for rule in rules if isinstance(rule, DictionaryMatcher | PhraseLinker)]
    held_out = (document for name in splits if name != "train" for document in splits[name])
    if not listed or len(unseen := mention_spellings(held_out)) < _FEWEST_MENTIONS:
        return
    known, written, train = set[str](), set[str](), iter(splits["train"])
    while documents := list(itertools.islice(train, _DOCUMENTS_AT_ONCE)):
        known |= mention_spellings(documents) & unseen
        if not known:  # Without gold, a mention counts as seen if the training text has it.
            text = "\n".join(spelling(document.text) for document in documents)
            written |= {mention for mention in unseen - written if mention in text}
    unseen -= known or written
    if len(unseen) >= _FEWEST_MENTIONS:
        for rule in listed:
            if (share := share_listed(unseen, rule._terms.terms())) >= _SUSPICIOUS_SHARE:
                yield (
                    f"The dictionary of '{name_of(rule)}' holds {share:.0%} of the {len(unseen):,} gold "
                    "mentions "
                    "that only dev or test has. If it was made from their labels, leave it out: "
                    "new text will score lower."
                )
