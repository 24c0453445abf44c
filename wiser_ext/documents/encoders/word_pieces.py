"""Runs a transformer over words: cuts them into pieces and windows, and pools pieces back into words."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from wiser_ext.core.errors import ConfigError
from wiser_ext.documents.encoders.linear_layers import in_int8
from wiser_ext.documents.encoders.pieces import CAPITAL, Pieces, running_pieces, split, windows, with_capitals
from wiser_ext.documents.encoders.precision import Precision, uses_bf16, uses_int8

_MAX_PIECES_PER_CALL = 8192
# The states of more would leave a processor's cache, and be fetched from the system anew for each layer.
_MAX_PIECES_TO_TAG_ON_A_CPU = 512
_PIECES_THAT_A_CALL_COSTS = 64  # On a CPU, about, in reading the weights and adding up their gradients.
_PIECES_OF_A_PROBE = range(1000, 1126)
_one_at_a_time = threading.Lock()  # A fast tokenizer raises if two threads use it.


def gives_offsets(tokenizer: Any) -> bool:
    """A tokenizer that is written in Python, as BERTweet's is, does not. It cuts each word on its own."""
    return hasattr(tokenizer, "backend_tokenizer")


def texts_of_pieces(tokenizer: Any) -> list[tuple[str, int]]:
    """Each piece's text and number. The text starts with a space where the piece starts a word.

    Decoding a piece beside a word shows this for any tokenizer.
    """
    special = set(tokenizer.all_special_ids)
    if gives_offsets(tokenizer):
        backend = tokenizer.backend_tokenizer
        word = backend.encode("a", add_special_tokens=False).ids
        numbers = [number for number in range(backend.get_vocab_size(False)) if number not in special]
        texts = backend.decode_batch([[*word, number] for number in numbers])
        before = backend.decode(word)
        return [(text.removeprefix(before), number) for text, number in zip(texts, numbers, strict=True)]
    word = tokenizer.tokenize("a")
    pieces = {number: piece for piece, number in tokenizer.get_vocab().items() if number not in special}
    endings: list[tuple[str, int]] = []
    others: list[tuple[str, int]] = []
    for number, piece in sorted(pieces.items()):
        text = tokenizer.convert_tokens_to_string([*word, piece, *word]).strip()[1:-1]
        (endings if text.endswith(" ") else others).append((text.rstrip(" "), number))
    if not others:
        return endings
    # Its pieces say whether they end a word, and not whether they start one. So each may stand anywhere.
    return [(space + text.strip(), number) for text, number in endings + others for space in (" ", "")]


def transformer_inputs(pieces: torch.Tensor, marks_capitals: bool) -> dict[str, torch.Tensor]:
    """A piece with a capital is shown as one of the second segment, which a tagger has no other use for."""
    if not marks_capitals:
        return {"input_ids": pieces}
    return {"input_ids": pieces % CAPITAL, "token_type_ids": pieces // CAPITAL}


class WordEncoder:
    def __init__(
        self, tokenizer: Any, max_length: int, first_piece_only: bool, last_layer_only: bool
    ) -> None:
        self._tokenizer = tokenizer
        probe = tokenizer("a", return_special_tokens_mask=True)
        is_special = probe["special_tokens_mask"]
        self._prefix = probe["input_ids"][: is_special.index(0)]
        self._suffix = probe["input_ids"][len(is_special) - is_special[::-1].index(0) :]
        self._window_size = max_length - len(self._prefix) - len(self._suffix)
        if self._window_size < 1:
            raise ConfigError(
                f"{max_length} leaves no room beside the special tokens. Raise it.", "max_length"
            )
        self.first_piece_only = first_piece_only
        self.marks_capitals = False  # In running text.
        self._last_layer_only = last_layer_only

    def split(self, sentences: Sequence[Sequence[str]]) -> list[Pieces]:
        def encode(words: list[str]) -> list[list[int]]:
            with _one_at_a_time:
                found = self._tokenizer(
                    words, add_special_tokens=False, split_special_tokens=True, verbose=False
                )
            return found["input_ids"]

        return split(sentences, encode, self._tokenizer.unk_token_id or 0)

    def split_running(self, sentences: Sequence[Sequence[str]]) -> list[Pieces]:
        """For words with their spaces, as `as_written` gives them."""
        if not gives_offsets(self._tokenizer):
            return self.split([[word.removeprefix(" ") for word in words] for words in sentences])
        texts = list(map("".join, sentences))
        with _one_at_a_time:
            found = self._tokenizer(
                texts,
                add_special_tokens=False,
                split_special_tokens=True,
                return_offsets_mapping=True,
                verbose=False,
            )
        ids = found["input_ids"]
        if self.marks_capitals:
            ids = list(map(with_capitals, ids, found["offset_mapping"], texts))
        parts = zip(sentences, ids, found["offset_mapping"], strict=True)
        return [running_pieces(*part, self._tokenizer.unk_token_id or 0) for part in parts]

    def settings(self) -> dict[str, Any]:
        """What another runtime needs, beside the tokenizer, to give the model the same input."""
        return {
            "prefix": self._prefix,
            "suffix": self._suffix,
            "window": self._window_size,
            "first_piece_only": self.first_piece_only,
            "marks_capitals": self.marks_capitals,
            "unknown": self._tokenizer.unk_token_id or 0,
            "padding": self._tokenizer.pad_token_id or 0,
        }

    def encode(
        self, transformer: Any, sentences: Sequence[Pieces], precision: Precision = "fp32"
    ) -> list[torch.Tensor]:
        """(words, layers, width) for each sentence."""
        device = transformer.device.type
        is_bf16 = uses_bf16(precision, device)
        # In training, bf16 also serves the weights that are tuned, which int8 cannot.
        if uses_int8(precision, device) and not (is_bf16 and torch.is_grad_enabled()):
            with in_int8(transformer, lambda: self._run(transformer, [self._probe()])):
                return self._encode(transformer, sentences)
        with torch.autocast(device, torch.bfloat16) if is_bf16 else nullcontext():
            return self._encode(transformer, sentences)

    def _probe(self) -> list[int]:
        """Some common pieces. They are no part of any text, so no result depends on what was tagged first."""
        return [piece % len(self._tokenizer) for piece in _PIECES_OF_A_PROBE][: self._window_size]

    def _encode(self, transformer: Any, sentences: Sequence[Pieces]) -> list[torch.Tensor]:
        cuts = [
            (index, cut)
            for index, pieces in enumerate(sentences)
            for cut in windows(len(pieces.ids), self._window_size)
        ]
        rows = [sentences[index].ids[cut.start : cut.end] for index, cut in cuts]
        states: dict[int, torch.Tensor] = {}
        for call in _calls(list(map(len, rows)), is_on_cpu=transformer.device.type == "cpu"):
            states.update(
                zip(call, self._run(transformer, [rows[row] for row in call]).unbind(), strict=True)
            )
        kept: list[list[torch.Tensor]] = [[] for _ in sentences]
        for row, (index, cut) in enumerate(cuts):
            shift = len(self._prefix) - cut.start
            kept[index].append(states[row][cut.keep_start + shift : cut.keep_end + shift])
        return [self._pool(torch.cat(parts), pieces) for parts, pieces in zip(kept, sentences, strict=True)]

    def _run(self, transformer: Any, rows: list[list[int]]) -> torch.Tensor:
        ids = [torch.tensor(self._prefix + row + self._suffix) for row in rows]
        padding = self._tokenizer.pad_token_id or 0
        padded = pad_sequence(ids, batch_first=True, padding_value=padding).to(transformer.device)
        output = transformer(
            **transformer_inputs(padded, self.marks_capitals),
            attention_mask=pad_sequence([torch.ones_like(row) for row in ids], batch_first=True).to(
                transformer.device
            ),
            output_hidden_states=not self._last_layer_only,
        )
        layers = [output[0]] if self._last_layer_only else output.hidden_states[1:]  # Or a tagger's logits.
        return torch.stack(layers, dim=2).float()  # (rows, pieces, layers, width)

    def _pool(self, states: torch.Tensor, pieces: Pieces) -> torch.Tensor:
        owners = torch.tensor(pieces.words, device=states.device)
        if pieces.uses is not None:
            states = states.index_select(0, torch.tensor(pieces.uses, device=states.device))
        counts = torch.bincount(owners)
        if self.first_piece_only:
            return states.index_select(0, counts.cumsum(0) - counts)
        sums = states.new_zeros(len(counts), *states.shape[1:]).index_add(0, owners, states)
        return sums / counts[:, None, None]


def _calls(lengths: list[int], is_on_cpu: bool) -> list[list[int]]:
    """The rows of each call, longest first. Sentences of as many words can differ much in their pieces."""
    order = sorted(range(len(lengths)), key=lambda row: -lengths[row])
    keeps_states = torch.is_grad_enabled()
    most_pieces = _MAX_PIECES_TO_TAG_ON_A_CPU if is_on_cpu and not keeps_states else _MAX_PIECES_PER_CALL
    calls: list[list[int]] = []
    width = 0
    for rank, row in enumerate(order):
        spared = (width - lengths[row]) * (len(order) - rank) if is_on_cpu else 0
        if not calls or spared > 2 * _PIECES_THAT_A_CALL_COSTS or (len(calls[-1]) + 1) * width > most_pieces:
            calls.append([])
            width = lengths[row]
        calls[-1].append(row)
    return calls
