"""Tags a file, a shard at a time."""

import itertools
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import WiserError, suggest
from wiser_ext.core.parallel.pool import Pool, Workers, open_pool
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.storage import locked, remove_leftovers
from wiser_ext.core.user_files import file_stamp, user_modules
from wiser_ext.documents.corpus_stats import CorpusStats
from wiser_ext.documents.document import Document
from wiser_ext.documents.document_list import DocumentList
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.posterior_dataset import read_posterior_dataset, to_parquet
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.renaming import renamed_attributes, renamed_types
from wiser_ext.documents.shard_store import ShardStore, clear_shards, pack, unpack
from wiser_ext.documents.values.unread import counting_unread
from wiser_ext.documents.writers import jsonl_lines, output_format, write_documents
from wiser_ext.documents.writers.document_rows import Layout
from wiser_ext.documents.writers.document_table import document_lines, table_format, write_document_table
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import StoredModel, as_tagger, current_model, load_model, model_files

logger = logging.getLogger(__name__)

_DOCUMENTS = "documents.parquet"
_ROWS = ("entities", "documents")


def predict(
    archive: StrPath | BaseTagger,
    input_file: StrPath,
    output_file: StrPath | None = None,
    format: str | None = None,
    marginals: bool = False,
    *,
    rows: str = "entities",
    force: bool = False,
    **options: Any,
) -> list[Document]:
    """Tags a file of any format. The output is JSONL, unless its ending names another format.

    Args:
        archive: A `model.tar.gz`, the folder of a run, or a loaded tagger.
        input_file: A file or folder of any format.
        output_file: Where to write the result.
        format: The input's format. The default is to detect it.
        marginals: Add each token's probabilities.
        rows: With "documents", the output is a table with a row for each document.
        force: Replace an output file that may hold your own work.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Returns:
        The tagged documents.

    Examples:
        >>> predict("runs/demo", "data/sample/dev.jsonl")[0].predicted_spans is not None
        True
    """
    if not isinstance(input_file, str | os.PathLike):
        raise WiserError("predict takes a file. For a list of texts or a frame's column, call predict_frame.")
    by_document = wants_documents(rows)
    tagger = as_tagger(archive, **options)
    model_inputs = tagger.files if isinstance(archive, BaseTagger) else model_files(archive)
    _check_output(output_file, [input_file, *model_inputs], by_document)
    with replacing(output_file, "predict", force):
        shards = any_format(format, tagger.reader).shards(input_file)
        documents = DocumentList(_tagged(Pool(tagger), tagger, shards, marginals, input_file))
        if output_file is not None:
            _write(documents, output_file, layout_of(tagger) if by_document else None)
    return documents


def predict_file(
    archive: StrPath | StoredModel,
    input_file: StrPath,
    output_file: StrPath | None = None,
    *,
    format: str | None = None,
    marginals: bool = False,
    rows: str = "entities",
    workers: int = 1,
    scheduler: str | None = None,
    shard_size: int | None = None,
    force: bool = False,
    **options: Any,
) -> None:
    """Like `predict`, but keeps no document. Without `output_file`, the JSONL records are printed.

    Args:
        archive: A `model.tar.gz`, or the folder of a run.
        input_file: A file or folder of any format.
        output_file: Where to write the result.
        format: The input's format. The default is to detect it.
        marginals: Add each token's probabilities.
        rows: With "documents", the output is a table with a row for each document.
        workers: So many processes share the shards.
        scheduler: The address of a dask cluster that shares them.
        shard_size: So many characters are tagged at once.
        force: Replace an output file that may hold your own work.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Examples:
        >>> predict_file("runs/demo", "data/sample/dev.jsonl", "tagged.jsonl")
    """
    processes = Workers(workers, scheduler)
    by_document = wants_documents(rows)
    _check_output(output_file, [input_file, *model_files(archive)], by_document)
    model, _scratch = current_model(archive)
    files = list(map(str, model.files))
    if options.get("weights_file"):
        options["weights_file"] = str(find_file(options["weights_file"]).absolute())
        files.append(options["weights_file"])
        _check_output(output_file, [options["weights_file"]], by_document)
    load = partial(load_model, model, **options)
    reader = any_format(format, (tagger := load()).reader)
    reader.shard_size = shard_size or reader.shard_size
    layout = layout_of(tagger) if by_document else None
    stream = reader.shards(input_file)
    start = list(itertools.islice(stream, 2))
    is_small, shards = len(start) == 1 and not processes.are_elsewhere, itertools.chain(start, stream)
    with (
        replacing(output_file, "predict", force),
        open_pool(processes, tagger, load, files) as pool,
    ):
        tagged = partial(_tagged, pool, tagger, shards, marginals, input_file)
        if output_file is None:
            lines = document_lines(tagged(), layout) if layout else jsonl_lines(tagged())
            sys.stdout.buffer.writelines(line.encode() for line in lines)
        elif is_small or tagger.is_quick or (Path(output_file).exists() and not Path(output_file).is_file()):
            _write(tagged(), output_file, layout)
        else:
            folder = Path(output_file).with_name(f".{Path(output_file).name}.shards")
            stamps = list(map(file_stamp, [*files, *map(str, model_files(archive)), *sorted(user_modules())]))
            store = ShardStore(folder, [stamps, repr(sorted(options.items())), marginals])
            with locked(folder, output_file):
                remove_leftovers(folder.parent, Path(output_file).name)
                _write(tagged(store), output_file, layout)
                clear_shards(folder)


def wants_documents(rows: str) -> bool:
    """Tells whether a row is to be a document, and refuses a choice that there is not."""
    if rows not in _ROWS:
        raise WiserError(f"A table has no rows of '{rows}'. {suggest(rows, _ROWS)}")
    return rows == "documents"


def layout_of(tagger: BaseTagger) -> Layout:
    """Returns what a table of documents needs to know of a tagger's types, by their present names."""
    new_names = tagger.answers.new_names
    usual_choices = {}
    entity_types = tagger.structure.schema.active if tagger.structure else []
    for entity_type in entity_types:
        first_choices = {name: choices[0] for name, choices in entity_type.attributes.items()}
        present_name = new_names.get(entity_type.name, entity_type.name)
        for name, choice in renamed_attributes(entity_type.name, first_choices, new_names).items():
            usual_choices[present_name, name] = choice
    types = renamed_types(tagger.tag_set.entity_types, new_names)
    return Layout(types, tagger.value_types.kinds, usual_choices)


def _check_output(output_file: StrPath | None, inputs: list[StrPath], by_document: bool) -> None:
    check_output(output_file, inputs)
    if output_file is not None and by_document:
        table_format(output_file)
    elif output_file is not None:
        output_format(output_file, "jsonl")


def _write(documents: Iterable[Document], output_file: StrPath, layout: Layout | None) -> None:
    """With a layout, there is a row for each document."""
    if layout is None:
        write_documents(documents, output_file, default_format="jsonl", spans="predicted")
    else:
        write_document_table(documents, layout, output_file)


def _tagged(
    pool: Pool[BaseTagger],
    tagger: BaseTagger,
    shards: Iterable[list[Draft]],
    marginals: bool,
    name: StrPath,
    store: ShardStore | None = None,
) -> Iterator[Document]:
    """With a `store`, all shards are tagged before any is given, so workers never wait for the writing."""
    stats = CorpusStats()

    def counted() -> Iterator[list[Draft]]:
        for drafts in shards:
            stats.add([], (draft.format for draft in drafts))
            yield drafts

    results: Iterable[Iterable[Document]]
    if store is None:
        results = pool.map(partial(_tag, marginals), counted())
    else:
        tasks = ((drafts, list[object](), drafts) for drafts in counted())
        stored = store.fill(pool, partial(_tag_and_pack, marginals), tasks, "Shards tagged")
        results = (read_posterior_dataset(unpack(path, _DOCUMENTS), "A shard") for path, _ in stored)
    for document in counting_unread(itertools.chain.from_iterable(results), tagger.value_types):
        stats.add([document])
        yield document
    stats.log(name)


def _tag(marginals: bool, tagger: BaseTagger, drafts: list[Draft]) -> list[Document]:
    return tagger.predict([draft.finish(tagger.reader.tokenizer) for draft in drafts], marginals)


def _tag_and_pack(marginals: bool, tagger: BaseTagger, drafts: list[Draft]) -> bytes:
    return pack({_DOCUMENTS: to_parquet(_tag(marginals, tagger, drafts))})
