"""The training text as a rule's `fit` gets it, when it is larger than one shard."""

import bisect
import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from wiser_ext.data.document import Document
from wiser_ext.rules.instance import Instance


class SpooledCorpus(Sequence[Instance]):
    """Holds one shard in memory, and the others in a temporary file that has no name."""

    def __init__(
        self, shards: Iterable[list[Document]], instances_of: Callable[[list[Document]], list[Instance]]
    ) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (see close)
        self._instances_of = instances_of
        self._places: list[int] = []
        self._firsts = [0]
        self._held: tuple[int, list[Instance]] = -1, []
        for documents in shards:
            self._places.append(self._file.tell())
            self._firsts.append(self._firsts[-1] + len(documents))
            pickle.dump(documents, self._file)

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[index] for index in range(len(self))[position]]
        position = range(len(self))[position]
        shard = bisect.bisect_right(self._firsts, position) - 1
        return self._shard(shard)[position - self._firsts[shard]]

    def __iter__(self) -> Iterator[Instance]:
        return (instance for shard in range(len(self._places)) for instance in self._shard(shard))

    def _shard(self, number: int) -> list[Instance]:
        if self._held[0] != number:
            self._file.seek(self._places[number])
            self._held = number, self._instances_of(pickle.load(self._file))
        return self._held[1]
