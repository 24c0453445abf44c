"""Examples kept on disk, so that training data may be larger than memory."""

import array
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from wiser_ext.data.examples import Example


class ExampleFile(Sequence[Example]):
    """The file has no name, so nothing else can write to it, and it is gone when the process ends."""

    def __init__(self, examples: Iterable[Example] = ()) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)
        self._starts, self._sizes, self.lengths = (array.array("q") for _ in range(3))
        end = 0
        for example in examples:
            size = self._file.write(pickle.dumps(example))
            self._starts.append(end)
            self._sizes.append(size)
            self.lengths.append(len(example))
            end += size
        self._file.flush()

    def keep(self, positions: Sequence[int]) -> None:
        self._starts, self._sizes, self.lengths = (
            array.array("q", map(column.__getitem__, positions))
            for column in (self._starts, self._sizes, self.lengths)
        )

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[index] for index in range(len(self))[position]]
        self._file.seek(self._starts[position])
        return pickle.loads(self._file.read(self._sizes[position]))

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))


def lengths_of(examples: Sequence[Example]) -> Sequence[int]:
    return examples.lengths if isinstance(examples, ExampleFile) else list(map(len, examples))
