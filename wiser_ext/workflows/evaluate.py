"""Scores a tagger on a file with gold."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wiser_ext.analysis.errors import ERROR_FORMATS, Row, error_rows, write_errors
from wiser_ext.answers.overlay import outside_answers
from wiser_ext.core.errors import DataError, WiserError
from wiser_ext.core.groups import in_groups
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.renaming import with_renamed_gold
from wiser_ext.documents.scoring import add_document
from wiser_ext.documents.writers import check_ending
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.taggers.inference.base import DOCUMENTS_AT_ONCE, BaseTagger
from wiser_ext.taggers.inference.loading import as_tagger

logger = logging.getLogger(__name__)


def evaluate(
    archive: StrPath | BaseTagger,
    input_file: StrPath,
    output_file: StrPath | None = None,
    format: str | None = None,
    *,
    strict: bool = False,
    errors: StrPath | None = None,
    force: bool = False,
    **options: Any,
) -> dict[str, float]:
    """Scores a tagger on the gold in a file. What was answered in the tagger's task is left out.

    Args:
        archive: A `model.tar.gz`, the folder of a run, or a loaded tagger.
        input_file: A file or folder of any format.
        output_file: Where to write the result.
        format: The input's format. The default is to detect it.
        strict: Ill-formed tags give no entity. Otherwise they are read as conlleval reads them.
        errors: A page (.html) or a table (.csv, .tsv, .xlsx) to list every error in.
        force: Replace an output file that may hold your own work.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Returns:
        Precision, recall and F1, overall and for each type, as fractions. Where there are any, inner spans,
        attributes and relations have keys that begin with `inner-`, `attribute-` and `relation-`. Those
        that begin with `matched-` count only where the spans are right.

    Examples:
        >>> evaluate("runs/demo", "data/sample/dev.jsonl")["f1-measure-overall"] > 0.5
        True
    """
    if strict and errors is not None:
        raise WiserError("--errors lists the spans that `wiser predict` gives. Leave out --strict.")
    tagger = as_tagger(archive, **options)
    if strict and tagger.keeps_spans:
        raise WiserError("--strict judges the tagger's own spans. Leave it out, or --given-spans.")
    for path, endings in ((output_file, ("json",)), (errors, ERROR_FORMATS)):
        if path is not None:
            check_output(path, [input_file, *tagger.files])
            check_ending(path, endings)
    with replacing(output_file, "evaluate", force), replacing(errors, "evaluate", force):
        documents = (
            with_renamed_gold(document, tagger.answers.new_names)
            for document in any_format(format, tagger.reader).stream(input_file)
            if document.spans is not None
        )
        metrics, rows = (
            (tagger.evaluate(documents, strict), []) if errors is None else _with_errors(tagger, documents)
        )
        if not metrics and tagger.answers:
            raise DataError(
                f"{input_file} has no gold but that which the task has learned from, as answers or as "
                "training gold. Give a file with other text."
            )
        if not metrics:
            raise DataError(f"{input_file} has no gold to score against. To tag it, use `wiser predict`.")
        if errors is not None:
            write_errors(rows, metrics, Path(errors))
        if output_file is not None:
            write_json(Path(output_file), metrics)
    logger.info(
        "Scored strictly: an ill-formed tag sequence gives no entity."
        if strict
        else "Scored as conlleval does: an ill-formed tag sequence still gives an entity."
    )
    return metrics


def _with_errors(tagger: BaseTagger, documents: Iterable[Document]) -> tuple[dict[str, float], list[Row]]:
    scorer, rows = SpanScorer(), list[Row]()
    for group in in_groups(documents, DOCUMENTS_AT_ONCE):
        for document in map(outside_answers, tagger.predict(group)):
            add_document(scorer, document)
            rows += error_rows(document)
    return scorer.metrics(), rows
