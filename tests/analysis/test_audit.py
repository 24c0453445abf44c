"""The audit's mathematics, and what its judges may see."""

import random

import numpy as np
import pytest
from support import all_paths

from wiser_ext.analysis import audit
from wiser_ext.analysis.audit import (
    KINDS,
    Change,
    Judged,
    Weighed,
    likely_spans,
    log_odds_of,
    ranked_suspects,
)
from wiser_ext.analysis.audit_folds import Folds
from wiser_ext.analysis.audit_strings import with_other_uses
from wiser_ext.documents.document import Document
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import CheckedRange, Verdict

TAGS = TagSet(["A", "B"], "BIO")


def random_judged(seed, verdict, length=5):
    generator = np.random.default_rng(seed)
    emissions = 2 * generator.normal(size=(length, len(TAGS)))
    emissions[0, ~TAGS.allowed_starts] = -np.inf
    transitions = np.where(TAGS.allowed_transitions, generator.normal(size=(len(TAGS),) * 2), -np.inf)
    return Judged(verdict, emissions, transitions)


def probability_of_each_labelling(judged):
    paths = np.array(all_paths(len(judged.emissions), len(TAGS)))
    scores = judged.emissions[np.arange(paths.shape[1]), paths].sum(axis=1)
    weights = np.exp(scores + judged.transitions[paths[:, :-1], paths[:, 1:]].sum(axis=1))
    return {
        frozenset(TAGS.decode(path)): weight
        for path, weight in zip(paths, weights / weights.sum(), strict=True)
        if weight
    }


@pytest.mark.parametrize("seed", range(3))
def test_spans_and_odds_agree_with_enumeration(seed):
    given = frozenset([Span(0, 2, "A"), Span(2, 3, "B")])
    judged = random_judged(seed, Verdict.complete(given, 5))
    probabilities = probability_of_each_labelling(judged)
    likely = {
        span
        for span in frozenset().union(*probabilities)
        if sum(share for spans, share in probabilities.items() if span in spans) >= audit._LEAST_CHANCE
    }
    assert set(likely_spans(judged.chain(), TAGS)) == likely

    changes = [option.change for rivals in audit.rival_changes(judged, TAGS) for option in rivals]
    assert len(changes) == len(likely - given) + len(given)
    after = [probabilities[given.difference(change.given).union(change.suggested)] for change in changes]
    assert np.allclose(log_odds_of(changes, judged, TAGS), np.log(after) - np.log(probabilities[given]))


def test_nothing_is_suggested_where_nobody_looked():
    verdict = Verdict((), (CheckedRange(1, 4, frozenset("A")),))
    judged = [random_judged(seed, verdict) for seed in range(5)]
    spans = [
        span
        for sentence in judged
        for rivals in audit.rival_changes(sentence, TAGS)
        for option in rivals
        for span in option.change.suggested
    ]
    assert spans
    assert all(span.label == "A" and span.start >= 1 and span.end <= 4 for span in spans)


def test_slip_rates_are_recovered_from_a_calibrated_model():
    generator = np.random.default_rng(0)
    chances = generator.uniform(0.02, 0.98, 40_000)
    is_mention = generator.random(len(chances)) < chances
    is_marked = is_mention & (generator.random(len(chances)) > 0.2)
    odds = (chances / (1 - chances))[~is_marked]
    kinds = np.full(len(odds), KINDS.index(audit.MISSED))
    rates = audit.slip_rates(odds, kinds, np.arange(len(odds)), is_marked.sum())
    assert rates[KINDS.index(audit.MISSED)] == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize("common", [audit.MISSED, audit.SPURIOUS])
def test_of_equal_doubts_the_commoner_slip_comes_first(common):
    span = (Span(0, 1, "A"),)
    changes = {audit.MISSED: Change((), span), audit.SPURIOUS: Change(span, ())}
    sure = [[[Weighed(changes[common], 12.0)]]] * 40
    fine = [[[Weighed(changes[audit.SPURIOUS], -12.0)]]] * 200
    doubted = [[[Weighed(change, 1.0)]] for change in changes.values()]
    ranked = ranked_suspects([*doubted, *sure, *fine], type_count=1)
    assert next(suspect.change.kind for suspect in ranked if suspect.sentence < 2) == common


def test_no_judge_has_seen_the_labels_of_a_sentence_or_of_its_copies():
    chance = random.Random(0)
    words = [f"w{number}" for number in range(12)]
    sentences = [
        Document(str(number), chance.sample(words, 5), spans=[Span(1, 2, chance.choice("AB"))])
        for number in range(30)
    ]
    sentences.append(Document("copy", [word.upper() for word in sentences[0].tokens], spans=[]))
    relabelled = list(sentences)
    for number in (0, 30):
        relabelled[number] = sentences[number].replace(spans=[Span(2, 5, "B")])

    before = dict(Folds(sentences, None).judged())
    after = dict(Folds(relabelled, None).judged())
    for number in (0, 30):
        assert np.array_equal(before[number].emissions, after[number].emissions)
    assert any(not np.array_equal(before[number].emissions, after[number].emissions) for number in before)


def test_a_string_counts_by_its_uses_in_other_sentences_alone():
    marked = Span(0, 1, "A")

    def odds_of_marking(*labels_elsewhere, copies=0):
        sentences = [Document("", ["word", "here"], spans=[])]
        sentences += [Document("", ["word", "here"], spans=[marked])] * copies
        sentences += [Document("", ["word", "there"], spans=spans) for spans in labels_elsewhere]
        originals = [copies] * (1 + copies) + list(range(1 + copies, len(sentences)))
        changes = [[[Weighed(Change((), (marked,)), 0.0)]]] + [[]] * (len(sentences) - 1)
        return next(with_other_uses(changes, sentences, originals))[0][0].log_odds

    assert odds_of_marking() == odds_of_marking(copies=3) == 0
    assert odds_of_marking([marked]) > 0 > odds_of_marking([]) > odds_of_marking([Span(0, 1, "B")])


def test_a_long_mention_is_not_suspected_for_its_length():
    def odds_of_removing(length):
        emissions = np.tile([3.0, 0, 0, 0, 0], (length, 1))
        emissions[0, ~TAGS.allowed_starts] = -np.inf
        verdict = Verdict.complete([Span(0, length, "A")], length)
        places = audit.rival_changes(
            Judged(verdict, emissions, np.log(TAGS.allowed_transitions + 1e-99)), TAGS
        )
        return next(option.log_odds for rivals in places for option in rivals if not option.change.suggested)

    assert odds_of_removing(8) == odds_of_removing(1) == 3
