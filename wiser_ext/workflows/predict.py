"""Tags a file, a shard at a time."""

import itertools
import logging
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from wiser_ext.core.parallel.pool import Pool, Workers, open_pool
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.storage import locked, remove_leftovers
from wiser_ext.core.user_files import file_stamp, user_modules
from wiser_ext.documents.corpus_stats import CorpusStats
from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft
from wiser_ext.documents.output_guard import check_output, replacing
from wiser_ext.documents.posterior_dataset import read_posterior_dataset, to_parquet
from wiser_ext.documents.readers import any_format
from wiser_ext.documents.shard_store import ShardStore, clear_shards, pack, unpack
from wiser_ext.documents.values.unread import counting_unread
from wiser_ext.documents.writers import jsonl_lines, output_format, write_documents
from wiser_ext.taggers.inference.base import BaseTagger
from wiser_ext.taggers.inference.loading import StoredModel, as_tagger, current_model, load_model, model_files

logger = logging.getLogger(__name__)

_DOCUMENTS = "documents.parquet"


def predict(
    archive: StrPath | BaseTagger,
    input_file: StrPath,
    output_file: StrPath | None = None,
    format: str | None = None,
    marginals: bool = False,
    *,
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
        force: Replace an output file that may hold your own work.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Returns:
        The tagged documents.

    Examples:
        >>> predict("runs/demo", "data/sample/dev.jsonl")[0].predicted_spans is not None
        True
    """
    tagger = as_tagger(archive, **options)
    model_inputs = tagger.files if isinstance(archive, BaseTagger) else model_files(archive)
    _check_output(output_file, [input_file, *model_inputs])
    with replacing(output_file, "predict", force):
        shards = any_format(format, tagger.reader).shards(input_file)
        documents = list(_tagged(Pool(tagger), tagger, shards, marginals, input_file))
        if output_file is not None:
            _write(documents, output_file)
    return documents


def predict_file(
    archive: StrPath | StoredModel,
    input_file: StrPath,
    output_file: StrPath | None = None,
    *,
    format: str | None = None,
    marginals: bool = False,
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
        workers: So many processes share the shards.
        scheduler: The address of a dask cluster that shares them.
        shard_size: So many characters are tagged at once.
        force: Replace an output file that may hold your own work.
        **options: Those of `load_tagger`, such as `trust_rules` and `cuda_device`.

    Examples:
        >>> predict_file("runs/demo", "data/sample/dev.jsonl", "tagged.jsonl")
    """
    processes = Workers(workers, scheduler)
    _check_output(output_file, [input_file, *model_files(archive)])
    model, _scratch = current_model(archive)
    files = list(map(str, model.files))
    if options.get("weights_file"):
        options["weights_file"] = str(find_file(options["weights_file"]).absolute())
        files.append(options["weights_file"])
        _check_output(output_file, [options["weights_file"]])
    load = partial(load_model, model, **options)
    reader = any_format(format, (tagger := load()).reader)
    reader.shard_size = shard_size or reader.shard_size
    stream = reader.shards(input_file)
    start = list(itertools.islice(stream, 2))
    is_small, shards = len(start) == 1 and not processes.are_elsewhere, itertools.chain(start, stream)
    with (
        replacing(output_file, "predict", force),
        open_pool(processes, tagger, load, files) as pool,
    ):
        tagged = partial(_tagged, pool, tagger, shards, marginals, input_file)
        if output_file is None:
            sys.stdout.buffer.writelines(line.encode() for line in jsonl_lines(tagged()))
        elif is_small or tagger.is_quick or (Path(output_file).exists() and not Path(output_file).is_file()):
            _write(tagged(), output_file)
        else:
            folder = Path(output_file).with_name(f".{Path(output_file).name}.shards")
            stamps = list(map(file_stamp, [*files, *map(str, model_files(archive)), *sorted(user_modules())]))
            store = ShardStore(folder, [stamps, repr(sorted(options.items())), marginals])
            with locked(folder, output_file):
                remove_leftovers(folder.parent, Path(output_file).name)
                _write(tagged(store), output_file)
                clear_shards(folder)


def _check_output(output_file: StrPath | None, inputs: list[StrPath]) -> None:
    check_output(output_file, inputs)
    if output_file is not None:
        output_format(output_file, "jsonl")


def _write(documents: Iterable[Document], output_file: StrPath) -> None:
    write_documents(documents, output_file, default_format="jsonl", spans="predicted")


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
