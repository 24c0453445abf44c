"""What every reader shares."""

import copy
import hashlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

from wiser_ext.core.bounds import Count
from wiser_ext.core.errors import ConfigError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.core.registry import Registrable
from wiser_ext.core.spans import Span, without_overlaps
from wiser_ext.data.document import Document
from wiser_ext.data.examples import Example, cut_examples
from wiser_ext.data.indexers import SingleIdIndexer, TokenIndexer
from wiser_ext.data.readers.source import Source, split_part
from wiser_ext.data.tokenizers import SpacyTokenizer, Tokenizer

logger = logging.getLogger(__name__)


_DEV_SHARE = 0.2


class DatasetReader(Registrable):
    """Reads a file into documents. A subclass implements `parse`."""

    default_type = "auto"
    default_type_map: ClassVar[Mapping[str, str]] = {}
    file_pattern: ClassVar[str] = "*"  # The files to read in a folder.

    def __init__(
        self,
        tokenizer: Tokenizer | None = None,
        token_indexers: dict[str, TokenIndexer] | None = None,
        type_map: dict[str, str] | None = None,
        split_sentences: bool = True,
        max_instances: Count | None = None,
        sample_seed: int | None = None,
    ) -> None:
        self.tokenizer = tokenizer or SpacyTokenizer()
        self.token_indexers = token_indexers or {"tokens": SingleIdIndexer()}
        self.type_map = type_map
        self.split_sentences = split_sentences
        self.max_instances = max_instances
        self.sample_seed = sample_seed

    def parse(self, source: Source) -> Iterable[Document]:
        raise NotImplementedError

    def recognises(self, source: Source) -> bool:
        """Whether the content looks like this reader's format."""
        return True

    def read(self, path: StrPath) -> list[Document]:
        return self.read_with(self.read_source, path)

    def read_with(self, read_source: Callable[[Source], list[Document]], path: StrPath) -> list[Document]:
        """The documents of a file or a folder, or of its part `#train` or `#dev`."""
        name, part = split_part(path)
        documents = []
        for source in Source.open_all(name, self.file_pattern):
            for number, document in enumerate(read_source(source), start=1):
                # A mere number would be the same in every file.
                if source.name_in_folder is not None and document.id == str(number):
                    document.id = f"{source.name_in_folder}:{number}"
                documents.append(document)
        if part is not None:
            held_out = _seeded_choice(len(documents), round(len(documents) * _DEV_SHARE), seed=0)
            documents = [
                d for position, d in enumerate(documents) if (position in held_out) == (part == "dev")
            ]
        if not documents:
            logger.warning("%s holds no documents.", expand_path(path))
        _warn_of_unreachable_gold(documents, str(expand_path(path)))
        return documents

    def read_source(self, source: Source) -> list[Document]:
        documents = list(self.parse(source))
        type_map = self.default_type_map if self.type_map is None else self.type_map
        for document in documents if type_map else []:
            document.unaligned_spans = _renamed(document.unaligned_spans, type_map)
            if document.spans is not None:
                document.spans = _renamed(document.spans, type_map)
        return documents

    def examples(self, documents: Iterable[Document], use_posterior: bool = False) -> list[Example]:
        """The tagger's inputs. `max_instances` keeps the first, or with `sample_seed` a random choice."""
        parts = (cut_examples(document, self.split_sentences, use_posterior) for document in documents)
        examples = [example for part in parts for example in part]
        if self.max_instances is None or self.sample_seed is None:
            return examples[: self.max_instances]
        return [
            examples[i] for i in sorted(_seeded_choice(len(examples), self.max_instances, self.sample_seed))
        ]

    def as_format(self, name: str) -> "DatasetReader":
        """A reader of another format, with this one's tokenizer and other shared settings."""
        reader_class = DatasetReader.by_name(name)
        if type(self) is reader_class:
            return self
        shared: dict[str, Any] = {key: copy.copy(getattr(self, key)) for key in _SHARED_SETTINGS}
        try:
            reader = reader_class()
        except TypeError as error:
            raise ConfigError(
                f"The reader '{name}' needs settings, so name it in a config ({error})."
            ) from None
        vars(reader).update(shared, tokenizer=self.tokenizer)
        return reader


_SHARED_SETTINGS = ("token_indexers", "type_map", "split_sentences", "max_instances", "sample_seed")


def _seeded_choice(total: int, size: int, seed: int) -> set[int]:
    """By a hash and not a random generator, so that no library's release can change a published split."""
    return set(sorted(range(total), key=lambda i: hashlib.sha256(f"{seed} {i}".encode()).digest())[:size])


def _renamed(spans: list[Span], type_map: Mapping[str, str]) -> list[Span]:
    return [span._replace(label=type_map.get(span.label, type_map.get("*", span.label))) for span in spans]


def _warn_of_unreachable_gold(documents: Sequence[Document], name: str) -> None:
    unaligned = [document.id for document in documents for _ in document.unaligned_spans]
    overlapping = [
        document.id
        for document in documents
        if document.spans
        for _ in range(len(document.spans) - len(without_overlaps(document.spans)))
    ]
    if unaligned or overlapping:
        logger.warning(
            "%s: %d gold mentions cut a token or miss their text, and %d overlap another (first in document "
            "'%s'). They stay in the gold, so scores count them as missed.",
            name,
            len(unaligned),
            len(overlapping),
            [*unaligned, *overlapping][0],
        )
