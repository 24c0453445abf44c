"""What a user would do with a crowd without us: join its tags, token by token, with crowd-kit."""

import importlib
import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from wiser_ext.documents.document import Document
from wiser_ext.sequences.chain import offsets_of
from wiser_ext.sequences.decoding import Decoded
from wiser_ext.sequences.spans import Span
from wiser_ext.sequences.tag_set import TagSet

# Wawa and ZeroBasedSkill need an older scikit-learn, with which they lose to DawidSkene too.
_METHODS: dict[str, list[dict[str, Any]]] = {
    "MajorityVote": [{}],
    "OneCoinDawidSkene": [{"n_iter": 10}],
    "DawidSkene": [{"n_iter": 1}, {"n_iter": 3}, {"n_iter": 10}, {"n_iter": 100}],
    "MACE": [{"n_restarts": 1, "n_iter": 10}],
}


def has_crowd_kit() -> bool:
    return importlib.util.find_spec("crowdkit") is not None


def joined_by_crowd_kit(
    documents: Sequence[Document], by_annotator: Sequence[Mapping[str, list[Span]]]
) -> Iterator[tuple[str, list[list[Span]]]]:
    """Each method's name, with its spans for each document. It tries IO tags and BIO tags."""
    aggregation = importlib.import_module("crowdkit.aggregation")
    pandas = importlib.import_module("pandas")
    types = sorted({span.label for people in by_annotator for spans in people.values() for span in spans})
    offsets = offsets_of([len(document.tokens) for document in documents])
    for scheme, tag_set in (("IO", TagSet(types, "IO")), ("BIO", TagSet(types, "BIO"))):
        rows = [
            (token, name, tag)
            for document, people, offset in zip(documents, by_annotator, offsets.tolist(), strict=False)
            for name, spans in people.items()
            for token, tag in enumerate(tag_set.encode(spans, len(document.tokens)).tolist(), offset)
        ]
        table = pandas.DataFrame(rows, columns=["task", "worker", "label"])
        for method, grid in _METHODS.items():
            for settings in grid:
                tags = getattr(aggregation, method)(**settings).fit_predict(table)
                path = tags.reindex(range(offsets[-1]), fill_value=0).to_numpy(np.int64)
                yield f"{method}{settings or ''} on {scheme} tags", Decoded(tag_set, path, offsets).spans()
