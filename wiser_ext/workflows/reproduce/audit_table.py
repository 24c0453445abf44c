"""How well `wiser audit` finds planted errors and real omissions, beside cleanlab."""

import importlib.util
import itertools
import random
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wiser_ext.analysis.audit import Judged, Suspect
from wiser_ext.analysis.audit_folds import LEAST_SCORE, Folds
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import data_root
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters, tokens_touching
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.tokens.languages import ENGLISH
from wiser_ext.learner.vectors import SentenceEncoder
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet
from wiser_ext.sequences.verdict import Verdict
from wiser_ext.workflows.audit import cut_for_gold, labelled_sentences
from wiser_ext.workflows.first_reading import encoder_for
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.table import NO_VALUE, Table

_PLANTED_TASKS = ("politics", "science", "cancer-genetics")
_SENTENCES = 500
_PROTOCOLS = 100  # The first of the 200. The last 25 served to choose settings.
_DROPPED, _RETYPED, _CUT = 0.1, 0.05, 0.05
_FIRST = 100
_PEERS_METHODS = ("self_confidence", "normalized_margin", "confidence_weighted_entropy")

# For each sentence, the true mentions that its labels get wrong.
Errors = list[list[Span]]


def audit_table(grid: Grid) -> Table:
    files = {task: data_root() / "suite" / task / "pool.jsonl.gz" for task in _PLANTED_TASKS}
    files["wet-lab"] = data_root() / "structure" / "wet-lab" / "pool-first-round.jsonl.gz"
    has_peer = importlib.util.find_spec("cleanlab") is not None
    cells = {
        task: Cell(grid.folder, f"{task}_audit", [VERSION, has_peer], partial(_scores, task, file, has_peer))
        for task, file in files.items()
        if file.exists()
    }
    if not cells:
        raise WiserError(
            f"{data_root()} holds neither the suite nor wet-lab. The manual's Results names them."
        )
    records = [{"task": task} | scores for task, scores in results_of(cells).items()]
    rows = [
        [
            record["task"],
            "planted" if record["task"] in _PLANTED_TASKS else "real omissions",
            *(f"{record[key]:,}" for key in ("sentences", "errors", "among_first")),
            *(
                f"{record[key]:.1f}" if key in record else NO_VALUE
                for key in ("precision", "peers_precision")
            ),
        ]
        for record in records
    ]
    headings = [
        "Task",
        "Errors",
        "Sentences",
        "Count",
        f"Among the first {_FIRST}",
        "Our AP",
        "cleanlab's AP",
    ]
    notes = [
        "AP is average precision. cleanlab ranks the same places by the same judges' probabilities, "
        "in the best of its ways for each row, which results.csv names."
        + ("" if has_peer else " Run: pip install cleanlab"),
        *(f"{file} does not exist, so its row is left out." for file in files.values() if not file.exists()),
    ]
    title = "Errors that an audit finds in a pool's labels, on the clean track, with no gold but those labels"
    return Table(title, headings, rows, records, notes=notes)


def with_planted_errors(sentences: Sequence[Document], seed: int) -> tuple[list[Document], Errors]:
    """Mentions are dropped, retyped, or cut by a word at one end if they have several."""
    chance = random.Random(seed)
    types = sorted({span.label for sentence in sentences for span in sentence.spans or []})

    def as_labelled(span: Span) -> list[Span]:
        draw = chance.random()
        if draw < _DROPPED:
            return []
        if draw < _DROPPED + _RETYPED:
            return [span._replace(label=chance.choice([name for name in types if name != span.label]))]
        if draw < _DROPPED + _RETYPED + _CUT and span.end - span.start > 1:
            return [chance.choice([span._replace(start=span.start + 1), span._replace(end=span.end - 1)])]
        return [span]

    changed = []
    errors = []
    for sentence in sentences:
        labels = [label for span in sentence.spans or [] for label in as_labelled(span)]
        changed.append(sentence.replace(spans=labels, verdict=Verdict.complete(labels, len(sentence.tokens))))
        errors.append([span for span in sentence.spans or [] if span not in labels])
    return changed, errors


def hits_of(suspects: Sequence[Suspect], errors: Errors) -> list[bool]:
    """Whether each suspect overlaps an error that none before it has found."""
    left = [list(of_sentence) for of_sentence in errors]
    hits = []
    for sentence, change, _ in suspects:
        met = [span for span in left[sentence] if span.start < change.end and change.start < span.end]
        if met:
            left[sentence].remove(met[0])
        hits.append(bool(met))
    return hits


def average_precision(hits: Sequence[bool], error_count: int) -> float:
    """An error that is never listed counts as 0."""
    ranks = np.flatnonzero(hits) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / error_count)


def _scores(task: str, file: Path, has_peer: bool, _: Path) -> dict[str, Any]:
    sentences, errors = _planted(file) if task in _PLANTED_TASKS else _omitted(file)
    folds = Folds(sentences, SentenceEncoder({"model_name": encoder_for(ENGLISH)}))
    by_number = dict(folds.judged())
    judged = [by_number[number] for number in range(len(sentences))]
    places = folds.ranked(enumerate(judged))
    hits = hits_of([suspect for suspect in places if suspect.score >= LEAST_SCORE], errors)
    count = sum(map(len, errors))
    scores: dict[str, Any] = {
        "sentences": len(sentences),
        "errors": count,
        "among_first": sum(hits[:_FIRST]),
        "precision": 100 * average_precision(hits, count),
    }
    if has_peer:
        # The places are put in the text's order, so that our ranking breaks none of the peer's ties.
        rankings = _peers_rankings(sorted(places), judged, folds.tag_set)
        precision, way = max(
            (average_precision(hits_of(ranking, errors), count), way) for way, ranking in rankings
        )
        scores |= {"peers_precision": 100 * precision, "peers_way": way}
    return scores


def _planted(file: Path) -> tuple[list[Document], Errors]:
    sentences = [
        sentence for sentence, _, _ in labelled_sentences(list(map(cut_for_gold, read_documents(file))))
    ]
    return with_planted_errors(random.Random(0).sample(sentences, min(_SENTENCES, len(sentences))), seed=0)


def _omitted(file: Path) -> tuple[list[Document], Errors]:
    """An omission is a mention of the later labels that no mention of the first round touches."""
    documents = list(map(cut_for_gold, read_documents(file)[:_PROTOCOLS]))
    later = {
        document.id: gold_in_characters(document)
        for document in read_documents(file.with_name("pool.jsonl.gz"))
    }
    omitted = []
    for document in documents:
        labels = gold_in_characters(document)
        omitted.append(
            [
                Span(*tokens_touching(document.token_offsets, start, end), name)
                for start, end, name in later[document.id]
                if not any(label.start < end and start < label.end for label in labels)
            ]
        )
    sentences = labelled_sentences(documents)
    errors = [
        [
            Span(start - first, end - first, name)
            for start, end, name in omitted[row]
            if 0 <= start - first < len(sentence.tokens)
        ]
        for sentence, row, first in sentences
    ]
    return [sentence for sentence, _, _ in sentences], errors


def _peers_rankings(
    places: Sequence[Suspect], judged: Sequence[Judged], tag_set: TagSet
) -> Iterator[tuple[str, list[Suspect]]]:
    """cleanlab scores tokens, by tag or by type. A place gets its worst token's score, or the mean."""
    from cleanlab.token_classification.rank import get_label_quality_scores

    by_tag = [sentence.chain().marginals().unary for sentence in judged]
    tags = [tag_set.encode(sentence.verdict.spans, len(sentence.emissions)) for sentence in judged]
    type_numbers = np.arange(1, len(tag_set.entity_types) + 1)
    type_of_tag = np.r_[0, type_numbers, type_numbers]
    merging = np.eye(1 + len(type_numbers))[type_of_tag]
    classes = {
        "tags": (tags, by_tag),
        "types": ([type_of_tag[path] for path in tags], [table @ merging for table in by_tag]),
    }
    for name, method in itertools.product(classes, _PEERS_METHODS):
        labels, probabilities = classes[name]
        clipped = [table.clip(0, 1) for table in probabilities]
        _, series = get_label_quality_scores(labels, clipped, token_score_method=method)
        quality = [scores.to_numpy() for scores in series]
        for pooling in (np.min, np.mean):
            keys = [pooling(quality[sentence][change.start : change.end]) for sentence, change, _ in places]
            ranking = [places[number] for number in np.argsort(keys, kind="stable").tolist()]
            yield f"{method} of {name}, {pooling.__name__}", ranking
