import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from wiser_ext.core import limits
from wiser_ext.core.errors import DataError, suggest
from wiser_ext.documents.document import Document, GoldRelation
from wiser_ext.documents.mentions import (
    PREDICTED,
    Mention,
    expect_relations,
    set_gold,
    set_predictions,
    with_structure,
)
from wiser_ext.documents.readers.base import DatasetReader
from wiser_ext.documents.readers.features import as_choice, with_unset_flags
from wiser_ext.documents.readers.source import Source
from wiser_ext.documents.records import checked_attributes, checked_relation_type
from wiser_ext.documents.spacy_docs import SPAN_GROUP, stored_attributes, stored_relations

_EXTENSION = "._."  # A key of the user data with an extension's value has this, its name and its place.


@DatasetReader.register("docbin")
class DocBinReader(DatasetReader):
    """spaCy's files. The gold is the entities, or else the span group `span_key`, `sc` or the only one.

    The group `sc` comes first if it holds all the entities. A span's extensions may be attributes.

    A document with tokens whose tag is missing is unlabelled, unless `all_labelled`.
    """

    def __init__(self, span_key: str | None = None, all_labelled: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.span_key = span_key
        self.all_labelled = all_labelled

    def recognises(self, source: Source) -> bool:
        try:
            return b"\xa7version" in zlib.decompressobj().decompress(source.first_bytes[:4096], 32)
        except zlib.error:
            return False

    def parse(self, source: Source) -> Iterator[Document]:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab

        try:
            _check_unpacked_size(source)
            docs = list(DocBin(store_user_data=True).from_bytes(source.content).get_docs(Vocab()))
        except (ValueError, KeyError, TypeError, IndexError, AssertionError, zlib.error) as error:
            raise DataError(f"{source.name} is not a whole DocBin ({error}). Copy it again.") from None
        key = self._chosen_group(docs, source)
        flags = _flags_by_type(docs, key)
        for number, doc in enumerate(docs, start=1):
            document = _document(doc, str(doc.user_data.get("id", number)))
            if isinstance(metadata := doc.user_data.get("metadata"), dict):
                document.metadata = metadata
            spans = _spans_of(doc, key)
            try:
                mentions, has_relations = _mentions(doc, spans, key or "")
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise DataError(
                    f"{source.name}: the attributes or relations of document {number} are damaged ({error})."
                ) from None
            mentions = with_unset_flags(mentions, flags)
            for other_key in doc.spans.keys() - {key}:
                if left_out := len(doc.spans[other_key]):
                    source.notes[f"spans of the group '{other_key}' are left out."] += left_out
            if key is not None and (others := _ranges(doc.ents) - _ranges(spans)):
                source.notes[f"entities beside the group '{key}' are left out."] += len(others)
            if doc.cats:
                source.notes["documents' categories are left out."] += 1
            is_whole = key in doc.spans or (
                key is None and len(doc) and all(t.ent_iob or t.is_space for t in doc)
            )
            if doc.user_data.get(PREDICTED):
                set_predictions(document, mentions)
            elif is_whole or self.all_labelled:
                set_gold(document, mentions)
            elif key is None and doc.has_annotation("ENT_IOB") and len(doc):
                source.notes[
                    "documents have tokens whose tag is missing, and count as unlabelled. "
                    "If those are no entities, pass --format docbin:all_labelled=true."
                ] += 1
            if has_relations:
                expect_relations(document)
            yield document

    def _chosen_group(self, docs: list[Any], source: Source) -> str | None:
        keys = sorted({key for doc in docs for key in doc.spans})
        if self.span_key is not None and self.span_key not in keys:
            raise DataError(
                f"{source.name} has no span group '{self.span_key}'. {suggest(self.span_key, keys)}"
            )
        if self.span_key is None and SPAN_GROUP in keys and all(map(_group_holds_entities, docs)):
            return SPAN_GROUP
        if self.span_key is not None or not keys or any(doc.ents for doc in docs):
            return self.span_key
        if len(keys) > 1 and "sc" not in keys:
            raise DataError(
                f"{source.name} has the span groups {', '.join(keys)}. "
                "Choose one: --format docbin:span_key=NAME."
            )
        return "sc" if "sc" in keys else keys[0]


def _spans_of(doc: Any, key: str | None) -> list[Any]:
    return list(doc.ents if key is None else doc.spans.get(key, []))


def _ranges(spans: Iterable[Any]) -> set[tuple[int, int, str]]:
    return {(span.start, span.end, span.label_) for span in spans}


def _group_holds_entities(doc: Any) -> bool:
    is_labelled_by_entities_alone = SPAN_GROUP not in doc.spans and len(doc) and doc.has_annotation("ENT_IOB")
    return not is_labelled_by_entities_alone and _ranges(doc.ents) <= _ranges(_spans_of(doc, SPAN_GROUP))


def _extensions(doc: Any) -> dict[tuple[int, int], dict[str, Any]]:
    """The values of spans' extensions, by their range of characters."""
    values: dict[tuple[int, int], dict[str, Any]] = {}
    for key, value in doc.user_data.items():
        if isinstance(key, tuple) and len(key) >= 4 and key[0] == _EXTENSION and key[3] is not None:
            values.setdefault(key[2:4], {})[key[1]] = value
    return values


def _flags_by_type(docs: list[Any], key: str | None) -> dict[str, set[str]]:
    """The extensions that are true or false. A DocBin does not hold their default."""
    flags: dict[str, set[str]] = {}
    for doc in docs:
        if extensions := _extensions(doc):
            for span in _spans_of(doc, key):
                for name, value in extensions.get((span.start_char, span.end_char), {}).items():
                    if value is True and as_choice(name, value):
                        flags.setdefault(span.label_ or key or "", set()).add(name)
    return flags


def _mentions(doc: Any, spans: list[Any], default_label: str) -> tuple[list[Mention], bool]:
    """The spans with their attributes and relations, and whether the document says anything of relations."""
    extensions = _extensions(doc)
    mentions = []
    attributes = {}
    for span in spans:
        mention = Mention(
            span.start_char, span.end_char, span.label_ or default_label, span.text, span.kb_id_
        )
        mentions.append(mention)
        features = extensions.get(mention[:2], {})
        choices = {name: as_choice(name, value) for name, value in features.items()} | stored_attributes(span)
        if chosen := checked_attributes(choices):
            attributes[mention.extent] = chosen
    relations = stored_relations(doc)
    # spaCy's example of a relation component scores each type for the first tokens of each pair of entities.
    if relations is None and isinstance(scores := doc.user_data.get((_EXTENSION, "rel", None, None)), dict):
        starting_at = {span.start: mention.extent for span, mention in zip(spans, mentions, strict=True)}
        relations = [
            GoldRelation(starting_at[head], starting_at[tail], checked_relation_type(label))
            for (head, tail), by_type in scores.items()
            for label, score in by_type.items()
            if score >= 0.5 and head in starting_at and tail in starting_at
        ]
    return with_structure(mentions, attributes, relations or []), relations is not None


def _check_unpacked_size(source: Source) -> None:
    unpacker, size = zlib.decompressobj(), 0
    for start in range(0, len(source.content), 2**14):
        if (
            size := size + len(unpacker.decompress(source.content[start : start + 2**14]))
        ) > limits.WHOLE_FILE_BYTES:
            raise DataError(
                f"{source.name} unpacks to more than {limits.WHOLE_FILE_BYTES >> 30} GiB. Split it."
            )


def _document(doc: Any, document_id: str) -> Document:
    words = [token for token in doc if not token.text.isspace()]
    document = Document(
        document_id, [t.text for t in words], doc.text, [(t.idx, t.idx + len(t)) for t in words]
    )
    for token in doc:
        if token.is_sent_start:
            document.start_sentence_at(token.idx)
    return document
