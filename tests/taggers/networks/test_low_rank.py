import pytest
import torch

from wiser_ext.documents.encoders.linear_layers import quicken_linear_layers, restore_linear_layers
from wiser_ext.taggers.archives.weights import WEIGHTS_FORMAT, load_tensors, save_tensors
from wiser_ext.taggers.networks.eight_bits import round_to_eight_bits


@pytest.mark.parametrize("rank", [None, 2])
def test_tagging_and_an_export_follow_every_step_of_training(rank):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(6, 5), torch.nn.Tanh(), torch.nn.Linear(5, 3))
    inputs = torch.randn(2, 4, 6)
    pretrained = network[0].weight.clone()
    at_first = network(inputs)
    quicken_linear_layers(network, rank)
    torch.testing.assert_close(network(inputs), at_first)
    optimizer = torch.optim.AdamW([p for p in network.parameters() if p.requires_grad], 0.003, fused=True)
    for _ in range(3):
        optimizer.zero_grad()
        network(inputs).square().sum().backward()
        optimizer.step()
        with torch.no_grad():
            in_tagging = network(inputs)
        torch.testing.assert_close(in_tagging, network(inputs))
    assert not torch.allclose(in_tagging, at_first, atol=1e-3)
    assert torch.equal(network[0].weight, pretrained) == (rank is not None)
    restore_linear_layers(network)
    assert set(network.state_dict()) == {"0.weight", "0.bias", "2.weight", "2.bias"}
    torch.testing.assert_close(network(inputs), in_tagging)


def test_weights_that_are_loaded_later_replace_the_rounded_ones():
    network = torch.nn.Sequential(torch.nn.Linear(4, 4, bias=False))
    quicken_linear_layers(network)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        network(torch.ones(1, 4))
        network.load_state_dict({"0.weight": 2 * torch.eye(4)})
        assert network(torch.ones(1, 4)).tolist() == [[2, 2, 2, 2]]


def test_a_rounded_matrix_takes_a_quarter_of_the_room_and_every_tensor_comes_back_exactly(tmp_path):
    torch.manual_seed(0)
    exact = torch.randn(2000, 128) * torch.rand(2000, 1).pow(8)
    exact[7] = 0
    rounded = exact.clone()
    round_to_eight_bits(rounded)
    assert ((rounded - exact).abs() <= exact.abs().amax(dim=1, keepdim=True) / 120).all()
    for name, matrix in (("exact", exact), ("rounded", rounded)):
        tensors = {"matrix": matrix, "flag": torch.tensor(True)}
        save_tensors(tmp_path / name, tensors, WEIGHTS_FORMAT)
        torch.testing.assert_close(load_tensors(tmp_path / name, WEIGHTS_FORMAT)[0], tensors, rtol=0, atol=0)
    assert (tmp_path / "rounded").stat().st_size < 0.27 * (tmp_path / "exact").stat().st_size
