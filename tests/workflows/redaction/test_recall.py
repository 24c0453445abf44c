import numpy as np
import pytest
from scipy.stats import binomtest, norm

from wiser_ext.learner.held_out import HeldOut, HeldOutSentence, Mention, Word
from wiser_ext.workflows.redaction.recall import CONFIDENCE, Scores, lower_bound, promise_for, scores_of


def simulated(random, documents, mentions_each, correlation):
    """Scores that are uniform up to 0.5, so that a threshold's true recall is known."""
    shared = random.normal(size=documents).repeat(mentions_each)
    latent = correlation**0.5 * shared + (1 - correlation) ** 0.5 * random.normal(size=len(shared))
    in_document = np.arange(documents).repeat(mentions_each)
    return Scores(norm.cdf(latent) / 2, np.arange(len(shared)), in_document, np.zeros(0), len(shared))


@pytest.mark.parametrize(("count", "missed"), [(1, 0), (30, 0), (70, 2), (500, 9), (4, 4)])
def test_the_bound_for_independent_mentions_is_the_exact_one(count, missed):
    exact = binomtest(count - missed, count, alternative="greater").proportion_ci(CONFIDENCE).low
    assert lower_bound(count, missed, 1.0) == pytest.approx(exact)


@pytest.mark.parametrize(
    ("documents", "mentions_each", "correlation"), [(200, 1, 0.0), (40, 5, 0.0), (40, 8, 0.6), (60, 5, 1.0)]
)
def test_the_recall_holds_in_expectation_and_the_bound_covers(documents, mentions_each, correlation):
    random = np.random.default_rng(0)
    promises = [
        promise_for(simulated(random, documents, mentions_each, correlation), 0.9) for _ in range(400)
    ]
    truths = np.array([1 - 2 * promise.threshold for promise in promises])
    assert 0.897 < truths.mean() < 0.92
    assert np.mean([promise.recall for promise in promises]) == pytest.approx(truths.mean(), abs=0.01)
    bounds = np.array([promise.lower_bound for promise in promises])
    assert np.mean(truths >= bounds) >= 0.95
    assert np.mean(truths - bounds) < 0.15


def test_too_few_mentions_are_all_hidden_and_as_many_more_as_it_says_are_enough():
    random = np.random.default_rng(0)
    few = simulated(random, 20, 1, 0.0)
    promise = promise_for(few, 0.98)
    assert promise.threshold == few.mentions.min()
    assert promise.recall == pytest.approx(20 / 21)
    assert promise.mentions_needed == promise.answers_needed == 29
    assert promise_for(simulated(random, 48, 1, 0.0), 0.98).mentions_needed == 1
    assert promise_for(simulated(random, 49, 1, 0.0), 0.98).mentions_needed == 0


def test_a_higher_recall_never_hides_less():
    scores = simulated(np.random.default_rng(1), 30, 3, 0.3)._replace(other_words=np.linspace(0, 0.2, 500))
    thresholds = [promise_for(scores, recall).threshold for recall in (0.1, 0.5, 0.9, 0.95, 0.98, 0.999)]
    assert thresholds == sorted(thresholds, reverse=True)


def test_a_mention_that_the_model_cannot_see_counts_as_missed_and_does_not_hide_everything():
    scores = simulated(np.random.default_rng(0), 60, 1, 0.0)
    scores.mentions[0] = 0
    promise = promise_for(scores, 0.98)
    assert promise.threshold == np.sort(scores.mentions)[1]
    assert promise.missed_mentions == 1
    assert promise.recall < 0.98 and promise.mentions_needed > 0


def test_only_the_chosen_types_count_under_their_present_names():
    words = [
        Word(0.9, {"Name": 0.5, "Town": 0.4}),
        Word(0.7, {"Name": 0.3, "Town": 0.4}),
        Word(0.8, {"Town": 0.8}),
        Word(0.0, {}, is_identifier=True),
    ]
    mentions = [Mention(0, 2, "Name"), Mention(2, 3, "Town", ceiling=0.6), Mention(3, 4, "Mail")]
    held_out = HeldOut([HeldOutSentence(0, 0, words, mentions)])
    assert scores_of(held_out, None, {}, True).mentions.tolist() == [0.7, 0.6, 1.0]
    assert scores_of(held_out, None, {}, False).mentions.tolist() == [0.7, 0.6, 0.0]
    of_persons = scores_of(held_out, ["Person"], {"Name": "Person"}, False)
    assert of_persons.mentions.tolist() == [0.3]
    assert of_persons.other_words.tolist() == [0, 0]


def test_a_pupil_gets_no_more_credit_than_its_teacher_on_whatever_scale():
    def record(chances):
        words = [Word(chance, {"Name": chance}) for chance in chances]
        return HeldOut([HeldOutSentence(0, 0, words, [Mention(0, 1, "Name"), Mention(1, 2, "Name")])])

    # The teacher ranks the first mention below two other words, and the pupil has learned it by heart.
    capped = record([0.99, 0.98, 0.002, 0.001]).capped_by(record([0.1, 0.9, 0.3, 0.2]))
    assert scores_of(capped, None, {}, False).mentions == pytest.approx([0.001, 0.98], rel=0.01)
