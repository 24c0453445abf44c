"""The default label model. docs/label-models.md has its equations."""

import dataclasses
import logging
from collections.abc import Collection
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, validate_call

from wiser_ext.core.config.bounds import Index, Probability
from wiser_ext.core.errors import ConfigError, WiserError, suggest
from wiser_ext.label_models import independence
from wiser_ext.label_models.base import Inference, LabelModel
from wiser_ext.label_models.conditional import Counts, OutputCounts, Tables, chain_by_pattern
from wiser_ext.label_models.initial_vote import InitialVote, Tally, pinned
from wiser_ext.label_models.move_chain import MoveChain
from wiser_ext.label_models.votes.dense import Votes, any_in_row, sum_scores
from wiser_ext.label_models.votes.shards import VoteShards
from wiser_ext.sequences.chain import Floats, Ints
from wiser_ext.sequences.posterior import continuing_in_bio, with_beginnings

logger = logging.getLogger(__name__)

# How much less likely the initial vote makes an entity where it has O, and O where it has an entity.
_INITIAL_VOTE_MISSES = 0.03
_INITIAL_VOTE_INVENTS = 1e-3
_CONVERGED_PER_TOKEN = 1e-6
_STEPS_WITH_LINKS = 3
# A fit that after so many steps has so many times the allowed misfit is given up.
_FIRST_LOOK, _FAR_TOO_LARGE = 6, 5
_INITIAL_VOTE_DECIDES = 20.0
_FEWEST_ENTITY_TOKENS = 100


@LabelModel.register("adaptive_hmm")
class AdaptiveHMM(LabelModel):
    """The default label model. It learns each rule's accuracy if the rules prove to err independently, and
    otherwise keeps near a weighted vote.

    Args:
        max_misfit: How much dependence between rules a free fit may leave unexplained.
        max_iterations: Of the free fit. 0 always keeps to the vote.
        promote_links: Let a linking rule that mostly links entities make ones that no rule votes for.
        split_adjacent: Keep neighbouring entities apart where one rule does.
        trusted_rules: Rules whose votes overrule all others, such as people's labels.

    Examples:
        >>> documents = apply_rules(["rules.sample"], read_documents("data/sample/train.txt"))
        >>> model = AdaptiveHMM().fit(documents)
        >>> model.label(apply_rules(["rules.sample"], ["She takes aspirin."]))[0].predicted_spans
        [Span(start=2, end=3, label='Drug')]
    """

    scheme = "BIO"
    search_grid: ClassVar = {"promote_links": (False, True), "split_adjacent": (True, False)}

    @validate_call
    def __init__(
        self,
        max_misfit: Probability = 0.02,
        max_iterations: Index = 50,
        promote_links: bool = False,
        split_adjacent: bool = True,
        trusted_rules: list[str] | None = None,
    ) -> None:
        self.max_misfit = max_misfit
        self.max_iterations = max_iterations
        self.promote_links = promote_links
        self.split_adjacent = split_adjacent
        self.trusted_rules = trusted_rules or []
        self._fitted: _Fitted | None = None

    @property
    def _fit(self) -> "_Fitted":
        if self._fitted is None:
            raise WiserError("The label model is not fitted. Call fit first.")
        return self._fitted

    @property
    def is_anchored(self) -> bool:
        """Whether the rules failed the test of independence, so that the model keeps to its initial vote."""
        return self._fit.is_anchored

    def precisions(self) -> dict[str, float]:
        """For each tagging rule that voted in fitting, the share of its votes that the model believes."""
        return dict(self._fit.precisions)

    def learn_from_shards(self, shards: VoteShards) -> None:
        layout = shards.layout
        for rule in self.trusted_rules:
            if rule not in layout.tagging_rules:
                problem = f"no tagging rule is named '{rule}'. {suggest(rule, layout.tagging_rules)}"
                raise ConfigError(problem, "label_model.trusted_rules")
        tally = shards.sum(Tally.of)
        initial = InitialVote.of(layout, tally, self.promote_links)
        # Of labelled files only the spans are left that won their vote, which would pass for independence.
        counts = None if self.files else self._free_fit(shards, initial.weights_of(layout), tally)
        is_anchored = counts is None
        if counts is None:
            counts = shards.sum(partial(_counts_by_initial_vote, initial, self.trusted_rules))
        # Independent rules that never span two tokens vote token by token, which says nothing of boundaries.
        is_token_wise = (tally.inside_spans == 0) & (not is_anchored)
        if not is_anchored:
            logger.info(
                "The rules make independent errors, so the label model has learned each one's accuracy."
            )
        kept = OutputCounts.of(layout, counts).pruned()
        self._fitted = _Fitted(
            Tables.estimate(kept),
            kept,
            initial,
            is_anchored,
            [rule for rule, flag in zip(layout.tagging_rules, is_token_wise, strict=True) if flag],
            _precisions(layout, counts),
        )

    def infer(self, votes: Votes) -> Inference:
        chain, cuts = self.chain(votes), self.cuts(votes)
        _, unary, pairwise = chain.marginals()
        return Inference(*with_beginnings(unary, pairwise, cuts), self.in_bio(chain.viterbi(), cuts))

    def _infer_spans(self, votes: Votes) -> Inference:
        chain, cuts = self.chain(votes), self.cuts(votes)
        unary, staying = chain.staying_marginals()
        return Inference(*continuing_in_bio(unary, staying[:, 1:], cuts), self.in_bio(chain.viterbi(), cuts))

    def _best_path(self, votes: Votes) -> Ints:
        return self.in_bio(self.chain(votes).viterbi(), self.cuts(votes))

    def chain(self, votes: Votes) -> MoveChain:
        """The distribution over IO tags."""
        fit = self._fit
        chain = fit.tables.chain(votes, fit.initial.weights_of(votes))
        chain = dataclasses.replace(chain, unary=np.zeros((votes.num_tokens, votes.num_tags)))
        if fit.is_anchored:
            initial = _overruled(fit.initial.chain(votes), votes, self.trusted_rules)
            is_entity = initial.viterbi() > 0
            chain.unary[is_entity, 0] += np.log(_INITIAL_VOTE_INVENTS)
            chain.unary[:, 1:] += (np.log(_INITIAL_VOTE_MISSES) * ~is_entity)[:, None]
            # The tables know nothing of a rule that first votes now, or of any after few votes, so there the
            # initial vote decides.
            is_new = [fit.is_small or rule not in fit.precisions for rule in votes.tagging_rules]
            by_new_rule = is_entity & any_in_row(votes.for_entity[:, is_new])
            chain.unary[by_new_rule] += initial.unary[by_new_rule] + _INITIAL_VOTE_DECIDES * (
                np.arange(votes.num_tags) > 0
            )
        return _overruled(chain, votes, self.trusted_rules)

    def in_bio(self, path: Ints, cuts: NDArray[np.bool_]) -> Ints:
        goes_on = (path > 0) & (path == np.roll(path, 1)) & ~cuts
        return path + goes_on * len(self.tag_set.entity_types)

    def hide(self, votes: Votes, rules: Collection[str]) -> Votes:
        return votes.without(rules)  # Here abstaining would be evidence too.

    def state(self) -> dict[str, Any]:
        fit = self._fit
        tables = {"tables": fit.tables.to_json()} if fit.counts is None else {"counts": fit.counts.to_json()}
        others = {
            name: value for name, value in vars(fit).items() if name not in ("tables", "counts", "initial")
        }
        return tables | others | {"seed": vars(fit.initial)}

    def set_state(self, state: dict[str, Any]) -> None:
        size = len(self.tag_set.as_io)
        counts = OutputCounts.from_json(state["counts"], size) if "counts" in state else None
        tables = Tables.from_json(state["tables"], size) if counts is None else Tables.estimate(counts)
        initial = TypeAdapter(InitialVote).validate_python(state["seed"])
        self._fitted = _Fitted(
            tables,
            counts,
            initial,
            state["is_anchored"],
            list(state["token_wise"]),
            dict(state["precisions"]),
        )

    def _free_fit(self, shards: VoteShards, weights: Floats, tally: Tally) -> Counts | None:
        """The counts after expectation maximisation, or None if its result cannot be believed."""
        layout, agreement = shards.layout, tally.overlaps()
        if not self.max_iterations or not independence.is_testable(tally.for_entity > 0, agreement):
            return None

        def misfit(tables: Tables) -> float:
            together = shards.sum(partial(independence.Cooccurrence.of, tables=tables, weights=weights))
            return independence.misfit(together, tables, agreement)

        counts, last = shards.sum(partial(_counts_by_agreement, weights)), -np.inf
        for iteration in range(1, self.max_iterations + 1):
            # Links are left out at first: their runs would draw the entity tags to themselves.
            tables = Tables.estimate(OutputCounts.of(layout, counts)).without_links()
            counts = shards.sum(partial(tables.expected_counts, weights=weights))
            if abs(counts.log_partition - last) < _CONVERGED_PER_TOKEN * shards.vote_counts.tokens:
                break
            last = counts.log_partition
            if iteration == _FIRST_LOOK and misfit(tables) > _FAR_TOO_LARGE * self.max_misfit:
                return None
        if self.max_misfit < 1 and (
            misfit(tables) > self.max_misfit or not independence.has_evidence(layout, counts, agreement)
        ):
            return None
        for _ in range(_STEPS_WITH_LINKS if layout.linking_rules else 0):
            counts = shards.sum(
                partial(Tables.estimate(OutputCounts.of(layout, counts)).expected_counts, weights=weights)
            )
        return counts

    def cuts(self, votes: Votes) -> NDArray[np.bool_]:
        """(T,) where no entity goes on: one rule ends a span and starts another, and none bridges the two."""
        marks_boundaries = [
            self.split_adjacent and rule not in self._fit.token_wise for rule in votes.tagging_rules
        ]
        restarts = votes.for_entity & ~votes.inside_spans & (votes.tags == np.roll(votes.tags, 1, axis=0))
        cuts = any_in_row(restarts[:, marks_boundaries]) & ~votes.is_spanned & ~votes.is_linked
        cuts[votes.first_tokens] = True
        return cuts


@dataclasses.dataclass(frozen=True)
class _Fitted:
    tables: Tables
    counts: OutputCounts | None  # That the tables come from. Version 1 of the format has none.
    initial: InitialVote
    is_anchored: bool
    token_wise: list[str]
    precisions: dict[str, float]

    @property
    def is_small(self) -> bool:
        return self.counts is not None and self.counts.transitions[:, 1:].sum() < _FEWEST_ENTITY_TOKENS


def _overruled(chain: MoveChain, votes: Votes, trusted_rules: list[str]) -> MoveChain:
    for rule, codes in zip(votes.tagging_rules, votes.tags.T, strict=True):
        if rule in trusted_rules:
            chain.unary[codes > 0] = np.where(votes.choices[codes[codes > 0]], 0, -np.inf)
    return chain


def _counts_by_initial_vote(initial: InitialVote, trusted_rules: list[str], votes: Votes) -> Counts:
    chain = _overruled(initial.chain(votes), votes, trusted_rules)
    return Counts.of(votes, pinned(chain, chain.viterbi()))


def _counts_by_agreement(weights: Floats, votes: Votes) -> Counts:
    """Where a free fit starts: one vote for a type leaves it in doubt, and more make it likely."""
    scores = 2 * sum_scores(votes.patterns.codes, weights[:, None, None] * votes.choices)
    scores[:, 1:] = np.where(scores[:, 1:] > 0, scores[:, 1:] - 3, -6)
    return Counts.of(votes, chain_by_pattern(votes, np.zeros((votes.num_tags,) * 2), np.tile(scores, 2)))


def _precisions(layout: Votes, counts: Counts) -> dict[str, float]:
    by_tag = counts.by_tag()
    right, cast = (by_tag * layout.choices).sum(axis=(1, 2)), by_tag[:, 1:].sum(axis=(1, 2))
    return {rule: float(r / n) for rule, r, n in zip(layout.tagging_rules, right, cast, strict=True) if n}
