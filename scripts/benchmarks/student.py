"""F1 against words a second, from raw text to spans, and what else it costs to tag with a student."""

import importlib.util
import multiprocessing
import os
import statistics
import sys
import tempfile
from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import loky

from benchmarks import trained
from benchmarks.measure import Contender, measure, run_command
from wiser_ext import Document, Span, load_tagger
from wiser_ext.core.cache import filling
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.documents.encoders.precision import uses_bf16
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer

_VECTORS = "en_core_web_md"
_BESIDE_A_PIPELINE = (trained.NCBI, "politics")  # One teacher with rules, and one without.
_SPACY_SETTINGS = [(batch, processes) for batch in (64, 512) for processes in sorted({1, loky.cpu_count()})]
Tag = Callable[[list[str]], list[list[Span]]]


def _ours(model: Path) -> Tag:
    os.environ["WISER_PRECISION"] = "int8"  # For the encoders of rules too.
    tagger = load_tagger(model, trust_rules=True)

    def tag(texts: list[str]) -> list[list[Span]]:
        with filling(False):  # Or the teacher's rules would find their work done in the next round.
            return [in_characters(one, one.predicted_spans) for one in tagger.predict(texts)]

    return tag


def _spacy(model: Path, batch: int, processes: int) -> Tag:
    import spacy

    multiprocessing.set_start_method("fork", force=True)  # As in a user's own program on Linux.
    nlp = spacy.load(model)
    return lambda texts: list(map(trained.entities, nlp.pipe(texts, batch_size=batch, n_process=processes)))


def _pipeline(model: Path, batch: int) -> Tag:
    import torch
    import transformers

    dtype, tokenizer = torch.bfloat16 if uses_bf16("auto", "cpu") else torch.float32, SpacyTokenizer()
    pipeline = transformers.pipeline(
        "ner", str(model), aggregation_strategy="simple", device="cpu", dtype=dtype
    )

    def tag(texts: list[str]) -> list[list[Span]]:
        documents = [tokenizer.tokenize("", text) for text in texts]
        ranges = [[one.character_range(Span(*bounds, "")) for bounds in one.sentences()] for one in documents]
        given = sorted({text[a:b] for text, own in zip(texts, ranges, strict=True) for a, b in own}, key=len)
        found = dict(zip(given, pipeline(given, batch_size=batch), strict=True))
        return [
            _on_words(
                document,
                [
                    (a + one["start"], a + one["end"], one["entity_group"])
                    for a, b in own
                    for one in found[text[a:b]]
                ],
            )
            for document, text, own in zip(documents, texts, ranges, strict=True)
        ]

    return tag


def _on_words(document: Document, entities: list[tuple[int, int, str]]) -> list[Span]:
    """A word goes with its first piece. The pipeline's own way to do that needs BERT's pieces."""
    starts = [start for start, _ in document.token_offsets]
    spans = (Span(bisect_left(starts, a), bisect_left(starts, b), label) for a, b, label in entities)
    return in_characters(document, (span for span in spans if span.start < span.end))


def _contender(make: Callable[[], Tag], task: str, with_pool: bool) -> Contender:
    """Its output is the test F1, and the number of words as our default tokenizer counts them."""
    test, tag = trained.documents(task, "test"), make()
    documents = [*test, *(trained.documents(task, "pool") if with_pool else [])]
    texts, words = [one.text for one in documents], sum(len(one.tokens) for one in documents)
    tag([one.text for one in trained.documents(task, "dev")[:3]])
    return Contender(partial(tag, texts), lambda found: (trained.f1(found[: len(test)], test), words))


def _points(task: str) -> dict[str, tuple[float, float]]:
    """Each model's F1 and words a second, at the quickest of its settings."""
    slow = {
        ("Teacher", 0): partial(_ours, trained.teacher(task)),
        ("Close student", 0): partial(_ours, trained.student(task, "close")),
    }
    quick = {("Quick student", 0): partial(_ours, trained.student(task))}
    peers = {"spaCy": trained.spacy_student(task)}
    if task in _BESIDE_A_PIPELINE:
        slow["Teacher, in ONNX", 0] = partial(_ours, trained.exported_teacher(task))
        slow |= {
            ("transformers", batch): partial(_pipeline, trained.transformers_tagger(task), batch)
            for batch in (8, 32)
        }
    if trained.TASKS[task] == "en" and importlib.util.find_spec(_VECTORS):
        peers["spaCy with vectors"] = trained.spacy_student(task, _VECTORS)
    settings = _best_spacy_settings()
    quick |= {(name, 0): partial(_spacy, model, *settings) for name, model in peers.items()}
    points: dict[str, tuple[float, float]] = {}
    for makers, rounds in ((slow, 1), (quick, 3)):
        contenders = {key: partial(_contender, make, task, makers is quick) for key, make in makers.items()}
        for (name, _), (seconds, (f1, words), _) in measure(contenders, rounds, warms_up=False).items():
            points[name] = max(points.get(name, (0, 0)), (f1, words / seconds), key=lambda point: point[1])
    return points


@cache
def _best_spacy_settings() -> tuple[int, int]:
    task = "politics"
    model = trained.spacy_student(task)
    makers = {one: partial(_contender, partial(_spacy, model, *one), task, True) for one in _SPACY_SETTINGS}
    found = measure(makers, 1, warms_up=False)
    batch, processes = min(found, key=lambda settings: found[settings].seconds)
    print(f"spaCy is quickest with batches of {batch} in {processes} processes.", file=sys.stderr)
    return batch, processes


def _plot(points: dict[str, dict[str, tuple[float, float]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure, marks = Figure(figsize=(10, 3.3), layout="constrained"), {}
    names = list(dict.fromkeys(name for own in points.values() for name in own))
    plots = figure.subplots(1, len(points), sharex=True, squeeze=False)[0]
    for plot, (task, own) in zip(plots, points.items(), strict=True):
        for name, (f1, speed) in own.items():
            (marks[name],) = plot.semilogx(speed, f1, f"{'o^sDvPX'[names.index(name)]}C{names.index(name)}")
        plot.set_title(task, fontsize=10)
        plot.grid(alpha=0.3)
    figure.supxlabel("Words a second", fontsize=10)
    figure.supylabel("Test F1", fontsize=10)
    figure.legend(marks.values(), list(marks), loc="outside upper center", ncols=len(marks), fontsize=8)
    figure.savefig(path, dpi=100)


def main(tasks: list[str]) -> None:
    print("| Task | Model | Test F1 | Words a second |\n|---|---|---:|---:|")
    points = {}
    for task in tasks or trained.TASKS:
        path = trained.FOLDER / task / "points.json"  # So that a run goes on where it has stopped.
        if not path.exists():
            write_json(path, _points(task))
        points[task] = read_json(path)
        for name, (f1, speed) in points[task].items():
            print(f"| {task} | {name} | {f1:.1f} | {speed:,.0f} |", flush=True)
    _plot(points, trained.FOLDER / "students.png")


def costs() -> None:
    """The time to the first span, and the memory for long input."""
    student, peer = trained.student(trained.NCBI), trained.spacy_student(trained.NCBI)
    pool = trained.documents(trained.NCBI, "pool")
    with tempfile.TemporaryDirectory() as folder:
        (text := Path(folder, "text.txt")).write_text(pool[0].text)
        ours = ["-m", "wiser_ext", "predict", student, text]
        load = f"import spacy; print(spacy.load({str(peer)!r})(open({str(text)!r}).read()).ents)"
        commands = {
            "`wiser predict`": ours,
            "spaCy": ["-c", load],
            "spaCy, kept from importing torch": ["-c", f"import sys; sys.modules['torch'] = None; {load}"],
        }
        rounds = [[run_command(*command).seconds for command in commands.values()] for _ in range(5)]
        for name, seconds in zip(commands, zip(*rounds, strict=True), strict=True):
            print(f"The first span with {name}: {statistics.median(seconds):.2f} s")
        for words in (10**6, 10**7):
            with text.open("w") as file:
                for copy in range(round(words / sum(len(one.tokens) for one in pool))):
                    # New words, as a real text keeps bringing.
                    file.writelines(f"{one.text} x{copy}y{n} z{n}q{copy}\n" for n, one in enumerate(pool))
            seconds, megabytes = run_command(*ours, "--output-file", Path(folder, "out.jsonl"), "--force")
            print(f"{words:,} words, from file to file: {words / seconds:,.0f} a second, {megabytes:.0f} MB")
