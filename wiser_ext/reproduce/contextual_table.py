"""What the contextual HMM finds without gold, on every set of stored votes."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas

from wiser_ext.analysis.leaks import mention_spellings, spelling
from wiser_ext.analysis.rule_table import RuleCounts, rule_rows
from wiser_ext.analysis.scores import span_f1
from wiser_ext.analysis.suggestions import suggest_terms
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import expand_path
from wiser_ext.core.version import VERSION
from wiser_ext.data.document import Document
from wiser_ext.data.readers import read_documents
from wiser_ext.label_models import AdaptiveHMM, ContextualHMM, MajorityVote, Votes
from wiser_ext.reproduce.cells import Cell, results_of
from wiser_ext.reproduce.grid import Grid, digest
from wiser_ext.reproduce.table import NO_VALUE, Table, missing_notes
from wiser_ext.reproduce.tasks import DATA_FOLDERS
from wiser_ext.sequences.spans import Span

# Each set's files, and the rules to leave out.
_VOTES: dict[str, tuple[str, list[str]]] = {
    **{
        f"{task}, clean": (f"votes/{name}/{{}}.jsonl", ["ExtractedPhrase"])
        for task, name in DATA_FOLDERS.items()
    },
    "wiki-actors, clean": ("wiki-actors/{}.jsonl.gz", []),
    **{f"{task}, paper": (f"votes/{name}/{{}}.jsonl", []) for task, name in DATA_FOLDERS.items()},
    **{f"{task}, WRENCH": (f"wrench/{name}/{{}}.json", []) for task, name in DATA_FOLDERS.items()},
}
_COLUMNS = {
    "adaptive_f1": ("Adaptive F1", "{:.1f}"),
    "f1": ("Contextual F1", "{:.1f}"),
    "adaptive_junk_loss": ("Lost to junk: adaptive", "{:.1f}"),
    "junk_loss": ("Contextual", "{:.1f}"),
    "junk_ranks": ("Junk's ranks", "{}"),
    "rank_correlation": ("Rank correlation", "{:.2f}"),
    "auc": ("AUC", "{:.2f}"),
    "overconfidence": ("Confidence less precision", "{:.2f}"),
    "suggested_entities": ("Entities in 30", "{}"),
    "small_failures": ("Small sets: failures", "{}"),
    "worst_small_loss": ("Worst loss", "{:.1f}"),
    "seconds": ("Seconds", "{:.0f}"),
}
_SMALL_TRIALS = 40


def contextual_table(grid: Grid) -> Table:
    cells, missing = {}, []
    for name, (pattern, excluded) in _VOTES.items():
        paths = [expand_path(f"$WISER_DATA/{pattern.format(split)}") for split in ("train", "test")]
        if all(path.exists() for path in paths):
            settings = [VERSION, excluded, digest(paths)]
            cells[name] = Cell(grid.folder, "contextual", settings, partial(_measure, paths, excluded))
        else:
            missing.append(pattern.partition("/")[0])
    if not cells:
        raise WiserError("No stored votes are under $WISER_DATA. Run: wiser data fetch wrench")
    results = results_of(cells)
    rows = [
        [
            name,
            *(
                NO_VALUE if row[key] is None else shown.format(row[key])
                for key, (_, shown) in _COLUMNS.items()
            ),
        ]
        for name, row in results.items()
    ]
    headings = ["Votes, track", *(heading for heading, _ in _COLUMNS.values())]
    records = [{"votes": name, **row} for name, row in results.items()]
    return Table(
        "The contextual HMM on test, fitted with no gold",
        headings,
        rows,
        records,
        notes=missing_notes(missing),
    )


def _measure(paths: list[Path], excluded: list[str], _: Path) -> dict[str, Any]:
    train, test = ([document.without_votes(excluded) for document in read_documents(path)] for path in paths)

    def f1(model: Any, documents: Sequence[Document]) -> float:
        return 100 * span_f1(model, Votes.from_documents(documents, model.entity_types), documents)

    add_junk = _junk_rules(train)
    noisy_train, noisy_test = list(map(add_junk, train)), list(map(add_junk, test))
    noisy, started = ContextualHMM().fit(noisy_train), time.perf_counter()  # The vectors are cached now.
    labelled = (model := ContextualHMM().fit(train)).label(train)
    seconds, adaptive = time.perf_counter() - started, f1(AdaptiveHMM().fit(train), test)

    votes = Votes.from_documents(noisy_train)
    rows = rule_rows(noisy, votes, RuleCounts.of([noisy.labelled(votes).posterior], votes), [noisy_test])
    rules = pandas.DataFrame(rows).set_index("rule")[["estimated_precision", "precision"]].dropna().rank()
    spans = pandas.DataFrame(
        (span in (document.spans or []), confidence)
        for document in model.label(test)
        for span, confidence in zip(
            document.predicted_spans or [], document.predicted_confidences, strict=True
        )
    )
    is_right, ranks = spans[0], spans[1].rank()
    gold = mention_spellings(train)
    suggested = [spelling(term.text) in gold for term in suggest_terms(model, labelled, 30)]
    losses = _small_losses(train, test)
    return {
        "adaptive_f1": adaptive,
        "f1": f1(model, test),
        "adaptive_junk_loss": adaptive - f1(AdaptiveHMM().fit(noisy_train), noisy_test),
        "junk_loss": f1(model, test) - f1(noisy, noisy_test),
        "junk_ranks": ", ".join(
            f"{rank:.0f}" for rank in sorted(rules.filter(like="junk", axis=0).iloc[:, 0])
        ),
        "rank_correlation": rules.corr().iloc[0, 1],
        "auc": (ranks[is_right].mean() - (is_right.sum() + 1) / 2) / (~is_right).sum(),
        "overconfidence": spans[1].mean() - is_right.mean(),
        "suggested_entities": sum(suggested) if gold else None,
        "small_failures": f"{sum(loss > 3 for loss in losses)}/{len(losses)}",
        "worst_small_loss": max(0, *losses),
        "seconds": seconds,
    }


def _junk_rules(train: Sequence[Document]) -> Callable[[Document], Document]:
    """One votes for 200 random words among the commonest, and one for a common ending."""
    counts = Counter(
        word.lower() for document in train for word in document.tokens if len(word) > 3 and word.isalpha()
    )
    words = set(np.random.default_rng(1).permutation([word for word, _ in counts.most_common(1500)])[:200])
    tests = {"junk words": words.__contains__, "junk ending": lambda word: word.endswith(("tion", "ly"))}
    types = dict(zip(tests, itertools.cycle(Votes.from_documents(train).entity_types)))

    def with_votes(document: Document) -> Document:
        votes = {
            rule: [
                Span(i, i + 1, types[rule]) for i, word in enumerate(document.tokens) if test(word.lower())
            ]
            for rule, test in tests.items()
        }
        return document.replace(tag_votes=document.tag_votes | votes)

    return with_votes


def _small_losses(train: Sequence[Document], test: Sequence[Document]) -> list[float]:
    """How far the adaptive HMM falls below a vote, with 5 to 80 documents and three or more rules."""
    random, whole, losses = np.random.default_rng(0), Votes.from_documents(train), list[float]()
    rules, scored = whole.tagging_rules + whole.linking_rules, Votes.from_documents(test, whole.entity_types)
    while len(losses) < _SMALL_TRIALS:
        hidden = random.permutation(rules)[random.integers(min(3, len(rules)), len(rules) + 1) :].tolist()
        documents = [train[i] for i in random.permutation(len(train))[: random.choice([5, 10, 20, 40, 80])]]
        votes, visible = (
            Votes.from_documents(documents, whole.entity_types).without(hidden),
            scored.without(hidden),
        )
        if visible.has_entity_vote.any():
            vote, ours = (
                span_f1(model.fit(votes), visible, test) for model in (MajorityVote(), AdaptiveHMM())
            )
            losses.append(100 * (vote - ours))
    return losses
