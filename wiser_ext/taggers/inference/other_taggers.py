"""Models that are no archive: a folder of `wiser label`, and one that was exported for transformers."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wiser_ext.core.cache import filling
from wiser_ext.core.config.earlier_formats import stored_reader
from wiser_ext.core.errors import WiserError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.storage import read_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.encoders.service import Encoder
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tokens.tokenizers import as_documents
from wiser_ext.label_models.inference import Keep
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import LEARNER_FILE, Learner
from wiser_ext.learner.structure.model import STRUCTURE_FILE, VECTORS_AT_ONCE, Structure
from wiser_ext.posteriors.stored_file_votes import StoredFileVotes
from wiser_ext.posteriors.structure import KeptVectors, evidence_of_documents
from wiser_ext.rules.stored import RULES_FILE
from wiser_ext.sequences.chain import Chain, offsets_of
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.archives.layout import with_paths_in
from wiser_ext.taggers.inference.base import BaseTagger, Tagged, tagged_by
from wiser_ext.taggers.inference.labeller import Labeller
from wiser_ext.tasks.run import FILE_VOTES, Run

READER_FILE = "wiser_reader.json"
_SCORES_AT_ONCE = 4_000_000


class RuleTagger(BaseTagger):
    def __init__(self, folder: Path, trust_rules: bool) -> None:
        if not (folder / RULES_FILE).exists():
            raise WiserError(
                f"{folder} is from a release that did not keep its rules there. Run `wiser label` again."
            )
        config = next(filter(None, (Run(place).config for place in (folder, folder.parent))), {})
        super().__init__(build_reader(stored_reader(config.get("dataset_reader", {})), "dataset_reader"))
        self._labeller, self._name = Labeller(folder, trust_rules), folder
        self.labeller = self._labeller
        self._learner = Learner.load(folder / LEARNER_FILE) if (folder / LEARNER_FILE).exists() else None
        self._file_votes = StoredFileVotes(self._labeller.model.files, folder / FILE_VOTES)
        self.tag_set = (self._learner or self._labeller.model).tag_set
        self.is_calibrated = self._learner is not None
        if (folder / STRUCTURE_FILE).exists():
            self.structure = Structure.load(folder / STRUCTURE_FILE, self._labeller.rules.rules)

    def transformer_and_tokenizer(self) -> tuple[Any, Any] | None:
        encoder = self._learner and self._learner.encoder
        return (encoder.model, encoder.config_and_tokenizer[1]) if encoder else None

    def _predict(self, documents: Sequence[Document | str], marginals: bool) -> list[Document]:
        given = as_documents(documents, self.reader.tokenizer)
        if self.structure is None:
            labelled = self._chain(given, marginals, self._learner)
        else:
            labelled = []
            for group in by_tokens(given, VECTORS_AT_ONCE):
                labelled += self._with_structure(self.evidence(group, marginals))
        return [
            tagged.replace(
                tag_votes=document.tag_votes,
                link_votes=document.link_votes,
                posterior=tagged.posterior if marginals else None,
            )
            for tagged, document in zip(labelled, given, strict=True)
        ]

    def evidence(self, documents: list[Document], marginals: bool = False) -> list[Evidence]:
        """What a `Structure` reads: each document with its chain's spans, and the encoder's vectors."""
        learner = self._learner
        encoder = None
        if learner is not None and self.structure is not None and self.structure.width:
            encoder = KeptVectors.of(learner.encoder)
            learner = dataclasses.replace(learner, encoder=encoder)
        labelled = self._chain(documents, marginals, learner)
        with on_device(-1), filling(False):
            return evidence_of_documents(labelled, encoder)

    def _with_structure(self, evidence: list[Evidence], adds_spans: bool = True) -> list[Document]:
        if self.structure is None:
            return super()._with_structure(evidence)
        with self._labeller.rules.running():
            return self.structure.annotate(evidence, adds_spans, obeys_answers=True)

    def _chain(self, given: list[Document], marginals: bool, learner: Learner | None) -> list[Document]:
        """The documents with their votes and verdicts, and with the spans of the label model or learner."""
        voted = given
        if self._labeller.model.files:
            voted = self._file_votes.added_to(self._labeller.rules.split(given))
        for rule in self._labeller.rules.model_voters:
            if not all(rule in document.tag_votes for document in voted):
                raise WiserError(
                    f"The labels in {self._name} come from the model '{rule}' too, which votes only in "
                    "training. To tag new text, train a tagger."
                )
        keep: Keep = ("pairs" if self.keeps_all_pairs else "tokens") if marginals else "spans"
        labelled = self._labeller.label(voted, keep if learner is None else "spans")
        if any(one.tokens and one.predicted_spans is None for one in labelled):
            raise WiserError(
                f"{self._name} was labelled from stored votes, so it can tag only records that have votes."
            )
        if learner is not None:
            with on_device(-1), filling(False):
                labelled = learner.label(self.answers.settled(labelled), keep)
        return [
            document.replace(predicted_spans=[]) if document.predicted_spans is None else document
            for document in labelled
        ]


class HuggingFaceTagger(BaseTagger):
    def __init__(self, folder: Path) -> None:
        section = read_json(folder / READER_FILE) if (folder / READER_FILE).exists() else {}
        super().__init__(build_reader(with_paths_in(stored_reader(section), folder), "dataset_reader"))
        self._encoder = Encoder(str(folder), first_piece_only=True, is_tagger=True)
        names = self._encoder.model.config.id2label
        # In its own order, which may have any scheme, with O first.
        self._order = sorted(names, key=lambda index: names[index] != "O")
        self.tag_set = TagSet.of_tags([names[index] for index in self._order])

    def transformer_and_tokenizer(self) -> tuple[Any, Any] | None:
        return self._encoder.model, self._encoder.config_and_tokenizer[1]

    def _tag_examples(self, examples: list[Example], marginals: bool, with_vectors: bool) -> list[Tagged]:
        size = len(self.tag_set)
        tagged: list[Tagged] = []
        for group in in_groups(examples, _SCORES_AT_ONCE // size, len):
            sentences = [example.tokens for example in group]
            logits = np.concatenate(self._encoder.encode(sentences, "cpu", stores=False))
            scores = logits[:, 0, self._order].astype(float)
            offsets = offsets_of(list(map(len, group)))
            chain = Chain(scores, np.zeros((1, size, size)), np.zeros(len(scores), np.int64), offsets)
            tagged += tagged_by(chain, self.tag_set, marginals)
        return tagged
