"""What every kind of model offers: an archive, an exported folder, or rules with their label model."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wiser_ext.answers.located import Located
from wiser_ext.answers.overlay import add_unanswered, cut_for_answers, with_verdict_laid_over
from wiser_ext.core.errors import WiserError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.scratch import Scratch
from wiser_ext.documents.document import Document
from wiser_ext.documents.document_list import DocumentList
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.readers import DatasetReader
from wiser_ext.documents.renaming import with_renamed_predictions
from wiser_ext.documents.tagger_inputs.examples import Example, cut_examples
from wiser_ext.documents.terms.concepts import Concepts
from wiser_ext.documents.terms.linking import with_ids
from wiser_ext.documents.tokens.languages import ENGLISH
from wiser_ext.documents.tokens.tokenizers import as_documents
from wiser_ext.documents.values.declared import ValueTypes
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.learner.structure.model import VECTORS_AT_ONCE, Structure
from wiser_ext.rules.stored import python_rules
from wiser_ext.sequences.chain import Chain
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.posterior import Posterior
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.taggers.inference.given_spans import cut_for_mentions, given_mentions, with_mentions
from wiser_ext.taggers.inference.labeller import Labeller

DOCUMENTS_AT_ONCE = 1000
_MARGINALS_AT_ONCE = 8_000_000  # A tagger that reads votes gets a number for each token and tag.


class Tagged(NamedTuple):
    """One example's result."""

    spans: list[Span]
    confidences: list[float]
    posterior: Posterior | None
    vectors: np.ndarray | None = None  # (T, width) what the tags were scored from, if that was asked for.


class BaseTagger:
    tag_set: TagSet
    is_calibrated = True  # Whether its posterior may be drawn from, as a bare label model's may not.
    keeps_all_pairs = True  # Without them, a posterior is quicker, and as exact for tokens and spans.
    is_quick = False  # Whether tagging again takes less time than keeping finished shards.

    def __init__(self, reader: DatasetReader) -> None:
        self.reader = reader
        self.files: list[Path] = []  # That it was loaded from.
        self.concepts = Concepts()
        self.value_types = ValueTypes()
        self.labeller: Labeller | None = None  # If the model reads votes.
        self.structure: Structure | None = None  # It adds inner spans, attributes and relations.
        self.keeps_spans = False  # Whether a document's own spans take the place of those that it finds.
        self.answers = Located()  # Those of its task. They stand in whatever it gives.
        self.scratch: Scratch | None = None  # Its folder, if it was fitted just now.
        self.held_out: Callable[[], HeldOut] = HeldOut  # Reads what it made of answers that it had not seen.

    def tag(self, text: str) -> Document:
        """Tokenises and tags one text."""
        return self.predict([text])[0]

    def predict(self, documents: Sequence[Document | str], marginals: bool = False) -> list[Document]:
        """Copies of the documents with predicted spans and their confidences. Gold plays no part."""
        if self.answers:
            documents = cut_for_answers(as_documents(documents, self.reader.tokenizer), self.answers)
        predict = self._predict_on_given_spans if self.keeps_spans else self._predict
        tagged = predict(documents, marginals)
        tagged = [with_renamed_predictions(document, self.answers.new_names) for document in tagged]
        if self.answers:
            tagged = list(map(with_verdict_laid_over, self.answers.settled(tagged)))
        language = getattr(self.reader.tokenizer, "language", ENGLISH)
        return DocumentList(self.value_types.with_values(with_ids(tagged, self.concepts), language))

    def _predict(self, documents: Sequence[Document | str], marginals: bool) -> list[Document]:
        """What the model itself makes of the documents."""
        given = as_documents(documents, self.reader.tokenizer)
        given = self.labeller.rules.split(given) if self.labeller else given
        if self.structure is None:
            groups = by_tokens(given, _MARGINALS_AT_ONCE // len(self.tag_set))
            return [item.sentence for group in groups for item in self._evidence(group, marginals, False)]
        structured = itertools.chain.from_iterable(
            self._with_structure(self.evidence(group, marginals))
            for group in by_tokens(given, VECTORS_AT_ONCE)
        )
        return [
            tagged.replace(tag_votes=document.tag_votes, link_votes=document.link_votes)
            for tagged, document in zip(structured, given, strict=True)
        ]

    def _predict_on_given_spans(self, documents: Sequence[Document | str], marginals: bool) -> list[Document]:
        if marginals:
            raise WiserError("Given spans have no probabilities. Leave out --marginals or --given-spans.")
        structure, labeller = self.structure, self.labeller
        results = []
        for group in by_tokens(as_documents(documents, self.reader.tokenizer), VECTORS_AT_ONCE):
            mentions = list(map(given_mentions, group))
            given = list(map(cut_for_mentions, group))
            evidence = list(map(Evidence, given))
            reads_votes = structure and labeller and labeller.rules.voting and python_rules(structure.rules)
            if structure and (structure.width or reads_votes):
                given = labeller.rules.split(given) if labeller else given
                evidence = self.evidence(given)
            evidence = [
                Evidence(with_mentions(item.sentence, own_mentions), item.vectors)
                for item, own_mentions in zip(evidence, mentions, strict=True)
            ]
            results += [
                tagged.replace(tag_votes=document.tag_votes, link_votes=document.link_votes, posterior=None)
                for tagged, document in zip(self._with_structure(evidence, False), given, strict=True)
            ]
        return results

    def _with_structure(self, evidence: list[Evidence], adds_spans: bool = True) -> list[Document]:
        if self.structure is None:
            return [item.sentence for item in evidence]
        return self.structure.annotate(evidence, adds_spans)

    def evidence(self, documents: list[Document], marginals: bool = False) -> list[Evidence]:
        """What a `Structure` reads: each document with its chain's spans, and the model's word vectors."""
        return self._evidence(documents, marginals, True)

    def _evidence(self, given: list[Document], marginals: bool, with_vectors: bool) -> list[Evidence]:
        unlabelled = [document.replace(spans=None) for document in given]
        voted = self.labeller.label(unlabelled) if self.labeller else unlabelled
        parts = [_examples_in(document, self.reader, self.labeller) for document in voted]
        examples = [example for part in parts for example in part]
        in_order = iter(self._tag_examples(examples, marginals, with_vectors))
        evidence = []
        for document, with_votes, part in zip(given, voted, parts, strict=True):
            results = [(example.start, next(in_order)) for example in part]
            tagged = self._annotated(document, results, marginals)
            vectors = [result.vectors for _, result in results if result.vectors is not None]
            if with_vectors:
                tagged = tagged.replace(tag_votes=with_votes.tag_votes, link_votes=with_votes.link_votes)
            evidence.append(Evidence(tagged, np.concatenate(vectors) if vectors else None))
        return evidence

    def examples_of(self, documents: Iterable[Document]) -> Iterator[list[Example]]:
        """For each document, with its gold, and with the rules' votes if the model reads them."""
        return examples_to_tag(documents, self.reader, self.labeller)

    def evaluate(self, documents: Iterable[Document], strict: bool) -> dict[str, float]:
        """On documents with gold, less what was answered in its task. Empty if nothing is left."""
        if strict:
            raise WiserError("--strict needs a model.tar.gz, or the folder of a training run.")
        scorer = SpanScorer()
        for group in in_groups(documents, DOCUMENTS_AT_ONCE):
            for document in self.predict(group):
                add_unanswered(scorer, document)
        return scorer.metrics()

    def transformer_and_tokenizer(self) -> tuple[Any, Any] | None:
        """In torch, if it has one."""
        return None

    def _tag_examples(self, examples: list[Example], marginals: bool, with_vectors: bool) -> list[Tagged]:
        raise NotImplementedError

    def _annotated(self, document: Document, parts: list[tuple[int, Tagged]], marginals: bool) -> Document:
        posteriors = [part.posterior for _, part in parts if part.posterior is not None]
        return document.replace(
            predicted_spans=[
                Span(first + start, first + end, label)
                for first, part in parts
                for start, end, label in part.spans
            ],
            predicted_confidences=[confidence for _, part in parts for confidence in part.confidences],
            posterior=Posterior.joined(self.tag_set.tags, posteriors) if marginals else None,
        )


def examples_to_tag(
    documents: Iterable[Document], reader: DatasetReader, labeller: Labeller | None
) -> Iterator[list[Example]]:
    """Training scores a tagger on these too, so that one file has one score."""
    for group in in_groups(documents, DOCUMENTS_AT_ONCE):
        for document in labeller.label(group) if labeller else group:
            yield _examples_in(document, reader, labeller)


def _examples_in(document: Document, reader: DatasetReader, labeller: Labeller | None) -> list[Example]:
    return list(cut_examples(document, reader.split_sentences, False, document if labeller else None))


def unanswered_examples(
    documents: Sequence[Document], reader: DatasetReader, labeller: Labeller | None, answers: Located
) -> Iterator[Example]:
    """The examples to score on. Those that an answer touches were trained on, and are left out."""
    settled = answers.settled(labeller.rules.split(documents) if labeller else documents)
    for document, examples in zip(settled, examples_to_tag(settled, reader, labeller), strict=True):
        verdict = document.verdict or Verdict()
        for example in examples:
            if not verdict.ranges_touching(example.start, example.start + len(example)):
                yield example


def tagged_by(chain: Chain, tag_set: TagSet, marginals: bool = True) -> list[Tagged]:
    """For each sequence of the chain. It has a posterior only if `marginals` are asked for."""
    decoded = Decoded(tag_set, chain.viterbi(), chain.offsets)
    posteriors = decoded.posteriors(chain) if marginals else itertools.repeat(None)
    return list(map(Tagged, decoded.spans(), decoded.confidences(chain), posteriors))
