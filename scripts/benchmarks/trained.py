"""Teachers, and students of theirs. They are trained once, and kept in build/benchmark.

NCBI-Disease's teacher has rules and no gold. Those of the suite have 30 simulated minutes and no rules.
"""

import functools
import itertools
import random
from pathlib import Path

import wiser_ext
from wiser_ext.core.storage import new_folder
from wiser_ext.documents.encoders.linear_layers import restore_linear_layers
from wiser_ext.documents.mentions import gold_in_characters
from wiser_ext.documents.readers import any_format
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.taggers.students.lessons import lessons_from
from wiser_ext.taggers.teacher import teachers_digest
from wiser_ext.workflows.distil import corrected_lessons
from wiser_ext.workflows.reproduce.peers import spacy_epochs
from wiser_ext.workflows.reproduce.suite import new_task, split_of

FOLDER = Path("build/benchmark")
NCBI = "ncbi-disease"
TASKS = {NCBI: "en", "politics": "en", "wnut17": "en", "german-legal": "de", "science": "en"}
_NCBI_FILES = {"pool": "trainset", "dev": "developset", "test": "testset"}
_MINUTES, _SPACY_EPOCHS, _SENTENCES_FOR_A_SOFTMAX = 30, 10, 600


def path_of(task: str, split: str) -> str | Path:
    return (
        f"$WISER_DATA/{NCBI}/NCBI{_NCBI_FILES[split]}_corpus.txt" if task == NCBI else split_of(task, split)
    )


def documents(task: str, split: str) -> list[wiser_ext.Document]:
    return wiser_ext.read_documents(path_of(task, split))


def f1(found: list[list[wiser_ext.Span]], gold: list[wiser_ext.Document]) -> float:
    """In characters, since each has other tokens."""
    scorer = SpanScorer()
    for spans, one in zip(found, gold, strict=True):
        scorer.add(spans, gold_in_characters(one))
    return 100 * scorer.f1


def teacher(task: str) -> Path:
    folder = FOLDER / task / "teacher"
    if not any(folder.glob("**/model.tar.gz")):
        if task == NCBI:
            wiser_ext.train("configs/ncbi/fine_tuned.jsonnet", folder, {"evaluate_on_test": False})
        else:
            new_task(task, folder)
            if not (folder / "corrections.jsonl").exists():
                wiser_ext.simulate_review(folder, path_of(task, "pool"), minutes=_MINUTES)
            wiser_ext.train(folder)
    return folder


def _text_of(task: str) -> str | Path:
    return path_of(task, "pool") if task == NCBI else teacher(task) / "pool.jsonl"


def student(task: str, size: str = "quick") -> Path:
    if not ((folder := FOLDER / task / size) / "metrics.json").exists():
        wiser_ext.distil(teacher(task), _text_of(task), folder, size=size, trust_rules=True)
    return folder


def exported_teacher(task: str) -> Path:
    if not (folder := FOLDER / task / "onnx").exists():
        wiser_ext.export(teacher(task), folder, to="onnx", int8=True, trust_rules=True)
    return folder


def spacy_student(task: str, vectors: str | None = None) -> Path:
    """spaCy's default NER on all sentences that the teacher labelled for ours. Dev gold chooses its epoch."""
    import spacy

    if (folder := FOLDER / task / f"spacy-{vectors}").exists():
        return folder
    nlp, gold, dev = spacy.blank(TASKS[task]), [], documents(task, "dev")
    if vectors:
        nlp.vocab.vectors = spacy.load(vectors).vocab.vectors
        nlp.add_pipe("ner", config={"model": {"tok2vec": {"pretrained_vectors": True}}})
    for text, spans in _sentences(task):
        doc = nlp.make_doc(text)
        found = (doc.char_span(*span, alignment_mode="expand") for span in spans)
        doc.ents = spacy.util.filter_spans(filter(None, found))
        gold.append(doc)
    best = -1.0
    with new_folder(folder) as target:
        for epoch in itertools.islice(spacy_epochs(nlp, gold, 1e-3, 0), _SPACY_EPOCHS):
            if (score := f1(list(map(entities, nlp.pipe(one.text for one in dev))), dev)) > best:
                best = score
                nlp.to_disk(target)
            print(f"spaCy on {task}, epoch {epoch}: dev F1 {score:.1f}", flush=True)
    return folder


def transformers_tagger(task: str) -> Path:
    """The teacher's encoder, under a softmax that is fitted to its spans. A pipeline takes no CRF."""
    import torch
    import transformers
    from sklearn.linear_model import LogisticRegression

    if (folder := FOLDER / task / "transformers").exists():
        return folder
    encoder, tokenizer = wiser_ext.load_tagger(teacher(task), without_rules=True).transformer_and_tokenizer()
    restore_linear_layers(encoder)
    states, tags = [], []
    for text, spans in random.Random(0).sample(_sentences(task), _SENTENCES_FOR_A_SOFTMAX):
        pieces = tokenizer(text, return_offsets_mapping=True, truncation=True)
        with torch.no_grad():
            states.append(encoder.eval()(torch.tensor([pieces["input_ids"]]))[0][0, 1:-1])
        for start, end in pieces["offset_mapping"][1:-1]:
            own = (f"{'I' if a < start else 'B'}-{label}" for a, b, label in spans if a < end and start < b)
            tags.append(next(own, "O"))
    softmax = LogisticRegression(C=0.1, max_iter=300).fit(torch.cat(states).numpy(), tags)
    encoder.config.id2label = dict(enumerate(map(str, softmax.classes_)))
    model = transformers.AutoModelForTokenClassification.from_config(encoder.config)
    model.base_model.load_state_dict(encoder.state_dict())
    model.classifier.load_state_dict(
        {"weight": torch.tensor(softmax.coef_), "bias": torch.tensor(softmax.intercept_)}
    )
    with new_folder(folder) as target:
        model.save_pretrained(target)
        tokenizer.save_pretrained(target)
    return folder


def entities(doc: object) -> list[wiser_ext.Span]:
    return [wiser_ext.Span(one.start_char, one.end_char, one.label_) for one in doc.ents]


@functools.cache
def _sentences(task: str) -> list[tuple[str, list]]:
    """Our students' lessons, which are in the cache once one of those has been trained."""
    tagger = wiser_ext.load_tagger(teacher(task), trust_rules=True)
    drafts = list(any_format(None, tagger.reader).drafts(_text_of(task)))
    teaching = [teachers_digest(teacher(task), tagger), False]
    taught = [lesson[:2] for lesson in lessons_from(tagger, drafts, teaching, False, "The teacher's pass")]
    corrected = {lesson.text: lesson.spans for lesson in corrected_lessons(teacher(task), None, tagger)}
    return [*(one for one in taught if one[0] not in corrected), *list(corrected.items()) * 3]
