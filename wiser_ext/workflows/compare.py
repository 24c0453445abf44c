"""`wiser compare`: whether a new model is better than an old one."""

import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wiser_ext.analysis.comparison import CHANGE_COLUMNS, comparison
from wiser_ext.analysis.comparison_sides import Found, matched, paired
from wiser_ext.analysis.findings import check_findings_file, write_findings
from wiser_ext.core.errors import DataError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.paths import StrPath, expand_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.mentions import gold_in_characters
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.readers import read_documents
from wiser_ext.documents.renaming import NewNames, renamed_spans, with_renamed_gold
from wiser_ext.documents.scoring import gold_marks, predicted_marks
from wiser_ext.documents.writers import ending_of
from wiser_ext.documents.writers.lines import json_line, write_lines
from wiser_ext.sequences.marks import Marks
from wiser_ext.taggers.inference.base import DOCUMENTS_AT_ONCE, BaseTagger
from wiser_ext.taggers.inference.loading import find_model, load_tagger, model_files
from wiser_ext.tasks.task import Task

Side = StrPath | BaseTagger


def compare(
    a: Side,
    b: Side,
    input_file: StrPath,
    output_file: StrPath | None = None,
    format: str | None = None,
    *,
    force: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Says whether B is better than A on the gold in a file. What either's task has answered is left out.

    Args:
        a: A model, a loaded tagger, or a file of predictions for the same text.
        b: Another.
        input_file: A file or folder with gold, in any format.
        output_file: A `.json` file gets the whole result. JSONL or a table gets the spans that changed.
        format: The format of `input_file`. The default is to detect it.
        force: Replace an output file that may hold your own work.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Returns:
        `summary` is a plain sentence, and `better` is "A", "B" or None. `overall` and each of `types` have
        `f1_a`, `f1_b`, their `difference` and its 95% `interval`, as fractions. `changes` lists the spans.
        If there are inner spans, attributes or relations, `structure` has such scores for them.

    Examples:
        >>> compare("runs/demo", "data/sample/dev.jsonl", "data/sample/dev.jsonl")["overall"]["f1_b"]
        1.0
    """
    check_output(output_file, [input_file, *_files_of(a), *_files_of(b)])
    check_findings_file(output_file)
    with replacing(output_file, "compare", force):
        sides = [_opened(side, options) for side in (a, b)]
        taggers = [side for side in sides if isinstance(side, BaseTagger)]
        new_names = {old: new for tagger in taggers for old, new in tagger.answers.new_names.items()}
        gold = [
            with_renamed_gold(document, new_names)
            for document in read_documents(input_file, format, taggers[-1].reader if taggers else None)
        ]
        labelled = [document for document in gold if document.spans is not None]
        if not labelled:
            raise DataError(
                f"{input_file} has no gold to score against. Name the two sides first, and then it."
            )
        found_by_a, found_by_b = (
            matched(gold, _found_by(side, input_file, format, new_names), name)
            for side, name in zip(sides, (a, b), strict=True)
        )
        documents = list(filter(None, map(paired, labelled, found_by_a, found_by_b)))
        if not documents:
            raise DataError(
                f"{input_file} has no gold but that which A or B has learned from, as answers or as "
                "training gold. Give a file with other text."
            )
        result = comparison(documents)
        all_gold = sum(len(gold_in_characters(document)) for document in labelled)
        result["answered"] = all_gold - result["overall"]["gold"]
        if output_file is not None and ending_of(output_file) == "json":
            write_lines([json_line(result)], Path(output_file))
        elif output_file is not None:
            write_findings(result["changes"], CHANGE_COLUMNS, output_file)
    return result


def _is_model(name: StrPath) -> bool:
    path = expand_path(name)
    if Task.at(path) or Task.that_made(path):
        return True
    if not path.is_dir():
        return path.name.endswith(".tar.gz") or (path.is_file() and tarfile.is_tarfile(path))
    try:
        find_model(path)
    except DataError:
        return False
    return True


def _files_of(side: Side) -> Sequence[StrPath]:
    if isinstance(side, BaseTagger):
        return side.files
    return model_files(side) if _is_model(side) else [side]


def _opened(side: Side, options: dict[str, Any]) -> Side:
    return side if isinstance(side, BaseTagger) or not _is_model(side) else load_tagger(side, **options)


def _found_by(side: Side, input_file: StrPath, format: str | None, new_names: NewNames) -> list[Found]:
    """The types get the names that either side's task has given them since."""
    if not isinstance(side, BaseTagger):
        return _found_in_file(side, new_names)
    others_names = {old: new for old, new in new_names.items() if old not in side.answers.new_names}
    # Each model reads the file for itself, so that it gets the tokens that it was trained on.
    documents = read_documents(input_file, format, side.reader)
    labelled = (document for document in documents if document.spans is not None)
    return [
        Found.of(tagged, _renamed(predicted_marks(tagged), others_names))
        for group in in_groups(labelled, DOCUMENTS_AT_ONCE)
        for tagged in side.predict(group)
    ]


def _found_in_file(path: StrPath, new_names: NewNames) -> list[Found]:
    """Most formats cannot mark a prediction, so a file's labels count if it has no others."""
    documents = read_documents(path)
    has_predictions = any(document.predicted_spans is not None for document in documents)
    if not has_predictions and all(document.spans is None for document in documents):
        raise DataError(f"{path} is no model, and has no spans. Give the JSONL that `wiser predict` writes.")

    def marks_in(document: Document) -> Marks:
        if not has_predictions:
            return gold_marks(document)
        if document.predicted_spans is None and document.spans is not None:
            raise DataError(f"{path} has predictions, but none for document '{document.id}'. Tag that too.")
        return predicted_marks(document)

    return [Found.of(document, _renamed(marks_in(document), new_names)) for document in documents]


def _renamed(marks: Marks, new_names: NewNames) -> Marks:
    return marks.moved(lambda span: next(iter(renamed_spans([span], new_names)), None))
