"""Trains the close student: a small transformer that tags in int8. Its archive is like any tagger's."""

import random
from collections.abc import Iterator
from pathlib import Path

from wiser_ext.core.config.loading import Config
from wiser_ext.core.paths import private_scratch
from wiser_ext.documents.encoders.service import small_encoder
from wiser_ext.documents.mentions import in_tokens
from wiser_ext.documents.readers import DatasetReader
from wiser_ext.documents.readers.sections import section_of
from wiser_ext.documents.tagger_inputs.examples import Example, cut_examples
from wiser_ext.documents.terms.concepts import CONCEPTS_FILE
from wiser_ext.documents.tokens.languages import ENGLISH
from wiser_ext.documents.values.declared import VALUES_FILE
from wiser_ext.learner.held_out import HeldOut
from wiser_ext.learner.structure.model import STRUCTURE_FILE
from wiser_ext.sequences.spans import Span, without_overlaps
from wiser_ext.taggers.archives.packing import Packing
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.students.course import Course, Trained
from wiser_ext.taggers.students.lessons import Lesson
from wiser_ext.taggers.training.plan import Plan, seed_everything
from wiser_ext.taggers.training.trainer import Job

_LAYERS = 4
_BATCH_SIZE = 8
_EPOCHS = 4
_MOST_STEPS_PER_EPOCH = 250
_MOST_LESSONS = _EPOCHS * _MOST_STEPS_PER_EPOCH * _BATCH_SIZE
_BATCH_SIZE_IN_TAGGING = 64


def close_student(course: Course) -> Trained:
    lessons = [*course.lessons, *course.made_up]
    plan = Plan.from_config(_config(course, len(lessons)))
    reader = plan.experiment.reader
    if len(lessons) > _MOST_LESSONS:
        lessons = random.Random(0).sample(lessons, _MOST_LESSONS)
    examples = [example for lesson in lessons for example in _examples_of(lesson, reader)]
    of_each_type = [Example(["name"], [Span(0, 1, name)]) for name in course.types]
    seed = seed_everything(plan.experiment.settings.seeds)
    model = plan.new_model(plan.build_vocabulary({}, of_each_type))
    model.start_from_outside()
    tagger = Tagger(model, reader, plan.validation_loader)
    packing = Packing(model, plan.archive_config, labels=None)
    course.teacher.concepts.save(packing.folder / CONCEPTS_FILE)
    course.teacher.value_types.save(packing.folder / VALUES_FILE)
    scratch = private_scratch()
    plan.trainer.train(Job(tagger, examples, [], plan.loader, scratch.path, seed))

    def save(path: Path, held_out: HeldOut) -> None:
        held_out.save(packing.folder)
        if tagger.structure is not None:
            tagger.structure.save(packing.folder / STRUCTURE_FILE)
        packing.write(path)

    return Trained(tagger, save)


def _examples_of(lesson: Lesson, reader: DatasetReader) -> Iterator[Example]:
    sentence = reader.tokenizer.tokenize("", lesson.text)
    spans = without_overlaps(in_tokens(lesson.spans, sentence.token_offsets))
    return cut_examples(sentence.replace(spans=spans), split_sentences=False, use_posterior=False)


def _config(course: Course, lessons: int) -> Config:
    reader = section_of(course.teacher.reader)
    reader.pop("token_indexers", None)
    reader.pop("split_sentences", None)
    embedder = {
        "type": "pretrained_transformer_mismatched",
        "model_name": small_encoder(course.language).source,
        "running_text": True,
        "marks_capitals": course.language == ENGLISH,  # The other languages' encoder keeps them.
        "precision": "int8",
        "frozen_layers": 0,  # So only the embeddings are frozen, and no row shows that the text has its word.
        "transformer_kwargs": {
            "num_hidden_layers": _LAYERS,
            "hidden_dropout_prob": 0,
            "attention_probs_dropout_prob": 0,
        },
    }
    steps = min(lessons // _BATCH_SIZE + 1, _MOST_STEPS_PER_EPOCH)
    groups = [[["transformer_model"], {"lr": 2e-4}]]
    return {
        "dataset_reader": reader,
        "train_data_path": "lessons",  # They are in memory, so it is never read.
        "model": {
            "type": "wiser_crf_tagger",
            "text_field_embedder": {"token_embedders": {"words": embedder}},
        },
        "data_loader": {
            "batch_sampler": {"type": "bucket", "batch_size": _BATCH_SIZE},
            "batches_per_epoch": steps,
        },
        "validation_data_loader": {"batch_size": _BATCH_SIZE_IN_TAGGING},
        "trainer": {
            "optimizer": {"type": "adamw", "lr": 0.005, "parameter_groups": groups},
            "learning_rate_scheduler": {"type": "slanted_triangular"},
            "grad_norm": 100,
            "num_epochs": _EPOCHS,
            "checkpointer": None,
        },
    }
