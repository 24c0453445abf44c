import pytest
import torch
from support import SAMPLE
from torch import nn

import wiser_ext
from wiser_ext.documents.encoders import int8, precision
from wiser_ext.documents.encoders.int8 import Int8Product
from wiser_ext.documents.encoders.linear_layers import in_int8, quick_layers, quicken_linear_layers
from wiser_ext.documents.encoders.service import MINILM

pytestmark = pytest.mark.skipif(not precision._has_feature("avx2"), reason="needs a processor with AVX2")
WIDTH = 320


def with_outliers(rows):
    inputs = torch.randn(rows, WIDTH)
    inputs[:, :3] += 200
    return inputs


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("has_bias", [True, False])
def test_the_product_is_near_the_exact_one_although_some_inputs_are_always_large(has_bias):
    weight = torch.randn(50, WIDTH)
    bias = 30 * torch.randn(50) if has_bias else None
    inputs = with_outliers(60).view(3, 20, WIDTH)
    exact = nn.functional.linear(inputs, weight, bias)
    errors = Int8Product(weight, with_outliers(100))(inputs, bias) - exact
    assert 0 < errors.square().mean().sqrt() < 0.05 * WIDTH**0.5


def test_sums_of_the_largest_numbers_do_not_overflow():
    inputs = torch.ones(2, WIDTH)
    inputs[0, 0] = 0
    product = Int8Product(torch.ones(4, WIDTH), torch.zeros(1, WIDTH))
    torch.testing.assert_close(product(inputs)[:, 0], inputs.sum(dim=1))


def test_a_row_does_not_depend_on_the_others():
    product = Int8Product(torch.randn(50, WIDTH), with_outliers(100))
    inputs = with_outliers(5)
    torch.testing.assert_close(product(inputs[:1])[0], product(torch.cat([inputs, 99 * inputs]))[0])


@pytest.mark.parametrize("rank", [None, 4])
def test_layers_are_rounded_again_after_training_and_are_exact_outside(rank):
    network = nn.Sequential(nn.Linear(WIDTH, WIDTH))
    quicken_linear_layers(network, rank)
    optimizer = torch.optim.AdamW(network.parameters(), 0.05, fused=True)
    inputs = torch.randn(30, WIDTH)
    for _ in range(2):
        with torch.no_grad():
            with in_int8(network, lambda: network(torch.randn(100, WIDTH))):
                rounded = network(inputs)
            exact = network(inputs)
        assert 0 < (rounded - exact).std() < 0.03 * exact.std()
        network(inputs).square().sum().backward()
        optimizer.step()


def gradients_of(network, inputs):
    network.zero_grad()
    given = inputs.clone().requires_grad_()
    network(given).sin().sum().backward()
    return [given.grad, *(weight.grad for weight in network.parameters() if weight.requires_grad)]


def low_rank_network():
    network = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Dropout(0), nn.Linear(WIDTH, WIDTH))
    quicken_linear_layers(network, 4)
    for layer in quick_layers(network):
        nn.init.normal_(layer.up, std=0.01)
    return network


def test_gradients_through_weights_that_stand_still_are_near_the_exact_ones():
    network = low_rank_network()
    inputs = torch.randn(3, 10, WIDTH)
    exact = gradients_of(network, inputs)
    with in_int8(network, lambda: network(torch.randn(100, WIDTH))):
        rounded = gradients_of(network, inputs)
    assert len(exact) == 7  # Of the inputs, and each layer's bias and two factors.
    for own, other in zip(rounded, exact, strict=True):
        assert 0 < (own - other).norm() < 0.05 * other.norm()


def test_training_that_is_resumed_at_an_epoch_ends_with_the_same_weights():
    network = low_rank_network()
    probe, inputs = torch.randn(100, WIDTH), torch.randn(30, WIDTH)

    def epoch(model):
        optimizer = torch.optim.SGD(model.parameters(), 1e-5, fused=True)
        for layer in quick_layers(model):
            layer.start_epoch()
        for _ in range(2):
            with in_int8(model, lambda: model(probe)):
                gradients_of(model, inputs)
            optimizer.step()

    def outputs(model):
        with torch.no_grad(), in_int8(model, lambda: model(probe)):
            return model(inputs)

    before = outputs(network)
    epoch(network)
    resumed = low_rank_network()
    resumed.load_state_dict(network.state_dict())
    assert torch.equal(outputs(network), outputs(resumed)) and not torch.equal(outputs(network), before)
    epoch(network)
    epoch(resumed)
    assert torch.equal(outputs(network), outputs(resumed))


def test_a_tagger_learns_in_int8_and_its_archive_has_the_score_of_its_training(tmp_path, monkeypatch):
    monkeypatch.delenv("WISER_PRECISION")
    monkeypatch.setattr(precision, "has_bf16", lambda device: False)
    gradients = []
    backward = int8._WithGradient.backward
    monkeypatch.setattr(
        int8._WithGradient, "backward", staticmethod(lambda *given: gradients.append(1) or backward(*given))
    )
    words = {"type": "pretrained_transformer_mismatched", "model_name": MINILM, "precision": "int8"}
    words |= {"frozen_layers": 0, "low_rank": 4, "transformer_kwargs": {"num_hidden_layers": 1}}
    dev = str(SAMPLE / "dev.jsonl")
    config = {
        "dataset_reader": {},
        "train_data_path": dev,
        "validation_data_path": dev,
        "model": {"type": "wiser_crf_tagger", "text_field_embedder": {"token_embedders": {"words": words}}},
        "data_loader": {"batch_size": 8, "shuffle": True, "batches_per_epoch": 15},
        "trainer": {"num_epochs": 2, "optimizer": {"type": "adamw", "lr": 0.002}},
    }
    f1 = wiser_ext.train(config, tmp_path)["best_validation_f1-measure-overall"]
    assert gradients and f1 > 0.8
    assert wiser_ext.evaluate(tmp_path, dev)["f1-measure-overall"] == pytest.approx(f1)
