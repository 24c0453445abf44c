"""Links neighbours that a language model finds alike. torch is imported only when it has to run."""

import itertools

import numpy as np
from numpy.typing import NDArray

from wiser_ext.documents.encoders.service import MINILM, Encoder, Vectors
from wiser_ext.rules.base import LinkingRule, Rule
from wiser_ext.rules.built_in.encoded import EncoderRule
from wiser_ext.rules.instance import ABSTAIN, SAME, Instance


@Rule.register("similarity_link")
class SimilarityLinker(EncoderRule, LinkingRule):
    """Votes SAME between two neighbouring content words whose vectors in a transformer are alike.

    Args:
        name: The rule's name in tables and configs.
        model_name: A folder, or a model's name on the Hugging Face hub.
        threshold: The smallest cosine.
        helper: Cast no vote, and only let later rules read the output.

    Examples:
        >>> rule = SimilarityLinker("alike", threshold=0.1)
        >>> apply_rules([rule], ["the hard drive"])[0].link_votes[rule.name]
        Links(same=[2], diff=[])
    """

    def __init__(
        self,
        name: str,
        model_name: str = MINILM,
        threshold: float = 0.7,
        helper: bool = False,
    ) -> None:
        super().__init__(name, helper)
        self._encoder = Encoder(model_name)
        self._threshold = threshold

    def apply_instance(self, instance: Instance) -> list[int]:
        is_content = [not token.is_stop and not token.is_punct for token in instance.tokens]
        pairs = zip(self.cosines(instance)[1:], itertools.pairwise(is_content), strict=True)
        return [ABSTAIN] + [
            SAME if cosine >= self._threshold and all(pair) else ABSTAIN for cosine, pair in pairs
        ]

    def _settings(self) -> list[object]:
        return [self._encoder.identity(), self._threshold]

    def cosines(self, instance: Instance) -> NDArray[np.float32]:
        """(T,) of each token and the one before it, and -1 where a sentence starts."""
        return self._summary_of(instance)

    def _summary(self, instance: Instance, vectors: Vectors) -> NDArray[np.float32]:
        units = vectors.astype(np.float32)
        units /= np.maximum(np.linalg.norm(units, axis=1, keepdims=True), 1e-8)
        cosines = np.einsum("tw,tw->t", units, np.roll(units, 1, axis=0))
        cosines[[start for start, _ in instance.sentences]] = -1
        return cosines
