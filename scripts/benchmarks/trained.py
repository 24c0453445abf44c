"""Taggers of NCBI-Disease from rules alone. They are trained once, and kept in build/benchmark."""

import os
import random
from pathlib import Path

import wiser_ext
from wiser_ext.core.storage import new_folder

FOLDER = Path("build/benchmark")
_SPACY_EPOCHS = 10


def test_split() -> list[wiser_ext.Document]:
    return wiser_ext.read_documents("$WISER_DATA/ncbi-disease/NCBItestset_corpus.txt")


def test_sentences() -> list[str]:
    return [one.text_of(wiser_ext.Span(*bounds, "")) for one in test_split() for bounds in one.sentences()]


def teacher() -> Path:
    return _trained("configs/ncbi/fine_tuned.jsonnet", FOLDER / "teacher", {"evaluate_on_test": False})


def student() -> Path:
    os.environ.update(TEACHER=str(teacher()), TEXT="$WISER_DATA/ncbi-disease/NCBItrainset_corpus.txt")
    return _trained(
        "configs/student.jsonnet", FOLDER / "student", {"dataset_reader.teacher.trust_rules": True}
    )


def exported_student() -> Path:
    if not (folder := FOLDER / "student-int8").exists():
        wiser_ext.export(student(), folder, to="onnx", int8=True)
    return folder


def spacy_student() -> Path:
    """spaCy's own network for a CPU, on the best paths of the posteriors that our student trains on."""
    import spacy
    from spacy.training import Example

    if (folder := FOLDER / "spacy").exists():
        return folder
    spacy.util.fix_random_seed(0)
    nlp, examples = spacy.blank("en"), []
    nlp.add_pipe("ner")
    for one in wiser_ext.read_documents(student() / "labels/train.parquet"):
        doc = nlp.make_doc(one.text)
        spans = (doc.char_span(*one.character_range(span), span.label) for span in one.predicted_spans or [])
        doc.ents = list(filter(None, spans))
        examples.append(Example(nlp.make_doc(one.text), doc))
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(_SPACY_EPOCHS):
        random.shuffle(examples)
        for batch in spacy.util.minibatch(examples, 4):
            nlp.update(batch, drop=0.1, sgd=optimizer)
    with new_folder(folder) as target:
        nlp.to_disk(target)
    return folder


def _trained(config: str, folder: Path, overrides: dict[str, object]) -> Path:
    if not (folder / "metrics.json").exists():
        wiser_ext.train(config, folder, overrides, recover=folder.exists())
    return folder
