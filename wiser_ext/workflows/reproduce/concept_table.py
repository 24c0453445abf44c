"""How often a span gets the right MeSH id, from a dictionary of the training split's gold names."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import expand_path
from wiser_ext.core.storage import atomic_path
from wiser_ext.core.text_files import read_text
from wiser_ext.core.version import VERSION
from wiser_ext.documents.document import Document
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.readers.pubtator import PubTatorReader
from wiser_ext.documents.terms.linking import with_ids
from wiser_ext.taggers.inference.loading import load_tagger
from wiser_ext.workflows.label import label
from wiser_ext.workflows.reproduce.cells import Cell, results_of
from wiser_ext.workflows.reproduce.grid import Grid
from wiser_ext.workflows.reproduce.published import BC5CDR, NCBI
from wiser_ext.workflows.reproduce.table import Table

_FILES = {
    NCBI: ("ncbi-disease/NCBItrainset_corpus.txt", "ncbi-disease/NCBItestset_corpus.txt"),
    BC5CDR: ("bc5cdr/CDR_TrainingSet.PubTator.txt", "bc5cdr/CDR_TestSet.PubTator.txt"),
}
_NO_CONCEPT = "-1"

_Place = tuple[str, int, int, str]  # The document, the characters and the type.


def concept_table(grid: Grid) -> Table:
    paths = {task: [expand_path(f"$WISER_DATA/{name}") for name in names] for task, names in _FILES.items()}
    cells = {
        task: Cell(grid.folder, f"{task}_concepts", [VERSION], partial(_scores, *files))
        for task, files in paths.items()
        if all(path.exists() for path in files)
    }
    if not cells:
        raise WiserError("Neither NCBI-Disease nor BC5CDR is under $WISER_DATA. See `wiser data fetch`.")
    records = [{"task": task} | row for task, rows in results_of(cells).items() for row in rows]
    rows = [
        [
            record["task"],
            record["spans"],
            f"{record['count']:,}",
            f"{record['coverage']:.1%}",
            f"{record['accuracy']:.1%}",
        ]
        for record in records
    ]
    title = "Concept ids on the test split, from the names and ids of all the training gold"
    return Table(title, ["Task", "Spans", "Count", "Have an id", "Of those, right"], rows, records)


def _mentions(path: Path) -> Iterator[tuple[_Place, str, str]]:
    """Gives each gold mention's place, with its text and its id."""
    for cells in (line.split("\t") for line in read_text(path).splitlines()):
        if len(cells) > 5:
            document, start, end, text, kind, concept = (cell.strip() for cell in cells[:6])
            yield (
                (document, int(start), int(end), PubTatorReader.default_type_map.get(kind, kind)),
                text,
                concept,
            )


def _scores(train: Path, test: Path, folder: Path) -> list[dict[str, object]]:
    ids: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for place, text, concept in _mentions(train):
        if concept != _NO_CONCEPT:
            ids[text, place[3]][concept] += 1
    lines = (f"{text}\t{kind}\t{counts.most_common(1)[0][0]}\n" for (text, kind), counts in ids.items())
    with atomic_path(terms := folder / "terms.tsv") as temporary:
        temporary.write_text("".join(["term\ttype\tid\n", *lines]), encoding="utf-8")
    rules = [
        {"type": "dictionary", "name": "names", "terms": str(terms)},
        {"type": "abbreviation", "name": "abbreviations", "rules": ["names"]},
    ]
    label({"dataset_reader": {"rules": rules}, "train_data_path": str(train)}, folder / "labels", force=True)
    tagger = load_tagger(folder / "labels")
    documents = read_documents(test)
    gold = {place: concept for place, _, concept in _mentions(test)}
    given = with_ids(
        (document.replace(predicted_spans=document.spans) for document in documents), tagger.concepts
    )
    return [
        {"spans": "Gold"} | _shares(given, gold),
        {"spans": "Predicted, and right"} | _shares(tagger.predict(documents), gold),
    ]


def _shares(documents: list[Document], gold: dict[_Place, str]) -> dict[str, object]:
    pairs = [
        (document.ids_by_span.get(span), gold[place])
        for document in documents
        for span in document.predicted_spans or []
        if (place := (document.id, *document.character_range(span), span.label)) in gold
    ]
    linked = [predicted == wanted for predicted, wanted in pairs if predicted]
    return {
        "count": len(pairs),
        "coverage": len(linked) / max(len(pairs), 1),
        "accuracy": sum(linked) / max(len(linked), 1),
    }
