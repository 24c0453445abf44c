"""Gives AllenNLP 2.10.1 the names that its dependencies have since dropped."""

import functools
import importlib
import sys
import types
from typing import Any, NoReturn

_VISION_IMPORTS = ("torchvision", "torchvision.ops", "torchvision.ops.boxes")
_VISION_USERS = (
    "allennlp.data.image_loader",
    "allennlp.modules.vision.grid_embedder",
    "allennlp.modules.vision.region_detector",
)


@functools.cache
def mend() -> None:
    """Call this before importing AllenNLP's modules. `wiser setup allennlp` has its command do so."""
    import huggingface_hub

    for name in ("HfFolder", "Repository"):
        if not hasattr(huggingface_hub, name):
            setattr(huggingface_hub, name, _push_is_gone)
    _mend_transformers()
    _import_without_torchvision()


def _push_is_gone(*_: Any, **__: Any) -> NoReturn:
    raise RuntimeError(
        "`allennlp push-to-hf` needs an old huggingface_hub. Upload the archive with `hf upload`."
    )


def _mend_transformers() -> None:
    import torch
    from allennlp.common import cached_transformers
    from transformers import PreTrainedTokenizerBase

    class AdamW(torch.optim.AdamW):
        def __init__(self, *arguments: Any, correct_bias: bool = True, **settings: Any) -> None:
            if not correct_bias:
                raise ValueError(
                    "Current transformers has no AdamW without bias correction. Remove 'correct_bias'."
                )
            super().__init__(*arguments, **settings)

    def with_special_tokens(tokenizer: Any, ids: list[int]) -> list[int]:
        probe = tokenizer("a", return_special_tokens_mask=True)
        is_special = probe["special_tokens_mask"]
        start, end = is_special.index(0), len(is_special) - is_special[::-1].index(0)
        return probe["input_ids"][:start] + ids + probe["input_ids"][end:]

    for owner, name, stand_in in (
        # transformers replaces its module object as its parts load, so the name goes on that object's class.
        (type(sys.modules["transformers"]), "AdamW", AdamW),
        (PreTrainedTokenizerBase, "encode_plus", PreTrainedTokenizerBase.__call__),
        (PreTrainedTokenizerBase, "build_inputs_with_special_tokens", with_special_tokens),
    ):
        if not hasattr(owner, name):
            setattr(owner, name, stand_in)

    get_tokenizer = cached_transformers.get_tokenizer
    cached_transformers.get_tokenizer = lambda name, add_special_tokens=None, **settings: get_tokenizer(
        name, **settings
    )


def _import_without_torchvision() -> None:
    """Empty modules stand in while AllenNLP's vision code is imported, and are then taken away again."""
    try:
        importlib.import_module("torchvision")
        return
    except (ImportError, RuntimeError):  # PyPI's build does not load beside a CPU torch.
        pass
    sys.modules.update({name: types.ModuleType(name) for name in _VISION_IMPORTS})
    try:
        for name in _VISION_USERS:
            importlib.import_module(name)
    finally:
        for name in _VISION_IMPORTS:
            del sys.modules[name]
