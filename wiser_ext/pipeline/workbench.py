"""Looks into the folder of `wiser label` or `wiser train`. Test documents are never shown."""

import json
import logging
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from wiser_ext.analysis.explanation import Explanation, explain_span
from wiser_ext.analysis.leaks import spelling
from wiser_ext.analysis.rule_table import RuleCounts, RuleRow, rule_rows
from wiser_ext.analysis.suggestions import Suggestion, suggest_terms
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import atomic_path, read_json
from wiser_ext.data.document import Document
from wiser_ext.data.output_guard import check_output
from wiser_ext.data.posterior_dataset import read_posterior_dataset
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.labelling.run_folder import LABEL_OUTPUTS, adding_to
from wiser_ext.pipeline.datasets import LABELS_FOLDER

if TYPE_CHECKING:
    import pandas


logger = logging.getLogger(__name__)

_MOST_TOKENS = 2_000_000
_RUN_FILES = (*LABEL_OUTPUTS, "config.json", "meta.json", "model.tar.gz")


class Labels(NamedTuple):
    model: LabelModel
    train: list[Document]
    dev: list[Document]

    def votes(self) -> Votes:
        return Votes.from_documents(self.train, self.model.tag_set.entity_types)


def labels_folder(run: StrPath) -> Path | None:
    return next((f for f in (Path(run), Path(run, LABELS_FOLDER)) if (f / "label_model.json").exists()), None)


def open_labels(run: StrPath) -> Labels:
    if (folder := labels_folder(run)) is None:
        raise WiserError(
            f"{run} holds no label model. Name the folder of `wiser label`, or of training on rules."
        )
    if not (folder / "metrics.json").exists():
        raise WiserError(f"The labelling in {folder} was interrupted. Run it again.")
    dev = _start_of(folder / "dev.parquet") if (folder / "dev.parquet").exists() else []
    return Labels(LabelModel.load(folder / "label_model.json"), _start_of(folder / "train.parquet"), dev)


def _start_of(path: Path) -> list[Document]:
    documents, size = [], 0
    for document in read_posterior_dataset(path, str(path)):
        if size >= _MOST_TOKENS:
            logger.warning("Only the first %s tokens of %s are looked at.", f"{size:,}", path)
            break
        documents.append(document)
        size += len(document.tokens)
    return documents


def rule_table(serialization_dir: StrPath) -> "pandas.DataFrame":
    """A pandas table of each rule's coverage, conflicts and accuracy, indexed by its name.

    Args:
        serialization_dir: The folder of `label` or `train`.

    Examples:
        >>> sorted(set(rule_table("runs/demo")["kind"]))
        ['linking', 'tagging']
    """
    import pandas

    labels = open_labels(serialization_dir)
    votes = labels.votes()
    rows = rule_rows(
        labels.model, votes, RuleCounts.of([one.posterior for one in labels.train], votes), [labels.dev]
    )
    table = pandas.DataFrame(map(asdict, rows), columns=[field.name for field in fields(RuleRow)]).set_index(
        "rule"
    )
    return table.astype(dict.fromkeys(table.columns[2:-1], float))


def explain(
    serialization_dir: StrPath, span: str | tuple[int, int], document_id: str | None = None
) -> Explanation:
    """Shows which rules voted on a span, and how much each moved its probability.

    Args:
        serialization_dir: The folder of `label` or `train`.
        span: Its text, or its tokens in `document_id`.
        document_id: The default is the first in dev or train that has the text.

    Examples:
        >>> explain("runs/demo", "aspirin").span.label
        'Drug'
    """
    labels = open_labels(serialization_dir)
    documents = [document for document in labels.dev + labels.train if document_id in (None, document.id)]
    if not documents:
        raise WiserError(f"Neither train nor dev has a document '{document_id}'. The report shows their ids.")
    for document in documents:
        if bounds := _find(document, span):
            return explain_span(labels.model, document, *bounds)
    place = "train or dev" if document_id is None else f"document '{document_id}'"
    raise WiserError(f"{span!r} is not a run of whole tokens in {place}. Check the spelling.")


def _find(document: Document, span: str | tuple[int, int]) -> tuple[int, int] | None:
    if not isinstance(span, str):
        return span if 0 <= span[0] < span[1] <= len(document.tokens) else None
    wanted = spelling(span)
    for start in (
        range(len(document.tokens)) if wanted and wanted in spelling("".join(document.tokens)) else ()
    ):
        found = ""
        for end in range(start + 1, len(document.tokens) + 1):
            found += spelling(document.tokens[end - 1])
            if found == wanted:
                return start, end
            if not wanted.startswith(found):
                break
    return None


def suggest(
    serialization_dir: StrPath, output_file: StrPath | None = None, limit: int = 100
) -> list[Suggestion]:
    """Terms that no rule covers, but that the training text uses like entities, best first.

    Args:
        serialization_dir: The folder of `label` or `train`.
        output_file: Where to write them as JSONL, which `DictionaryMatcher` reads.
        limit: The most terms to give.

    Returns:
        Each has `text`, `type`, `count`, `score` and `examples`.

    Examples:
        >>> all(0 < term.score < 1 for term in suggest("runs/demo"))
        True
    """
    labels = open_labels(serialization_dir)
    check_output(
        output_file, [path for path in Path(serialization_dir).rglob("*") if path.name in _RUN_FILES]
    )
    found = suggest_terms(labels.model, labels.train, limit)
    if output_file is not None:
        with atomic_path(Path(output_file)) as temporary:
            lines = (json.dumps(asdict(term), ensure_ascii=False) + "\n" for term in found)
            temporary.write_text("".join(lines), encoding="utf-8")
    return found


def report(serialization_dir: StrPath) -> Path:
    """Writes `report.html` into the folder, and gives its path.

    Args:
        serialization_dir: The folder of `label` or `train`.

    Examples:
        >>> report("runs/demo").name
        'report.html'
    """
    from wiser_ext.analysis.report.page import label_sections, render

    folder = Path(serialization_dir)
    files = [*folder.glob("metrics_epoch_*.json"), *folder.glob("round_*/metrics_epoch_*.json")]
    in_order = sorted(files, key=lambda file: (len(str(file.parent)), file.parent, len(file.name), file.name))
    sections = {}
    if labels_folder(folder) or not files:
        labels = open_labels(folder)
        sections = label_sections(labels.model, labels.train, labels.votes(), labels.dev)
    with adding_to(folder), atomic_path(folder / "report.html") as temporary:
        temporary.write_text(
            render(folder.resolve().name, sections, list(map(read_json, in_order))), encoding="utf-8"
        )
    return folder / "report.html"
