"""The learner. It starts from the label model's spans, and learns from answers where those are wrong."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from wiser_ext.core.errors import DataError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.progress import with_progress
from wiser_ext.core.storage import Format, atomic_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import part_of
from wiser_ext.label_models.inference import Inference, Labelled, labelled
from wiser_ext.learner.belief import beliefs_from, is_untested
from wiser_ext.learner.crf import Crf
from wiser_ext.learner.evidence import MEMORY, Evidence, evidence_of, votes_for
from wiser_ext.learner.memory import Memory
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.chain import Chain, Floats, Ints, offsets_of
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet

FORMAT = Format("wiser learner", 1)
LEARNER_FILE = "learner.safetensors"

_EPOCHS, _FEWEST_STEPS = 12, 400
_STEPS_OF_AN_UPDATE, _RECENT_ANSWERS = 48, 20
_TEMPERATURE = 3.3  # Margins make scores larger than the logarithms of probabilities are.
_UNDISPUTED = 30.0
_TOKENS_AT_ONCE = 4000


@dataclass(frozen=True)
class Learner:
    """No method changes it, so one thread may tag with it while another learns."""

    crf: Crf
    memory: Memory
    beliefs: Mapping[str, float] = field(default_factory=dict)
    encoder: SentenceEncoder | None = None
    learned_from: str = ""  # A digest of the corrections.
    keeps_spans: bool = (
        False  # Whether the label model's spans stand, since the answers say too little of them.
    )

    @classmethod
    def untrained(cls, types: Sequence[str]) -> "Learner":
        return cls(Crf.untrained(types, []), Memory({}))

    @classmethod
    def fit(cls, answers: Sequence[Evidence], types: Sequence[str]) -> "Learner":
        """`types` are the label model's. The same answers in the same order give the same weights."""
        start = cls(Crf.untrained(types, answers), Memory({}))
        if not answers:
            return start
        random, epochs = np.random.default_rng(0), max(_EPOCHS, _FEWEST_STEPS // len(answers))
        return start._trained(
            answers, np.concatenate([random.permutation(len(answers)) for _ in range(epochs)])
        )

    def updated(self, answers: Sequence[Evidence], new: int) -> "Learner":
        """Far quicker than `fit`, if only the last `new` answers are new."""
        random, count = np.random.default_rng(len(answers)), len(answers)
        recent = random.integers(max(count - _RECENT_ANSWERS, 0), count, _STEPS_OF_AN_UPDATE // 3)
        repeated = random.permutation(np.r_[recent, random.integers(count, size=2 * len(recent))])
        fresh = np.arange(count - new, count)
        return self._trained(answers, np.r_[fresh, repeated[: len(recent)], fresh, repeated[len(recent) :]])

    def remembering(self, answers: Sequence[Document]) -> "Learner":
        """It offers the marked strings and doubts the refuted rules at once, with its weights as they are."""
        crf = self.crf.with_types(sorted({span.label for one in answers for span in one.spans or []}))
        return dataclasses.replace(
            self,
            crf=crf,
            memory=Memory.of(answers),
            beliefs=beliefs_from(answers),
            keeps_spans=is_untested(answers),
        )

    @property
    def tag_set(self) -> TagSet:
        return self.crf.tag_set

    def chain(self, sentences: Sequence[Evidence]) -> Chain:
        scores = np.concatenate([np.zeros((0, len(self.tag_set))), *map(self._scores, sentences)])
        transitions = self.crf.allowed_transitions[None] / _TEMPERATURE
        return Chain(
            scores, transitions, np.zeros(len(scores), np.int64), offsets_of(list(map(len, sentences)))
        )

    def spans(self, sentences: Sequence[Evidence]) -> list[list[Span]]:
        chain = self.chain(sentences)
        return Decoded(self.tag_set, chain.viterbi(), chain.offsets).spans()

    def labelled(self, documents: Sequence[Document]) -> Labelled:
        """For documents with their votes and the label model's spans."""
        places = [(document, *bounds) for document in documents for bounds in document.sentences()]
        scores = [np.zeros((0, len(self.tag_set)))]
        for group in with_progress(list(in_groups(places, _TOKENS_AT_ONCE, _length)), "Reading the text"):
            scores += map(self._scores, evidence_of([part_of(*place) for place in group], self.encoder))
        is_start = np.zeros(sum(map(_length, places)), np.int64)
        is_start[offsets_of(list(map(_length, places)))[:-1]] = 1
        # Into a sentence's first token, no transition has a score.
        transitions = np.stack([self.crf.allowed_transitions / _TEMPERATURE, 0 * self.crf.transitions])
        offsets = offsets_of([len(document.tokens) for document in documents])
        return labelled(_infer, self.tag_set, Chain(np.concatenate(scores), transitions, is_start, offsets))

    def label(self, documents: Sequence[Document]) -> list[Document]:
        found = self.labelled(documents)
        return [
            document.replace(posterior=posterior, predicted_spans=spans, predicted_confidences=confidences)
            for document, posterior, spans, confidences in zip(
                documents, found.posteriors(), found.spans, found.confidences, strict=True
            )
        ]

    def save(self, path: Path) -> None:
        arrays = {
            name: value for name, value in dataclasses.asdict(self.crf).items() if type(value) is not list
        }
        content = FORMAT.stamp() | {
            "types": self.crf.types,
            "voters": self.crf.voters,
            "memory": list(self.memory.counts.items()),
            "beliefs": self.beliefs,
            "encoder": self.encoder and self.encoder.settings(),
            "learned_from": self.learned_from,
            "keeps_spans": self.keeps_spans,
        }
        with atomic_path(path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(arrays, {"wiser": json.dumps(content)}))

    @classmethod
    def load(cls, path: Path) -> "Learner":
        try:
            with safetensors.safe_open(path, "np") as file:
                content: Any = json.loads((file.metadata() or {}).get("wiser", "null"))
                FORMAT.verify(content, path)
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return cls(
                Crf(content["types"], content["voters"], **arrays),
                Memory({tuple(words): counts for words, counts in content["memory"]}),
                content["beliefs"],
                content["encoder"] and SentenceEncoder(content["encoder"]),
                content["learned_from"],
                content.get("keeps_spans", False),
            )
        except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
            raise DataError(f"{path} is damaged ({error}). Run `wiser label` again.") from None

    def _trained(self, answers: Sequence[Evidence], order: Ints) -> "Learner":
        start = self.remembering([one.sentence for one in answers])
        crf = start.crf.widened([answers[number] for number in np.unique(order)])
        examples = {}
        for number in set(order.tolist()):
            answer = answers[number]
            recalled = (one.span for one in start.memory.recall(answer.sentence, is_counted=True))
            inputs = crf.inputs(answer, [*votes_for(MEMORY, recalled), *answer.votes(start.beliefs)])
            examples[number] = inputs, crf.tag_set.encode(answer.sentence.spans or [], len(answer))
        crf.train([examples[number] for number in order.tolist()])
        return dataclasses.replace(start, crf=crf)

    def _scores(self, evidence: Evidence) -> Floats:
        recalled = self.memory.recall(evidence.sentence)
        votes = [*votes_for(MEMORY, (one.span for one in recalled)), *evidence.votes(self.beliefs)]
        scores = self.crf.scores(self.crf.inputs(evidence, votes))
        for (start, end, _), is_undisputed in recalled:
            scores[start:end, 0] -= _UNDISPUTED * is_undisputed
        if self.keeps_spans:
            for start, end, _ in evidence.sentence.predicted_spans or []:
                scores[start:end, 0] -= _UNDISPUTED
        return scores / _TEMPERATURE


def _length(place: tuple[Document, int, int]) -> int:
    return place[2] - place[1]


def _infer(chain: Chain) -> Inference:
    return Inference(*chain.marginals()[1:], chain.viterbi())
