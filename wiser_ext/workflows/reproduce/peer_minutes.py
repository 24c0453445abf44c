"""What the peers make of a person's minutes, in an annotation tool that learns as it goes."""

import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from wiser_ext.core.config.loading import Config
from wiser_ext.core.config.sections import language_of, learners_transformer
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.parts import by_tokens, part_of
from wiser_ext.sequences.spans import Span
from wiser_ext.tasks.settings import device_in
from wiser_ext.workflows.reproduce import peers
from wiser_ext.workflows.reproduce.suite import f1_in_characters, read_split
from wiser_ext.workflows.reviewing.minutes import seconds_to_answer
from wiser_ext.workflows.reviewing.simulation import types_in

# A peer trains when each of these minutes is over, and fine-tuning for so many more steps. Nobody waits.
STEPS_BY_MINUTE = {4: 50, 10: 70, 20: 90, 30: 120}
SPACY_EPOCHS = 30
_SCORED_MINUTES = (10, 20, 30)
_TOKENS_TO_CHOOSE_FROM = 10_000
_TOKENS_AT_ONCE = 1000


class Annotation:
    """A simulated person who corrects whole sentences, which a peer may have chosen and marked."""

    def __init__(self, pool: Sequence[Document], draw: int) -> None:
        self.answered: list[Document] = []
        self.waiting = sentences_with_gold(pool)
        self._choice = random.Random(draw)
        self._seconds = 0.0

    def answer_until(
        self,
        minute: float,
        peer: peers.Peer | None,
        doubts: Callable[[Sequence[Document]], list[float]] | None = None,
    ) -> None:
        """With `doubts`, the most doubted of some random sentences come first."""
        self._choice.shuffle(self.waiting)
        if doubts and self.waiting:
            candidates = next(by_tokens(self.waiting, _TOKENS_TO_CHOOSE_FROM))
            candidates.sort(key=lambda sentence: len(sentence.tokens))
            worths = itertools.chain.from_iterable(map(doubts, by_tokens(candidates, _TOKENS_AT_ONCE)))
            ranked = sorted(zip(worths, candidates, strict=True), key=lambda pair: -pair[0])
            self.waiting[: len(ranked)] = [sentence for _, sentence in ranked]
        while self.waiting:
            sentence = self.waiting[0]
            suggested = peer([sentence])[0] if peer else []
            seconds = seconds_to_answer([sentence.text], suggested, in_characters(sentence, sentence.spans))
            if self._seconds + seconds > 60 * minute:
                return
            self._seconds += seconds
            self.answered.append(self.waiting.pop(0))


def fine_tuning_curve(task: str, config: Config, rate: float, draw: int) -> dict[str, Any]:
    pool = read_split(task, "pool", config)
    annotation = Annotation(pool, draw)
    name = (learners_transformer(config) or {})["model_name"]

    def trained() -> Iterator[tuple[int, peers.Peer]]:
        model = peers.FineTuning(name, types_in(pool), annotation.waiting, draw)
        for minute, steps in STEPS_BY_MINUTE.items():
            if annotation.answered:
                annotation.answer_until(minute, model.tag, model.doubts)
            else:
                annotation.answer_until(minute, None)
            model.train(annotation.answered, steps, rate)
            yield minute, model.tag

    with on_device(device_in(config)):
        return _scores(trained(), annotation, task, config) | {"rate": rate}


def spacy_curve(task: str, config: Config, rate: float, draw: int) -> dict[str, Any]:
    """Its sentences are random, since its greedy parser has no probabilities. It starts afresh each time."""
    annotation = Annotation(read_split(task, "pool", config), draw)

    def trained() -> Iterator[tuple[int, peers.Peer]]:
        peer = None
        for minute in STEPS_BY_MINUTE:
            annotation.answer_until(minute, peer)
            by_epoch = peers.spacy_ner(annotation.answered, language_of(config), rate, draw)
            *_, peer = itertools.islice(by_epoch, SPACY_EPOCHS)
            yield minute, peer

    return _scores(trained(), annotation, task, config) | {"rate": rate}


def _scores(
    trained: Iterator[tuple[int, peers.Peer]], annotation: Annotation, task: str, config: Config
) -> dict[str, Any]:
    """On test at each minute, and on dev at the last, which chooses the rate."""
    test = read_split(task, "test", config)
    result: dict[str, Any] = {}
    for minute, peer in trained:
        if minute in _SCORED_MINUTES:
            result[f"answers_{minute}"] = len(annotation.answered)
            result[f"test_{minute}"] = f1_in_characters(tagged_by_peer(peer, test), test)
    dev = read_split(task, "dev", config)
    return result | {"dev": f1_in_characters(tagged_by_peer(peer, dev), dev)}


def sentences_with_gold(documents: Sequence[Document]) -> list[Document]:
    marked = (document.replace(predicted_spans=document.spans) for document in documents)
    parts = (part_of(document, *bounds) for document in marked for bounds in document.sentences())
    return [part.replace(spans=part.predicted_spans) for part in parts]


def tagged_by_peer(peer: peers.Peer, documents: Sequence[Document]) -> list[list[Span]]:
    """A peer reads sentences, as it did in training."""
    parts = [part_of(document, *bounds) for document in documents for bounds in document.sentences()]
    order = sorted(range(len(parts)), key=lambda number: len(parts[number].text))
    groups = by_tokens((parts[number] for number in order), _TOKENS_AT_ONCE)
    by_number = dict(zip(order, itertools.chain.from_iterable(map(peer, groups)), strict=True))
    predicted = (by_number[number] for number in range(len(parts)))
    return [
        [
            Span(shift + start, shift + end, label)
            for shift in (document.token_offsets[first][0] for first in document.sentence_starts)
            for start, end, label in next(predicted)
        ]
        for document in documents
    ]
