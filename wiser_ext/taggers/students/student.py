"""A trained student, and its file: a `model.tar.gz` that holds one safetensors file."""

import gzip
import io
import json
import tarfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError
from wiser_ext.core.storage import Format, atomic_path
from wiser_ext.documents.terms.hashes import TakenTerm
from wiser_ext.learner.structure.model import Structure
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.students import kernels
from wiser_ext.taggers.students.inputs import Inputs, Lexicon

FORMAT = Format("wiser student", 2)
_MEMBER = "student.safetensors"
LSTM_WEIGHTS = ("from_word", "from_flag", "from_hidden", "to_tags")  # Each is for both directions.
_DAMAGE = (OSError, EOFError, zlib.error, tarfile.TarError, safetensors.SafetensorError)


@dataclass(frozen=True)
class Student:
    """A table of static vectors, a BiLSTM and a CRF. `settings` are the tagger's: its reader and concepts."""

    tag_set: TagSet
    lexicon: Lexicon
    weights: dict[str, np.ndarray]
    settings: dict[str, Any]
    structure: Structure | None = None

    @property
    def hidden_size(self) -> int:
        return int(self.weights["from_hidden"].shape[1])

    def vectors(self, inputs: Inputs) -> np.ndarray:
        """(W, D) for each different word."""
        return kernels.word_vectors(self.weights["table"], inputs.rows, inputs.weights, inputs.word_offsets)

    def scores(self, inputs: Inputs, with_states: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """(T, K) each tag's score, and the (T, 2H) hidden states. Those have no rows unless asked for."""
        vectors = self.vectors(inputs)
        scores = np.tile(self.weights["tag_bias"], (len(inputs.words), 1))
        states = np.empty((2, len(scores) if with_states else 0, self.hidden_size), np.float32)
        for side in (0, 1):
            weights = (self.weights[name][side] for name in LSTM_WEIGHTS)
            kernels.add_lstm_scores(
                scores, states[side], vectors, inputs.words, inputs.flags, inputs.offsets, side == 1, *weights
            )
        return scores, np.hstack(list(states))

    @cached_property
    def transitions(self) -> np.ndarray:
        return np.where(self.tag_set.allowed_transitions, self.weights["transitions"].astype(float), -np.inf)

    def save(self, path: Path) -> None:
        content = FORMAT.stamp() | {"types": self.tag_set.entity_types, "settings": self.settings}
        lexicon = self.lexicon
        # The rows were in the order of the text, and that of their keys tells nothing.
        pieces = np.argsort(lexicon.pieces, kind="stable")
        features = np.argsort(lexicon.features, kind="stable")
        content["lexicon"] = {
            "pieces": sorted(lexicon.pieces),
            "features": sorted(lexicon.features),
            "terms": lexicon.term_tags.terms,
            "uncased": lexicon.uncased,
            "salt": lexicon.salt,
        }
        arrays: dict[str, Any] = self.weights | {
            "table": self.weights["table"][np.r_[pieces, len(pieces) + features]].astype(np.float16),
            "content": np.frombuffer(json.dumps(content).encode(), np.uint8),
        }
        if self.structure is not None:
            arrays["structure"] = np.frombuffer(self.structure.to_bytes(), np.uint8)
        packed, member = safetensors.numpy.save(arrays), tarfile.TarInfo(_MEMBER)
        member.size = len(packed)
        with (
            atomic_path(path) as temporary,
            temporary.open("wb") as file,
            tarfile.open(path.name, "w:gz", file, compresslevel=1) as archive,
        ):
            archive.addfile(member, io.BytesIO(packed))

    @classmethod
    def load(cls, path: Path) -> "Student":
        try:
            with gzip.open(path) as file:
                size = tarfile.TarInfo.frombuf(file.read(tarfile.BLOCKSIZE), "utf-8", "replace").size
                if not 0 < size <= limits.WHOLE_FILE_BYTES:
                    raise ValueError(f"it claims {size:,} bytes")
                arrays = safetensors.numpy.load(file.read(size))
                file.read(2 * tarfile.RECORDSIZE)  # gzip checks its checksum only at the end.
            FORMAT.verify(content := json.loads(arrays.pop("content").tobytes()), path)
            stored = arrays.pop("structure", None)
            structure = None if stored is None else Structure.from_bytes(stored.tobytes(), path)
            weights = {name: array.astype(np.float32) for name, array in arrays.items()}
            tag_set = TagSet(content["types"], "BIO")
            student = cls(tag_set, _lexicon_in(content), weights, content["settings"], structure)
            student._check_shapes()
            return student
        except (*_DAMAGE, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(
                f"{path} is not a whole student ({error}). Copy it again, or distil again."
            ) from None

    def _check_shapes(self) -> None:
        """The kernels check no index."""
        lexicon, tags = self.lexicon, len(self.tag_set)
        width, size = self.weights["table"].shape[-1], self.hidden_size
        shapes = {
            "table": (len(lexicon.pieces) + len(lexicon.features), width),
            "from_word": (2, width, 4 * size),
            "from_flag": (2, lexicon.num_flags, 4 * size),
            "from_hidden": (2, size, 4 * size),
            "to_tags": (2, size, tags),
            "tag_bias": (tags,),
            "transitions": (tags, tags),
        }
        if {name: array.shape for name, array in self.weights.items()} != shapes or width % 8 or size % 8:
            raise ValueError("its weights do not fit together")


def _lexicon_in(content: dict[str, Any]) -> Lexicon:
    if content["format_version"] > 1:
        return Lexicon(**content["lexicon"])
    # Version 1 has names in place of keys, and does not say which terms came from the text.
    pieces, features, terms, uncased = content["lexicon"]
    return Lexicon.of_names(pieces, features, [(TakenTerm(term), label) for term, label in terms], uncased)


def is_student(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return file.read(len(_MEMBER) + 1) == f"{_MEMBER}\0".encode()
    except _DAMAGE:
        return False
