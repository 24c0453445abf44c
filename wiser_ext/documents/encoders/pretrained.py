"""Loads Hugging Face models quietly, with errors that say what to do."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from wiser_ext.core.errors import ConfigError, abridge

DEFAULT_MAX_LENGTH = 512
Settings = Mapping[str, Any]
_NONE: Settings = {}
_SAFELY = {"trust_remote_code": False}
_REFUSED = {"trust_remote_code", "auto_map", "gguf_file"}
_LOCATION_KEYS = ("revision", "subfolder", "cache_dir", "local_files_only", "token")


@contextmanager
def quiet_transformers(source: str) -> Iterator[Any]:
    import transformers

    verbosity, had_bars = (
        transformers.logging.get_verbosity(),
        transformers.utils.logging.is_progress_bar_enabled(),
    )
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield transformers
    except (OSError, ValueError) as error:
        is_unreached = isinstance(error, OSError) and not Path(source).is_dir()
        fix = (
            "Give a folder, or a name on huggingface.co that this machine can reach. " if is_unreached else ""
        )
        raise ConfigError(
            f"the transformer '{source}' cannot be loaded. {fix}{str(error).splitlines()[0][:300]}",
            "model_name",
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()


def load_config_and_tokenizer(
    source: str, transformer_kwargs: Settings = _NONE, tokenizer_kwargs: Settings = _NONE
) -> tuple[Any, Any]:
    """A tokenizer keeps case if its vocabulary has capitals, unless `do_lower_case` is set somewhere."""
    for key in _REFUSED.intersection([*transformer_kwargs, *tokenizer_kwargs]):
        if transformer_kwargs.get(key) or tokenizer_kwargs.get(key):
            raise ConfigError(f"'{key}' is refused, since opening an archive must run no code. Remove it.")
    location = location_of(transformer_kwargs)
    given = location | {key: value for key, value in tokenizer_kwargs.items() if value is not None} | _SAFELY
    with quiet_transformers(source) as transformers:
        from transformers.models.auto.tokenization_auto import get_tokenizer_config

        settings = {**transformer_kwargs, **_SAFELY}
        layers = settings.pop("num_hidden_layers", None)
        config = transformers.AutoConfig.from_pretrained(source, **settings)
        if layers is not None:
            _keep_lowest_layers(config, layers)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, **given)
        is_guessed = getattr(tokenizer, "do_lower_case", False) and "do_lower_case" not in tokenizer_kwargs
        if (
            is_guessed
            and _is_cased(tokenizer)
            and "do_lower_case" not in get_tokenizer_config(source, **location_of(given))
        ):
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, **given, do_lower_case=False)
        return config, tokenizer


def _keep_lowest_layers(config: Any, layers: int) -> None:
    """The model's own depth is the most, since further layers would have no weights."""
    depth = config.num_hidden_layers
    config.num_hidden_layers = min(layers, depth)
    for name in ("layer_types", "attention_window"):  # Settings with an item for each layer.
        if isinstance(items := vars(config).get(name), list) and len(items) == depth:
            setattr(config, name, items[:layers])


def location_of(settings: Settings) -> dict[str, Any]:
    """Those that say where the files are."""
    return {key: value for key, value in settings.items() if key in _LOCATION_KEYS}


def _is_cased(tokenizer: Any) -> bool:
    words = [piece for piece in tokenizer.get_vocab() if piece.isalpha()]
    return sum(word != word.lower() for word in words) > len(words) / 100


def longest_input(config: Any, tokenizer: Any) -> int:
    positions = getattr(config, "max_position_embeddings", 2**30)
    if tokenizer.model_max_length < positions:
        return int(tokenizer.model_max_length)
    # RoBERTa's family starts to count after the position that it keeps for padding.
    with torch.device("meta"):
        embeddings = getattr(untrained_transformer(config.name_or_path, config), "embeddings", None)
    padding = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
    return positions if padding is None else positions - padding - 1


def pretrained_tagger(source: str) -> Any:
    with quiet_transformers(source) as transformers:
        model, report = transformers.AutoModelForTokenClassification.from_pretrained(
            source, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
        )
    if report["missing_keys"]:
        raise ConfigError(f"'{source}' is not trained to classify tokens. Name a tagger.", "model_name")
    return model.eval()


def untrained_transformer(source: str, config: Any) -> Any:
    with quiet_transformers(source) as transformers:
        return _without_pooler(
            transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
        )


def pretrained_transformer(source: str, config: Any = None, location: Settings = _NONE) -> Any:
    # When the weights are loaded must not change the random numbers that training gets.
    with quiet_transformers(source) as transformers, torch.random.fork_rng(devices=[]):
        model, report = transformers.AutoModel.from_pretrained(
            source, config=config, dtype=torch.float32, output_loading_info=True, **location, **_SAFELY
        )
    if missing := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise ConfigError(
            f"'{source}' has no weights for {abridge(missing, 200)}. Check its files, "
            "and transformer_kwargs.",
            "model_name",
        )
    return _without_pooler(model)


def _without_pooler(model: Any) -> Any:
    if getattr(model, "pooler", None) is not None:
        model.pooler = None
    return model


def weights_digest(model: Any) -> bytes:
    """Tells one set of weights from another, whatever a release of transformers names them."""
    digests = [
        hashlib.sha256(weight.detach().cpu().contiguous().numpy().data).digest()
        for weight in model.parameters()
    ]
    return hashlib.sha256(b"".join(sorted(digests))).digest()
