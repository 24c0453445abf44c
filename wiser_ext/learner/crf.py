"""A linear-chain CRF over BIO tags, trained by passive-aggressive steps on the softmax-margin loss.

T is a sentence's tokens, K the tags, D the width of a vector, F the sparse features and V the voters.
W is D and the width of the sentence's vector, which is the mean of its words' in the last layer.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from wiser_ext.learner.evidence import LABEL_MODEL, MEMORY, NO_SPAN, Evidence, Features, Vote, standardisation
from wiser_ext.sequences.chain import Chain, Floats, Ints, kernel, offsets_of
from wiser_ext.sequences.spans import OUTSIDE, Span, split_tag
from wiser_ext.sequences.tag_set import TagSet

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# How far the right tag has to lead. A miss costs more, or rare entities would be given up.
_MARGIN_OF_AN_ENTITY, _MARGIN_OF_OUTSIDE = 8.0, 2.4
# A voter's weight before any answer. A rule starts at 0, since it counts in the label model.
_FIRST_WEIGHTS = {LABEL_MODEL: 6.0, NO_SPAN: 6.0, MEMORY: 2.0}
_VOTER_RATE, _TRANSITION_RATE, _LARGEST_STEP = 0.05, 0.04, 20.0
_SENTENCE = 0.25  # The length of the sentence's vector, beside a word's of length 1.
_NEGLIGIBLE_LOSS = 0.01
_AVERAGED_WEIGHTS = 12
_MOST_TOKENS_TO_COMPARE = 200  # Each with each.
# What is learned for one tag also holds for those that share its type, its position, or being an entity.
_SHARED_BY_TYPE, _SHARED_BY_POSITION, _SHARED_BY_ENTITIES = 1.0, 0.7, 0.5
_SHARED_BY_TRANSITIONS = 0.3  # Likewise between transitions whose tags have the same positions.

Allowed = NDArray[np.bool_]  # (T, K) whether the answers leave each tag possible.


@dataclass(frozen=True, eq=False)
class Inputs:
    """Sentences as the numbers that the weights multiply."""

    words: np.ndarray  # (T, D)
    sentences: np.ndarray  # (sentences, W - D). All words of one share it, so it is multiplied once.
    sparse: "csr_array"  # (T, the F that it has)
    columns: Ints  # Which those are.
    votes: Ints  # (3, votes): the voter, the token and the tag
    strengths: Floats  # Of each vote.
    starts: Ints  # The first token of each sentence.

    @cached_property
    def by_feature(self) -> "csr_array":
        """`sparse` turned over."""
        return self.sparse.T.tocsr()

    def dense_scores(self, weights: np.ndarray) -> np.ndarray:
        """(T, K) from (W, K) weights."""
        width = self.words.shape[1]
        of_sentences = self.sentences @ weights[width:]
        return self.words @ weights[:width] + of_sentences[self._sentence_of_token]

    @cached_property
    def _sentence_of_token(self) -> Ints:
        return np.searchsorted(self.starts, np.arange(len(self.words)), side="right") - 1

    def dense_change(self, step: np.ndarray) -> np.ndarray:
        """(W, K) the vectors of a single sentence times a (T, K) step."""
        width = self.words.shape[1]
        change = np.empty((width + self.sentences.shape[1], step.shape[1]), step.dtype)
        np.dot(self.words.T, step, out=change[:width])
        np.dot(self.sentences.T, step.sum(axis=0, keepdims=True), out=change[width:])
        return change

    def scores_after(self, step: np.ndarray) -> np.ndarray:
        """(T, K) what a single sentence's scores gain if the weights gain its inputs times a (T, K) step."""
        if len(self.words) > _MOST_TOKENS_TO_COMPARE:
            return self.dense_scores(self.dense_change(step)) + self.sparse @ (self.by_feature @ step)
        return self._products_of_tokens @ step

    @cached_property
    def _products_of_tokens(self) -> np.ndarray:
        """(T, T), which is far smaller than the weights, and serves in every epoch."""
        sparse = self.sparse.toarray()
        return self.words @ self.words.T + self.sentences @ self.sentences.T + sparse @ sparse.T

    def cut(self, start: int, end: int) -> "Inputs":
        """Those of tokens `start` to `end` of a single sentence."""
        if end - start == len(self.words):
            return self
        is_inside = (start <= self.votes[1]) & (self.votes[1] < end)
        votes = self.votes[:, is_inside] - np.array([[0], [start], [0]])
        return Inputs(
            self.words[start:end],
            self.sentences,
            self.sparse[start:end],
            self.columns,
            votes,
            self.strengths[is_inside],
            self.starts,
        )


@dataclass
class Crf:
    types: list[str]
    voters: list[str]
    centre: np.ndarray  # (D,) and the next standardise a vector
    scale: np.ndarray
    hashes: Ints  # (F,) in order
    dense: np.ndarray  # (W, K)
    sparse: np.ndarray  # (F, K)
    trust: Floats  # (V,) added to the score of the tag that a voter names
    transitions: Floats  # (K, K)

    @classmethod
    def untrained(cls, types: Sequence[str], answers: Sequence[Evidence]) -> "Crf":
        """It gives the label model's spans."""
        size = 2 * len(types) + 1
        centre, scale = standardisation(answers)
        return cls(
            types=list(types),
            voters=list(_FIRST_WEIGHTS),
            centre=centre,
            scale=scale,
            hashes=np.zeros(0, np.int64),
            dense=np.zeros((dense_width(centre), size), np.float32),
            sparse=np.zeros((0, size), np.float32),
            trust=np.array(list(_FIRST_WEIGHTS.values())),
            transitions=np.zeros((size, size)),
        )

    @cached_property
    def tag_set(self) -> TagSet:
        return TagSet(self.types, "BIO")

    def with_types(self, types: Iterable[str]) -> "Crf":
        """Those that it lacks start with no weights."""
        wider = TagSet(dict.fromkeys([*self.types, *types]), "BIO")
        if len(wider) == len(self.tag_set):
            return self
        places = np.eye(len(wider), dtype=np.float32)[[wider.index[tag] for tag in self.tag_set.tags]]
        return dataclasses.replace(
            self,
            types=wider.entity_types,
            dense=self.dense @ places,
            sparse=self.sparse @ places,
            transitions=places.T @ self.transitions @ places,
        )

    def widened(self, answers: Sequence[Evidence]) -> "Crf":
        """A copy that has weights for these sentences' features and voters too."""
        hashes = np.unique(np.concatenate([self.hashes, *(one.features.hashes for one in answers)]))
        sparse = np.zeros((len(hashes), len(self.tag_set)), np.float32)
        sparse[np.searchsorted(hashes, self.hashes)] = self.sparse
        voters = list(
            dict.fromkeys(
                [*self.voters, *(f"rule {rule}" for one in answers for rule in one.sentence.tag_votes)]
            )
        )
        return dataclasses.replace(
            self,
            voters=voters,
            hashes=hashes,
            dense=self.dense.copy(),
            sparse=sparse,
            trust=np.r_[self.trust, np.zeros(len(voters) - len(self.voters))],
            transitions=self.transitions.copy(),
        )

    def towards(self, other: "Crf", share: float) -> "Crf":
        """With weights that lie this share of the way to those of a CRF with the same features."""
        return dataclasses.replace(
            self,
            dense=self.dense + share * (other.dense - self.dense),
            sparse=self.sparse + share * (other.sparse - self.sparse),
            trust=self.trust + share * (other.trust - self.trust),
            transitions=self.transitions + share * (other.transitions - self.transitions),
        )

    def inputs(self, sentences: Sequence[Evidence], votes: Iterable[Iterable[Vote]]) -> Inputs:
        """The sentences lie end to end. Each has its own votes."""
        offsets = offsets_of(list(map(len, sentences)))
        voters = self._voter_numbers
        tags = self.tag_set.index
        cells = [
            (voters[voter], first + token, tags[tag], strength)
            for first, on_sentence in zip(offsets[:-1].tolist(), votes, strict=True)
            for voter, token, tag, strength in on_sentence
            if strength and voter in voters and tag in tags
        ]
        table = np.array(cells, float).reshape(-1, 4).T
        tokens, hashes, values = zip(*(evidence.features for evidence in sentences), strict=True)
        features = Features(
            np.concatenate(list(map(np.add, tokens, offsets))), np.concatenate(hashes), np.concatenate(values)
        )
        sparse, columns = self._known(features, offsets[-1])
        vectors = self._standardised(sentences, offsets)
        return Inputs(*vectors, sparse, columns, table[:3].astype(np.int64), table[3], offsets[:-1])

    def _standardised(self, sentences: Sequence[Evidence], offsets: Ints) -> tuple[np.ndarray, np.ndarray]:
        """The vectors of the words, and those of the sentences."""
        width = len(self.centre)
        of_words = np.zeros((offsets[-1], width), np.float32)
        of_sentences = np.zeros((len(sentences), dense_width(self.centre) - width), np.float32)
        for evidence, start, of_sentence in zip(sentences, offsets.tolist(), of_sentences, strict=False):
            if evidence.vectors is not None and width:
                _standardise(
                    evidence.vectors.astype(np.float16, copy=False).view(np.uint16),
                    self.centre,
                    self.scale,
                    _HALVES,
                    of_words[start:],
                    of_sentence,
                )
        return of_words, of_sentences

    def scores(self, inputs: Inputs) -> Floats:
        """(T, K) the emissions, with the tags that cannot start a sentence forbidden."""
        scores = (inputs.dense_scores(self.dense) + inputs.sparse @ self.sparse[inputs.columns]).astype(float)
        voters, tokens, tags = inputs.votes
        np.add.at(scores, (tokens, tags), self.trust[voters] * inputs.strengths)
        scores[inputs.starts] += self._start_scores
        return scores

    @cached_property
    def _start_scores(self) -> Floats:
        return np.where(self.tag_set.allowed_starts, 0, -np.inf)

    @property
    def allowed_transitions(self) -> Floats:
        return np.where(self.tag_set.allowed_transitions, self.transitions, -np.inf)

    def loss(self, inputs: Inputs, allowed: Allowed) -> tuple[float, Floats, Floats]:
        """With its gradients by the (T, K) emissions and the (K, K) transitions.

        It is the log-sum over all paths, each with a margin for its tags that are ruled out, less the
        log-sum over the paths that the answers allow.
        """
        margins = np.where(allowed[:, 0], _MARGIN_OF_OUTSIDE, _MARGIN_OF_AN_ENTITY)[:, None]
        scores = self.scores(inputs) + margins
        scores -= margins * allowed
        log_all, unary, pairwise = self._summed_over_paths(scores)
        if allowed.sum() > len(allowed):
            log_right, right_unary, right_pairwise = self._summed_over_paths(
                np.where(allowed, scores, -np.inf)
            )
            return log_all - log_right, unary - right_unary, pairwise - right_pairwise
        tokens, path = np.nonzero(allowed)  # One path is left, which needs no sum.
        steps = (path[:-1], path[1:])
        unary[tokens, path] -= 1
        np.subtract.at(pairwise, steps, 1)
        return log_all - scores[tokens, path].sum() - self.transitions[steps].sum(), unary, pairwise

    def _chain(self, scores: Floats) -> Chain:
        transition_ids = np.zeros(len(scores), np.int64)
        return Chain(scores, self.allowed_transitions[None], transition_ids, np.array([0, len(scores)]))

    def _summed_over_paths(self, scores: Floats) -> tuple[float, Floats, Floats]:
        """The log-partition, the (T, K) marginals and the (K, K) expected counts of transitions."""
        chain = self._chain(scores)
        (log_partition,), unary, (pairwise,) = chain.summed_marginals(chain.transition_ids, 1)
        return log_partition, unary, pairwise

    def train(
        self, examples: Sequence[tuple[Inputs, Allowed]], to_guess: Sequence[Inputs] = ()
    ) -> list[list[Span]]:
        """Takes a step on each, and ends with the mean of the weights in the second half.

        Before each of the first steps it tags one sentence of `to_guess`, and it returns the spans of those.
        """
        guesses = []
        weights = (self.dense, self.sparse, self.trust, self.transitions)
        sums = [np.zeros_like(table) for table in weights]
        second_half = np.linspace(len(examples) // 2, len(examples) - 1, _AVERAGED_WEIGHTS)
        times = set(second_half.astype(int).tolist())
        for time, (inputs, allowed) in enumerate(examples):
            if time < len(to_guess):
                guesses.append(self.tag_set.decode(self._chain(self.scores(to_guess[time])).viterbi()))
            self._step(inputs, allowed)
            if time in times:
                for total, table in zip(sums, weights, strict=True):
                    total += table
        self.dense, self.sparse, self.trust, self.transitions = (total / len(times) for total in sums)
        return guesses

    def _step(self, inputs: Inputs, allowed: Allowed) -> None:
        """The step is as long as would bring the loss to 0 if that were linear, which is Polyak's rule."""
        loss, by_score, by_transition = self.loss(inputs, allowed)
        if loss < _NEGLIGIBLE_LOSS:
            return
        voters, tokens, tags = inputs.votes
        by_voter = np.bincount(voters, by_score[tokens, tags] * inputs.strengths, len(self.trust))
        shared = (by_score @ self._likeness).astype(np.float32)
        transitions = _TRANSITION_RATE * (by_transition + self._by_position(by_transition))
        slope = (inputs.scores_after(shared) * by_score).sum()
        slope += _VOTER_RATE * by_voter @ by_voter + (transitions * by_transition).sum()
        size = np.float32(min(loss / max(slope, 1e-12), _LARGEST_STEP))
        shared *= size
        self.dense -= inputs.dense_change(shared)
        self.sparse[inputs.columns] -= inputs.by_feature @ shared
        self.trust -= size * _VOTER_RATE * by_voter
        self.transitions -= size * transitions

    @cached_property
    def _same_position(self) -> Floats:
        positions = np.array([split_tag(tag)[0] for tag in self.tag_set.tags])
        return (positions[:, None] == positions).astype(float)

    @cached_property
    def _likeness(self) -> Floats:
        """(K, K) how far what is learned for one tag holds for another: by type, position and being O."""
        types = np.array([split_tag(tag)[1] for tag in self.tag_set.tags])
        is_outside = types == OUTSIDE
        same_type = np.eye(len(types)) + (types[:, None] == types) * ~is_outside
        likeness = (
            _SHARED_BY_TYPE * same_type
            + _SHARED_BY_POSITION * self._same_position
            + _SHARED_BY_ENTITIES * (is_outside[:, None] == is_outside)
        )
        of_a_tag_with_itself = 2 * _SHARED_BY_TYPE + _SHARED_BY_POSITION + _SHARED_BY_ENTITIES
        return likeness / of_a_tag_with_itself

    def _by_position(self, by_transition: Floats) -> Floats:
        return _SHARED_BY_TRANSITIONS * self._same_position @ by_transition @ self._same_position

    def _known(self, features: Features, length: int) -> tuple["csr_array", Ints]:
        from scipy.sparse import csr_array  # It is slow to import, and most commands never get here.

        places = np.searchsorted(self.hashes, features.hashes)
        is_known = places < len(self.hashes)
        is_known[is_known] = self.hashes[places[is_known]] == features.hashes[is_known]
        columns, own = np.unique(places[is_known], return_inverse=True)
        rows = np.searchsorted(features.tokens[is_known], np.arange(length + 1))
        cells = features.values[is_known].astype(np.float32), own, rows
        return csr_array(cells, shape=(length, len(columns))), columns

    @cached_property
    def _voter_numbers(self) -> Mapping[str, int]:
        return {voter: number for number, voter in enumerate(self.voters)}


def dense_width(centre: np.ndarray) -> int:
    return len(centre) + len(centre) // 2


# The value of each float of 16 bits. Looking it up is several times as quick as numpy's conversion.
_HALVES = np.arange(2**16).astype(np.uint16).view(np.float16).astype(np.float32)


@kernel
def _standardise(
    bits: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    halves: np.ndarray,
    words: np.ndarray,
    sentence: np.ndarray,
) -> None:
    """Fills a sentence's rows of `words` with vectors of length 1, and `sentence` with its own."""
    length, width = bits.shape
    for token in range(length):
        word = words[token]
        squares = np.float32(0)
        for i in range(width):
            word[i] = (halves[bits[token, i]] - centre[i]) * scale[i]
            squares += word[i] * word[i]
        sentence += word[width - width // 2 :]
        word *= np.float32(1 / (np.sqrt(squares) + 1e-6))
    sentence *= np.float32(_SENTENCE / (np.sqrt((sentence * sentence).sum()) + 1e-6))
