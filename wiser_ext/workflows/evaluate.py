"""Scores a tagger on a file with gold."""

import logging
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import DataError
from wiser_ext.core.paths import StrPath
from wiser_ext.core.storage import write_json
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.writers import check_ending
from wiser_ext.inference.base import BaseTagger
from wiser_ext.inference.loading import as_tagger

logger = logging.getLogger(__name__)


def evaluate(
    archive: StrPath | BaseTagger,
    input_file: StrPath,
    output_file: StrPath | None = None,
    format: str | None = None,
    *,
    strict: bool = False,
    force: bool = False,
    **options: Any,
) -> dict[str, float]:
    """Scores a tagger on all the gold in a file.

    Args:
        archive: A `model.tar.gz`, the folder of a run, or a loaded tagger.
        input_file: A file or folder of any format.
        output_file: Where to write the result.
        format: The input's format. The default is to detect it.
        strict: Ill-formed tags give no entity. Otherwise they are read as conlleval reads them.
        force: Replace an output file that may hold your own work.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Returns:
        Precision, recall and F1, as fractions.

    Examples:
        >>> evaluate("runs/demo", "data/sample/dev.jsonl")["f1-measure-overall"] > 0.5
        True
    """
    tagger = as_tagger(archive, **options)
    check_output(output_file, [input_file, *tagger.files])
    if output_file is not None:
        check_ending(output_file, ["json"])
    with replacing(output_file, "evaluate", force):
        documents = any_format(format, tagger.reader).stream(input_file)
        metrics = tagger.evaluate((document for document in documents if document.spans is not None), strict)
        if not metrics:
            raise DataError(f"{input_file} has no gold to score against. To tag it, use `wiser predict`.")
        if output_file is not None:
            write_json(Path(output_file), metrics)
    logger.info(
        "Scored strictly: an ill-formed tag sequence gives no entity."
        if strict
        else "Scored as conlleval does: an ill-formed tag sequence still gives an entity."
    )
    return metrics
