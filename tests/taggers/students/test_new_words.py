from types import SimpleNamespace

import torch
import transformers

from wiser_ext import Span
from wiser_ext.documents.tokens.tokenizers import WhitespaceTokenizer
from wiser_ext.taggers.students import new_words
from wiser_ext.taggers.students.lessons import Lesson

VECTORS = {
    "[UNK]": [0, 0, 0],
    "a": [0, 0, 0],
    "rice": [1, 0, 0],
    "oats": [1, 0.1, 0],
    "##ies": [1, 0, 0],  # It starts no word.
    "рис": [1, 0, 0],  # The text has no such letters.
    "pan": [0, 1, 0],
    "pot": [0.2, 1, 0],
    "the": [0, 0, 1],
    "this": [0, 0.5, 1],
}
LESSONS = [
    Lesson("rinse the rice", [Span(6, 14, "Food")], []),
    Lesson("once the oil is hot in the pan stir in the onion and the peas too", [Span(27, 30, "Tool")], []),
]


def phrases(lessons):
    tokenizer = transformers.BertTokenizer(vocab={piece: number for number, piece in enumerate(VECTORS)})
    embeddings = torch.nn.Embedding.from_pretrained(torch.tensor(list(VECTORS.values())))
    encoder = SimpleNamespace(get_input_embeddings=lambda: embeddings), tokenizer
    return [draft.finish(WhitespaceTokenizer()).text for draft in new_words.with_new_words(lessons, encoder)]


def test_the_likest_new_words_take_the_places_of_words_that_are_mostly_marked(monkeypatch):
    monkeypatch.setattr(new_words, "_MOST_NEW_WORDS", 2)
    monkeypatch.setattr(new_words, "_CHARACTERS_AROUND", 5)
    assert phrases(LESSONS) == ["rinse the oats", "in the pot stir"]


def test_there_are_none_without_an_encoder_or_without_a_marked_word_that_it_knows():
    assert new_words.with_new_words(LESSONS, None) == []
    assert phrases([Lesson("rinse the peas", [Span(10, 14, "Food")], [])]) == []
