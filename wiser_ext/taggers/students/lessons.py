"""What a teacher makes of a text, sentence by sentence, for a student that has other tokens."""

import functools
import json
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pydantic

from wiser_ext.core.cache import Cache, content_key
from wiser_ext.core.progress import with_progress
from wiser_ext.core.user_files import package_stamp
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.documents.drafts import Draft, in_shards
from wiser_ext.documents.mentions import Mention, in_characters, predicted_mentions, set_gold
from wiser_ext.documents.parts import parts_of
from wiser_ext.documents.shard_store import digest_of
from wiser_ext.documents.terms.term_index import HashedTerms
from wiser_ext.documents.terms.term_tags import TermTags
from wiser_ext.documents.tokens.tokenizers import Tokenizer
from wiser_ext.rules.built_in.dictionaries import DictionaryMatcher
from wiser_ext.sequences.spans import OUTSIDE, Span, as_spans, split_tag, without_overlaps
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.shipped_structure import sentence_runs
from wiser_ext.taggers.students.tokenizer import TOKEN
from wiser_ext.taggers.teacher import taught

_MENTIONS = pydantic.TypeAdapter(list[Mention])
_SHARD_CHARACTERS, _DRAWS = 25_000, 4
# Made-up sentences: for each term, and at most, beside those of the text.
_USES_OF_A_TERM, _MADE_UP_SHARE, _FEWEST_MADE_UP = 3, 0.15, 300


class Lesson(NamedTuple):
    """Its spans count characters."""

    text: str
    spans: list[Span]  # The teacher's outermost.
    draws: list[list[Span]]  # From the teacher's posterior.
    mentions: Sequence[Mention] = ()  # All its spans with their attributes and relations, unless it is flat.

    @classmethod
    def of(cls, sentence: Document, draws: list[list[Span]], is_flat: bool) -> "Lesson":
        spans = in_characters(sentence, without_overlaps(sentence.predicted_spans or []))
        return cls(sentence.text, spans, draws, () if is_flat else predicted_mentions(sentence))


def lessons_from(
    teacher: BaseTagger, drafts: Sequence[Draft], teaching: object, force: bool, step: str
) -> list[Lesson]:
    """`teaching` is all that the teacher's spans depend on, beside the text.

    Lessons quote the text and a student's folder is shared, so they wait for a rerun in the cache.
    """
    cache = Cache("lessons")
    job = content_key(package_stamp(), teaching)
    lessons = []
    for shard in with_progress(list(in_shards(drafts, _SHARD_CHARACTERS)), step):
        key = content_key(job, digest_of(shard))
        taught = None if force else cache.get_decoded(key, json.loads)
        if taught is None:
            content = _taught(teacher, shard)
            cache.put(key, content)
            taught = json.loads(content)
        lessons += [
            Lesson(text, as_spans(spans), list(map(as_spans, draws)), _mentions_in(mentions))
            for text, spans, draws, mentions in taught
        ]
    return lessons


def _mentions_in(stored: list[Any]) -> Sequence[Mention]:
    return _MENTIONS.validate_python(stored) if stored else ()


def _taught(teacher: BaseTagger, drafts: list[Draft]) -> bytes:
    tagged = taught(teacher, [draft.finish(teacher.reader.tokenizer) for draft in drafts])
    generator = np.random.default_rng(0)
    lessons = [lesson for document in tagged for lesson in _lessons_in(document, teacher, generator)]
    return json.dumps(lessons).encode()


def _lessons_in(document: Document, teacher: BaseTagger, generator: np.random.Generator) -> Iterator[Lesson]:
    for sentence in parts_of(document, sentence_runs(document, teacher.structure)):
        draws = []
        if sentence.posterior is not None:
            tag_set = TagSet.of_tags(sentence.posterior.labels)
            paths = sentence.posterior.draw(_DRAWS, generator)
            draws = [in_characters(sentence, tag_set.decode(path)) for path in paths]
        yield Lesson.of(sentence, draws, is_flat=teacher.structure is None)


def passage_of(lesson: Lesson, tokenizer: Tokenizer, has_relations: bool) -> Document:
    """The lesson in a student's tokens, with a verdict that says what the teacher gave."""
    passage = tokenizer.tokenize("", lesson.text).replace(gold_relations=[] if has_relations else None)
    set_gold(passage, lesson.mentions)
    return passage.replace(verdict=verdict_on(passage), spans=None)


def terms_of(teacher: BaseTagger) -> TermTags:
    """The terms of the teacher's dictionaries and gazetteers. Those from its text stay hashed."""
    listed: list[Sequence[str]] = []
    hashed: list[HashedTerms] = []
    rules = teacher.labeller.rules.voting if teacher.labeller else []
    for rule in rules:
        if isinstance(rule, DictionaryMatcher):
            stored = rule._data()
            listed += [(term, label) for label, terms in stored["listed"].items() for term in terms]
            if stored["hashed"]:
                hashed.append(stored["hashed"])
    embedders: Any = getattr(getattr(teacher, "model", None), "embedders", [])
    for embedder in embedders:
        if hasattr(embedder, "term_tags"):
            listed += embedder.term_tags.listed
            hashed += embedder.term_tags.hashed

    @functools.cache
    def type_of(label: str) -> str:
        return label if label in teacher.tag_set.entity_types else split_tag(label)[1]

    pairs = dict.fromkeys((str(term), type_of(label)) for term, label in listed if label != OUTSIDE)
    groups = []
    for group in hashed:
        keys: dict[str, list[str]] = {}
        for label in group["keys"].keys() - {OUTSIDE}:
            keys[type_of(label)] = sorted(keys.get(type_of(label), []) + group["keys"][label])
        groups.append(group | {"keys": dict(sorted(keys.items()))})
    return TermTags([*pairs, *groups])


def spelled_terms(terms: TermTags, lessons: Sequence[Lesson]) -> list[tuple[str, str]]:
    """The listed terms, and those of the hashed ones that the teacher marks in the text, with their types."""
    spelled = [(term, name) for term, name in terms.listed]
    if terms.hashed:
        hashed = TermTags(terms.hashed)
        mentions = {lesson.text[span.start : span.end] for lesson in lessons for span in lesson.spans}
        for mention in sorted(mentions):
            tokens = TOKEN.findall(mention)
            matches = hashed.tag_set.decode(hashed.of(tokens))
            spelled += [(mention, span.label) for span in matches if span.end - span.start == len(tokens)]
    return spelled


def with_other_terms(lessons: Sequence[Lesson], terms: Sequence[tuple[str, str]]) -> list[Draft]:
    """Sentences with a term in a mention's place. The teacher shows on them how far it trusts its lists."""
    places = [(lesson.text, span) for lesson in lessons for span in lesson.spans]
    types = {name for _, name in terms}
    by_type = {name: [(text, span) for text, span in places if span.label == name] for name in types}
    most, choice = max(int(_MADE_UP_SHARE * len(lessons)), _FEWEST_MADE_UP), random.Random(0)
    drafts = []
    for term, name in choice.sample(
        terms, min(len(terms) * _USES_OF_A_TERM, most), counts=[_USES_OF_A_TERM] * len(terms)
    ):
        text, (start, end, _) = choice.choice(by_type[name] or places)
        drafts.append(Draft.of_text("", text[:start] + term + text[end:], None))
    return drafts
