"""A list on disk, for what is read again and again and may be larger than memory."""

import array
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class Spool(Sequence[T]):
    """The file has no name, so nothing else can write to it, and it is gone when the process ends."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)
        self._starts, self._sizes, end = array.array("q"), array.array("q"), 0
        for item in items:
            size = self._file.write(pickle.dumps(item))
            self._starts.append(end)
            self._sizes.append(size)
            end += size
        self._file.flush()

    def keep(self, positions: Sequence[int]) -> None:
        self._starts, self._sizes = (
            array.array("q", map(column.__getitem__, positions)) for column in (self._starts, self._sizes)
        )

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[index] for index in range(len(self))[position]]
        self._file.seek(self._starts[position])
        return pickle.loads(self._file.read(self._sizes[position]))

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))
