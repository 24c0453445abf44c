"""The learner. It starts from the label model's spans, and learns from answers where those are wrong."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from wiser_ext.core.errors import DataError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.progress import with_progress
from wiser_ext.core.storage import Format, atomic_path
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.documents.parts import by_tokens, parts_of
from wiser_ext.label_models.file_votes import FileTypes
from wiser_ext.label_models.inference import Inference, Keep, Labelled, labelled
from wiser_ext.learner.belief import SPANS_OF_A_TEST, beliefs_from, spans_tested
from wiser_ext.learner.crf import Crf, dense_width
from wiser_ext.learner.deference import Deference
from wiser_ext.learner.evidence import MEMORY, Evidence, Vote, evidence_of, votes_for
from wiser_ext.learner.guesses import order_with_guesses, sure_guesses
from wiser_ext.learner.labelled_files import is_wholly_covered, verdict_of_files
from wiser_ext.learner.memory import Memory, Recalled, words_of
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.chain import Chain, Floats, Ints, StreamedChain, offsets_of
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.likely_spans import path_of_likely_spans
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag
from wiser_ext.sequences.tag_set import TagSet

FORMAT = Format("wiser learner", 2)
LEARNER_FILE = "learner.safetensors"

_MOST_EPOCHS, _FEWEST_EPOCHS = 12, 3
_FEWEST_STEPS, _ENOUGH_STEPS = 400, 6000
_STEPS_OF_AN_UPDATE, _RECENT_ANSWERS = 48, 20
_TEMPERATURE = 3.3  # Margins make scores larger than the logarithms of probabilities are.
_UNDISPUTED = 30.0
_SHARE_OF_VOTES = 0.3
LIKELY_ENOUGH = 0.3  # A span raises the F1 if its probability is over about half of that F1.
_LIKELY_ENOUGH_IF_SELF_TAUGHT = 0.4  # Its own guesses have made it bolder.
_TOKENS_BESIDE_AN_ANSWER = 3
_TOKENS_AT_ONCE = 50_000  # Among so many, the encoder finds sentences of like length, and pads little.
_TOKENS_FOR_THE_CRF = 250  # Their vectors then stay in the processor's cache.
_FOR_FILES = "for_files."  # In a stored learner, the names of the second CRF's parts start with it.


@dataclass(frozen=True)
class Learner:
    """No method changes it, so one thread may tag with it while another learns."""

    crf: Crf
    memory: Memory
    beliefs: Mapping[str, float] = field(default_factory=dict)
    encoder: SentenceEncoder | None = None
    # For each type, how many of the label model's spans were judged. With few, its spans stand.
    tested: Mapping[str, int] = field(default_factory=dict)
    files: FileTypes = field(default_factory=dict)  # The labelled files that vote.
    crf_for_files: Crf | None = None  # It takes the place of `crf` on the sentences that they cover.
    deference: Deference = field(default_factory=Deference)  # It goes with `crf` alone.
    follows_votes: bool = True  # Whether rules or labelled files find a good part of what the answers mark.
    is_self_taught: bool = False

    @classmethod
    def untrained(cls, types: Sequence[str]) -> "Learner":
        return cls(Crf.untrained(types, []), Memory({}))

    @classmethod
    def fit(cls, answers: Sequence[Evidence], types: Sequence[str]) -> "Learner":
        """`types` are the label model's. The same answers in the same order give the same weights."""
        start = cls(Crf.untrained(types, answers), Memory({}))
        if not answers:
            return start
        sentences = [answer.sentence for answer in answers]
        has_rules = any(sentence.predicted_spans for sentence in sentences)
        order = _order(len(answers), _ENOUGH_STEPS)
        return start.remembering(sentences)._stepped(answers, order, measures_deference=has_rules)

    @classmethod
    def of_files(
        cls, lessons: Sequence[Evidence], answers: Sequence[Evidence], types: Sequence[str], files: FileTypes
    ) -> "Learner":
        """It learns from what labelled files say. They are no answers, so it remembers and refutes nothing.

        Of the `answers`, only the vectors count, to standardise all others by.
        """
        start = cls(Crf.untrained(types, [*lessons, *answers]), Memory({}), files=files)
        return start._stepped(lessons, _order(len(lessons), _ENOUGH_STEPS)) if lessons else start

    def corrected(
        self, answers: Sequence[Evidence], as_new_text: Sequence[Evidence], share: float
    ) -> "Learner":
        """Goes on from `of_files`, with each answer once with the files' votes and once without.

        A few answers would undo much that the files have taught, so the weights move only this share of the
        way to where those lead.
        """
        examples = [*answers, *as_new_text]
        start = self.remembering([answer.sentence for answer in answers])
        start = dataclasses.replace(start, crf=start.crf.widened(examples))
        end = start._stepped(examples, _order(len(examples), _FEWEST_STEPS))
        return dataclasses.replace(end, crf=start.crf.towards(end.crf, share))

    @property
    def knows_its_doubts(self) -> bool:
        """Its probabilities are known to hold only with an encoder's vectors, and no votes to follow."""
        return not self.follows_votes and len(self.crf.centre) > 0

    def self_taught(self, answers: Sequence[Evidence], unanswered: Sequence[Evidence]) -> "Learner":
        """Fits the same answers afresh, beside what it is sure of in other sentences.

        Those show it the marked strings in new contexts. It remembers none of its guesses as marked.
        """
        if not (unanswered and self.knows_its_doubts):
            return self
        chain = self.chain(unanswered)
        inference = self.infer_spans(chain)
        outside = np.split(inference.unary[:, 0], chain.offsets[1:-1])
        guesses = list(sure_guesses(unanswered, self._tagged(unanswered, chain, inference), outside))
        if not guesses:
            return self
        start = dataclasses.replace(self, crf=Crf.untrained(self.crf.types, answers), is_self_taught=True)
        order = order_with_guesses(_order(len(answers), _ENOUGH_STEPS), len(answers), len(guesses))
        return start._stepped([*answers, *guesses], order)

    def updated(self, answers: Sequence[Evidence], new: int) -> "Learner":
        """Far quicker than `fit`, if only the last `new` answers are new."""
        random, count = np.random.default_rng(len(answers)), len(answers)
        recent = random.integers(max(count - _RECENT_ANSWERS, 0), count, _STEPS_OF_AN_UPDATE // 3)
        repeated = random.permutation(np.r_[recent, random.integers(count, size=2 * len(recent))])
        fresh = np.arange(count - new, count)
        order = np.r_[fresh, repeated[: len(recent)], fresh, repeated[len(recent) :]]
        sentences = [answer.sentence for answer in answers]
        start = dataclasses.replace(self, deference=self.deference.with_strings_of(sentences))
        return start.remembering(sentences)._stepped(answers, order)

    def remembering(self, answers: Sequence[Document]) -> "Learner":
        """It offers the marked strings and doubts the refuted rules at once, with its weights as they are."""
        tested = spans_tested(answers)
        marked = sum(len(answer.spans or []) for answer in answers)
        return dataclasses.replace(
            self.with_types(sorted({span.label for answer in answers for span in answer.spans or []})),
            memory=Memory.of(answers),
            beliefs=beliefs_from(answers),
            tested=tested,
            follows_votes=bool(self.files) or sum(tested.values()) >= _SHARE_OF_VOTES * marked,
        )

    def offering_every_string(self) -> "Learner":
        """It insists on a marked string even if the rules always had it, since a person can then say no."""
        return dataclasses.replace(self, deference=dataclasses.replace(self.deference, confirmed=frozenset()))

    @property
    def tag_set(self) -> TagSet:
        return self.crf.tag_set

    def with_types(self, types: Iterable[str]) -> "Learner":
        names = list(types)
        crf_for_files = self.crf_for_files and self.crf_for_files.with_types(names)
        return dataclasses.replace(self, crf=self.crf.with_types(names), crf_for_files=crf_for_files)

    def chain(self, sentences: Sequence[Evidence], obeys_answers: bool = False) -> Chain:
        """With `obeys_answers`, no path goes against a sentence's verdict."""
        scores = np.concatenate([np.zeros((0, len(self.tag_set))), *self._scores(sentences, obeys_answers)])
        transitions, transition_ids = self._transitions([evidence.sentence for evidence in sentences])
        return Chain(scores, transitions, transition_ids, offsets_of(list(map(len, sentences))))

    def spans(self, sentences: Sequence[Evidence]) -> list[list[Span]]:
        chain = self.chain(sentences)
        return Decoded(self.tag_set, self.infer_spans(chain).path, chain.offsets).spans()

    def with_spans(self, sentences: Sequence[Evidence]) -> list[Evidence]:
        """With its own spans and their confidences in the place of the label model's."""
        chain = self.chain(sentences)
        return self._tagged(sentences, chain, self.infer_spans(chain))

    def _tagged(self, sentences: Sequence[Evidence], chain: Chain, inference: Inference) -> list[Evidence]:
        unary, pairs, path = inference
        decoded = Decoded(self.tag_set, path, chain.offsets)
        return [
            Evidence(
                old.sentence.replace(predicted_spans=spans, predicted_confidences=confidences), old.vectors
            )
            for old, spans, confidences in zip(
                sentences, decoded.spans(), decoded.probabilities(unary, pairs), strict=True
            )
        ]

    def infer_spans(self, chain: Chain) -> Inference:
        """Of the pairwise marginals, it gives only those of the continuing pairs."""
        unary, pairs = chain.picked_marginals(self.tag_set.continuing_pairs)
        return Inference(unary, pairs, self._path(chain, unary, pairs))

    def _infer_all_pairs(self, chain: Chain) -> Inference:
        _, unary, pairwise = chain.marginals()
        continuing = pairwise[:, *self.tag_set.continuing_pairs]
        return Inference(unary, pairwise, self._path(chain, unary, continuing))

    def _path(self, chain: Chain, unary: Floats, pairs: Floats) -> Ints:
        """Where its probabilities say little, it takes the best path."""
        if not self.knows_its_doubts:
            return chain.viterbi()
        least = _LIKELY_ENOUGH_IF_SELF_TAUGHT if self.is_self_taught else LIKELY_ENOUGH
        return path_of_likely_spans(unary, pairs, self.tag_set, least, chain.viterbi())

    def labelled(self, documents: Sequence[Document], keep: Keep = "pairs") -> Labelled:
        """For documents with their votes and the label model's spans. It obeys their verdicts."""
        sentences = [
            sentence
            for document in documents
            for sentence in parts_of(document, _sentences_around_spans(document))
        ]
        if self.files and sum(self.tested.values()) < SPANS_OF_A_TEST:
            # Until answers have tested them, the files' labels stand where they cover the text.
            sentences = [
                part.replace(verdict=part.verdict or verdict_of_files(part, self.files)) for part in sentences
            ]

        def scores_by_group() -> Iterator[Floats]:
            for group in with_progress(list(by_tokens(sentences, _TOKENS_AT_ONCE)), "Reading the text"):
                yield np.concatenate(self._scores_of_text(group))

        transitions, transition_ids = self._transitions(sentences)
        offsets = offsets_of([len(document.tokens) for document in documents])
        chain = StreamedChain(scores_by_group(), transitions, transition_ids, offsets)
        return labelled(self._infer_all_pairs, self.infer_spans, self.tag_set, chain, keep)

    def label(self, documents: Sequence[Document], keep: Keep = "pairs") -> list[Document]:
        results = self.labelled(documents, keep).by_document()
        return [
            document.replace(posterior=posterior, predicted_spans=spans, predicted_confidences=confidences)
            for document, (posterior, spans, confidences) in zip(documents, results, strict=True)
        ]

    def save(self, path: Path) -> None:
        arrays = _arrays_of(self.crf)
        content = FORMAT.stamp() | {
            "types": self.crf.types,
            "voters": self.crf.voters,
            "memory": list(self.memory.counts.items()),
            "beliefs": self.beliefs,
            "encoder": self.encoder and self.encoder.settings(),
            "tested": self.tested,
            "follows_votes": self.follows_votes,
            "is_self_taught": self.is_self_taught,
            "files": {name: sorted(types) for name, types in self.files.items()},
        }
        if self.deference != Deference():
            content["deference"] = self.deference.stored()
        if self.crf_for_files is not None:
            arrays |= {_FOR_FILES + name: array for name, array in _arrays_of(self.crf_for_files).items()}
            content[f"{_FOR_FILES}voters"] = self.crf_for_files.voters
        with atomic_path(path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(arrays, {"wiser": json.dumps(content)}))

    @classmethod
    def load(cls, path: Path) -> "Learner":
        try:
            with safetensors.safe_open(path, "np") as file:
                content: Any = json.loads((file.metadata() or {}).get("wiser", "null"))
                FORMAT.verify(content, path)
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if content["format_version"] == 1:  # It has no weights for the sentence's vector.
                missing = dense_width(arrays["centre"]) - len(arrays["dense"])
                arrays["dense"] = np.pad(arrays["dense"], [(0, missing), (0, 0)])
            crf_for_files = None
            if names := [name for name in arrays if name.startswith(_FOR_FILES)]:
                for_files = {name.removeprefix(_FOR_FILES): arrays.pop(name) for name in names}
                crf_for_files = Crf(content["types"], content[f"{_FOR_FILES}voters"], **for_files)
            return cls(
                Crf(content["types"], content["voters"], **arrays),
                Memory({tuple(words): counts for words, counts in content["memory"]}),
                content["beliefs"],
                content["encoder"] and SentenceEncoder(content["encoder"]),
                content["tested"] if content["format_version"] > 1 else _tested_in_first_version(content),
                content.get("files", {}),
                crf_for_files,
                Deference.restored(content["deference"]) if "deference" in content else Deference(),
                content.get("follows_votes", True),
                content.get("is_self_taught", False),
            )
        except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
            raise DataError(f"{path} is damaged ({error}). Run `wiser label` again.") from None

    def _stepped(
        self, answers: Sequence[Evidence], order: Ints, measures_deference: bool = False
    ) -> "Learner":
        """With `measures_deference`, the order must start with a whole epoch: it tries each answer unseen."""
        crf = self.crf.widened([answers[number] for number in np.unique(order)])
        examples = {}
        whole_inputs = {}
        for number in set(order.tolist()):
            answer = answers[number]
            recalled = self.memory.recall(answer.sentence, is_counted=True)
            inputs = crf.inputs([answer], [self._votes(answer, recalled)])
            whole_inputs[number] = inputs
            verdict = verdict_on(answer.sentence)
            allowed = verdict.allowed_tags(crf.tag_set, len(answer)) & ~self._unknown_tags(answer.sentence)
            # Words that lie far from an answered phrase have next to no part in its loss.
            start = max(verdict.ranges[0].start - _TOKENS_BESIDE_AN_ANSWER, 0)
            end = min(verdict.ranges[-1].end + _TOKENS_BESIDE_AN_ANSWER, len(answer))
            examples[number] = inputs.cut(start, end), allowed[start:end]
        guessed = order[: len(answers)].tolist() if measures_deference else []
        guesses = crf.train(
            [examples[number] for number in order.tolist()], [whole_inputs[number] for number in guessed]
        )
        if not measures_deference:
            return dataclasses.replace(self, crf=crf)
        deference = Deference.measured([answers[number].sentence for number in guessed], guesses)
        return dataclasses.replace(self, crf=crf, deference=deference)

    def _unknown_tags(self, sentence: Document) -> NDArray[np.bool_]:
        """(T, K) the tags of types that nobody has marked yet, outside the label model's spans of them.

        If they were left open in training, such a type would take in whatever is hard to learn.
        """
        unknown = np.tile(self._is_of_unknown_type, (len(sentence.tokens), 1))
        for span in sentence.predicted_spans or []:
            unknown[np.arange(span.start, span.end), self.tag_set.path_of(span)] = False
        return unknown

    @cached_property
    def _is_of_unknown_type(self) -> NDArray[np.bool_]:
        known = self.memory.types.union(*self.files.values())
        return np.array([tag != OUTSIDE and split_tag(tag)[1] not in known for tag in self.tag_set.tags])

    def _crf_for(self, sentence: Document) -> Crf:
        if self.crf_for_files is not None and is_wholly_covered(sentence, self.files):
            return self.crf_for_files
        return self.crf

    def _transitions(self, sentences: Sequence[Document]) -> tuple[Floats, Ints]:
        """The matrices, and which leads into each token. That into a sentence's first has no scores."""
        crfs = [self.crf] if self.crf_for_files is None else [self.crf, self.crf_for_files]
        matrices = [*(crf.allowed_transitions / _TEMPERATURE for crf in crfs), 0 * self.crf.transitions]
        lengths = [len(sentence.tokens) for sentence in sentences]
        ids = np.array([self._crf_for(sentence) is not self.crf for sentence in sentences], np.int64).repeat(
            lengths
        )
        ids[offsets_of(lengths)[:-1]] = len(crfs)
        return np.stack(matrices), ids

    def _votes(self, evidence: Evidence, recalled: Sequence[Recalled]) -> list[Vote]:
        return [*votes_for(MEMORY, (known.span for known in recalled)), *evidence.votes(self.beliefs)]

    def _scores(self, sentences: Sequence[Evidence], obeys_answers: bool) -> Iterator[Floats]:
        """(T, K) for each sentence. The CRF takes several at once, which is far quicker."""
        for _, run in itertools.groupby(sentences, lambda evidence: id(self._crf_for(evidence.sentence))):
            for group in in_groups(run, _TOKENS_FOR_THE_CRF, len):
                crf = self._crf_for(group[0].sentence)
                all_recalled = [self.memory.recall(evidence.sentence) for evidence in group]
                inputs = crf.inputs(group, map(self._votes, group, all_recalled))
                of_crf = np.split(crf.scores(inputs), inputs.starts[1:])
                for evidence, recalled, scores in zip(group, all_recalled, of_crf, strict=True):
                    self._add_what_is_known(scores, evidence, recalled, crf)
                    if obeys_answers and (verdict := evidence.sentence.verdict):
                        scores[~verdict.allowed_tags(self.tag_set, len(evidence))] = -np.inf
                    yield scores / _TEMPERATURE

    def _add_what_is_known(
        self, scores: Floats, evidence: Evidence, recalled: Sequence[Recalled], crf: Crf
    ) -> None:
        """Favours the marked strings, and the rules' spans where those are good or untested."""
        deference = self.deference if crf is self.crf else Deference()
        added = [
            known for known in recalled if words_of(evidence.sentence, known.span) not in deference.confirmed
        ]
        if any(deference.shares.values()):
            towards_rules = deference.scores(evidence.sentence, self.tag_set, self.beliefs)
            for (start, end, _), _ in added:
                towards_rules[start:end] = 0  # On these words, the person has already overruled the rules.
            scores += towards_rules
        for (start, end, _), is_undisputed in added:
            scores[start:end, 0] -= _UNDISPUTED * is_undisputed
        for span in evidence.sentence.predicted_spans or []:
            tested = self.tested.get(span.label, 0)
            if tested < SPANS_OF_A_TEST:
                scores[span.start : span.end, 0] -= _UNDISPUTED
            if not tested and span.label in self.tag_set.entity_types:
                scores[np.arange(span.start, span.end), self.tag_set.path_of(span)] += _UNDISPUTED

    def _scores_of_text(self, sentences: Sequence[Document]) -> list[Floats]:
        """A sentence that the answers settle is not encoded."""
        types = self.tag_set.entity_types
        is_open = [
            not (sentence.verdict and sentence.verdict.covers(0, len(sentence.tokens), types))
            for sentence in sentences
        ]
        encoded = evidence_of(list(itertools.compress(sentences, is_open)), self.encoder)
        scores = self._scores(encoded, obeys_answers=True)
        return [
            next(scores) if needs_scores else self._settled_scores(sentence)
            for sentence, needs_scores in zip(sentences, is_open, strict=True)
        ]

    def _settled_scores(self, sentence: Document) -> Floats:
        return np.where(verdict_on(sentence).allowed_tags(self.tag_set, len(sentence.tokens)), 0.0, -np.inf)


def _arrays_of(crf: Crf) -> dict[str, Any]:
    return {name: value for name, value in dataclasses.asdict(crf).items() if type(value) is not list}


def _order(count: int, steps: int) -> Ints:
    """Whole epochs over so many examples, of about so many steps in all. It is the same in every run."""
    epochs = min(max(steps // count, _FEWEST_EPOCHS), _MOST_EPOCHS)
    epochs = max(epochs, _FEWEST_STEPS // count)
    random = np.random.default_rng(0)
    return np.concatenate([random.permutation(count) for _ in range(epochs)])


def _sentences_around_spans(document: Document) -> list[tuple[int, int]]:
    """No sentence ends inside a span of the label model's, or inside one that a person has marked."""
    marked = document.verdict.all_spans if document.verdict else ()
    return document.without_breaks_in([*(document.predicted_spans or []), *marked]).sentences()


def _tested_in_first_version(content: Mapping[str, Any]) -> dict[str, int]:
    """It said for all types at once whether the label model's spans stand."""
    return dict.fromkeys(content["types"], 1 if content.get("keeps_spans") else SPANS_OF_A_TEST)
