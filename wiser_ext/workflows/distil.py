"""`wiser distil`: a small, quick tagger that learns from a teacher on unlabelled text."""

import dataclasses
import hashlib
import logging
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wiser_ext.answers.file import Answers
from wiser_ext.answers.overlay import with_verdict_laid_over
from wiser_ext.answers.sentences import sentences_alone
from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.manifest import discard
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.core.user_files import package_stamp
from wiser_ext.documents.document import Document, verdict_on
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.mentions import in_characters, in_tokens
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.parts import key_of
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.readers.sections import section_of
from wiser_ext.documents.readers.source import split_part
from wiser_ext.documents.shard_store import clear_shards
from wiser_ext.documents.terms.term_tags import TermTags
from wiser_ext.documents.tokens.hashed_tokenizer import HashedTokenizer
from wiser_ext.documents.tokens.languages import ENGLISH, stop_words
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, WhitespaceTokenizer
from wiser_ext.learner.structure.model import Structure
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.archives.readable import announce_structure, announce_terms
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.judging import held_out_of_student, load_judged
from wiser_ext.taggers.inference.loading import answers_of_run
from wiser_ext.taggers.inference.shipped_structure import fit_structure, sample_of
from wiser_ext.taggers.inference.student_tagger import StudentTagger
from wiser_ext.taggers.students.abbreviations import teacher_follows_definitions
from wiser_ext.taggers.students.lessons import (
    Lesson,
    lessons_from,
    passage_of,
    spelled_terms,
    terms_of,
    with_other_terms,
)
from wiser_ext.taggers.students.network import Target, trained_weights
from wiser_ext.taggers.students.pieces import lexicon_and_vectors
from wiser_ext.taggers.students.student import Student
from wiser_ext.taggers.students.tokenizer import TOKEN, StudentTokenizer
from wiser_ext.taggers.teacher import teachers_digest
from wiser_ext.tasks.run import SHARDS, Run
from wiser_ext.tasks.run_starts import distilling_in
from wiser_ext.tasks.task import Task

logger = logging.getLogger(__name__)

_STEP = "the student's training"
_MOST_CHARACTERS = 12_000_000
_FEWEST_SENTENCES, _ENOUGH_TOKENS = 30, 50_000
_ONE_HELD_OUT_IN, _MOST_HELD_OUT = 15, 1000
_REPEATS_OF_A_CORRECTION = 3
_CHARACTERS_TO_TIME = 300_000
_NUMBER = re.compile(r"\d{3}")


def distil(
    archive: StrPath,
    text: StrPath,
    serialization_dir: StrPath | None = None,
    *,
    corrections: StrPath | None = None,
    format: str | None = None,
    force: bool = False,
    cuda_device: Device = -1,
    trust_rules: bool = False,
    without_rules: bool = False,
) -> dict[str, Any]:
    """Trains a small, quick tagger on a teacher's posteriors. Run again, it repeats only what has changed.

    Args:
        archive: The teacher: any model that `load_tagger` opens.
        text: A file or folder of any format. Gold in it plays no part.
        serialization_dir: The folder to write to. The default is the task's `student`.
        corrections: Corrected sentences to train on too. The default is those of the teacher's task.
        format: The text's format. The default is to detect it.
        force: Repeat every step.
        cuda_device: The teacher's. The student trains on the CPU.
        trust_rules: Let the teacher's Python rules run. The student holds none.
        without_rules: Let the teacher tag without its rules.

    Returns:
        Its `words_per_second`, its size in `megabytes`, and its `agreement` with the teacher, as F1.

    Examples:
        >>> distil("runs/demo", "data/sample/test.jsonl", "runs/student")["megabytes"] < 1
        True
    """
    if serialization_dir is None and Task.at(archive) is None:
        raise WiserError("Name the folder to write to with -s DIR, or give a task's folder.")
    run = Run(serialization_dir or Task(expand_path(archive)).student)
    teacher = load_judged(
        archive, cuda_device=cuda_device, trust_rules=trust_rules, without_rules=without_rules
    )
    check_output(run.folder, [text])
    corrected, drafts = _corrected(archive, corrections, teacher), list(_drafts(text, format, teacher))
    teaching = [teachers_digest(archive, teacher), without_rules]
    with distilling_in(run, [*teacher.files, expand_path(split_part(text)[0])], force):
        clear_shards(run.folder / SHARDS)  # An earlier release kept the text there.
        lessons, held_out = _parted(
            lessons_from(teacher, drafts, teaching, force, "The teacher's pass"), corrected, text
        )
        inputs = {
            "the teacher": content_key(teaching),
            "the text": content_key(lessons, held_out),
            "the corrections": content_key(corrected),
            "the release": content_key(package_stamp()),
        }
        if run.is_current(_STEP, inputs) and run.archive.exists() and run.metrics_file.exists():
            logger.info("Nothing has changed, so the student in %s stands.", run.archive)
            return dict(read_json(run.metrics_file))
        terms = terms_of(teacher)
        in_text = [*lessons, *corrected]
        if spelled := spelled_terms(terms, lessons):
            made_up = with_other_terms(lessons, spelled)
            lessons += lessons_from(teacher, made_up, teaching, force, "The teacher's pass on its terms")
        student = _trained(teacher, [*lessons, *corrected * _REPEATS_OF_A_CORRECTION], in_text, terms)
        if teacher.structure is not None:
            tagger = StudentTagger(run.archive, student)
            structure = _structure_for(tagger, teacher.structure, lessons, corrected)
            student = dataclasses.replace(student, structure=structure)
        unseen = [lesson[:2] for lesson in held_out]
        if vouched := held_out_of_student(StudentTagger(run.archive, student), teacher, unseen):
            student.settings["held_out"] = vouched.stored()
        run.record(_STEP, None)
        discard(run.metrics_file)
        student.save(run.archive)
        metrics = _measured(run.archive, held_out, lessons) | {"corrections": len(corrected)}
        write_json(run.metrics_file, metrics)
        run.record(_STEP, inputs)
    announce_terms(terms.listed, "The student")
    announce_structure(student.structure)
    logger.info("The student is in %s.", run.archive)
    return metrics


def _corrected(archive: StrPath, given: StrPath | None, teacher: BaseTagger) -> list[Lesson]:
    """The teacher fills in what an answer leaves open, such as a type that was added later."""
    answers = (
        answers_of_run(expand_path(archive).parent) if expand_path(archive).is_file() else teacher.answers
    )
    if given is not None:
        answers = Answers(find_file(given), teacher.reader.tokenizer).locate([], answers.new_names)
    sentences = [answered.sentence for answered in sentences_alone(answers, range(len(answers.answers)))]
    lessons = []
    for sentence, tagged in zip(sentences, teacher.predict(sentences), strict=True):
        answered = with_verdict_laid_over(tagged.replace(verdict=verdict_on(sentence)))
        lessons.append(Lesson.of(answered, [], is_flat=teacher.structure is None))
    return lessons


def _drafts(text: StrPath, format: str | None, teacher: BaseTagger) -> Iterator[Draft]:
    characters = 0
    for draft in any_format(format, teacher.reader).drafts(text):
        if characters > _MOST_CHARACTERS:
            logger.info("Only the text's first %s characters are used.", f"{characters:,}")
            return
        characters += draft.characters
        yield draft


def _parted(
    lessons: list[Lesson], corrected: Sequence[Lesson], name: StrPath
) -> tuple[list[Lesson], list[Lesson]]:
    """Those to train on and those to hold out. Copies of a sentence stay together, and a correction wins."""
    known = {key_of([one.text]) for one in corrected}
    lessons = [one for one in lessons if key_of([one.text]) not in known]
    texts = sorted(
        {one.text for one in lessons}, key=lambda text: hashlib.sha256(ascii(text).encode()).digest()
    )
    if len(texts) < _FEWEST_SENTENCES:
        raise DataError(
            f"{name} is too little text: it has {len(texts)} different sentences that are not corrected. "
            f"Give at least {_FEWEST_SENTENCES}, and better {_ENOUGH_TOKENS:,} words or more."
        )
    held_out = set(texts[: min(len(texts) // _ONE_HELD_OUT_IN, _MOST_HELD_OUT)])
    kept = [one for one in lessons if one.text not in held_out]
    if not any(one.spans for one in kept):
        raise DataError(f"The teacher finds no entity in {name}. Give text like that which it was made for.")
    if (words := sum(len(TOKEN.findall(text)) for text in texts)) < _ENOUGH_TOKENS:
        logger.warning(
            "The text is too little for a good student: it has %s words. Give %s or more. "
            "They need no labels.",
            *(f"{words:,}", f"{_ENOUGH_TOKENS:,}"),
        )
    return kept, list({one.text: one for one in lessons if one.text in held_out}.values())


def _trained(
    teacher: BaseTagger, lessons: Sequence[Lesson], in_text: Sequence[Lesson], terms: TermTags
) -> Student:
    language = getattr(teacher.reader.tokenizer, "language", ENGLISH)
    tokenizer = StudentTokenizer(language, stop_words(language))
    marked = {span.label for lesson in lessons for span in lesson.spans}
    tag_set = TagSet(sorted({*teacher.tag_set.entity_types, *marked}), "BIO")
    sentences = {lesson.text: tokenizer.tokenize("", lesson.text) for lesson in lessons}
    targets = [_target(sentences[lesson.text], lesson, tag_set) for lesson in lessons if lesson.text.strip()]
    words = Counter(token for target in targets for token in target.sentence.tokens)
    # Every date or card number can be tried against a hash, so a number gets none for being shown again.
    true_uses = Counter(token for lesson in in_text for token in sentences[lesson.text].tokens)
    for word in words:
        if _NUMBER.search(word):
            words[word] = true_uses[word]
    lexicon, vectors = lexicon_and_vectors(words, terms.terms, teacher.transformer_and_tokenizer())
    settings = {
        "language": language,
        "stop_words": sorted(stop_words(language)),
        "reader": _reader_section(teacher),
        "abbreviations": teacher_follows_definitions(lesson[:2] for lesson in lessons),
        "concepts": teacher.concepts.ids,
    }
    if teacher.value_types:
        settings["values"] = teacher.value_types.as_json()
    return Student(tag_set, lexicon, trained_weights(targets, lexicon, vectors, tag_set), settings)


def _structure_for(
    student: StudentTagger, teacher: Structure, lessons: Sequence[Lesson], corrected: Sequence[Lesson]
) -> Structure:
    has_relations = bool(teacher.schema.active_relations)
    passage = partial(passage_of, tokenizer=student.reader.tokenizer, has_relations=has_relations)
    sample = sample_of(map(passage, lessons), teacher)
    return fit_structure(student, teacher, sample, list(map(passage, corrected)))


def _reader_section(teacher: BaseTagger) -> dict[str, Any]:
    """The teacher's reader, so that the student finds the same texts in a file."""
    section = section_of(teacher.reader)
    section.pop("token_indexers", None)
    tokenizer = teacher.reader.tokenizer
    # The student has its own tokens. It keeps the teacher's for records only if they need no other file.
    is_ours = type(tokenizer) in (WhitespaceTokenizer, SpacyTokenizer, HashedTokenizer)
    if not is_ours or not getattr(tokenizer, "pipeline", "blank:").startswith("blank:"):
        section.pop("tokenizer", None)
    if any(isinstance(value, str) and Path(value).is_absolute() for value in section.values()):
        logger.warning("The teacher's reader needs a file, and a student holds none. It may need --format.")
        return {"type_map": teacher.reader.type_map}
    return section


def _target(sentence: Document, lesson: Lesson, tag_set: TagSet) -> Target:
    paths = [
        tag_set.encode(in_tokens(ranges, sentence.token_offsets), len(sentence.tokens))
        for ranges in lesson.draws or [lesson.spans]
    ]
    return Target(sentence.replace(sentence_starts=[0]), np.array(paths, np.int16))


def _measured(path: Path, held_out: Sequence[Lesson], others: Sequence[Lesson]) -> dict[str, Any]:
    """Of the student as it was saved."""
    tagger, scorer = StudentTagger(path), SpanScorer()
    for lesson, found in zip(held_out, tagger.predict([one.text for one in held_out]), strict=True):
        taught = [Span(*mention.extent) for mention in lesson.mentions] or lesson.spans
        scorer.add(in_characters(found, found.predicted_spans), taught)
    sizes = np.cumsum([len(one.text) for one in others])
    texts, started = (
        [one.text for one in others[: 1 + int(np.sum(sizes < _CHARACTERS_TO_TIME))]],
        time.perf_counter(),
    )
    words = sum(len(one.tokens) for one in tagger.predict(texts))
    return {
        "words_per_second": round(words / (time.perf_counter() - started)),
        "megabytes": round(path.stat().st_size / 1e6, 1),
        "agreement": scorer.f1 if scorer.gold or scorer.predicted else 1.0,
        "held_out_sentences": len(held_out),
        "held_out_spans": scorer.gold.total(),
    }
