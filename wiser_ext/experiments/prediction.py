"""Tags a file of any size, a shard at a time."""

import itertools
import logging
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from wiser_ext.core.config import Overrides
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.storage import locked, remove_leftovers
from wiser_ext.core.user_files import file_stamp, user_modules
from wiser_ext.data.corpus_stats import CorpusStats
from wiser_ext.data.document import Document
from wiser_ext.data.drafts import Draft
from wiser_ext.data.output_guard import check_output
from wiser_ext.data.posterior_dataset import read_posterior_dataset, to_parquet
from wiser_ext.data.readers import any_format
from wiser_ext.data.writers import jsonl_lines, write_documents
from wiser_ext.experiments.inference import load_tagger
from wiser_ext.experiments.parallel.pool import Pool, Workers, open_pool
from wiser_ext.experiments.parallel.shard_store import ShardStore, clear_shards, pack, unpack
from wiser_ext.training.archive import find_archive
from wiser_ext.training.tagger import Tagger

logger = logging.getLogger(__name__)

_DOCUMENTS = "documents.parquet"


def predict_file(
    archive: StrPath,
    input_file: StrPath,
    output_file: StrPath | None = None,
    *,
    format: str | None = None,
    marginals: bool = False,
    workers: int = 1,
    scheduler: str | None = None,
    shard_size: int | None = None,
    cuda_device: int = -1,
    overrides: Overrides = None,
    batch_size: int | None = None,
    weights_file: StrPath | None = None,
) -> None:
    """Like `predict`, but keeps no document. Without `output_file`, the JSONL records are printed."""
    team, files = Workers(workers, scheduler), [str(find_archive(archive).absolute())]
    files += [str(find_file(weights_file).absolute())] if weights_file else []
    check_output(output_file, [input_file, *files])
    load = partial(load_tagger, files[0], cuda_device, overrides, batch_size, *files[1:])
    reader = any_format(format, (tagger := load()).reader)
    reader.shard_size = shard_size or reader.shard_size
    stats = CorpusStats()

    def shards_read() -> Iterator[list[Draft]]:
        for drafts in reader.shards(input_file):
            stats.add([], (draft.format for draft in drafts))
            yield drafts

    def counted(documents: Iterable[Document]) -> Iterator[Document]:
        for document in documents:
            stats.add([document])
            yield document

    stream = shards_read()
    start = list(itertools.islice(stream, 2))
    is_small, shards = len(start) == 1 and not team.are_elsewhere, itertools.chain(start, stream)
    with open_pool(team, tagger, load, files) as pool:
        tagged = counted(itertools.chain.from_iterable(pool.map(partial(_tag, marginals), shards)))
        if output_file is None:
            sys.stdout.buffer.writelines(line.encode() for line in jsonl_lines(tagged))
        elif is_small or (Path(output_file).exists() and not Path(output_file).is_file()):
            write_documents(tagged, output_file, default_format="jsonl")
        else:
            folder = Path(output_file).with_name(f".{Path(output_file).name}.shards")
            stamps = list(map(file_stamp, files + sorted(user_modules())))
            store = ShardStore(folder, [stamps, repr(overrides), batch_size, cuda_device, marginals])
            with locked(folder, output_file):
                remove_leftovers(folder.parent, Path(output_file).name)
                write_documents(
                    counted(_resumed(pool, store, shards, marginals)), output_file, default_format="jsonl"
                )
                clear_shards(folder)
    stats.log(input_file)


def _resumed(
    pool: Pool[Tagger], store: ShardStore, shards: Iterator[list[Draft]], marginals: bool
) -> Iterator[Document]:
    """All shards are tagged before any is written, so that workers never wait for the writing."""
    tasks = ((drafts, list[object](), drafts) for drafts in shards)
    for path, _ in store.fill(pool, partial(_tag_and_pack, marginals), tasks, "Shards tagged"):
        yield from read_posterior_dataset(unpack(path, _DOCUMENTS), "A shard")


def _tag(marginals: bool, tagger: Tagger, drafts: list[Draft]) -> list[Document]:
    return tagger.predict([draft.finish(tagger.reader.tokenizer) for draft in drafts], marginals)


def _tag_and_pack(marginals: bool, tagger: Tagger, drafts: list[Draft]) -> bytes:
    return pack({_DOCUMENTS: to_parquet(_tag(marginals, tagger, drafts))})
