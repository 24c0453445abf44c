import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from wiser_ext.taggers.networks.sequence_encoders import Lstm, QuickDropout


def test_dropout_drops_its_share_keeps_the_mean_and_is_off_in_tagging():
    torch.manual_seed(0)
    dropout, ones = QuickDropout(0.2), torch.ones(100_000)
    dropped = dropout(ones)
    assert dropped.unique().tolist() == [0, 1.25]
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(ones).equal(ones)


def test_two_layers_give_what_torch_gives_for_a_packed_batch():
    torch.manual_seed(0)
    encoder = Lstm(3, 4, num_layers=2, dropout=0.5, bidirectional=True).eval()
    inputs, lengths = torch.randn(3, 5, 3), torch.tensor([2, 5, 1])
    packed, _ = encoder.rnn(pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False))
    expected, _ = pad_packed_sequence(packed, batch_first=True)
    torch.testing.assert_close(encoder(inputs, torch.arange(5) < lengths[:, None]), expected)
