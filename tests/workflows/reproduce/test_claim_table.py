import numpy as np
import pytest
from scipy.stats import bootstrap

from wiser_ext.workflows.reproduce.claim_table import paired_bootstrap


def f1(counts):
    right, predicted, gold = counts.sum(axis=0)
    return 200 * right / (predicted + gold)


def test_the_interval_is_that_of_scipy():
    rng = np.random.default_rng(0)
    gold = rng.integers(1, 12, 80)
    right = rng.binomial(gold, 0.7)
    first = np.stack([np.minimum(right + rng.binomial(1, 0.3, 80), gold), gold + 1, gold], axis=1)
    second = np.stack([right, gold + rng.integers(0, 3, 80), gold], axis=1)
    expected = bootstrap(
        (np.arange(80),), lambda rows: f1(first[rows]) - f1(second[rows]), method="percentile", rng=1
    ).confidence_interval

    lead, *interval = paired_bootstrap([first], [second])
    assert lead == pytest.approx(f1(first) - f1(second))
    assert interval == pytest.approx(list(expected), abs=0.1)


def test_a_tagger_has_no_lead_over_itself_in_any_draw():
    counts = [[[1, 2, 3], [0, 0, 0], [4, 4, 5]]]
    assert paired_bootstrap(counts, counts * 2) == (0, 0, 0)
