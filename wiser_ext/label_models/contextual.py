"""The name `contextual_hmm`, which configs and stored label models hold."""

from typing import Any

from pydantic import validate_call

from wiser_ext.label_models.adaptive import AdaptiveHMM
from wiser_ext.label_models.base import Inference, LabelModel
from wiser_ext.label_models.votes.dense import Votes
from wiser_ext.label_models.votes.shards import VoteShards
from wiser_ext.sequences.chain import Ints


@LabelModel.register("contextual_hmm")
class ContextualHMM(AdaptiveHMM):
    """The adaptive HMM under another name. A stored one still ignores the rules that it was fitted without.

    Args:
        model_name: Has no effect.
        trusted_rules: Rules whose votes overrule all others, such as people's labels.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> ContextualHMM().fit(documents).junk_rules
        []
    """

    search_grid = {}  # noqa: RUF012

    @validate_call
    def __init__(self, model_name: str | None = None, trusted_rules: list[str] | None = None) -> None:
        super().__init__(trusted_rules=trusted_rules)
        self.junk_rules: list[str] = []

    def learn_from_shards(self, shards: VoteShards) -> None:
        self.junk_rules = []
        super().learn_from_shards(shards)

    def infer(self, votes: Votes) -> Inference:
        return super().infer(votes.without(self.junk_rules))

    def _best_path(self, votes: Votes) -> Ints:
        return super()._best_path(votes.without(self.junk_rules))

    def state(self) -> dict[str, Any]:
        return {"junk_rules": self.junk_rules, "votes": super().state()}

    def set_state(self, state: dict[str, Any]) -> None:
        self.junk_rules = list(map(str, state["junk_rules"]))
        super().set_state(state["votes"])
