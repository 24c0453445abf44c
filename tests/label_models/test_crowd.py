import itertools
import random
from collections import Counter

import numpy as np
import pytest

from wiser_ext.answers.in_force import GOLD, Claim, in_force
from wiser_ext.answers.letters import Letters
from wiser_ext.answers.weighing import key_of_claims, weigh_differences
from wiser_ext.label_models.crowd import Crowd, Looks, _Votes, likely_spans
from wiser_ext.sequences.chain import Chain
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.workflows.reproduce.old_labels_table import with_errors

TYPES = ["A", "B"]
TAG_SET = TagSet(TYPES, "BIO")


def valid_paths(length):
    for path in itertools.product(range(len(TAG_SET)), repeat=length):
        if TAG_SET.allowed_transitions[(0, *path[:-1]), path].all():
            yield np.array(path)


@pytest.mark.parametrize("seed", range(5))
def test_the_chosen_spans_have_the_probabilities_of_enumeration(seed):
    chance = np.random.default_rng(seed)
    scores = chance.normal(0, 2.5, (5, len(TAG_SET)))
    scores[0, ~TAG_SET.allowed_starts] = -np.inf
    transitions = np.where(TAG_SET.allowed_transitions, chance.normal(size=(5, 5)), -np.inf)
    weights = Counter()
    total = 0.0
    for path in valid_paths(5):
        weight = np.exp(scores[np.arange(5), path].sum() + transitions[path[:-1], path[1:]].sum())
        weights.update(dict.fromkeys(TAG_SET.decode(path), weight))
        total += weight
    expected = {}
    for span, weight in weights.most_common():
        if weight / total > 0.3 and all(
            span.end <= kept.start or kept.end <= span.start for kept in expected
        ):
            expected[span] = weight / total

    chain = Chain(scores, transitions[None], np.zeros(5, np.int64), np.array([0, 5]))
    chosen = dict(likely_spans(chain, TAG_SET, set(itertools.combinations(range(6), 2))))
    assert expected and chosen == pytest.approx(expected)
    assert likely_spans(chain, TAG_SET, set()) == []


def test_what_a_person_may_do_at_a_token_has_a_probability_of_one():
    """After O they may leave the token, or begin either type. Each such look is a token of its own here."""
    tags = np.tile([0, 1, 2], 200)
    zeros = np.zeros(len(tags), np.int64)
    looks = Looks(np.arange(len(tags)), zeros, tags, zeros, zeros)
    allowed = np.ones((len(tags), len(TAG_SET)), bool)
    crowd = Crowd(TAG_SET, looks, allowed[:1], allowed, zeros, np.array([0, len(tags)]))
    unary = np.random.default_rng(0).dirichlet(np.ones(len(TAG_SET)), len(tags))
    chances = np.exp(_Votes(crowd).log_likelihoods(unary)[:3])
    assert chances.sum(axis=0) == pytest.approx(1, abs=1e-3)


def claim_of(name, spans, letters, types=None):
    marks = tuple((letters.bounds[start], letters.bounds[end], label) for start, end, label in spans)
    return Claim(GOLD, 0, len(letters.text), types, marks, name)


def made_up_sentences(count):
    """No word is used twice, so only the people tell what is right."""
    chance = random.Random(0)
    for number in range(count):
        letters = Letters(str(number), [f"w{number}x{token}" for token in range(12)], [0])
        starts = chance.sample([0, 4, 8], 2)
        yield (
            letters,
            sorted(Span(start, start + chance.randint(1, 3), chance.choice(TYPES)) for start in starts),
        )


def verdicts_of(claimed):
    weighed = weigh_differences(claimed)
    return [
        in_force(claims, letters, weighed.get(key_of_claims(claims, letters))) for letters, claims in claimed
    ]


def f1_of(labels, sentences):
    scorer = SpanScorer()
    for spans, (_, gold) in zip(labels, sentences, strict=True):
        scorer.add(spans, gold)
    return scorer.f1


def test_two_careful_people_outweigh_three_careless_ones():
    chance = random.Random(1)
    sentences = list(made_up_sentences(150))
    rates = {"a": 0.1, "b": 0.1, "c": 0.7, "d": 0.7, "e": 0.7}
    labels = {
        name: [with_errors(gold, rate, TYPES, chance) for _, gold in sentences]
        for name, rate in rates.items()
    }
    claimed = [
        (letters, [claim_of(name, labels[name][number], letters) for name in rates])
        for number, (letters, _) in enumerate(sentences)
    ]
    votes = [Counter(itertools.chain(*spans)) for spans in zip(*labels.values(), strict=True)]
    majority = [[span for span, count in counts.items() if count > 2] for counts in votes]
    joined = f1_of([verdict.spans for verdict in verdicts_of(claimed)], sentences)
    assert joined > max(f1_of(spans, sentences) for spans in labels.values()) + 0.02
    assert joined > f1_of(majority, sentences) + 0.1


def test_people_who_did_not_look_for_a_type_do_not_count_against_it():
    sentences = list(made_up_sentences(60))
    claimed = []
    for number, (letters, gold) in enumerate(sentences):
        only_a = [span for span in gold if span.label == "A"]
        claims = [claim_of(name, only_a, letters, frozenset("A")) for name in "pqrs"]
        claims += [
            claim_of(name, gold if number % 10 != miss else only_a, letters)
            for miss, name in enumerate("xyz")
        ]
        claimed.append((letters, claims))
    verdicts = verdicts_of(claimed)
    assert [list(verdict.spans) for verdict in verdicts] == [gold for _, gold in sentences]
    assert {span.label for verdict in verdicts for span in verdict.weighed} == {"B"}
