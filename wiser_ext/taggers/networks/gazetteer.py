"""Tells a tagger which tokens are in a term list, so that it knows names that its training text lacks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn

from wiser_ext.core.config.bounds import BelowOne, Count
from wiser_ext.core.config.earlier_formats import earlier_asset
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.terms.ontologies import open_vocabulary
from wiser_ext.documents.terms.term_lists import read_terms
from wiser_ext.documents.terms.term_tags import SHORTEST_UNCASED, TermTags
from wiser_ext.taggers.networks.batch import Tensors
from wiser_ext.taggers.networks.embedders import TokenEmbedder

_ANY = "term"


@TokenEmbedder.register("gazetteer")
class Gazetteer(TokenEmbedder):
    """A vector for each token's BILUO tag in the longest matches of a list, which the archive then holds.

    In training, `dropout` hides the matches in that share of sequences, so the tagger learns to do without.
    """

    def __init__(
        self,
        terms: str | None = None,
        vocabulary: Literal["phenotypes", "diseases", "drugs"] | None = None,
        embedding_dim: Count = 16,
        dropout: BelowOne = 0.2,
        assets: Path | None = None,
    ) -> None:
        super().__init__()
        if (terms is None) == (vocabulary is None):
            raise ConfigError("give either 'terms', the path of a dictionary, or an open 'vocabulary'.")
        if earlier := earlier_asset(assets, "gazetteer-{}.json", terms, vocabulary):
            self._terms = read_json(earlier)
        elif assets is not None and terms is not None and Path(terms).is_relative_to(assets):
            self._terms = read_json(Path(terms))
        elif vocabulary is not None:
            self._terms = [
                (term, _ANY) for term in open_vocabulary(vocabulary) if len(term) >= SHORTEST_UNCASED
            ]
        else:
            self._terms = [(term.text, term.label or _ANY) for term in read_terms(terms or "")]
        self.term_tags = TermTags(self._terms)
        self._dropout = dropout
        self.embedding = nn.Embedding(len(self.term_tags.tag_set), embedding_dim)
        self.output_dim = embedding_dim

    def forward(self, indexed: Tensors, examples: Sequence[Example]) -> torch.Tensor:
        tags = nn.utils.rnn.pad_sequence(
            [self.tags_of(example.tokens) for example in examples], batch_first=True
        )
        if self.training:
            tags = tags * (torch.rand(len(tags), 1) >= self._dropout)
        return self.embedding(tags.to(self.embedding.weight.device))

    def tags_of(self, tokens: list[str]) -> torch.Tensor:
        return torch.from_numpy(self.term_tags.of(tokens))

    def archived(self, folder: Path) -> dict[str, Any]:
        write_json(folder / "terms.json", self.term_tags.terms, indent=None)
        return {"terms": folder / "terms.json", "vocabulary": None}
