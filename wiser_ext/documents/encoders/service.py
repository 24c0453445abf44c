"""Word vectors from a frozen transformer, for embedders, rules and label models alike."""

import itertools
import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.groups import in_groups
from wiser_ext.core.paths import expand_path, folder_stamp
from wiser_ext.core.progress import with_progress
from wiser_ext.documents.encoders.devices import current_device
from wiser_ext.documents.encoders.precision import Precision, configured

if TYPE_CHECKING:
    from wiser_ext.documents.encoders.pieces import Pieces
    from wiser_ext.documents.encoders.word_pieces import WordEncoder

logger = logging.getLogger(__name__)

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
Words = Sequence[str]
Vectors = NDArray[np.float16]  # (words, layers, width)

_PIECES_PER_BATCH = 1024
_WORDS_AT_ONCE = 250_000
_FEWEST_BATCHES_TO_LOG = 20
_HALF_MAX = float(np.finfo(np.float16).max)


def small_encoder(language: str) -> "Encoder":
    return Encoder(MINILM if language == "en" else MULTILINGUAL_MINILM)


class Encoder:
    """Nothing is loaded, torch included, until a sentence is missing from the cache. Threads may share it.

    With `is_tagger`, the model classifies tokens, and a word's vector is its logits.
    """

    def __init__(
        self,
        model_name: str,
        *,
        max_length: int | None = None,
        first_piece_only: bool = False,
        last_layer_only: bool = True,
        is_tagger: bool = False,
        precision: Precision = "auto",
        transformer_kwargs: Mapping[str, Any] | None = None,
        tokenizer_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        # Absolute, since stored rules run in a working folder of their own.
        self.source = (
            str(expand_path(model_name).absolute()) if expand_path(model_name).exists() else model_name
        )
        self.max_length, self.precision = max_length, precision
        self.first_piece_only, self.last_layer_only = first_piece_only, last_layer_only
        self.is_tagger = is_tagger
        self._transformer_kwargs = dict(transformer_kwargs or {})
        self._tokenizer_kwargs = dict(tokenizer_kwargs or {})
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        """Another process loads the model for itself."""
        loaded = {name for name, value in vars(Encoder).items() if isinstance(value, cached_property)}
        return {name: value for name, value in vars(self).items() if name not in {*loaded, "_lock"}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    @property
    def commit(self) -> str | None:
        """Of a hub's model."""
        self.config_and_tokenizer  # noqa: B018 (it is known once the model has been fetched)
        files = cast(list[Any], self._files)
        return Path(files[1]).parts[1] if files[0] == self.source and files[1] else None

    @property
    def is_loaded(self) -> bool:
        return "model" in vars(self)

    @property
    def is_downloaded(self) -> bool:
        return self._files != [self.source, None]

    def identity(self) -> list[object]:
        """All that the vectors depend on, beside the words."""
        pooling = [self.max_length, self.first_piece_only, self.last_layer_only, self.is_tagger]
        return [
            self._files,
            self._transformer_kwargs,
            self._tokenizer_kwargs,
            pooling,
            configured(self.precision),
        ]

    def encode(self, sentences: Sequence[Words], device: Any = None, stores: bool = True) -> list[Vectors]:
        """For sentences of one word or more. All are rounded as in the cache, so hits and misses agree."""
        keys, found = self._look_up(sentences)
        if len(found) < len(set(keys)) and not self.is_loaded:
            with self._lock:
                self.model  # noqa: B018 (a hub may give a newer revision, which has other keys)
            keys, found = self._look_up(sentences)
        missing = {key: words for key, words in zip(keys, sentences, strict=True) if key not in found}
        for batch in self._with_progress(self._batches(missing)):
            found |= self._compute(batch, device, stores)
        return [found[key] for key in keys]

    def encode_texts(self, texts: Iterable[Sequence[Words]]) -> Iterator[Vectors]:
        """For each text, given as its sentences, the vectors of all its words. Few are in memory at once."""
        for group in in_groups(texts, _WORDS_AT_ONCE, lambda text: sum(map(len, text))):
            vectors = iter(self.encode([sentence for text in group for sentence in text]))
            for text in group:
                parts = list(itertools.islice(vectors, len(text)))
                yield np.concatenate(parts) if parts else np.zeros((0, 1, 0), np.float16)

    def precompute(self, sentences: Sequence[Words], device: Any = None) -> None:
        """Fills the cache, and keeps nothing in memory."""
        # The last bits of a result depend on its batch. Batches are therefore chosen without regard to the
        # cache, so that a run that was killed here fills it with the same bits as an unbroken one.
        batches = self._batches(dict(zip(self._keys(sentences), sentences, strict=True)))
        unfinished = [batch for batch in batches if any(key not in self._cache for key in batch)]
        for batch in self._with_progress(unfinished):
            self._compute(batch, device, stores=True)

    @cached_property
    def config_and_tokenizer(self) -> tuple[Any, Any]:
        from wiser_ext.documents.encoders import pretrained

        loaded = pretrained.load_config_and_tokenizer(
            self.source, self._transformer_kwargs, self._tokenizer_kwargs
        )
        vars(self).pop("_files", None)
        return loaded

    @cached_property
    def word_encoder(self) -> "WordEncoder":
        from wiser_ext.documents.encoders import pretrained
        from wiser_ext.documents.encoders.word_pieces import WordEncoder

        config, tokenizer = self.config_and_tokenizer
        limit = min(pretrained.longest_input(config, tokenizer), pretrained.DEFAULT_MAX_LENGTH)
        return WordEncoder(tokenizer, self.max_length or limit, self.first_piece_only, self.last_layer_only)

    @cached_property
    def model(self) -> Any:
        from wiser_ext.documents.encoders.linear_layers import quicken_linear_layers

        model = self.load()
        quicken_linear_layers(model)
        return model.eval()

    def load(self) -> Any:
        """A copy of the model that is the caller's own."""
        from wiser_ext.documents.encoders import pretrained

        config, _ = self.config_and_tokenizer
        if self.is_tagger:
            return pretrained.pretrained_tagger(self.source)
        return pretrained.pretrained_transformer(
            self.source, config, pretrained.location_of(self._transformer_kwargs)
        )

    @cached_property
    def _files(self) -> object:
        """What changes with the model's files: a folder's stamp, or the commit of a hub's model."""
        if Path(self.source).is_dir():
            return folder_stamp(Path(self.source).resolve())
        from huggingface_hub import try_to_load_from_cache

        settings = self._transformer_kwargs
        name = Path(settings.get("subfolder") or "", "config.json").as_posix()
        try:
            found = try_to_load_from_cache(
                self.source, name, settings.get("cache_dir"), settings.get("revision")
            )
        except ValueError:  # No name of a model. Loading says so.
            found = None
        return [self.source, found.rpartition("snapshots")[2] if isinstance(found, str) else None]

    @cached_property
    def _cache(self) -> Cache:
        return Cache("transformer")

    def _keys(self, sentences: Sequence[Words]) -> list[str]:
        identity = content_key(self.identity())
        return [content_key(identity, words) for words in sentences]

    def _look_up(self, sentences: Sequence[Words]) -> tuple[list[str], dict[str, Vectors]]:
        keys = self._keys(sentences)
        entries = {key: self._cache.get(key) for key in set(keys)}
        return keys, {key: _from_bytes(entry) for key, entry in entries.items() if entry is not None}

    def _batches(self, sentences: Mapping[str, Words]) -> list[dict[str, "Pieces"]]:
        """Of like lengths, so that little is padded."""
        if not sentences:
            return []
        with self._lock:
            split = self._split(list(sentences.values()))
        batches: list[dict[str, Pieces]] = [{}]
        for key, pieces in sorted(zip(sentences, split, strict=True), key=lambda pair: len(pair[1].ids)):
            if batches[-1] and (len(batches[-1]) + 1) * len(pieces.ids) > _PIECES_PER_BATCH:
                batches.append({})
            batches[-1][key] = pieces
        return batches

    def _split(self, sentences: Sequence[Words]) -> list[Any]:
        return self.word_encoder.split(sentences)

    def _states(self, model: Any, batch: Mapping[str, Any]) -> list[Any]:
        return self.word_encoder.encode(model, list(batch.values()), self.precision)

    def _with_progress(self, batches: list[dict[str, "Pieces"]]) -> Iterable[dict[str, "Pieces"]]:
        if len(batches) < _FEWEST_BATCHES_TO_LOG:
            return batches
        logger.info("Encoding %s sequences with %s.", f"{sum(map(len, batches)):,}", self.source)
        return with_progress(batches, "Encoding")

    def _compute(self, batch: Mapping[str, "Pieces"], device: Any, stores: bool) -> dict[str, Vectors]:
        import torch

        device = torch.device(device or current_device())
        with self._lock:
            model = self.model.to(device)
        with torch.no_grad():
            states = self._states(model, batch)
        vectors = {
            key: state.clamp(-_HALF_MAX, _HALF_MAX).half().cpu().numpy()
            for key, state in zip(batch, states, strict=True)
        }
        if stores:
            for key, array in vectors.items():
                self._cache.put(key, np.array(array.shape, np.int32).tobytes() + array.tobytes())
        return vectors


def _from_bytes(entry: memoryview) -> Vectors:
    shape = np.frombuffer(entry, np.int32, 3)
    return np.frombuffer(entry, np.float16, offset=shape.nbytes).reshape(shape)
