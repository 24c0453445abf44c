"""Runs a folder of `wiser export --to onnx`, with neither torch nor transformers."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from wiser_ext.core.config.earlier_formats import stored_reader
from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.storage import Format, read_json
from wiser_ext.documents.encoders.pieces import (
    Pieces,
    as_written,
    running_pieces,
    split,
    windows,
    with_capitals,
)
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.documents.tagger_inputs.vocabulary import Vocabulary
from wiser_ext.documents.tagger_inputs.vote_features import VoteFeatures
from wiser_ext.documents.terms.term_tags import TermTags
from wiser_ext.sequences.chain import Chain, offsets_of
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.archives.layout import with_paths_in
from wiser_ext.taggers.inference.base import BaseTagger, Tagged, tagged_by
from wiser_ext.taggers.inference.labeller import Labeller
from wiser_ext.taggers.inference.loading import ONNX_SETTINGS
from wiser_ext.taggers.inference.shipped_structure import structure_in

FORMAT = Format("wiser ONNX export", 4)
HEAD = "tagger.onnx"
FEWEST_CHARACTERS = 32  # No filter of a character CNN overhangs so many.
_TOKENS_PER_BATCH = 512


class OnnxTagger(BaseTagger):
    """Each transformer is a graph of its own, over windows of pieces. `tagger.onnx` does the rest."""

    def __init__(self, folder: Path, trust_rules: bool = False, without_rules: bool = False) -> None:
        FORMAT.verify(settings := read_json(folder / ONNX_SETTINGS), folder)
        _import_spacy_alone()
        try:
            super().__init__(
                build_reader(
                    with_paths_in(stored_reader(settings["dataset_reader"]), folder), "dataset_reader"
                )
            )
            self.tag_set, self._inputs = TagSet.of_tags(settings["tags"]), settings["inputs"]
            # JSON has no infinity, so null stands for what is forbidden.
            self._start, self._end, self._transitions = (
                np.nan_to_num(np.array(settings[name], float), nan=-np.inf)
                for name in ("start", "end", "transitions")
            )
            self._vocab, self._head = Vocabulary.load(folder / "vocabulary"), open_session(folder / HEAD)
            self._sources: dict[str, Any] = {
                name: _Transformer(folder, name, own)
                if own["kind"] == "transformer"
                else TermTags(own["terms"])
                for name, own in self._inputs.items()
                if own["kind"] in ("transformer", "gazetteer")
            }
        except (KeyError, TypeError, ValueError) as error:
            raise DataError(f"{folder / ONNX_SETTINGS} is damaged ({error!r}). Export again.") from None
        self.labeller = None if without_rules else Labeller.in_model(folder, trust_rules)
        self.structure = structure_in(folder)

    def _tag_examples(self, examples: list[Example], marginals: bool, with_vectors: bool) -> list[Tagged]:
        batches: list[list[int]] = []
        for position in sorted(range(len(examples)), key=lambda i: len(examples[i])):
            if not batches or (len(batches[-1]) + 1) * len(examples[position]) > _TOKENS_PER_BATCH:
                batches.append([])
            batches[-1].append(position)
        tagged: dict[int, Tagged] = {}
        for positions in batches:
            batch = [examples[position] for position in positions]
            tagged.update(zip(positions, self._tag_batch(batch, marginals, with_vectors), strict=True))
        return [tagged[position] for position in range(len(examples))]

    def _tag_batch(self, examples: list[Example], marginals: bool, with_vectors: bool) -> list[Tagged]:
        lengths = np.array(list(map(len, examples)))
        mask = np.arange(lengths.max()) < lengths[:, None]
        feed = {
            one.name: mask if one.name == "mask" else self._input(one.name, examples)
            for one in self._head.get_inputs()
        }
        outputs = self._head.run(None, feed)
        scores = outputs[0][mask].astype(float)
        offsets = offsets_of(lengths)
        scores[offsets[:-1]] += self._start
        scores[offsets[1:] - 1] += self._end
        chain = Chain(scores, self._transitions[None], np.zeros(len(scores), np.int64), offsets)
        tagged = tagged_by(chain, self.tag_set, marginals)
        if not with_vectors:
            return tagged
        rows = zip(tagged, outputs[1], lengths, strict=True)
        return [result._replace(vectors=vectors[:length]) for result, vectors, length in rows]

    def _input(self, name: str, examples: list[Example]) -> np.ndarray:
        own, sentences = self._inputs[name], [example.tokens for example in examples]
        if own["kind"] == "transformer":
            return _padded(self._sources[name].vectors(examples))
        if own["kind"] == "votes":
            features = VoteFeatures(self._vocab)
            return _padded([features.of(example.voted, len(example)) for example in examples])
        if own["kind"] == "gazetteer":
            return _padded(list(map(self._sources[name].of, sentences)))
        if own["kind"] == "predicate":
            if any(example.predicate is None for example in examples):
                raise DataError(
                    "This tagger finds the roles of a predicate. Give JSONL records with 'predicate'."
                )
            return _padded(
                [(np.arange(len(example)) == example.predicate).astype(np.int64) for example in examples]
            )
        ids = self.reader.token_indexers[own["key"]].index(sentences, self._vocab)[own["array"]]
        return (
            ids
            if ids.ndim < 3
            else np.pad(ids, [(0, 0), (0, 0), (0, max(FEWEST_CHARACTERS - ids.shape[2], 0))])
        )


class _Transformer:
    def __init__(self, folder: Path, name: str, settings: dict[str, Any]) -> None:
        from tokenizers import Tokenizer

        self._settings, self._session = settings, open_session(folder / f"{name}.onnx")
        self._tokenizer = Tokenizer.from_str((folder / f"{name}.tokenizer.json").read_text(encoding="utf-8"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True

    def vectors(self, examples: list[Example]) -> list[np.ndarray]:
        """A window at a time. That pads nothing, and keeps int8's scales free of other sentences."""
        settings, found = self._settings, []
        for sentence in self._pieces(examples):
            (ids, words, uses), parts = sentence, []
            for start, end, keep_start, keep_end in windows(len(ids), settings["window"]):
                pieces = np.array([settings["prefix"] + ids[start:end] + settings["suffix"]], np.int64)
                shift = len(settings["prefix"]) - start
                parts.append(
                    self._session.run(None, {"pieces": pieces})[0][0, keep_start + shift : keep_end + shift]
                )
            states, counts = np.concatenate(parts)[uses or slice(None)], np.bincount(words)
            firsts = counts.cumsum() - counts
            means = np.add.reduceat(states, firsts) / counts[:, None].astype(np.float32)
            vectors = states[firsts] if settings["first_piece_only"] else means
            found.append(vectors if uses is None else np.hstack([vectors, sentence.shared()]))
        return found

    def _pieces(self, examples: list[Example]) -> list[Pieces]:
        unknown = self._settings["unknown"]
        if not self._settings.get("running_text"):
            return split([example.tokens for example in examples], self._encode, unknown)
        return [self._running_pieces(as_written(example.tokens, example.unspaced)) for example in examples]

    def _running_pieces(self, words: list[str]) -> Pieces:
        text = "".join(words)
        encoded = self._tokenizer.encode(text, add_special_tokens=False)
        ids = encoded.ids
        if self._settings.get("marks_capitals"):
            ids = with_capitals(ids, encoded.offsets, text)
        return running_pieces(words, ids, encoded.offsets, self._settings["unknown"])

    def _encode(self, words: list[str]) -> list[list[int]]:
        return [self._tokenizer.encode(word, add_special_tokens=False).ids for word in words]


def open_session(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise WiserError("An ONNX model needs a package. Run: pip install onnxruntime") from None
    onnxruntime.disable_telemetry_events()  # On Windows, or if it was imported before we were.
    options, threads = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads, options.log_severity_level = int(threads) if threads.isdecimal() else 0, 3
    try:
        return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # Its own classes have no common base.
        raise DataError(f"{path} is missing or damaged ({error}). Export again.") from None


def _padded(rows: list[np.ndarray]) -> np.ndarray:
    padded = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), rows[0].dtype)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def _import_spacy_alone() -> None:
    """spaCy, which cuts the text into words, would import torch wherever that is installed."""
    if "torch" not in sys.modules:
        sys.modules["torch"] = None  # type: ignore[assignment]
        try:
            import spacy  # noqa: F401
        finally:
            del sys.modules["torch"]
