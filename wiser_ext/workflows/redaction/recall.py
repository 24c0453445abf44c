"""Chooses the threshold for a recall on held-out answers, and says what those vouch for.

Each held-out mention has a score, which is the highest threshold that hides all its words. Beside n mentions,
a new one is as likely to have any rank. So the threshold that misses k of them hides (n - k) / (n + 1) of new
mentions in expectation, as in conformal risk control, and the true share has a beta distribution. Mentions of
one sentence or document are missed together, so they count as fewer, as in Korn and Graubard's interval.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from wiser_ext.documents.renaming import NewNames
from wiser_ext.learner.held_out import HeldOut, Word
from wiser_ext.sequences.chain import Floats, Ints

DEFAULT_RECALL = 0.98
CONFIDENCE = 0.975  # The bound is the lower end of a 95% interval.
# Where the answers cannot show the recall, the threshold is at least so low that this share of their other
# words is lost. Models differ too much in their scales for any fixed probability to do.
_PRICE_OF_CARE = 0.015
_THRESHOLD_WITHOUT_ANSWERS = 0.25
_FEWEST_OTHER_WORDS = 200
_HIGHEST_THRESHOLD = 0.5  # A word that is more likely in a mention than not is always hidden.
_MOST_WORDS_LOST = 0.5  # A mention that costs more of the other words than this share counts as missed.
# Misses are too rare to show how they cluster, so that is also judged on this share of the hardest mentions.
_HARDEST_SHARE = 0.15
_FEWEST_CLUSTERS = 5
# New text is harder than the answered one, which shares topics and names with what was learned, and no number
# of answers shows by how much. So the bound allows for as many misses again, up to this share of mentions.
_DRIFT = 0.015


class Scores(NamedTuple):
    """Of held-out answers, for one choice of types."""

    mentions: Floats  # The highest threshold that hides each.
    sentences: Ints  # The sentence of each mention.
    documents: Ints
    other_words: Floats  # The probability of each word outside them.
    num_sentences: int  # Those without a mention count too.


class Promise(NamedTuple):
    """A threshold, and what the answers say of it. A share is None if they say nothing."""

    asked_recall: float
    threshold: float
    recall: float | None
    lower_bound: float | None
    other_words_lost: float | None
    held_out_sentences: int
    held_out_mentions: int
    missed_mentions: int
    mentions_needed: int  # So many more could show the recall that was asked for. It is 0 if these do.
    answers_needed: int | None


def scores_of(
    held_out: HeldOut, chosen: Collection[str] | None, new_names: NewNames, with_identifiers: bool
) -> Scores:
    """`chosen` are types by their present names, and None is all of them."""

    def is_chosen(name: str) -> bool:
        return chosen is None or new_names.get(name, name) in chosen

    def chance_of(word: Word) -> float:
        if word.is_identifier and with_identifiers:
            return 1.0
        if chosen is None:
            return word.chance
        return sum(chance for name, chance in word.by_type.items() if is_chosen(name))

    rows = []
    other_words = []
    for number, sentence in enumerate(held_out.sentences):
        chances = list(map(chance_of, sentence.words))
        in_mentions = set[int]()
        for start, end, name, ceiling in sentence.mentions:
            if is_chosen(name):
                is_by_rule = with_identifiers and all(
                    word.is_identifier for word in sentence.words[start:end]
                )
                score = 1.0 if is_by_rule else min(ceiling, *chances[start:end])
                rows.append((score, number, sentence.document))
                in_mentions.update(range(start, end))
        other_words += [chance for word, chance in enumerate(chances) if word not in in_mentions]
    mentions, sentences, documents = np.array(rows, float).reshape(-1, 3).T
    return Scores(
        mentions, sentences.astype(int), documents.astype(int), np.array(other_words), len(held_out.sentences)
    )


def promise_for(scores: Scores, recall: float) -> Promise:
    """The highest threshold that gives this recall, or else the most careful that the answers support."""
    count = len(scores.mentions)
    careful = _careful_threshold(scores.other_words)
    if not count:
        lost = _share_from(scores.other_words, careful)
        needed = _mentions_for(recall, 0, 1.0)
        return Promise(recall, careful, None, None, lost, scores.num_sentences, 0, 0, needed, None)
    ranked = np.sort(scores.mentions)
    is_hard = scores.mentions < ranked[min(math.ceil(_HARDEST_SHARE * count), count - 1)]
    effect = _design_effect([is_hard], scores, for_bound=False)
    may_miss = math.floor(count - recall * (count + effect) + 1e-9)
    too_low = np.quantile(scores.other_words, 1 - _MOST_WORDS_LOST) if len(scores.other_words) else 0.0
    out_of_reach = int(np.sum(ranked <= too_low))
    if may_miss >= out_of_reach:
        threshold = min(ranked[may_miss], _HIGHEST_THRESHOLD)
    else:
        threshold = min([careful, *ranked[out_of_reach:][:1]])
    is_missed = scores.mentions < threshold
    missed = int(is_missed.sum())
    needed = max(_mentions_for(recall, missed, effect) - count, 0)
    bound_effect = _design_effect([is_hard, is_missed], scores, for_bound=True)
    allowed_for = min(missed + min(missed, _DRIFT * count), count)
    return Promise(
        asked_recall=recall,
        threshold=float(threshold),
        recall=(count - missed) / (count + effect),
        lower_bound=lower_bound(count, allowed_for, bound_effect),
        other_words_lost=_share_from(scores.other_words, threshold),
        held_out_sentences=scores.num_sentences,
        held_out_mentions=count,
        missed_mentions=missed,
        mentions_needed=needed,
        answers_needed=math.ceil(needed * scores.num_sentences / count),
    )


def lower_bound(count: int, missed: float, design_effect: float) -> float:
    """Clopper and Pearson's bound on the share that is hidden, for as many mentions as these are worth."""
    from scipy.special import betaincinv  # It is slow to import, and a review starts without it.

    if missed == count:
        return 0.0
    return float(betaincinv((count - missed) / design_effect, missed / design_effect + 1, 1 - CONFIDENCE))


def _careful_threshold(other_words: Floats) -> float:
    if len(other_words) < _FEWEST_OTHER_WORDS:
        return _THRESHOLD_WITHOUT_ANSWERS
    affordable = np.quantile(other_words, 1 - _PRICE_OF_CARE, method="higher")
    # A label model gives all words without a vote one probability, and those are not to go all at once.
    above = other_words[other_words > affordable]
    return float(min(above.min(), _HIGHEST_THRESHOLD)) if len(above) else _THRESHOLD_WITHOUT_ANSWERS


def _mentions_for(recall: float, missed: int, design_effect: float) -> int:
    """How many it takes to show the recall, if no more than these are missed."""
    return math.ceil((recall * design_effect + missed) / (1 - recall) - 1e-6)


def _share_from(chances: Floats, threshold: float) -> float | None:
    return float(np.mean(chances >= threshold)) if len(chances) else None


def _design_effect(outcomes: Sequence[np.ndarray], scores: Scores, for_bound: bool) -> float:
    """How many mentions are worth one that is independent, by the outcome and the grouping that is worst."""
    from scipy.special import ndtri, stdtrit

    effects = [1.0]
    for groups in (scores.sentences, scores.documents):
        clusters = np.unique(groups, return_inverse=True)[1]
        count = int(clusters.max()) + 1
        if count < _FEWEST_CLUSTERS and groups is scores.documents:
            continue
        ratio = max(_variance_ratio(outcome, clusters, count) for outcome in outcomes)
        # Few clusters tell their variance poorly, which Student's t makes up for.
        widening = (stdtrit(max(count - 1, 1), CONFIDENCE) / ndtri(CONFIDENCE)) ** 2 if for_bound else 1.0
        # At the worst, each cluster is hidden or missed as a whole.
        sizes = np.bincount(clusters)
        effects.append(min(ratio * widening, float(sizes @ sizes / sizes.sum())))
    return max(effects)


def _variance_ratio(outcome: np.ndarray, clusters: Ints, count: int) -> float:
    """The variance of an outcome's share among these clusters, over that among independent mentions."""
    share = outcome.mean()
    if count < 2 or share in (0, 1):
        return 1.0
    residuals = np.bincount(clusters, outcome - share)
    return max(count / (count - 1) * float(residuals @ residuals) / (len(outcome) * share * (1 - share)), 1.0)
