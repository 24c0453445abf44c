"""`wiser convert`: a file of any readable format in another."""

from collections.abc import Iterator
from pathlib import Path

from wiser_ext.answers.file import DEFAULT_FILE
from wiser_ext.answers.from_gold import as_answers
from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, absolute, expand_path
from wiser_ext.documents.document import Document
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.writers import Spans, output_format, write_documents
from wiser_ext.sequences.tag_set import Scheme
from wiser_ext.tasks.task import Task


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
        input_file: A file or folder of any format. A task's folder gives its finished documents, as gold.
        output_file: Its ending names the format, unless `to` does. A `corrections.jsonl` gets a line for
            each annotator of a text.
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
    task = Task.at(input_file) or (_answered_task_of(input_file) if spans == "gold" else None)
    if task is None:
        check_output(output_file, [input_file])
        documents = any_format(format).stream(input_file)
    else:
        if format is not None or spans == "predicted":
            raise WiserError(
                "A task is written as its finished documents' gold, so leave out --format and --spans. "
                f"For a model's spans, convert {task.labels / 'train.parquet'}."
            )
        # Importing a task's machinery takes longer than converting a small file does.
        from wiser_ext.workflows.finished_documents import finished_documents

        documents = finished_documents(task, Path(output_file))
    is_for_a_task = Path(output_file).name == DEFAULT_FILE and chosen_format == "jsonl"
    count = 0

    def counted_documents() -> Iterator[Document]:
        nonlocal count
        for document in documents:
            count += document.spans is not None or not is_for_a_task
            yield document

    output = as_answers(counted_documents()) if is_for_a_task else counted_documents()
    with replacing(output_file, ["convert", str(absolute(input_file))], force):
        write_documents(
            output, output_file, format=to, scheme=scheme, spans=spans, pairwise_marginals=marginals
        )
    return count


def _answered_task_of(path: StrPath) -> Task | None:
    """The task whose labelled training text this is, if it has answers. Its gold is then what they say."""
    file = expand_path(path)
    task = Task.that_made(file.parent if file.name == "train.parquet" else file)
    has_answers = task and task.corrections_file.is_file() and task.corrections_file.stat().st_size
    return task if has_answers else None
