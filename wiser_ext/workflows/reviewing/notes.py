"""What a review notes beside the answers: the skipped sentences and the rejected terms."""

from collections.abc import Container, Sequence

from wiser_ext.answers.file import Answers
from wiser_ext.answers.review_state import read_state, state_file
from wiser_ext.core.storage import write_json
from wiser_ext.workflows.reviewing.sentences import digest_of

SKIPPED = "skipped"
REVEALED = "revealed"  # Shared sentences on which the person has asked to see colleagues' answers.


class LeftOut:
    """The keys of a person's skipped sentences, of which the file has only digests, and some other keys."""

    def __init__(self, digests: Sequence[str], keys: Container[str]) -> None:
        self._digests = set(digests)
        self._keys = keys

    def __contains__(self, key: object) -> bool:
        return key in self._keys or (bool(self._digests) and digest_of(str(key)) in self._digests)


def kind_for(kind: str, annotator: str | None) -> str:
    """Names a person's own list of this kind."""
    return kind if annotator is None else f"{kind} by {annotator}"


class Notes:
    """The file is the truth, and is read at every call, since another program may have changed it."""

    def __init__(self, answers: Answers) -> None:
        assert answers.path is not None
        self._answers = answers
        self._path = answers.path

    def listed(self, *kinds: str) -> list[str]:
        state = read_state(self._path)
        return [item for kind in kinds for item in state.get(kind, [])]

    def note(self, kind: str, items: Sequence[str], are_present: bool = True) -> None:
        with self._answers.locked():
            state = read_state(self._path)
            others = [item for item in state.get(kind, []) if item not in items]
            write_json(state_file(self._path), state | {kind: [*others, *items] if are_present else others})
