"""A dictionary on BC5CDR's training text. It has real terms, and then random runs of the text's words."""

import random
from functools import partial
from typing import Any

from benchmarks.measure import Case, Contender, equal
from wiser_ext import DatasetReader, DictionaryMatcher, Document, Tokenizer, apply_rules, read_terms


def _inputs(size: int) -> tuple[list[Document], list[str]]:
    """Terms are of letters alone, since skweak finds others only where they are tokenised as the text is."""
    reader = DatasetReader.by_name("pubtator")(tokenizer=Tokenizer.by_name("spacy")())
    documents = reader.read("$WISER_DATA/bc5cdr/CDR_TrainingSet.PubTator.txt")
    real = [term.text for term in read_terms("$WISER_DATA/dictionaries/bc5cdr/dict_core.txt")]
    terms = [term for term in real if term.isascii() and term.replace(" ", "").isalpha()]
    words = sorted({token for document in documents for token in document.tokens if token.isalpha()})
    (chance := random.Random(0)).shuffle(terms)
    terms += [" ".join(chance.choices(words, k=chance.randint(2, 4))) for _ in range(size - len(terms))]
    return documents, terms[:size]


def _ours(size: int, is_build: bool) -> Contender:
    documents, terms = _inputs(size)

    def build() -> DictionaryMatcher:
        rule = DictionaryMatcher("terms", terms, i_label="Term")
        apply_rules([rule], documents[:1])  # Its table is made at its first use.
        return rule

    def spans(voted: list[Document]) -> list[Any]:
        return [[span[:2] for span in document.tag_votes["terms"]] for document in voted]

    if is_build:
        return Contender(build, lambda rule: spans(apply_rules([rule], documents)))
    return Contender(partial(apply_rules, [build()], documents), spans)


def _skweak(size: int, is_build: bool) -> Contender:
    import spacy
    from skweak.gazetteers import GazetteerAnnotator, Trie

    (documents, terms), vocab = _inputs(size), spacy.blank("en").vocab
    docs = [spacy.tokens.Doc(vocab, document.tokens) for document in documents]

    def build() -> Any:
        trie = Trie([term.split() for term in terms])
        return GazetteerAnnotator("terms", {"Term": trie}, additional_checks=False)

    def annotate(annotator: Any) -> list[Any]:
        return list(annotator.pipe(docs))

    def spans(voted: list[Any]) -> list[Any]:
        return [[(span.start, span.end) for span in doc.spans["terms"]] for doc in voted]

    if is_build:
        return Contender(build, lambda annotator: spans(annotate(annotator)))
    return Contender(partial(annotate, build()), spans)


CASES = [
    Case(
        f"Dictionary of {size:,} terms: {'building' if is_build else 'matching'}",
        partial(_ours, size, is_build),
        {"skweak's gazetteer": partial(_skweak, size, is_build)},
        equal,
        rounds=3 if is_build and size > 1000 else 7,
    )
    for size in (1000, 1_000_000)
    for is_build in (False, True)
]
