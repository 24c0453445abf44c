"""A task's text with the answers and the gold on it. No model is fitted."""

from collections.abc import Iterator

from wiser_ext.answers.in_force import Claim
from wiser_ext.answers.letters import Letters
from wiser_ext.documents.annotators import cut_for_all_marks
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.task import Origin, Task

_TOKENS_AT_ONCE = 200_000


class AnsweredText:
    """It reads the text once to find the answers, and again whenever it is gone through."""

    def __init__(self, task: Task) -> None:
        self._experiment = Experiment.of(Origin(task.config_file))
        shards = (
            [Letters.of(document, with_gold=True) for document in group]
            for group in by_tokens(self._documents(), _TOKENS_AT_ONCE)
        )
        self.located = self._experiment.answers.locate(shards, self._experiment.renamed_types)

    @property
    def data_paths(self) -> list[str]:
        return list(self._experiment.given_paths().values())

    def __iter__(self) -> Iterator[tuple[Document, Letters, list[Claim]]]:
        for document in self._documents():
            letters = Letters.of(document)
            # An equal text under another id does not share its answers.
            yield document, letters, self.located.claims.get(letters.digest, {}).get(letters.id, [])

    def _documents(self) -> Iterator[Document]:
        return map(cut_for_all_marks, self._experiment.stream("train"))
