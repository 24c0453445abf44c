"""What a review notes beside the answers: the skipped sentences and the rejected terms."""

from collections.abc import Sequence

from wiser_ext.answers.file import Answers
from wiser_ext.answers.review_state import read_state, state_file
from wiser_ext.core.storage import write_json


class Notes:
    """The file is the truth, and is read at every call, since another program may have changed it."""

    def __init__(self, answers: Answers) -> None:
        assert answers.path is not None
        self._answers = answers
        self._path = answers.path

    def listed(self, kind: str) -> list[str]:
        return list(read_state(self._path)[kind])

    def note(self, kind: str, items: Sequence[str], are_present: bool = True) -> None:
        with self._answers.locked():
            state = read_state(self._path)
            others = [item for item in state[kind] if item not in items]
            write_json(state_file(self._path), state | {kind: [*others, *items] if are_present else others})
