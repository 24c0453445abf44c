"""Reads a text that several people labelled as one document, which keeps what each of them marked."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial

from wiser_ext.core.errors import counted
from wiser_ext.core.spool import Spool
from wiser_ext.documents.document import (
    ANNOTATORS,
    ANNOTATORS_STRUCTURE,
    CURATED,
    Document,
    Extent,
    GoldRelation,
)
from wiser_ext.documents.drafts import Draft, Opinion
from wiser_ext.documents.mentions import (
    Mention,
    gold_in_characters,
    relations_between,
    set_gold,
    with_structure,
)
from wiser_ext.documents.records import structure_keys
from wiser_ext.sequences.relations import Attributes
from wiser_ext.sequences.spans import Span, as_spans

logger = logging.getLogger(__name__)


def with_annotators_joined(drafts: Iterable[Draft], name: str) -> Iterator[Draft]:
    """Drafts of one text by several people become one, at the place of the first."""
    remaining = iter(drafts)
    for draft in remaining:
        if draft.opinion is not None:
            # A colleague's opinion may come at the very end, so the rest waits on disk.
            yield from _joined(itertools.chain([draft], remaining), name)
            return
        yield draft


class _Census:
    """Notes who labelled which text, and the positions of their drafts."""

    def __init__(self) -> None:
        self._by_text: dict[tuple[str, int], list[tuple[int, str | None, bool]]] = defaultdict(list)
        self._stated_names: set[str] = set()

    def counting(self, drafts: Iterable[Draft]) -> Iterator[Draft]:
        for position, draft in enumerate(drafts):
            if (opinion := draft.opinion) is not None:
                is_new = opinion.mentions is not None and not opinion.is_repeated
                entry = (position, opinion.annotator, is_new)
                self._by_text[opinion.text_id, hash(opinion.text)].append(entry)
                if opinion.annotator is not None and not opinion.is_named_by_file:
                    self._stated_names.add(opinion.annotator)
            yield draft

    def groups(self) -> Iterator[list[int]]:
        """The positions of the drafts that make up each document. One person's work is in no group."""
        for entries in self._by_text.values():
            names = {name for _, name, _ in entries}
            if len(names) == 1 and (len(self._stated_names) < 2 or not names <= self._stated_names):
                continue
            # A corpus may hold a text twice. A person's second opinion is then of the second copy.
            copies: dict[int, list[int]] = defaultdict(list)
            opinions_given = Counter[str | None]()
            for position, name, is_new in entries:
                copies[opinions_given[name] if is_new else 0].append(position)
                opinions_given[name] += is_new
            yield from copies.values()


def _joined(drafts: Iterable[Draft], name: str) -> Iterator[Draft]:
    census = _Census()
    waiting = Spool(census.counting(drafts))
    groups = {positions[0]: positions for positions in census.groups()}
    later_positions = {position for positions in groups.values() for position in positions[1:]}
    tally = _Tally()
    taken_ids: set[str] = set()
    for position in range(len(waiting)):
        if position in groups:
            yield _one_draft([waiting[member] for member in groups[position]], tally, taken_ids)
        elif position not in later_positions:
            yield waiting[position]._replace(opinion=None)
    tally.log(name)


class _Tally:
    """Counts how far the annotators differ, for one warning."""

    def __init__(self) -> None:
        self.annotators: set[str] = set()
        self.shared_texts = 0
        self.curated_texts = 0
        self.differing_texts = 0
        self.differing_spans = 0
        self.differing_details = 0  # Choices of attributes, and relations.

    def add(self, by_annotator: dict[str, list[Mention]], is_curated: bool) -> None:
        self.annotators.update(by_annotator)
        self.shared_texts += len(by_annotator) > 1
        self.curated_texts += is_curated
        if not is_curated:
            differing = sum(count < len(by_annotator) for count in _votes(by_annotator.values()).values())
            self.differing_spans += differing
            self.differing_texts += differing > 0
            choices, relations = _structure_votes(by_annotator.values())
            counts = [*choices.values(), *relations.values()]
            self.differing_details += sum(count < len(by_annotator) for count in counts)

    def log(self, name: str) -> None:
        if not self.annotators:
            return
        message = (
            f"{name} has {counted(len(self.annotators), 'annotator')}, "
            f"and {counted(self.shared_texts, 'text')} that several of them labelled."
        )
        if self.curated_texts:
            message += f" A curated annotation is the gold of {counted(self.curated_texts, 'text')}."
        if self.differing_details:
            logger.warning(
                "%s: not all annotators gave %d of its attributes and relations. The majority decides.",
                name,
                self.differing_details,
            )
        if not self.differing_spans:
            logger.info("%s", message)
            return
        logger.warning(
            "%s They differ on %s in %s, where the gold is the spans that more than half of them marked. "
            "`wiser agreement` shows the differences.",
            message,
            counted(self.differing_spans, "span"),
            counted(self.differing_texts, "text"),
        )


def _one_draft(drafts: Sequence[Draft], tally: _Tally, taken_ids: set[str]) -> Draft:
    opinions = [draft.opinion for draft in drafts if draft.opinion is not None]
    by_annotator: dict[str, list[Mention]] = {}
    curated = None
    # The draft whose tokens and metadata are kept.
    base = drafts[0]
    for draft, opinion in zip(drafts, opinions, strict=True):
        if opinion.mentions is None:
            continue
        if opinion.is_curated or (curated is None and not by_annotator):
            base = draft
        if opinion.is_curated:
            curated = _trimmed(opinion)
        if opinion.annotator is not None:
            by_annotator[opinion.annotator] = _trimmed(opinion)
    base = base._replace(opinion=None)
    # A folder's ids name the file, which would be one annotator's.
    shared_id = opinions[0].document_id
    if shared_id is not None and shared_id not in taken_ids:
        taken_ids.add(shared_id)
        base = base.then(partial(_set_id, shared_id))._replace(id=shared_id)
    if not by_annotator:
        return base
    tally.add(by_annotator, is_curated=curated is not None)
    return base.then(partial(_set_annotators, by_annotator, curated))


def _trimmed(opinion: Opinion) -> list[Mention]:
    """A space at the edge of a span is a slip of the mouse, and no difference between people."""
    mentions = []
    for mention in opinion.mentions or []:
        covered = opinion.text[mention.start : mention.end]
        if covered.strip():
            start = mention.start + len(covered) - len(covered.lstrip())
            mention = mention._replace(start=start, end=mention.end - len(covered) + len(covered.rstrip()))
        mentions.append(mention)
    return mentions


def _votes(mentions_of_each: Iterable[list[Mention]]) -> Counter[Span]:
    """How many people marked each span."""
    return Counter(span for mentions in mentions_of_each for span in {Span(*m[:3]) for m in mentions})


def _majority(by_annotator: dict[str, list[Mention]]) -> list[Mention]:
    votes = _votes(by_annotator.values())
    chosen: dict[Span, Mention] = {}
    for mention in itertools.chain(*by_annotator.values()):
        span = Span(*mention[:3])
        if 2 * votes[span] > len(by_annotator) and not (span in chosen and chosen[span].concept):
            chosen[span] = mention
    mentions = [Mention(*mention[:5]) for mention in chosen.values()]
    return with_structure(mentions, *_agreed_structure(by_annotator.values()))


def _agreed_structure(
    mentions_of_each: Collection[list[Mention]],
) -> tuple[dict[Extent, Attributes], list[GoldRelation]]:
    """The choices and relations that more than half gave, of those who marked the spans concerned."""
    marked = [{mention.extent for mention in mentions} for mentions in mentions_of_each]
    choices, relations = _structure_votes(mentions_of_each)
    answered = Counter((extent, name) for extent, name, _ in choices.elements())
    attributes: dict[Extent, Attributes] = {}
    for (extent, name, choice), count in choices.items():
        if 2 * count > answered[extent, name]:
            attributes.setdefault(extent, {})[name] = choice
    return attributes, [
        relation
        for relation, count in relations.items()
        if 2 * count > sum(relation.head in extents and relation.tail in extents for extents in marked)
    ]


def _structure_votes(
    mentions_of_each: Iterable[list[Mention]],
) -> tuple[Counter[tuple[Extent, str, str]], Counter[GoldRelation]]:
    """How many people gave each choice of an attribute, and each relation."""
    choices = Counter[tuple[Extent, str, str]]()
    relations = Counter[GoldRelation]()
    for mentions in mentions_of_each:
        given = ((mention.extent, *choice) for mention in mentions for choice in mention.attributes)
        choices.update(dict.fromkeys(given, 1))
        relations.update(relations_between(mentions))
    return choices, relations


def _set_id(document_id: str, document: Document) -> None:
    document.id = document_id


def _set_annotators(
    by_annotator: dict[str, list[Mention]], curated: list[Mention] | None, document: Document
) -> None:
    marks = {}
    structure = {}
    for name, mentions in by_annotator.items():
        _replace_gold(document, mentions)
        spans = sorted(set(gold_in_characters(document)))
        marks[name] = [list(span) for span in spans if span.start < span.end <= len(document.text)]
        kept = set(as_spans(marks[name]))
        attributes = {extent: chosen for extent, chosen in document.gold_attributes.items() if extent in kept}
        relations = [link for link in document.gold_relations or [] if kept.issuperset(link[:2])]
        structure[name] = structure_keys(attributes, relations or None)
    _replace_gold(document, _majority(by_annotator) if curated is None else curated)
    document.metadata = document.metadata | {ANNOTATORS: marks}
    if any(structure.values()):
        document.metadata[ANNOTATORS_STRUCTURE] = structure
    if curated is not None:
        document.metadata[CURATED] = True


def _replace_gold(document: Document, mentions: list[Mention]) -> None:
    document.unaligned_spans = []
    document.gold_ids = []
    set_gold(document, mentions)
