"""Documents that are read but not yet tokenised, so that other processes can do the slow part."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from wiser_ext.core.errors import DataError
from wiser_ext.core.json_stream import whole
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import Mention, set_gold
from wiser_ext.documents.records import RECORD_KEYS, check_characters, from_record
from wiser_ext.documents.tokens.tokenizers import Tokenizer

# What a document weighs in a shard beside its text, so that a shard of very short ones stays small too.
_CHARACTERS_PER_DOCUMENT = 20
_CHECKED_KEYS = frozenset(RECORD_KEYS) - {"id", "text"}


class Opinion(NamedTuple):
    """What one person marked in a text that colleagues may have labelled too."""

    annotator: str | None  # None is for a curated annotation that is nobody's in particular.
    text_id: str  # Opinions with the same id and text are of one document.
    text: str
    mentions: list[Mention] | None  # None if the person passed over the text.
    is_curated: bool = False
    is_repeated: bool = False  # A review quotes opinions that the export may also hold by themselves.
    is_named_by_file: bool = False  # The file's name is a person's only if another file has the text too.
    document_id: str | None = None  # For the joined document, in place of an id that names one's file.


class Draft(NamedTuple):
    finish: Callable[[Tokenizer], Document]  # It must survive pickling.
    characters: int
    line: int | None = None
    format: str = ""
    id: str = ""  # The id that the document will have.
    may_fail: bool = False  # Whether `finish` has yet to check what the file gave.
    opinion: Opinion | None = None

    @classmethod
    def of_document(cls, document: Document, line: int | None = None) -> "Draft":
        return cls(partial(_copied, document), len(document.text), line, id=document.id)

    @classmethod
    def of_text(
        cls,
        document_id: str,
        text: str,
        line: int | None,
        mentions: list[Mention] | None = None,
        sentence_breaks: Sequence[int] = (),
        **fields: Any,
    ) -> "Draft":
        """`mentions` are the gold, and `fields` are set as they are."""
        finish = partial(_tokenised, document_id, text, mentions, sentence_breaks, fields)
        return cls(finish, len(text), line, id=document_id)

    @classmethod
    def of_record(cls, record: object, default_id: str, place: str, line: int | None) -> "Draft":
        given = record if isinstance(record, dict) else {}
        text, tokens = given.get("text") or given.get("sentence"), given.get("tokens")
        words = [token for token in tokens if isinstance(token, str)] if isinstance(tokens, list) else []
        size = len(text) if isinstance(text, str) else sum(map(len, words)) + len(words)
        document_id = default_id if given.get("id") is None else str(whole(given["id"]))
        finish = partial(_checked, record, default_id, place)
        return cls(finish, size, line, id=document_id, may_fail=not _is_plain_text(given, document_id))

    def finished(self, tokenizer: Tokenizer) -> "Draft":
        """A draft of the same document, whose slow part is done already."""
        return self._replace(finish=partial(_copied, self.finish(tokenizer)), may_fail=False)

    def then(self, change: Callable[[Document], None]) -> "Draft":
        return self._replace(finish=partial(_changed, self.finish, change))


def in_shards(drafts: Iterable[Draft], characters: int) -> Iterator[list[Draft]]:
    """Runs of whole documents that just reach this size. There is always at least one, if only empty."""
    shard: list[Draft] = []
    size = 0
    for draft in drafts:
        if size >= characters:
            yield shard
            shard, size = [], 0
        shard.append(draft)
        size += draft.characters + _CHARACTERS_PER_DOCUMENT
    yield shard


def _is_plain_text(record: dict[str, Any], document_id: str) -> bool:
    """Whether it is a record of text with at most an id and metadata, in which nothing can be wrong."""
    text = record.get("text")
    if not isinstance(text, str) or any(record[key] is not None for key in record.keys() & _CHECKED_KEYS):
        return False
    try:
        check_characters(document_id, text)
    except ValueError:
        return False
    return True


def _copied(document: Document, tokenizer: Tokenizer) -> Document:
    return document.replace()  # So that finishing a draft twice does not change it twice.


def _tokenised(
    document_id: str,
    text: str,
    mentions: list[Mention] | None,
    sentence_breaks: Sequence[int],
    fields: dict[str, Any],
    tokenizer: Tokenizer,
) -> Document:
    document = tokenizer.tokenize(document_id, text).replace(**fields)
    if not document.tokens:
        document.sentence_starts = []
    for character in sentence_breaks:
        document.start_sentence_at(character)
    if mentions is not None:
        set_gold(document, mentions)
    return document


def _checked(record: object, default_id: str, place: str, tokenizer: Tokenizer) -> Document:
    try:
        return from_record(record, default_id, tokenizer)
    except ValueError as error:
        raise DataError(f"{place}: {error}") from None


def _changed(
    finish: Callable[[Tokenizer], Document], change: Callable[[Document], None], tokenizer: Tokenizer
) -> Document:
    change(document := finish(tokenizer))
    return document
