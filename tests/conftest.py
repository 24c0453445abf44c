import gc
import os
import shutil
import string

import pytest
from hypothesis import settings

# Small networks run best on one thread. numpy reads this when it is imported, and its idle threads spin.
os.environ["OMP_NUM_THREADS"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """No test touches the user's cache or the network."""
    os.environ.update(
        WISER_CACHE=str(tmp_path_factory.mktemp("cache")),
        WISER_ANSWERS=str(tmp_path_factory.mktemp("answers")),
        HF_HUB_OFFLINE="1",
        WISER_PRECISION="fp32",
    )
    import torch

    from wiser_ext.core.memory import collect_seldom

    torch.set_num_threads(1)
    collect_seldom()
    gc.freeze()  # The modules that collecting the tests has imported.


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of a BERT with random weights, whose pieces are single letters."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny_bert")
    letters = list(string.ascii_lowercase + string.digits + ".,")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    transformers.BertTokenizer(vocab={piece: i for i, piece in enumerate(pieces)}).save_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def trained(tmp_path_factory, isolated):
    """The folder of a finished run on the sample."""
    from support import small_config

    import wiser_ext

    folder = tmp_path_factory.mktemp("trained")
    wiser_ext.train(small_config(), folder, {"trainer.num_epochs": 8})
    return folder


@pytest.fixture
def made_up_corpora(tmp_path, write, tiny_bert, monkeypatch):
    """$WISER_DATA and a working folder in which the shipped configs run in a moment."""
    from made_up_corpora import write_all

    write_all(write, tmp_path, tiny_bert)
    monkeypatch.setenv("WISER_DATA", str(tmp_path / "corpora"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "corpora"


@pytest.fixture(scope="session")
def stand_ins(tiny_bert):
    """Gives a working folder a small model under the name of each that the product downloads by default."""

    def link(folder):
        for name in (
            "sentence-transformers/all-MiniLM-L6-v2",
            "FacebookAI/roberta-base",
            "FacebookAI/xlm-roberta-base",
        ):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(tiny_bert)
        return folder

    return link


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
