import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

from wiser_ext import WiserError
from wiser_ext.documents.encoders import precision
from wiser_ext.documents.encoders.service import Encoder

SENTENCES = [["a", "cat"], ["dogs", "bark", "at", "night"], ["a", "cat"], ["x"]]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "cache"))


def test_a_word_gets_the_mean_of_its_pieces_in_the_model_itself(tiny_bert):
    inputs = transformers.AutoTokenizer.from_pretrained(tiny_bert)("a cat", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(tiny_bert)(**inputs)[0][0].detach()
    found = Encoder(str(tiny_bert)).encode(SENTENCES)[0][:, 0]
    np.testing.assert_allclose(found, torch.stack([states[1], states[2:5].mean(0)]), atol=2e-3)


def test_cached_sentences_need_no_model_and_other_weights_are_not_taken_for_them(tiny_bert, tmp_path):
    folder = shutil.copytree(tiny_bert, tmp_path / "model")
    first, again = Encoder(str(folder)).encode(SENTENCES), Encoder(str(folder))
    np.testing.assert_array_equal(np.concatenate(again.encode(SENTENCES)), np.concatenate(first))
    assert "model" not in vars(again)
    transformers.BertModel(transformers.AutoConfig.from_pretrained(folder)).save_pretrained(folder)
    assert not np.allclose(Encoder(str(folder)).encode(SENTENCES)[0], first[0], atol=0.01)


def test_threads_and_processes_can_share_it(tiny_bert):
    sentences = [[f"w{number}", "and", "more" * (number % 5 + 1)] for number in range(40)]
    expected, shared = Encoder(str(tiny_bert)).encode(sentences, stores=False), Encoder(str(tiny_bert))
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(lambda words: shared.encode([words])[0], sentences))
    np.testing.assert_allclose(found, expected, atol=4e-3)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(shared)).encode(sentences), found)


def test_bf16_is_used_where_the_hardware_has_it_unless_turned_off(tiny_bert, monkeypatch):
    monkeypatch.setattr(precision, "has_bf16", lambda device: True)
    exact = Encoder(str(tiny_bert)).encode(SENTENCES)[1]
    assert not precision.uses_bf16("int8", "cpu") and not precision.uses_int8("int8", "cpu")
    monkeypatch.delenv("WISER_PRECISION")
    assert precision.uses_bf16("int8", "cpu")
    quick = Encoder(str(tiny_bert)).encode(SENTENCES)[1]
    assert 0 < np.abs(quick - exact).max() < 0.05
    np.testing.assert_array_equal(Encoder(str(tiny_bert), precision="fp32").encode(SENTENCES)[1], exact)
    monkeypatch.setenv("WISER_PRECISION", "half")
    with pytest.raises(WiserError, match="auto, fp32, bf16 or int8"):
        Encoder(str(tiny_bert)).encode(SENTENCES)
