"""Fits the label model again, with a trained tagger as one more rule."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.parallel.pool import Pool
from wiser_ext.core.parallel.process_group import ProcessGroup
from wiser_ext.core.storage import scratch_folder
from wiser_ext.documents.document import Document
from wiser_ext.documents.drafts import Draft, in_shards
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.posteriors.fitting import fit_and_write
from wiser_ext.posteriors.voted_shards import VotedShard
from wiser_ext.posteriors.voting import Voter
from wiser_ext.sequences.metrics import with_prefix
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.training.corpus import TAGGER_RULE, Corpus
from wiser_ext.tasks.run import LABELS
from wiser_ext.tasks.staging import staged_labels

_F1 = "validation_f1-measure-overall"


def relabel(
    corpus: Corpus, group: ProcessGroup, tagger: Tagger, threshold: float, folder: Path
) -> tuple[Sequence[Example], dict[str, Any]]:
    """Writes the new labels under `folder`, and gives the training examples and the label model's dev F1."""
    scores = group.on_primary(lambda: _write(corpus, tagger, threshold, folder))
    return corpus.training(folder / LABELS), scores


def _write(corpus: Corpus, tagger: Tagger, threshold: float, folder: Path) -> dict[str, Any]:
    with scratch_folder(folder) as scratch, staged_labels(folder / LABELS) as staging:
        shards = {
            split: list(_shards(corpus, split, tagger, threshold, scratch))
            for split in corpus.splits
            if split != "test"
        }
        pool = Pool(Voter(corpus.experiment))
        metrics = fit_and_write(corpus.experiment, shards, staging, pool).metrics
    return with_prefix("label_model", {_F1: metrics[_F1]}) if _F1 in metrics else {}


def _shards(
    corpus: Corpus, split: str, tagger: Tagger, threshold: float, scratch: Path
) -> Iterator[VotedShard]:
    drafts = map(Draft.of_document, corpus.documents(split))
    for number, shard in enumerate(in_shards(drafts, tagger.reader.shard_size)):
        documents = _with_votes([draft.finish(tagger.reader.tokenizer) for draft in shard], tagger, threshold)
        path = scratch / f"{split}-{number}"
        path.write_bytes(VotedShard.of(documents).packed())
        yield VotedShard(path)


def _with_votes(documents: list[Document], tagger: Tagger, threshold: float) -> list[Document]:
    """Adds the tagger's confident spans as the votes of one more rule."""
    voted = []
    for document, tagged in zip(documents, tagger.predict(documents), strict=True):
        scored = zip(tagged.predicted_spans or [], tagged.predicted_confidences, strict=True)
        votes = {TAGGER_RULE: [span for span, confidence in scored if confidence >= threshold]}
        voted.append(document.replace(tag_votes=document.tag_votes | votes))
    return voted
