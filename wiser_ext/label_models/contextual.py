"""The label model that also reads the text. docs/contextual-hmm.md has its equations."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import validate_call

from wiser_ext.core.errors import ConfigError, DataError, WiserError
from wiser_ext.encoders.service import MINILM, Encoder
from wiser_ext.label_models.adaptive import AdaptiveHMM
from wiser_ext.label_models.base import Inference, LabelModel, ShardedLabelModel
from wiser_ext.label_models.confidence import Evidence
from wiser_ext.label_models.rule_support import find_junk
from wiser_ext.label_models.shards import VoteShards
from wiser_ext.label_models.text_classifier import FOLDS, Matrix, Sample, Text, TextClassifier
from wiser_ext.label_models.votes import Votes
from wiser_ext.sequences.chain import Ints
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.posterior import with_beginnings

logger = logging.getLogger(__name__)

_TOKENS_TO_READ = 250_000


@LabelModel.register("contextual_hmm")
class ContextualHMM(ShardedLabelModel):
    """The adaptive HMM with a second witness, the text. It sets junk rules aside, and says how sure it is.

    Args:
        model_name: The encoder: a folder, or a model's name on the Hugging Face hub.
        trusted_rules: Rules whose votes overrule all others, and which are never taken for junk.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> model = ContextualHMM().fit(documents)
        >>> model.junk_rules
        []
        >>> model.label(apply_rules(["rules.sample"], ["She takes aspirin."]))[0].predicted_spans
        [Span(start=2, end=3, label='Drug')]
    """

    scheme = "BIO"
    reads_text: ClassVar[bool] = True

    @validate_call
    def __init__(self, model_name: str = MINILM, trusted_rules: list[str] | None = None) -> None:
        self.model_name, self.trusted_rules = model_name, trusted_rules or []
        self.junk_rules: list[str] = []
        self._encoder, self._voter = Encoder(model_name), AdaptiveHMM(trusted_rules=trusted_rules)
        self._classifier = TextClassifier(np.zeros((FOLDS, 0, 0), np.float32))

    def learn_from_shards(self, shards: VoteShards) -> None:
        votes = shards.sample(_TOKENS_TO_READ)
        with self._reading(votes) as text:
            sample = Sample.of(text)
        self.junk_rules = find_junk(votes, text, sample, self.trusted_rules, self._voter.promote_links)
        for rule in self.junk_rules:
            logger.warning(
                "The rule '%s' looks like junk, and is not counted: the words that it alone marks do not "
                "read "
                "like those that other rules mark. Mend or remove it, or list it in "
                "label_model.trusted_rules.",
                rule,
            )
        self._voter.fit(shards.changed(partial(Votes.without, rules=self.junk_rules)))
        tags = self._voter.chain(votes.without(self.junk_rules)).viterbi()
        self._classifier = TextClassifier.fit(text, sample, tags, votes.num_tags)

    def infer(self, votes: Votes) -> Inference:
        evidence = self.evidence(votes)
        cuts = self._voter.cuts(evidence.votes)
        _, unary, pairwise = self._voter.overruled(evidence.chain(), evidence.votes).marginals()
        return Inference(*with_beginnings(unary, pairwise, cuts), self._voter.in_bio(evidence.path, cuts))

    def evidence(self, votes: Votes) -> Evidence:
        kept = votes.without(self.junk_rules)
        path = self._voter.chain(kept).viterbi()
        spans = Decoded(self.tag_set, self._voter.in_bio(path, self._voter.cuts(kept)), votes.offsets)
        with self._reading(votes) as text:
            by_text = self._classifier.probabilities(text)
        return Evidence(
            kept, path, spans.starts, spans.ends, by_text, text.is_abbreviation, text.is_long_word
        )

    def best_path(self, votes: Votes) -> Ints:
        return self._voter.best_path(votes.without(self.junk_rules))

    def text_probabilities(self, votes: Votes) -> Matrix:
        """(T, K) each token's IO tag by the text alone."""
        with self._reading(votes) as text:
            return self._classifier.probabilities(text)

    hide = AdaptiveHMM.hide

    def state(self) -> dict[str, Any]:
        weights = self._classifier.weights.astype(str).astype(float)  # As few digits as give them back.
        return {"junk_rules": self.junk_rules, "votes": self._voter.state(), "text": weights.tolist()}

    def set_state(self, state: dict[str, Any]) -> None:
        self.junk_rules, self._voter.entity_types = list(map(str, state["junk_rules"])), self.entity_types
        self._voter.set_state(state["votes"])
        weights = np.array(state["text"], np.float32).reshape(FOLDS, -1, len(self.tag_set.as_io))
        self._classifier = TextClassifier(weights)

    @contextmanager
    def _reading(self, votes: Votes) -> Iterator[Text]:
        if votes.sentences is None:
            raise DataError(
                "contextual_hmm reads the text, and these votes have none. Use Votes.from_documents."
            )
        try:
            yield Text(votes.sentences, self._encoder)
        except (ConfigError, ImportError) as error:
            raise WiserError(
                f"contextual_hmm needs its encoder, and {getattr(error, 'problem', error)} "
                "To go on without it, use the label model adaptive_hmm, which needs no download."
            ) from error
