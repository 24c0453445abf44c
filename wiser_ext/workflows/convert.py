"""`wiser convert`: a file of any readable format in another."""

from collections.abc import Iterator
from pathlib import Path

from wiser_ext.answers.file import DEFAULT_FILE
from wiser_ext.answers.from_gold import as_answers
from wiser_ext.core.paths import StrPath, absolute
from wiser_ext.documents.document import Document
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.writers import Spans, output_format, write_documents
from wiser_ext.sequences.tag_set import Scheme


def convert(
    input_file: StrPath,
    output_file: StrPath,
    *,
    format: str | None = None,
    to: str | None = None,
    scheme: Scheme = "BIO",
    spans: Spans | None = None,
    marginals: bool = False,
    force: bool = False,
) -> int:
    """Writes a file of any readable format in another, and gives the number of its documents.

    Warnings count whatever the reader or the writer leaves out.

    Args:
        input_file: A file or folder of any format.
        output_file: Its ending names the format, unless `to` does.
        format: The input's format. The default is to detect it.
        to: The output's format.
        scheme: Of CoNLL's tags.
        spans: Which spans go into a format that holds one set: "gold" or "predicted".
        marginals: Write the pairwise marginals to JSON too. They are many times the size of the rest.
        force: Replace a file that may hold your own work.

    Examples:
        >>> convert("data/sample/recipes_dev.jsonl", "recipes.conll")
        16
    """
    chosen_format = output_format(output_file, format=to)
    check_output(output_file, [input_file])
    count = 0

    def documents() -> Iterator[Document]:
        nonlocal count
        for document in any_format(format).stream(input_file):
            count += 1
            yield document

    is_for_a_task = Path(output_file).name == DEFAULT_FILE and chosen_format == "jsonl"
    with replacing(output_file, ["convert", str(absolute(input_file))], force):
        write_documents(
            as_answers(documents()) if is_for_a_task else documents(),
            output_file,
            format=to,
            scheme=scheme,
            spans=spans,
            pairwise_marginals=marginals,
        )
    return count
