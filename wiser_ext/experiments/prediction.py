"""Tags a file of any size, a shard at a time."""

import itertools
import logging
import sys
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from wiser_ext.core.config import Overrides
from wiser_ext.core.paths import StrPath, find_file
from wiser_ext.core.progress import Heartbeat
from wiser_ext.core.storage import locked, remove_leftovers
from wiser_ext.core.watching import file_stamp, user_modules
from wiser_ext.data.document import Document
from wiser_ext.data.drafts import Draft
from wiser_ext.data.posterior_dataset import read_posterior_dataset, to_parquet
from wiser_ext.data.readers import any_format
from wiser_ext.data.unreachable_gold import Faults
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
    load = partial(load_tagger, files[0], cuda_device, overrides, batch_size, *files[1:])
    reader = any_format(format, (tagger := load()).reader)
    reader.shard_size = shard_size or reader.shard_size
    stream = reader.shards(input_file)
    start = list(itertools.islice(stream, 2))
    if not start[0]:
        Faults().warn(input_file)
    is_small, shards = len(start) == 1 and not team.are_elsewhere, itertools.chain(start, stream)
    with open_pool(team, tagger, load, files) as pool:
        tagged = itertools.chain.from_iterable(pool.map(partial(_tag, marginals), shards))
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
                write_documents(_resumed(pool, store, shards, marginals), output_file, default_format="jsonl")
                clear_shards(folder)


def _resumed(
    pool: Pool[Tagger], store: ShardStore, shards: Iterator[list[Draft]], marginals: bool
) -> Iterator[Document]:
    """All shards are tagged before any is written, so that workers never wait for the writing."""
    paths: list[Path] = []
    running: deque[Path] = deque()
    done, heartbeat = 0, Heartbeat()

    def unfinished() -> Iterator[list[Draft]]:
        for drafts in shards:
            paths.append(store.path_of(drafts))
            if not store.is_whole(paths[-1]):
                running.append(paths[-1])
                yield drafts

    for done, content in enumerate(pool.map(partial(_tag_and_pack, marginals), unfinished()), start=1):
        store.put(running.popleft(), content)
        heartbeat.log("Shards tagged: %d", done)
    if done < len(paths):
        logger.info("Skipped %d of %d shards, which an earlier run finished.", len(paths) - done, len(paths))
    for path in paths:
        yield from read_posterior_dataset(unpack(path, _DOCUMENTS), "A shard")


def _tag(marginals: bool, tagger: Tagger, drafts: list[Draft]) -> list[Document]:
    return tagger.predict([draft.finish(tagger.reader.tokenizer) for draft in drafts], marginals)


def _tag_and_pack(marginals: bool, tagger: Tagger, drafts: list[Draft]) -> bytes:
    return pack({_DOCUMENTS: to_parquet(_tag(marginals, tagger, drafts))})
