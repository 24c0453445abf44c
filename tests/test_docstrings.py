import doctest
import inspect
import re
import shutil

import pytest
import torch
import transformers
from support import ROOT, needs_pipeline, small_config

import wiser_ext

PUBLIC = {name: getattr(wiser_ext, name) for name in wiser_ext.__all__}
CALLABLE = [name for name, value in PUBLIC.items() if getattr(value, "__name__", None) == name]
PARSED = ("NounChunkLinker", "DependencyRule", "SpacyVoter")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, trained, tiny_bert, stand_ins):
    """A working folder after `wiser demo`, where small models stand in for those that the examples name."""
    folder = stand_ins(tmp_path_factory.mktemp("examples"))
    shutil.copytree(trained, folder / "runs/demo")
    embedders = {"bert": {"type": "pretrained_transformer_mismatched", "model_name": str(tiny_bert)}}
    softmax = {"type": "softmax_tagger", "text_field_embedder": {"token_embedders": embedders}}
    wiser_ext.train(small_config(trainer__num_epochs=1) | {"model": softmax}, folder / "runs/bert")
    tagger = transformers.AutoModelForTokenClassification.from_pretrained(
        tiny_bert, id2label={0: "O", 1: "B-LOC"}
    )
    tagger.classifier.bias.data = torch.tensor([0.0, 9.0])
    for part in (tagger, transformers.AutoTokenizer.from_pretrained(tiny_bert)):
        part.save_pretrained(folder / "dslim/bert-base-NER")
    return folder


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[needs_pipeline] * (name in PARSED)) for name in CALLABLE]
)
def test_the_example_runs(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(PUBLIC), name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert attempted and not failed


@pytest.mark.parametrize(
    "name",
    [name for name in CALLABLE if inspect.isfunction(PUBLIC[name]) or "__init__" in vars(PUBLIC[name])],
)
def test_every_argument_is_described(name):
    described = re.findall(r"^    \**(\w+): ", inspect.getdoc(PUBLIC[name]), re.MULTILINE)
    assert list(inspect.signature(PUBLIC[name]).parameters) == described


def test_the_reference_has_every_name():
    assert sorted(re.findall(r"::: wiser_ext.(\w+)", (ROOT / "docs/reference.md").read_text())) == sorted(
        CALLABLE
    )
