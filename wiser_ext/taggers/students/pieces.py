"""Chooses a student's vocabulary, with a transformer's input vectors for its pieces."""

import string
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from wiser_ext.documents.encoders.word_pieces import texts_of_pieces
from wiser_ext.taggers.students.inputs import INNER, Lexicon, features_of
from wiser_ext.taggers.students.tokenizer import TOKEN

_MOST_PIECES, _MOST_FEATURES, _RAREST_FEATURE = 50_000, 20_000, 3


def lexicon_and_vectors(
    words: Mapping[str, int], terms: Sequence[Any], encoder: tuple[Any, Any] | None
) -> tuple[Lexicon, torch.Tensor]:
    """`words` are counted in the training text, and `encoder` is a transformer with its tokenizer."""
    counts = Counter[str]()
    for word, count in words.items():
        counts.update(dict.fromkeys(features_of(word), count))
    features = [name for name, count in counts.most_common(_MOST_FEATURES) if count >= _RAREST_FEATURE]
    if encoder is None:
        return Lexicon.of_names([], features, terms, False), torch.zeros(0, 1)
    letters = {*"".join(words), *string.ascii_letters, *string.digits, *string.punctuation}
    ids = _ids_of_pieces(encoder[1], letters | {c for one in letters for c in one.swapcase()})
    uncased = sum(piece != piece.lower() for piece in ids) < len(ids) / 100
    all_pieces = list(ids)
    whole = Lexicon.of_names(all_pieces, [], [], uncased)
    used = (all_pieces[row] for word in words for row in whole.pieces_of(word))
    # Vocabularies list their commonest pieces first.
    pieces = list(dict.fromkeys([*used, *ids]))[:_MOST_PIECES]
    vectors = encoder[0].get_input_embeddings().weight.detach().cpu().float()[[ids[one] for one in pieces]]
    lexicon = Lexicon.of_names(pieces, features, terms, uncased)
    return lexicon, torch.nn.functional.normalize(vectors - vectors.mean(0))


def _ids_of_pieces(tokenizer: Any, letters: set[str]) -> dict[str, int]:
    """Of the pieces that can be part of a student's token."""
    found: dict[str, int] = {}
    for text, number in texts_of_pieces(tokenizer):
        if TOKEN.fullmatch(piece := text.removeprefix(" ")) and letters.issuperset(piece):
            found.setdefault(piece if text != piece else INNER + piece, number)
    return found
