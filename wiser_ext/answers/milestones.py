"""The points at which a file of answers has grown enough to be worth a new first stage of training.

They depend on the answers alone, so a folder that was trained before ends with the same tagger as a new one.
"""

from collections import Counter
from collections.abc import Sequence

from wiser_ext.answers.answer import Answer
from wiser_ext.answers.file import Answers

_ANSWERS_THAT_ALL_COUNT = 100  # Until then, each of them teaches much.
_GROWTH = 1.4
# A type that a person turns to, such as one that was added late, grows faster than the answers do.
_GROWTH_OF_A_TYPE = 2
_SEVERAL = 5


class AnswersUpToMilestone(Answers):
    """Those of a file, as they stood at its last milestone."""

    def __init__(self, answers: Answers) -> None:
        super().__init__(answers.path)
        self._earlier = answers.current[: last_milestone(answers.current)]

    @property
    def current(self) -> list[Answer]:
        return self._earlier


def last_milestone(answers: Sequence[Answer]) -> int:
    """How many answers there were then."""
    milestone = 0
    overruling = 0  # Since the milestone.
    mentions = Counter[str]()
    mentions_then = Counter[str]()
    for count, answer in enumerate(answers, 1):
        mentions.update(annotation.type for annotation in answer.annotations)
        overruling += answer.is_settled or bool(answer.replaces)
        has_grown = count <= _ANSWERS_THAT_ALL_COUNT or count >= _GROWTH * milestone
        if has_grown or overruling >= _SEVERAL or _has_a_type_grown(mentions, mentions_then):
            milestone = count
            overruling = 0
            mentions_then = mentions.copy()
    return milestone


def _has_a_type_grown(now: Counter[str], then: Counter[str]) -> bool:
    return any(
        name not in then or count >= _GROWTH_OF_A_TYPE * then[name] + _SEVERAL for name, count in now.items()
    )
