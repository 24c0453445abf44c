"""Finds junk rules without labels: what they alone mark does not read like what the other rules mark."""

import logging
import math
from typing import NamedTuple

import numpy as np

from wiser_ext.label_models.seed import Seed, Tally
from wiser_ext.label_models.text_classifier import FOLDS, Sample, Text
from wiser_ext.label_models.votes import Votes
from wiser_ext.sequences.chain import Ints

logger = logging.getLogger(__name__)

_RIDGE_PENALTY = 3000.0
# Real rules mostly have a support of 0.4 and more, and junk of 0.2 and less.
_JUNK_SUPPORT = 0.3
# The others may show only a corner of a type, so a rule that marks so many times as much gets half that bar.
_DOMINANT = 5
_CLEAR_LEAD = 0.1
_STANDARD_ERRORS = 2.0
_CAP = 3.0  # Of one token's score.
_FEWEST_WORDS, _FEWEST_WORDS_OF_OTHERS = 10, 5
# True abbreviations stand out from other words by about a third as much as true words do.
_ABBREVIATION_FACTOR = 3.0


class Support(NamedTuple):
    """How much a rule's own tokens read like entities: 0 as unmarked words do, and 1 as marked ones do."""

    mean: float = math.nan
    error: float = math.nan
    words: int = 0
    tokens: int = 0
    tokens_of_others: int = 0

    @property
    def is_low(self) -> bool:
        bar = _JUNK_SUPPORT / (2 if self.tokens > _DOMINANT * self.tokens_of_others else 1)
        return self.words >= _FEWEST_WORDS and self.mean + _STANDARD_ERRORS * self.error < bar


def find_junk(votes: Votes, text: Text, sample: Sample, trusted: list[str], promote_links: bool) -> list[str]:
    """Sets one rule aside at a time, since junk also blurs the judgement of the others."""
    judge, junk = _Judge(votes, text, sample, promote_links), list[str]()
    rules = [
        rule
        for rule, marks_entities in zip(votes.tagging_rules, votes.for_entity.any(axis=0), strict=True)
        if marks_entities and rule not in trusted
    ]
    while low := [rule for rule in rules if rule not in junk and judge.support(rule, junk).is_low]:
        # Two rules may each make the other look like junk. First goes one whose words have nothing in common,
        # and then the one whose spans are least like names.
        ranks = {rule: judge.is_incoherent(rule, junk) + _unlike_names(votes, text, rule) for rule in low}
        *others, worst = sorted(low, key=ranks.__getitem__)
        is_deadlock = not any(judge.support(rule, junk).words for rule in rules if rule not in (*junk, *low))
        if others and is_deadlock and ranks[worst] - ranks[others[0]] < _CLEAR_LEAD:
            logger.warning(
                "The rules %s mark words that have little in common, and no other rule tells which is right. "
                "All are counted. Look at their spans.",
                ", ".join(low),
            )
            break
        junk.append(worst)
    for rule in junk[:-1]:
        support = judge.support(rule, [other for other in junk if other != rule])
        if support.words and not support.is_low:
            junk.remove(rule)
    return junk


def _unlike_names(votes: Votes, text: Text, rule: str) -> float:
    """Names often have several words. They seldom meet a vote for O, start a sentence, or take an object."""
    column = votes.tagging_rules.index(rule)
    is_voted, goes_on = votes.for_entity[:, column], votes.inside_spans[:, column]
    starts, ends = (
        np.flatnonzero(is_voted & ~goes_on),
        np.flatnonzero(is_voted & ~np.r_[goes_on[1:], False]) + 1,
    )
    return float(
        votes.choices[:, 0][votes.tags[is_voted]].any(axis=1).mean()
        + np.isin(starts, votes.sentence_offsets).mean()
        + np.r_[text.starts_an_object, False][ends].mean()
        - np.mean(ends - starts > 1)
    )


class _Judge:
    """A ridge regression, which can be fitted again without some tokens at next to no cost."""

    def __init__(self, votes: Votes, text: Text, sample: Sample, promote_links: bool) -> None:
        self._votes, self._sample = votes, sample
        self._promote_links = promote_links
        self._words = text.word_ids[sample.tokens]
        self._factors = np.where(text.is_abbreviation[sample.tokens], _ABBREVIATION_FACTOR, 1)
        self._folds = self._words % FOLDS
        self._by_fold = [sample.features[self._folds == fold] for fold in range(FOLDS)]
        self._grams = np.array([features.T @ features for features in self._by_fold], np.float64)
        self._fits: dict[frozenset[str], tuple[Seed, Ints]] = {}

    def support(self, rule: str, junk: list[str]) -> Support:
        """Of the tokens that get their type from this rule alone, by a fit to the other rules' entities."""
        tags, without = self._with_and_without(rule, junk)
        return self._held_out((tags > 0) & (tags != without), tags, without)

    def is_incoherent(self, rule: str, junk: list[str]) -> bool:
        """Whether half of the words that it alone marks say nothing of the other half."""
        tags, without = self._with_and_without(rule, junk)
        own, is_held_out = tags * (tags != without), self._words // FOLDS % 2 == 0
        return self._held_out((own > 0) & is_held_out, own, own).mean < _JUNK_SUPPORT

    def _held_out(self, is_tested: np.ndarray, claimed: Ints, known: Ints) -> Support:
        if len(set(self._words[is_tested])) < _FEWEST_WORDS:
            return Support()
        types = np.unique(claimed[is_tested])
        members = (known[:, None] == np.r_[0, types]) & ~is_tested[:, None]
        scores = self._scores(members[:, 1:].astype(np.float32), is_tested)
        means = (
            members.T @ scores / np.maximum(members.sum(axis=0), 1)[:, None]
        )  # By class, of each type's score.
        low, high, column = means[0], means[1:].diagonal(), np.searchsorted(types, claimed[is_tested])
        has_others = [len(set(self._words[own])) >= _FEWEST_WORDS_OF_OTHERS for own in members.T[1:]]
        if not (is_judged := (has_others & (high > low))[column]).any():
            return Support()
        scaled = (scores[is_tested] - low) / np.maximum(high - low, 1e-9)
        own = scaled[np.arange(len(column)), column]
        own = (np.clip(own * self._factors[is_tested], -_CAP, _CAP))[is_judged]
        words = len(set(self._words[is_tested][is_judged]))
        return Support(
            float(own.mean()), float(own.std()) / math.sqrt(words), words, len(own), int(members[:, 1:].sum())
        )

    def _scores(self, targets: np.ndarray, is_left_out: np.ndarray) -> np.ndarray:
        """Each word's, from a fit to the other folds."""
        places = [self._folds == fold for fold in range(FOLDS)]
        left_out = [features[is_left_out[own]] for features, own in zip(self._by_fold, places, strict=True)]
        grams = self._grams - [features.T @ features for features in left_out]
        sums = np.array(
            [features.T @ targets[own] for features, own in zip(self._by_fold, places, strict=True)]
        )
        penalty, scores = _RIDGE_PENALTY * np.eye(grams.shape[1]), np.zeros_like(targets)
        weights = np.linalg.solve(grams.sum(axis=0) - grams + penalty, sums.sum(axis=0) - sums)
        for features, own, fitted in zip(self._by_fold, places, weights.astype(np.float32), strict=True):
            scores[own] = features @ fitted
        return scores

    def _with_and_without(self, rule: str, junk: list[str]) -> tuple[Ints, Ints]:
        """The sample's tags by a weighted vote of all but the junk."""
        if (key := frozenset(junk)) not in self._fits:
            kept = self._votes.without(junk)
            seed = Seed.of(kept, Tally.of(kept), self._promote_links)
            self._fits[key] = seed, seed.chain(kept).viterbi()[self._sample.tokens]
        seed, tags = self._fits[key]
        return tags, seed.chain(self._votes.without([*junk, rule])).viterbi()[self._sample.tokens]
