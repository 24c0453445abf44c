"""`wiser distil`: a small, quick tagger that learns from a teacher on unlabelled text."""

import hashlib
import logging
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.answers.file import Answers
from wiser_ext.answers.overlay import with_verdict_laid_over
from wiser_ext.answers.sentences import sentences_alone
from wiser_ext.core.cache import content_key
from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.manifest import discard
from wiser_ext.core.paths import StrPath, expand_path, find_file
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.core.user_files import package_stamp
from wiser_ext.documents.document import verdict_on
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.encoders.devices import Device
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.output_guard import check_output
from wiser_ext.documents.parts import key_of
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.readers.source import split_part
from wiser_ext.documents.shard_store import clear_shards
from wiser_ext.learner.structure.model import Structure
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.sequences.spans import Span
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.judging import held_out_of_student, load_judged
from wiser_ext.taggers.inference.loading import answers_of_run, find_model, load_model
from wiser_ext.taggers.inference.shipped_structure import fit_structure, sample_of
from wiser_ext.taggers.students.close import close_student
from wiser_ext.taggers.students.course import Course
from wiser_ext.taggers.students.lessons import (
    Lesson,
    lessons_from,
    passage_of,
    spelled_terms,
    terms_of,
    with_other_terms,
)
from wiser_ext.taggers.students.quick import quick_student
from wiser_ext.taggers.students.swaps import with_swapped_mentions
from wiser_ext.taggers.students.tokenizer import TOKEN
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
_CHARACTERS_TO_TIME_AT_ONCE = 50_000
_SECONDS_TO_TIME = 1.0
_SIZES = {"quick": quick_student, "close": close_student}


def distil(
    archive: StrPath,
    text: StrPath,
    serialization_dir: StrPath | None = None,
    *,
    size: str = "quick",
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
        size: "quick" tags without torch. "close" is a small transformer, slower and nearer its teacher.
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
    if size not in _SIZES:
        raise WiserError(f"There is no student of the size '{size}'. Give --size quick or --size close.")
    if serialization_dir is None and Task.at(archive) is None:
        raise WiserError("Name the folder to write to with -s DIR, or give a task's folder.")
    run = Run(serialization_dir or Task(expand_path(archive)).student)
    teacher = load_judged(
        archive, cuda_device=cuda_device, trust_rules=trust_rules, without_rules=without_rules
    )
    check_output(run.folder, [text])
    corrected, drafts = corrected_lessons(archive, corrections, teacher), list(_drafts(text, format, teacher))
    teaching = [teachers_digest(archive, teacher), without_rules]

    def teach(texts: Sequence[Draft], title: str) -> list[Lesson]:
        return lessons_from(teacher, texts, teaching, force, title)

    with distilling_in(run, [*teacher.files, expand_path(split_part(text)[0])], force):
        clear_shards(run.folder / SHARDS)  # An earlier release kept the text there.
        lessons, held_out = _parted(teach(drafts, "The teacher's pass"), corrected, text)
        inputs = {
            "the teacher": content_key(teaching),
            "the text": content_key(lessons, held_out),
            "the corrections": content_key(corrected),
            "the size": size,
            "the release": content_key(package_stamp()),
        }
        if run.is_current(_STEP, inputs) and run.archive.exists() and run.metrics_file.exists():
            logger.info("Nothing has changed, so the student in %s stands.", run.archive)
            return dict(read_json(run.metrics_file))
        terms = terms_of(teacher)
        in_text = [*lessons, *corrected]
        if spelled := spelled_terms(terms, lessons):
            made_up = with_other_terms(lessons, spelled)
            lessons += teach(made_up, "The teacher's pass on its terms")
        all_lessons = [*lessons, *corrected * _REPEATS_OF_A_CORRECTION]
        made_up_lessons = with_swapped_mentions([*lessons, *corrected])
        student = _SIZES[size](Course(teacher, terms, all_lessons, in_text, made_up_lessons, teach))
        if teacher.structure is not None:
            student.tagger.structure = _structure_for(student.tagger, teacher.structure, lessons, corrected)
        vouched = held_out_of_student(student.tagger, teacher, [lesson[:2] for lesson in held_out])
        run.record(_STEP, None)
        discard(run.metrics_file)
        student.save(run.archive, vouched)
        metrics = _measured(run.archive, held_out, lessons) | {"size": size, "corrections": len(corrected)}
        write_json(run.metrics_file, metrics)
        run.record(_STEP, inputs)
    logger.info("The student is in %s.", run.archive)
    return metrics


def corrected_lessons(archive: StrPath, given: StrPath | None, teacher: BaseTagger) -> list[Lesson]:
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


def _structure_for(
    student: BaseTagger, teacher: Structure, lessons: Sequence[Lesson], corrected: Sequence[Lesson]
) -> Structure:
    has_relations = bool(teacher.schema.active_relations)
    passage = partial(passage_of, tokenizer=student.reader.tokenizer, has_relations=has_relations)
    sample = sample_of(map(passage, lessons), teacher)
    return fit_structure(student, teacher, sample, list(map(passage, corrected)))


def _measured(path: Path, held_out: Sequence[Lesson], others: Sequence[Lesson]) -> dict[str, Any]:
    """Of the student as it was saved."""
    tagger = load_model(find_model(path))
    scorer = SpanScorer()
    for lesson, found in zip(held_out, tagger.predict([one.text for one in held_out]), strict=True):
        taught = [Span(*mention.extent) for mention in lesson.mentions] or lesson.spans
        scorer.add(in_characters(found, found.predicted_spans), taught)
    return {
        "words_per_second": _words_per_second(tagger, [lesson.text for lesson in others]),
        "megabytes": round(path.stat().st_size / 1e6, 1),
        "agreement": scorer.f1 if scorer.gold or scorer.predicted else 1.0,
        "held_out_sentences": len(held_out),
        "held_out_spans": scorer.gold.total(),
    }


def _words_per_second(tagger: BaseTagger, texts: Sequence[str]) -> int:
    words = 0
    started = time.perf_counter()
    for group in in_groups(texts, _CHARACTERS_TO_TIME_AT_ONCE, len):
        words += sum(len(document.tokens) for document in tagger.predict(group))
        if time.perf_counter() - started > _SECONDS_TO_TIME:
            break
    return round(words / (time.perf_counter() - started))
