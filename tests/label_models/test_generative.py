import dataclasses
import itertools
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import all_paths, marginals_of

from wiser_ext import HMM, LinkedHMM, NaiveBayes
from wiser_ext.label_models.parameters import Parameters


def model_with(parameters, model_class=LinkedHMM):
    model = model_class(outside_lean=0)
    model.entity_types = ["A", "B"][: len(parameters.start) - 1]
    model.set_state(parameters.to_json())
    return model


def random_parameters(seed, num_tags):
    random = np.random.default_rng(seed)
    return Parameters(
        ["t1", "t2"],
        ["l1", "l2"],
        random.dirichlet(np.ones(num_tags)),
        random.dirichlet(np.ones(num_tags), num_tags),
        *(random.uniform(0.1, 0.9, shape) for shape in [(2, num_tags), 2, 2, 2]),
    )


def joint_probability(p, path, votes, uses_links):
    """Section 3 of the paper, term by term."""
    probability = p.start[path[0]] * math.prod(p.transitions[a, b] for a, b in itertools.pairwise(path))
    for t, tag in enumerate(path):
        for j, code in enumerate(votes.tags[t]):
            alpha, beta = p.accuracy[j, tag], p.propensity[j]
            voted = np.flatnonzero(votes.choices[code])
            chances = [alpha * beta if k == tag else (1 - alpha) * beta / (len(p.start) - 1) for k in voted]
            probability *= sum(chances) if chances else 1 - beta
        for j, link in enumerate(votes.links[t] if t and uses_links else []):
            alpha, beta = p.link_accuracy[j], p.link_propensity[j]
            is_right = (link == 1) == (tag == path[t - 1])
            probability *= 1 - beta if link == 0 else alpha * beta if is_right else (1 - alpha) * beta
    return probability


def with_set_votes(votes):
    """Widens every vote for the last tag into a vote for the last two."""
    choices = votes.choices.copy()
    choices[-1, -2] = True
    return dataclasses.replace(votes, choices=choices)


@pytest.mark.parametrize("model_class", [LinkedHMM, HMM, NaiveBayes])
@given(
    seed=st.integers(0, 10**6), length=st.integers(1, 5), num_tags=st.integers(2, 3), has_sets=st.booleans()
)
def test_inference_equals_enumeration(model_class, seed, length, num_tags, has_sets):
    parameters = random_parameters(seed, num_tags)
    if model_class is NaiveBayes:
        parameters = dataclasses.replace(parameters, transitions=np.tile(parameters.start, (num_tags, 1)))
    model = model_with(parameters, model_class)
    _, votes = model.sample([length], seed)
    votes = with_set_votes(votes) if has_sets else votes

    paths = all_paths(length, num_tags)
    joint = np.array([joint_probability(parameters, path, votes, model_class is LinkedHMM) for path in paths])
    unary, pairwise = marginals_of(paths, joint / joint.sum(), num_tags)
    inference = model.infer(votes)
    assert model.log_likelihood(votes) == pytest.approx(np.log(joint.sum()))
    np.testing.assert_allclose(inference.unary, unary, atol=1e-9)
    np.testing.assert_allclose(inference.pairwise[1:], pairwise, atol=1e-9)
    assert joint[np.ravel_multi_index(inference.path, [num_tags] * length)] == pytest.approx(
        joint.max(), rel=1e-6, abs=0
    )


TRUTH = Parameters(
    ["t1", "t2", "t3"],
    ["l1", "l2"],
    start=np.array([0.5, 0.3, 0.2]),
    transitions=np.array([[0.8, 0.1, 0.1], [0.3, 0.6, 0.1], [0.2, 0.1, 0.7]]),
    accuracy=np.array([[0.9, 0.8, 0.85], [0.7, 0.9, 0.6], [0.6, 0.65, 0.9]]),
    propensity=np.array([0.8, 0.6, 0.7]),
    link_accuracy=np.array([0.9, 0.6]),
    link_propensity=np.array([0.5, 0.3]),
)


def assert_recovers(model, truth, names):
    _, votes = model_with(truth).sample([10] * 6000, seed=0)
    model.fit(votes)
    for name in names:
        np.testing.assert_allclose(
            getattr(model.parameters, name), getattr(truth, name), atol=0.02, err_msg=name
        )


def test_the_linked_hmm_recovers_known_parameters_from_its_own_samples():
    model = LinkedHMM(init_acc=0.7, acc_prior=0, balance_prior=0, max_iterations=200)
    assert_recovers(
        model, TRUTH, ["start", "transitions", "accuracy", "propensity", "link_accuracy", "link_propensity"]
    )
    assert model.accuracies()["t2"] == pytest.approx({"O": 0.7, "I-A": 0.9, "I-B": 0.6}, abs=0.02)
    assert model.link_accuracies() == pytest.approx({"l1": 0.9, "l2": 0.6}, abs=0.02)


def test_naive_bayes_recovers_its_class_prior():
    truth = dataclasses.replace(TRUTH, transitions=np.tile(TRUTH.start, (3, 1)))
    model = NaiveBayes(init_acc=0.7, acc_prior=0, balance_prior=0, max_iterations=200)
    assert_recovers(model, truth, ["start", "transitions", "accuracy"])


@pytest.mark.parametrize("model_class", [LinkedHMM, HMM, NaiveBayes])
def test_without_priors_no_iteration_lowers_the_likelihood(model_class):
    votes = with_set_votes(model_with(TRUTH).sample([7] * 50, seed=1)[1])
    fitted = (model_class(acc_prior=0, balance_prior=0, max_iterations=n).fit(votes) for n in range(8))
    assert (np.diff([model.log_likelihood(votes) for model in fitted]) > 0).all()


def test_strong_priors_hold_the_initial_values():
    model = LinkedHMM(init_acc=0.8, acc_prior=1e4, balance_prior=1e4).fit(
        model_with(TRUTH).sample([20] * 20, 0)[1]
    )
    np.testing.assert_allclose(model.parameters.accuracy, 0.8, atol=1e-3)
    np.testing.assert_allclose(model.parameters.link_accuracy, 0.8, atol=1e-3)
    np.testing.assert_allclose(model.parameters.transitions, 1 / 3, atol=1e-3)
