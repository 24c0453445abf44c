"""What every reader shares."""

import copy
import hashlib
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

from wiser_ext.core import limits
from wiser_ext.core.config.bounds import Count
from wiser_ext.core.config.recipe import check
from wiser_ext.core.config.registry import Registrable
from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.documents.annotators import rename_annotators_types
from wiser_ext.documents.corpus_stats import CorpusStats
from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft, Opinion, in_shards
from wiser_ext.documents.mentions import rename_gold_details
from wiser_ext.documents.readers.folders import folder_drafts
from wiser_ext.documents.readers.joining import with_annotators_joined
from wiser_ext.documents.readers.source import Source, split_part
from wiser_ext.documents.tagger_inputs.example_file import ExampleFile
from wiser_ext.documents.tagger_inputs.examples import Example, cut_examples
from wiser_ext.documents.tagger_inputs.indexers import SingleIdIndexer, TokenIndexer
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, Tokenizer
from wiser_ext.sequences.spans import OUTSIDE, Span

logger = logging.getLogger(__name__)

_DEV_SHARE = 0.2


class DatasetReader(Registrable):
    """Reads a file into documents. A subclass implements `parse`.

    Args:
        tokenizer: For formats that hold no tokens. The default is spaCy's rules for English.
        token_indexers: What the tagger's embedders get, by key.
        type_map: New names for the gold's types. "*" stands for all others, and "O" drops a type.
        split_sentences: Train and tag on sentences, and not on whole documents.
        max_instances: Train on no more sequences than this.
        sample_seed: Choose those at random, and not from the start.
        shard_size: So many characters are in memory at once.

    Examples:
        >>> reader = DatasetReader.by_name("jsonl")(type_map={"*": "Term"})
        >>> reader.read("data/sample/dev.jsonl")[0].spans[0].label
        'Term'
    """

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
        shard_size: Count = 1_000_000,
    ) -> None:
        self.tokenizer = tokenizer or SpacyTokenizer()
        self.token_indexers = token_indexers or {"tokens": SingleIdIndexer()}
        self.type_map = type_map
        self.split_sentences = split_sentences
        self.max_instances = max_instances
        self.sample_seed = sample_seed
        self.shard_size = shard_size

    def parse(self, source: Source) -> Iterable[Document]:
        """The documents of one file. `source.text` is all of it, and `source.lines()` reads bit by bit."""
        raise NotImplementedError

    def _drafts_of(self, source: Source) -> Iterable[Draft]:
        return map(Draft.of_document, self.parse(source))

    def recognises(self, source: Source) -> bool:
        """Whether the content looks like this reader's format."""
        return True

    def reader_for(self, source: Source) -> "DatasetReader":
        return self

    def _reader_of_document(self, source: Source) -> "DatasetReader | None":
        """For a file among a folder's texts or tables that is clearly neither."""
        if source.name_in_folder is None:
            return None
        if source.suffix in (".html", ".htm", ".xhtml"):
            return self.as_format("html")
        readers = map(self.as_format, ("pdf", "docx", "brat"))
        return next((reader for reader in readers if reader.recognises(source)), None)

    def read(self, path: StrPath) -> list[Document]:
        return list(self.stream(path))

    def stream(self, path: StrPath) -> Iterator[Document]:
        stats = CorpusStats()
        for draft in self.drafts(path):
            document = draft.finish(self.tokenizer)
            stats.add([document], [draft.format])
            yield document
        stats.log(path)

    def shards(self, path: StrPath) -> Iterator[list[Draft]]:
        return in_shards(self.drafts(path), self.shard_size)

    def drafts(self, path: StrPath) -> Iterator[Draft]:
        """Of a file or a folder, or of its part `#train` or `#dev`."""
        name, part = split_part(path)
        if part is None:
            return self._all_drafts(name)
        total = sum(1 for _ in self._all_drafts(name))
        held_out = _seeded_choice(total, round(total * _DEV_SHARE), seed=0)
        return (draft for i, draft in enumerate(self._all_drafts(name)) if (i in held_out) == (part == "dev"))

    def _all_drafts(self, path: StrPath) -> Iterator[Draft]:
        if expand_path(path).is_dir():
            yield from folder_drafts(expand_path(path), self.file_pattern, self._drafts_of_file)
        else:
            source = Source.open(path)
            yield from with_annotators_joined(self._drafts_of_file(source), source.name)

    def _drafts_of_file(self, source: Source) -> Iterator[Draft]:
        reader = self.reader_for(source)
        type_map = reader.default_type_map if reader.type_map is None else reader.type_map
        names = (name for name in self.list_available() if self.by_name(name) is type(reader))
        format = next(names, type(reader).__name__)
        for draft in reader._drafts_of(source):
            check_length(draft.characters, source, draft.line)
            if draft.may_fail and source.name_in_folder is not None:
                # A fault must show now, while the file can still be left out of its folder.
                draft = draft.finished(self.tokenizer)
            if type_map and draft.opinion is not None:
                draft = draft._replace(opinion=_renamed_opinion(type_map, draft.opinion))
            yield draft.then(partial(_rename_types, type_map))._replace(format=format)
        for note, count in source.notes.items():
            logger.warning("%s: %d %s", source.name, count, note)

    def examples(self, documents: Iterable[Document], use_posterior: bool = False) -> ExampleFile:
        """The tagger's inputs."""
        parts = (cut_examples(document, self.split_sentences, use_posterior) for document in documents)
        return self.limited(itertools.chain.from_iterable(parts))

    def limited(self, given: Iterable[Example]) -> ExampleFile:
        """`max_instances` keeps the first, or with `sample_seed` a random choice."""
        examples = ExampleFile(given)
        if self.max_instances is not None and self.sample_seed is not None:
            examples.keep(sorted(_seeded_choice(len(examples), self.max_instances, self.sample_seed)))
        elif self.max_instances is not None:
            examples.keep(range(min(len(examples), self.max_instances)))
        return examples

    def as_format(self, name: str) -> "DatasetReader":
        """A reader of another format, with this one's tokenizer and other shared settings."""
        section = format_section(name)
        if type(self) is DatasetReader.by_name(section["type"]) and len(section) == 1:
            return self
        reader = check(DatasetReader, section, "--format").build()
        shared = {key: copy.copy(getattr(self, key)) for key in _SHARED_SETTINGS if key not in section}
        vars(reader).update(shared, tokenizer=self.tokenizer)
        return reader


class DraftReader(DatasetReader):
    """A reader that leaves tokenising for later, so that workers can do it. A subclass implements `draft`."""

    def draft(self, source: Source) -> Iterable[Draft]:
        raise NotImplementedError

    def parse(self, source: Source) -> Iterable[Document]:
        return (draft.finish(self.tokenizer) for draft in self.draft(source))

    def _drafts_of(self, source: Source) -> Iterable[Draft]:
        # A user's subclass of a built-in reader may override `parse`.
        return self.draft(source) if type(self).parse is DraftReader.parse else super()._drafts_of(source)


def format_section(format: str) -> dict[str, Any]:
    """The config section for a value of `--format`, such as `conll` or `conll:tag_column=2`."""
    if format in DatasetReader.list_available():
        return {"type": format}
    name, *settings = re.split(r":(?=\w+=)", format)
    name = name.lower().replace("-", "_")
    return {"type": _OTHER_NAMES.get(name, name), **dict(setting.split("=", 1) for setting in settings)}


_OTHER_NAMES = {
    "spacy": "docbin",
    "csv": "table",
    "tsv": "table",
    "xlsx": "table",
    "hugging_face": "huggingface",
    "txt": "text",
}
_SHARED_SETTINGS = (
    "token_indexers",
    "type_map",
    "split_sentences",
    "max_instances",
    "sample_seed",
    "shard_size",
)


def _seeded_choice(total: int, size: int, seed: int) -> set[int]:
    """By a hash and not a random generator, so that no library's release can change a published split."""
    return set(sorted(range(total), key=lambda i: hashlib.sha256(f"{seed} {i}".encode()).digest())[:size])


def check_length(
    characters: int, source: Source, line: int | None, fix: str = "Split it into several."
) -> None:
    if characters > limits.DOCUMENT_CHARACTERS:
        problem = f"a document is longer than {limits.DOCUMENT_CHARACTERS:,} characters. {fix}"
        raise DataError(f"{source.name}: {problem}") if line is None else source.error(line, problem)


def _rename_types(type_map: Mapping[str, str], document: Document) -> None:
    gold = [*(document.spans or []), *document.unaligned_spans]
    if not type_map and all(span.label != OUTSIDE for span in gold):
        return

    def renamed(spans: list[Span]) -> list[Span]:
        """Two types on the same words may become one span. One that a corpus lists twice stays so."""
        counts = Counter[Span]()
        for span, count in Counter(spans).items():
            new_span = span._replace(label=type_map.get(span.label, type_map.get("*", span.label)))
            if new_span.label != OUTSIDE:
                counts[new_span] = max(counts[new_span], count)
        return sorted(counts.elements())

    document.unaligned_spans = renamed(document.unaligned_spans)
    document.spans = None if document.spans is None else renamed(document.spans)
    rename_gold_details(document, type_map)
    rename_annotators_types(document, type_map)


def _renamed_opinion(type_map: Mapping[str, str], opinion: Opinion) -> Opinion:
    if opinion.mentions is None:
        return opinion
    renamed = (
        mention._replace(label=type_map.get(mention.label, type_map.get("*", mention.label)))
        for mention in opinion.mentions
    )
    return opinion._replace(mentions=[mention for mention in renamed if mention.label != OUTSIDE])
