"""What a user would do without us: fine-tune with transformers, or train spaCy's NER or span categoriser.

Each takes sentences with gold, and gives a function from texts to their spans in characters.
"""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from wiser_ext.core.progress import with_progress
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import current_device
from wiser_ext.documents.encoders.pieces import Pieces, as_written
from wiser_ext.documents.encoders.pretrained import quiet_transformers
from wiser_ext.documents.encoders.service import Encoder
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.parts import unspaced_in
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.networks.data_loader import BucketSampler, DataLoader

Peer = Callable[[Sequence[Document]], list[list[Span]]]

BATCH_SIZE = 8
_WARM_UP = 0.1
_NO_TARGET = -100
_SPACY_BATCH = 32  # Sentences. Its table of all their spans then stays in the processor's cache.


class FineTuning:
    """All layers under a softmax, with the model's own dropout. A word counts by its first piece."""

    def __init__(self, model_name: str, types: Sequence[str], text: Sequence[Document], seed: int) -> None:
        """`text` has all the sentences that it may be trained on."""
        torch.manual_seed(seed)
        self._seed = seed
        self._tag_set = TagSet(types, "BIO")
        self._words = Encoder(model_name, first_piece_only=True).word_encoder
        self._device = torch.device(current_device())
        with quiet_transformers(model_name) as transformers:
            self._model = transformers.AutoModelForTokenClassification.from_pretrained(
                model_name, num_labels=len(self._tag_set), dtype=torch.float32
            ).to(self._device)
        special = self._words.settings()["prefix"] + self._words.settings()["suffix"]
        in_text = (piece for pieces in self._pieces_of(text) for piece in pieces.ids)
        _learn_only(self._model.get_input_embeddings(), {*special, *in_text})

    def train(self, sentences: Sequence[Document], steps: int, rate: float) -> None:
        """It goes on from its weights, with a rate that rises and then falls to 0."""
        from transformers import get_linear_schedule_with_warmup

        model = self._model.train()
        pieces = self._pieces_of(sentences)
        targets = list(map(self._target, sentences, pieces))
        optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
        schedule = get_linear_schedule_with_warmup(optimizer, int(_WARM_UP * steps), steps)
        loader = DataLoader(batch_sampler=BucketSampler(BATCH_SIZE), batches_per_epoch=steps)
        batches = loader.epoch([len(split.ids) for split in pieces], self._seed, 0)
        for batch in with_progress(batches, "Fine-tuning"):
            scores = pad_sequence(self._logits([pieces[i] for i in batch]), batch_first=True)
            wanted = pad_sequence([targets[i] for i in batch], batch_first=True, padding_value=_NO_TARGET)
            torch.nn.functional.cross_entropy(scores.transpose(1, 2), wanted.to(self._device)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        model.eval()

    @torch.no_grad()
    def tag(self, sentences: Sequence[Document]) -> list[list[Span]]:
        tag_set = self._tag_set
        inside = np.array([tag_set.index[tag.replace("B-", "I-", 1)] for tag in tag_set.tags])
        pieces = self._pieces_of(sentences)
        spans = []
        for sentence, split, scores in zip(sentences, pieces, self._logits(pieces), strict=True):
            path = scores.argmax(dim=1).cpu().numpy()
            path = np.where(split.shared()[:, 0] > 0, inside[path], path)
            spans.append(in_characters(sentence, tag_set.decode(path)))
        return spans

    @torch.no_grad()
    def doubts(self, sentences: Sequence[Document]) -> list[float]:
        """The errors that it expects in each, over the root of its length, since a long one takes longer."""
        return [
            float((1 - scores.softmax(dim=1).amax(dim=1)).sum()) / len(scores) ** 0.5
            for scores in self._logits(self._pieces_of(sentences))
        ]

    def _target(self, sentence: Document, pieces: Pieces) -> torch.Tensor:
        tags = self._tag_set.encode(sentence.spans or [], len(sentence.tokens))
        tags[pieces.shared()[:, 0] > 0] = _NO_TARGET  # A piece has one tag, which is its first word's.
        return torch.from_numpy(tags)

    def _pieces_of(self, sentences: Sequence[Document]) -> list[Pieces]:
        return self._words.split_running(
            [as_written(sentence.tokens, unspaced_in(sentence.token_offsets)) for sentence in sentences]
        )

    def _logits(self, pieces: list[Pieces]) -> list[torch.Tensor]:
        return [scores[:, 0] for scores in self._words.encode(self._model, pieces, "auto")]


def _learn_only(table: torch.nn.Embedding, ids: set[int]) -> None:
    """Other rows get no gradient, and stepping over all of XLM-R's is slow on a CPU."""
    places = torch.zeros(table.num_embeddings, dtype=torch.long)
    places[sorted(ids)] = torch.arange(1, len(ids) + 1)
    places = places.to(table.weight.device)
    table.weight.requires_grad_(False)
    table.changes = torch.nn.Parameter(table.weight.new_zeros(len(ids) + 1, table.embedding_dim))
    table.register_forward_hook(
        lambda _, given, rows: rows + torch.nn.functional.embedding(places[given[0]], table.changes, 0)
    )


def spacy_epochs(nlp: Any, gold: Sequence[Any], rate: float, seed: int) -> Iterator[int]:
    """Trains a pipeline on annotated documents, without end. A blank one gets spaCy's default NER."""
    import spacy
    from spacy.training import Example

    spacy.util.fix_random_seed(seed)
    if not (nlp.has_pipe("ner") or nlp.has_pipe("spancat")):
        nlp.add_pipe("ner")
    examples = [Example(_doc(nlp, *_words_of(doc)), doc) for doc in gold]
    order = random.Random(seed)
    optimizer = nlp.initialize(lambda: examples)
    optimizer.learn_rate = rate
    for epoch in itertools.count(1):
        order.shuffle(examples)
        for batch in spacy.util.minibatch(examples, BATCH_SIZE):
            nlp.update(batch, drop=0.1, sgd=optimizer)
        yield epoch


def spacy_ner(sentences: Sequence[Document], language: str, rate: float, seed: int) -> Iterator[Peer]:
    """Gives spaCy's tagger after each epoch. It gets our tokens, since its own cannot express every span."""
    from spacy.tokens import Span as Entity

    from wiser_ext.documents.tokens.tokenizers import load_pipeline
    from wiser_ext.sequences.spans import without_overlaps

    nlp = load_pipeline(f"blank:{language}")

    doc_of = partial(_doc_of, nlp)

    def tag(given: Sequence[Document]) -> list[list[Span]]:
        return [
            in_characters(sentence, (Span(entity.start, entity.end, entity.label_) for entity in doc.ents))
            for sentence, doc in zip(given, nlp.pipe(map(doc_of, given)), strict=True)
        ]

    gold = list(map(doc_of, sentences))
    for doc, sentence in zip(gold, sentences, strict=True):
        doc.ents = [Entity(doc, *span) for span in without_overlaps(sentence.spans or [])]
    return (tag for _ in spacy_epochs(nlp, gold, rate, seed))


class SpanCategoriser:
    """spaCy's span categoriser with its default network, on our tokens. It judges spans up to `longest`."""

    def __init__(self, language: str, longest: int) -> None:
        from wiser_ext.documents.tokens.tokenizers import load_pipeline

        self.nlp = load_pipeline(f"blank:{language}")
        suggester = {"@misc": "spacy.ngram_range_suggester.v1", "min_size": 1, "max_size": longest}
        self._component: Any = self.nlp.add_pipe("spancat", config={"suggester": suggester})

    def epochs(self, sentences: Sequence[Document], rate: float, seed: int) -> Iterator[int]:
        from spacy.tokens import Span as Entity

        gold = [_doc_of(self.nlp, sentence) for sentence in sentences]
        for doc, sentence in zip(gold, sentences, strict=True):
            doc.spans[self._component.key] = [Entity(doc, *span) for span in sentence.spans or []]
        return spacy_epochs(self.nlp, gold, rate, seed)

    def scored(self, sentences: Sequence[Document], threshold: float) -> list[dict[Span, float]]:
        """The spans that reach the threshold, in characters, each with its score."""
        self._component.cfg["threshold"] = threshold
        docs = self.nlp.pipe((_doc_of(self.nlp, sentence) for sentence in sentences), batch_size=_SPACY_BATCH)
        scored = []
        for sentence, doc in zip(sentences, docs, strict=True):
            group = doc.spans[self._component.key]
            spans = in_characters(sentence, (Span(span.start, span.end, span.label_) for span in group))
            scored.append(dict(zip(spans, group.attrs["scores"].tolist(), strict=True)))
        return scored


def _doc_of(nlp: Any, sentence: Document) -> Any:
    unspaced = set(unspaced_in(sentence.token_offsets))
    return _doc(nlp, sentence.tokens, [i + 1 not in unspaced for i in range(len(sentence.tokens))])


def _words_of(doc: Any) -> tuple[list[str], list[bool]]:
    return [token.text for token in doc], [bool(token.whitespace_) for token in doc]


def _doc(nlp: Any, words: list[str], spaces: list[bool]) -> Any:
    from spacy.tokens import Doc

    return Doc(nlp.vocab, words, spaces)
