"""Trains the quick student: a BiLSTM-CRF on static vectors, which tags without torch."""

import dataclasses
import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import in_tokens
from wiser_ext.documents.readers.sections import section_of
from wiser_ext.documents.tokens.hashed_tokenizer import HashedTokenizer
from wiser_ext.documents.tokens.languages import stop_words
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, WhitespaceTokenizer
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.taggers.archives.readable import announce_structure, announce_terms
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.student_tagger import StudentTagger
from wiser_ext.taggers.students.abbreviations import teacher_follows_definitions
from wiser_ext.taggers.students.course import Course, Trained
from wiser_ext.taggers.students.lessons import Lesson
from wiser_ext.taggers.students.network import Target, trained_weights
from wiser_ext.taggers.students.new_words import with_new_words
from wiser_ext.taggers.students.pieces import lexicon_and_vectors
from wiser_ext.taggers.students.student import Student
from wiser_ext.taggers.students.tokenizer import StudentTokenizer
from wiser_ext.tasks.run import ARCHIVE

logger = logging.getLogger(__name__)

_NUMBER = re.compile(r"\d{3}")


def quick_student(course: Course) -> Trained:
    student = _trained(course)
    tagger = StudentTagger(Path(ARCHIVE), student)

    def save(path: Path, held_out: HeldOut) -> None:
        settings = student.settings | ({"held_out": held_out.stored()} if held_out else {})
        dataclasses.replace(student, settings=settings, structure=tagger.structure).save(path)
        announce_terms(course.terms.listed, "The student")
        announce_structure(tagger.structure)

    return Trained(tagger, save)


def _trained(course: Course) -> Student:
    teacher = course.teacher
    tokenizer = StudentTokenizer(course.language, stop_words(course.language))
    tag_set = TagSet(course.types, "BIO")
    encoder = teacher.transformer_and_tokenizer()
    on_new_words = course.teach(with_new_words(course.in_text, encoder), "The teacher's pass on new words")
    lessons = [*course.lessons, *course.made_up, *on_new_words]
    sentences = {lesson.text: tokenizer.tokenize("", lesson.text) for lesson in lessons}
    targets = [_target(sentences[lesson.text], lesson, tag_set) for lesson in lessons if lesson.text.strip()]
    # Made-up lessons do not count, or every rare name would get a hash.
    words = Counter(token for lesson in course.lessons for token in sentences[lesson.text].tokens)
    # Every date or card number can be tried against a hash, so a number gets none for being shown again.
    true_uses = Counter(token for lesson in course.in_text for token in sentences[lesson.text].tokens)
    for word in words:
        if _NUMBER.search(word):
            words[word] = true_uses[word]
    lexicon, vectors = lexicon_and_vectors(words, course.terms.terms, encoder)
    settings = {
        "language": course.language,
        "stop_words": sorted(stop_words(course.language)),
        "reader": _reader_section(teacher),
        "abbreviations": teacher_follows_definitions(lesson[:2] for lesson in course.lessons),
        "concepts": teacher.concepts.ids,
    }
    if teacher.value_types:
        settings["values"] = teacher.value_types.as_json()
    return Student(tag_set, lexicon, trained_weights(targets, lexicon, vectors, tag_set), settings)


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
