"""What the learner's own probabilities say of its F1, and what more answers are likely to bring."""

import statistics
from collections.abc import Iterable, Iterator, Sequence

from wiser_ext.answers.letters import Letters
from wiser_ext.answers.sentences import chance_of
from wiser_ext.core.groups import in_groups
from wiser_ext.learner.evidence import Evidence
from wiser_ext.learner.model import Learner

_TOKENS_TO_SAMPLE_FROM = 200_000
_TOKENS_OF_A_SAMPLE = 12_000
_FEWEST_SPANS = 30
# On four tasks of the suite, the labels' F1 lay so far below the mean probability of the learner's spans.
_OVERCONFIDENCE = 0.005
# The errors fall as this power of the time that has gone into answers. Good rules leave less to learn.
_POWER_OF_TIME = 0.22
_POWER_WITH_GOOD_RULES = 0.08


def sampled_sentences(documents: Iterable[Letters]) -> list[tuple[int, int, int]]:
    """Some sentences that are the same in every run, each as its document's number and its tokens' range."""

    def sentences() -> Iterator[tuple[float, int, int, int]]:
        for row, letters in enumerate(documents):
            for start, end in letters.sentences_around([]):
                if start < end:
                    yield chance_of(letters.tokens[start:end]), row, start, end

    def length(sentence: tuple[float, int, int, int]) -> int:
        return sentence[3] - sentence[2]

    first = next(in_groups(sentences(), _TOKENS_TO_SAMPLE_FROM, length), [])
    return sorted(
        sentence[1:] for sentence in next(in_groups(sorted(first), _TOKENS_OF_A_SAMPLE, length), [])
    )


def forecast_f1(learners: Sequence[Learner], unanswered: Sequence[Evidence]) -> float | None:
    """Each learner tags a share of the sentences. It is None if they find too few spans to tell."""
    confidences = [
        confidence
        for number, learner in enumerate(learners)
        for tagged in learner.with_spans(unanswered[number :: len(learners)])
        for confidence in tagged.sentence.predicted_confidences
    ]
    return statistics.fmean(confidences) - _OVERCONFIDENCE if len(confidences) >= _FEWEST_SPANS else None


def gain_of(more_minutes: float, minutes: float, f1: float, learner: Learner) -> float:
    """The F1 that so many more minutes of answers are likely to add."""
    has_good_rules = any(share > 0.5 for share in learner.deference.shares.values())
    power = _POWER_WITH_GOOD_RULES if has_good_rules else _POWER_OF_TIME
    return (1 - f1) * (1 - (minutes / (minutes + more_minutes)) ** power)
