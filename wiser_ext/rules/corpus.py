"""The training text as a rule's `fit` gets it, when it is larger than one shard."""

import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from wiser_ext.core.spool import Spool
from wiser_ext.documents.document import Document
from wiser_ext.rules.instance import Instance


class SpooledCorpus(Sequence[Instance]):
    """Holds one shard in memory, and the others in a temporary file that has no name."""

    def __init__(
        self, shards: Iterable[list[Document]], instances_of: Callable[[list[Document]], list[Instance]]
    ) -> None:
        self._instances_of, self._firsts = instances_of, [0]
        self._held: tuple[int, list[Instance]] = -1, []
        self._shards = Spool(map(self._counted, shards))

    def _counted(self, documents: list[Document]) -> list[Document]:
        self._firsts.append(self._firsts[-1] + len(documents))
        return documents

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return [self[index] for index in range(len(self))[position]]
        position = range(len(self))[position]
        shard = bisect.bisect_right(self._firsts, position) - 1
        return self._shard(shard)[position - self._firsts[shard]]

    def __iter__(self) -> Iterator[Instance]:
        return (instance for shard in range(len(self._shards)) for instance in self._shard(shard))

    def _shard(self, number: int) -> list[Instance]:
        if self._held[0] != number:
            self._held = number, self._instances_of(self._shards[number])
        return self._held[1]
