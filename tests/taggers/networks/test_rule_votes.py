import pytest
import torch

from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.taggers.networks.rule_votes import RuleVotes


@pytest.mark.parametrize(("settings", "after"), [({}, 1.2), ({"corrected_strength": 2}, 2)])
def test_votes_count_more_after_corrections_only_where_the_config_says_so(settings, after):
    embedder, features = RuleVotes(Vocabulary({}), **settings), torch.ones(1, 1, 2)

    def strength():
        constant, vote = embedder.scaled(features).flatten().tolist()
        return vote / constant

    embedder.eval()
    assert strength() == pytest.approx(1.2)
    embedder.start_corrections()
    assert strength() == pytest.approx(after)
    embedder.train()
    assert strength() == 1
