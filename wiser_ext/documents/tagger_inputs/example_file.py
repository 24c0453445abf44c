"""Examples kept on disk, so that training data may be larger than memory."""

import array
from collections.abc import Iterable, Sequence

from wiser_ext.core.spool import Spool
from wiser_ext.documents.tagger_inputs.examples import Example


class ExampleFile(Spool[Example]):
    def __init__(self, examples: Iterable[Example] = ()) -> None:
        self.lengths = array.array("q")
        super().__init__(map(self._measured, examples))

    def keep(self, positions: Sequence[int]) -> None:
        super().keep(positions)
        self.lengths = array.array("q", map(self.lengths.__getitem__, positions))

    def _measured(self, example: Example) -> Example:
        self.lengths.append(len(example))
        return example


def lengths_of(examples: Sequence[Example]) -> Sequence[int]:
    return examples.lengths if isinstance(examples, ExampleFile) else list(map(len, examples))
