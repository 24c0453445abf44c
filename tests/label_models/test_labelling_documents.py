import numpy as np
import pytest

from wiser_ext import Document, LabelModel, LinkedHMM, MajorityVote, Span, UnweightedVote
from wiser_ext.core.errors import DataError
from wiser_ext.documents.document import Links

NAMES = ["majority_vote", "unweighted_vote", "naive_bayes", "hmm", "linked_hmm", "adaptive_hmm"]


def document(length, links=None, **votes):
    tag_votes = {rule: [Span(*span) for span in spans] for rule, spans in votes.items()}
    return Document(
        "d", ["w"] * length, tag_votes=tag_votes, link_votes={"link": Links(*links)} if links else {}
    )


def labelled(model, *documents):
    return model.fit(documents).label(documents)


@pytest.mark.parametrize("name", NAMES)
def test_one_rule_that_never_votes_o(name):
    (result,) = labelled(LabelModel.by_name(name)(), document(5, oslo=[(3, 4, "LOC")]))
    assert result.predicted_spans == [(3, 4, "LOC")]
    assert result.posterior.unary.argmax(axis=1).tolist() == [0, 0, 0, 1, 0]


@pytest.mark.parametrize("name", NAMES)
def test_odd_documents_get_proper_marginals(name):
    documents = [
        document(0),
        document(1),
        document(100_000, ([5], [9]), r=[(4, 5, "A")]),
        document(3),
        document(0),
    ]
    for result in labelled(LabelModel.by_name(name)(), *documents):
        unary, pairwise = result.posterior.unary, result.posterior.pairwise
        assert (len(unary), len(pairwise)) == (len(result.tokens), max(len(result.tokens) - 1, 0))
        np.testing.assert_allclose(unary.sum(axis=1), 1)
        np.testing.assert_allclose(pairwise.sum(axis=2), unary[:-1], atol=1e-9)
        np.testing.assert_allclose(pairwise.sum(axis=1), unary[1:], atol=1e-9)


def test_the_voting_baselines():
    voted = document(4, a=[(0, 3, "X")], b=[(0, 1, "X"), (1, 2, "Y")], c=[(0, 1, "O")])
    (majority,), (unweighted,) = labelled(MajorityVote(), voted), labelled(UnweightedVote(), voted)
    assert majority.posterior.unary.tolist() == [[0, 1, 0], [1, 0, 0], [0, 1, 0], [1, 0, 0]]
    np.testing.assert_allclose(
        unweighted.posterior.unary, [[1 / 3, 2 / 3, 0], [0, 0.5, 0.5], [0, 1, 0], [1, 0, 0]]
    )
    assert majority.predicted_spans == unweighted.predicted_spans == [(0, 1, "X"), (2, 3, "X")]


def test_a_link_carries_a_vote_to_its_neighbour_and_no_further():
    (result,) = labelled(LinkedHMM(), document(50, ([1, 4], []), surname=[(1, 2, "PER")]))
    assert result.predicted_spans == [(0, 2, "PER")]
    assert result.posterior.unary[2:, 1].max() < 0.1


def test_without_the_lean_an_unvoted_token_is_a_toss_up_that_goes_to_o():
    (result,) = labelled(LinkedHMM(outside_lean=0, max_iterations=0), document(3, r=[(0, 1, "X")]))
    np.testing.assert_allclose(result.posterior.unary[:, 1], [0.9, 0.5, 0.5])
    assert result.predicted_spans == [(0, 1, "X")]


def test_votes_for_several_types_and_for_o():
    (result,) = labelled(LinkedHMM(), document(40, a=[(0, 1, "ORG|PER"), (9, 10, "LOC")], b=[(3, 4, "O")]))
    mass = [dict(zip(result.posterior.labels, row, strict=True)) for row in result.posterior.unary]
    assert min(mass[0]["I-ORG"], mass[0]["I-PER"]) > 0.4
    assert mass[3]["O"] > mass[6]["O"]


def test_rules_that_first_vote_after_fitting(caplog):
    model = LinkedHMM().fit([document(20, a=[(0, 1, "X")], silent=[])])
    (result,) = model.label([document(5, silent=[(0, 1, "X")], new=[(3, 4, "X")])])
    assert result.predicted_spans == [(0, 1, "X"), (3, 4, "X")]
    assert "never vote on the training documents: silent" in caplog.text
    assert "not there in fitting, and get init_acc: new" in caplog.text


def test_no_entity_vote_is_an_error():
    with pytest.raises(DataError, match="No tagging rule votes for an entity"):
        LinkedHMM().fit([document(3, a=[(0, 1, "O")])])


@pytest.mark.parametrize("name", NAMES)
def test_a_saved_model_gives_the_same_posterior(name, tmp_path):
    documents = [document(9, ([2], [4]), a=[(0, 2, "X")], b=[(1, 3, "Y")])]
    settings = {} if "vote" in name or "adaptive" in name else {"outside_lean": 0.5, "acc_prior": 0.01}
    model = LabelModel.by_name(name)(**settings).fit(documents)
    model.save(tmp_path / "model.json")
    loaded = LabelModel.load(tmp_path / "model.json")
    assert np.array_equal(
        loaded.label(documents)[0].posterior.pairwise, model.label(documents)[0].posterior.pairwise
    )


def test_the_default_model_on_votes_for_several_types_and_for_o():
    first = document(
        40, a=[(0, 1, "ORG|PER"), (9, 10, "LOC"), (20, 21, "LOC")], b=[(3, 4, "O"), (20, 21, "O")]
    )
    (result,) = labelled(LabelModel.by_name("adaptive_hmm")(), first)
    mass = [dict(zip(result.posterior.labels, row, strict=True)) for row in result.posterior.unary]
    assert min(mass[0]["B-ORG"], mass[0]["B-PER"]) > 0.4
    assert mass[20]["O"] > mass[9]["O"]
