"""Looks into the folder of `wiser label` or `wiser train`. Test documents are never shown."""

import logging
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from wiser_ext.analysis.changes import stored_structure_rows
from wiser_ext.analysis.explanation import Explanation, explain_span
from wiser_ext.analysis.leaks import spelling
from wiser_ext.analysis.rule_table import RuleCounts, RuleRow, rule_rows
from wiser_ext.analysis.stored_reasons import StoredReasons
from wiser_ext.analysis.suggestions import Suggestion, suggest_terms
from wiser_ext.answers.file import DEFAULT_FILE
from wiser_ext.answers.review_state import read_state
from wiser_ext.core.config.sections import language_of
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import atomic_path, read_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.encoders.devices import on_device
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.posterior_dataset import read_posterior_dataset
from wiser_ext.documents.writers import check_ending, ending_of
from wiser_ext.documents.writers.lines import as_json_list, json_line, write_lines
from wiser_ext.documents.writers.tables import TABLE_FORMATS, write_table
from wiser_ext.label_models import LabelModel, Votes
from wiser_ext.learner.model import LEARNER_FILE, Learner
from wiser_ext.posteriors.current import stored_answers
from wiser_ext.rules.stored import labels_by_people, python_rules
from wiser_ext.tasks.experiment import Experiment
from wiser_ext.tasks.freshness import has_current_labels
from wiser_ext.tasks.run import ARCHIVE, CONFIG, LABEL_MODEL, LABEL_OUTPUTS, METRICS, Run
from wiser_ext.tasks.settings import device_in
from wiser_ext.tasks.task import Origin, Task
from wiser_ext.workflows.label import label

if TYPE_CHECKING:
    import pandas


logger = logging.getLogger(__name__)

_MOST_TOKENS = 2_000_000
_RUN_FILES = (*LABEL_OUTPUTS, CONFIG, "meta.json", ARCHIVE)


class Labels(NamedTuple):
    model: LabelModel
    train: list[Document]
    dev: list[Document]

    def votes(self) -> Votes:
        return Votes.from_documents(self.train, self.model.tag_set.entity_types)


def current_run(folder: StrPath) -> Run:
    """A task is labelled first, so that what is shown follows from its files as they are now."""
    if (task := Task.at(folder)) is None:
        return Run(folder)
    if not has_current_labels(task, {}) or _has_python_rules(task):
        label(task.folder)
    return Run(task.labels)


def _has_python_rules(task: Task) -> bool:
    """They may read more than files, so nothing shows that their votes are unchanged."""
    return bool(python_rules(Experiment.of(Origin.of(task.folder)).supervision.loaded_rules))


def labels_in(run: Run) -> Path:
    if (folder := run.labels) is None:
        raise WiserError(
            f"{run.folder} holds no label model. Name a task, "
            "or the folder of `wiser label` or of training on rules."
        )
    if not (folder / METRICS).exists():
        raise WiserError(f"The labelling in {folder} was interrupted. Run it again.")
    return folder


def open_labels(run: Run) -> Labels:
    folder = labels_in(run)
    dev = _start_of(folder / "dev.parquet") if (folder / "dev.parquet").exists() else []
    return Labels(LabelModel.load(folder / LABEL_MODEL), _start_of(folder / "train.parquet"), dev)


def _reasons_in(run: Run, labels: Labels) -> StoredReasons:
    folder = labels_in(run)
    learner = Learner.load(folder / LEARNER_FILE) if (folder / LEARNER_FILE).exists() else None
    return StoredReasons(
        labels.model, learner, stored_answers(folder), labels_by_people(folder), labels.train
    )


def _start_of(path: Path) -> list[Document]:
    documents = next(by_tokens(read_posterior_dataset(path, str(path)), _MOST_TOKENS), [])
    if (size := sum(len(document.tokens) + 1 for document in documents)) >= _MOST_TOKENS:
        logger.warning("Only the first %s tokens of %s are looked at.", f"{size:,}", path)
    return documents


def rule_table(serialization_dir: StrPath) -> "pandas.DataFrame":
    """A pandas table of each rule's coverage, conflicts and accuracy, indexed by its name.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.

    Examples:
        >>> sorted(set(rule_table("runs/demo")["kind"]))
        ['linking', 'tagging']
    """
    import pandas

    run = current_run(serialization_dir)
    labels = open_labels(run)
    votes = labels.votes()
    rows = rule_rows(
        labels.model, votes, RuleCounts.of([one.posterior for one in labels.train], votes), [labels.dev]
    )
    rows += stored_structure_rows(labels_in(run))
    table = pandas.DataFrame(map(asdict, rows), columns=[field.name for field in fields(RuleRow)]).set_index(
        "rule"
    )
    return table.astype(dict.fromkeys(table.columns[2:-1], float))


def explain(
    serialization_dir: StrPath, span: str | tuple[int, int], document_id: str | None = None
) -> Explanation:
    """Gives a span's probability in the labels, the reason for it, and how much each rule moved it.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        span: Its text, or its tokens in `document_id`.
        document_id: The default is the first in dev or train that has the text.

    Examples:
        >>> explain("runs/demo", "aspirin").span.label
        'Drug'
    """
    run = current_run(serialization_dir)
    labels = open_labels(run)
    documents = [document for document in labels.dev + labels.train if document_id in (None, document.id)]
    if not documents:
        raise WiserError(f"Neither train nor dev has a document '{document_id}'. The report shows their ids.")
    for document in documents:
        if bounds := _find(document, span):
            with on_device(device_in(run.config)):
                return explain_span(_reasons_in(run, labels), document, *bounds)
    place = "train or dev" if document_id is None else f"document '{document_id}'"
    raise WiserError(f"{span!r} is not a run of whole tokens in {place}. Check the spelling.")


def _find(document: Document, span: str | tuple[int, int]) -> tuple[int, int] | None:
    if not isinstance(span, str):
        return span if 0 <= span[0] < span[1] <= len(document.tokens) else None
    wanted = spelling(span)
    if wanted and wanted in spelling("".join(document.tokens)):
        for start in range(len(document.tokens)):
            found = ""
            for end in range(start + 1, len(document.tokens) + 1):
                found += spelling(document.tokens[end - 1])
                if found == wanted:
                    return start, end
                if not wanted.startswith(found):
                    break
    return None


def suggest(
    serialization_dir: StrPath, output_file: StrPath | None = None, limit: int = 100, *, force: bool = False
) -> list[Suggestion]:
    """Terms that no rule covers, but that the training text uses like entities, best first.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.
        output_file: Where to write them as JSONL or a table, which `DictionaryMatcher` reads.
        limit: The most terms to give.
        force: Replace an output file that is there already.

    Returns:
        Each has `text`, `type`, `count`, `score` and `examples`.

    Examples:
        >>> all(0 < term.score < 1 for term in suggest("runs/demo"))
        True
    """
    check_output(
        output_file, [path for path in Path(serialization_dir).rglob("*") if path.name in _RUN_FILES]
    )
    if output_file is not None:
        check_ending(output_file, ["jsonl", "json", *TABLE_FORMATS])
    with replacing(output_file, None, force):
        labels = open_labels(run := current_run(serialization_dir))
        answered = _reasons_in(run, labels).answered
        language = language_of(run.config)
        with on_device(device_in(run.config)):
            terms = suggest_terms(labels.model, labels.train, limit, language, _rejected(run), answered)
        if output_file is not None:
            _write_terms(terms, Path(output_file))
    return terms


def _rejected(run: Run) -> list[str]:
    """The terms that a person has rejected in the review page."""
    return list(read_state(run.corrections_file or Path(DEFAULT_FILE))["rejected_terms"])


def _write_terms(terms: list[Suggestion], path: Path) -> None:
    if (ending := ending_of(path)) in TABLE_FORMATS:
        rows = ([term.text, term.type, term.count, term.score, term.examples[0]] for term in terms)
        write_table(["term", "type", "count", "score", "example"], rows, path, ending)
    else:
        lines = (json_line(asdict(term)) for term in terms)
        write_lines(as_json_list(lines) if ending == "json" else lines, path)


def report(serialization_dir: StrPath) -> Path:
    """Writes `report.html` into the folder, or into a task's `labels`, and gives its path.

    Args:
        serialization_dir: A task, or the folder of `label` or `train`.

    Examples:
        >>> report("runs/demo").name
        'report.html'
    """
    from wiser_ext.analysis.report.page import label_sections, render

    run, task = current_run(serialization_dir), Task.at(serialization_dir)
    trained = task.tagger if task else run.folder
    files = [*trained.glob("metrics_epoch_*.json"), *trained.glob("round_*/metrics_epoch_*.json")]
    in_order = sorted(files, key=lambda file: (len(str(file.parent)), file.parent, len(file.name), file.name))
    sections = {}
    if run.labels or not files:
        labels = open_labels(run)
        with on_device(device_in(run.config)):
            sections = label_sections(
                labels.model,
                labels.train,
                labels.votes(),
                labels.dev,
                language_of(run.config),
                _rejected(run),
                _reasons_in(run, labels),
            )
    page = render(Path(serialization_dir).resolve().name, sections, list(map(read_json, in_order)))
    with run.adding_files(), atomic_path(run.folder / "report.html") as temporary:
        temporary.write_text(page, encoding="utf-8")
    return run.folder / "report.html"
