"""Helpers that several test modules share."""

import functools
import importlib.util
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from forked import run_forked

import wiser_ext
from wiser_ext import read_documents
from wiser_ext.core.config.loading import load_config
from wiser_ext.core.paths import data_root
from wiser_ext.core.storage import read_json

ROOT = Path(__file__).parents[1]
SAMPLE = ROOT / "data/sample"

needs_pipeline = pytest.mark.skipif(
    not importlib.util.find_spec("en_core_web_sm"), reason="needs en_core_web_sm"
)

needs_scispacy = pytest.mark.skipif(not importlib.util.find_spec("scispacy"), reason="needs scispaCy")
SCISPACY = pytest.param("scispacy", marks=needs_scispacy)


def corpus(name):
    path = data_root() / name
    if not path.exists():
        pytest.skip(f"needs $WISER_DATA/{name}")
    return path


@functools.cache
def _demo_config():
    return load_config(ROOT / "configs/sample/bilstm_crf.jsonnet")


def small_config(**overrides):
    """The demo's experiment, made quick. In `overrides`, a double underscore stands for a dot."""
    quick = {
        "model.encoder.hidden_size": 24,
        "model.text_field_embedder.token_embedders.token_characters.encoder.num_filters": 32,
        "trainer.num_epochs": 2,
        "trainer.optimizer.lr": 0.02,
        "data_loader.batch_sampler.batch_size": 16,
    }
    config = load_config(_demo_config(), quick)
    return load_config(config, {key.replace("__", "."): value for key, value in overrides.items()})


def command(program, *arguments):
    return [str(Path(sys.executable).parent / program), *map(str, arguments)]


def run(program, *arguments, succeeds=True, **options):
    result = subprocess.run(
        command(program, *arguments), capture_output=True, text=True, check=False, **options
    )
    assert (result.returncode == 0) == succeeds, result.stderr[-3000:]
    return result


def run_quickly(program, *arguments, succeeds=True, **options):
    """As `run`, for every test that does not look at how the process starts or ends."""
    result = run_forked(command(program, *arguments), **options)
    assert (result.returncode == 0) == succeeds, result.stderr[-3000:]
    return result


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def all_paths(length, num_tags):
    return [np.array(path) for path in itertools.product(range(num_tags), repeat=length)]


def marginals_of(paths, probabilities, num_tags):
    """Unary and pairwise marginals of a distribution that is given path by path."""
    length = len(paths[0])
    unary, pairwise = np.zeros((length, num_tags)), np.zeros((length - 1, num_tags, num_tags))
    for path, probability in zip(paths, probabilities, strict=True):
        unary[np.arange(length), path] += probability
        pairwise[np.arange(length - 1), path[:-1], path[1:]] += probability
    return unary, pairwise


def random_markov_chain(seed, length, num_tags):
    """Every path and its probability, under transitions that differ from token to token."""
    random = np.random.default_rng(seed)
    scores = random.random((length, num_tags, num_tags)) ** 3
    paths = all_paths(length, num_tags)
    weights = np.array([scores[np.arange(length), np.r_[0, path[:-1]], path].prod() for path in paths])
    return paths, weights / weights.sum()


def assert_same_labels(first, second, tolerance=0):
    """Of two folders that `wiser label` wrote."""
    assert [path.name for path in sorted(first.glob("*.parquet"))] == [
        path.name for path in sorted(second.glob("*.parquet"))
    ]
    for path in first.glob("*.parquet"):
        for one, other in zip(read_documents(path), read_documents(second / path.name), strict=True):
            assert one.replace(posterior=None, predicted_confidences=[]) == other.replace(
                posterior=None, predicted_confidences=[]
            )
            np.testing.assert_allclose(
                one.posterior.pairwise, other.posterior.pairwise, rtol=0, atol=tolerance
            )
            np.testing.assert_allclose(
                one.predicted_confidences, other.predicted_confidences, rtol=0, atol=tolerance
            )
    metrics = [read_json(folder / "metrics.json") | {"fit_seconds": 0} for folder in (first, second)]
    assert metrics[0] == metrics[1]


def weights(folder):
    return wiser_ext.load_tagger(folder).model.state_dict()


def assert_same_weights(first, second, tolerance=0):
    import torch  # Workers import each test module that registers a class, and with it this one.

    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=tolerance)
