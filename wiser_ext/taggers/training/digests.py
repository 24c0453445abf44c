"""What the steps of training are made from. Users' Python cannot be digested, so what it produced is."""

import hashlib
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wiser_ext.core.cache import content_key
from wiser_ext.core.user_files import file_stamp, user_file_of
from wiser_ext.documents.tagger_inputs.examples import Example
from wiser_ext.sequences.posterior import Posterior

_DECIMALS = 4  # The last bits of a posterior differ between processors.


def digest_examples(examples: Sequence[Example]) -> tuple[str, str]:
    """Gives a digest of the text, and another of its labels and votes."""
    text = hashlib.sha256()
    labels = hashlib.sha256()
    for example in examples:
        text.update(json.dumps([example.inputs, example.unspaced]).encode())
        labels.update(json.dumps([example.spans, len(example.unaligned_spans)]).encode())
        _add_posterior(labels, example.posterior)
        if example.verdict is not None:
            labels.update(json.dumps(example.verdict.ranges, default=sorted).encode())
        if (voted := example.voted) is not None:
            labels.update(json.dumps([voted.tag_votes, voted.link_votes, voted.predicted_spans]).encode())
            _add_posterior(labels, voted.posterior)
    return text.hexdigest(), labels.hexdigest()


def digest_weights(model: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in model.state_dict().items():
        digest.update(name.encode())
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def digest_files(paths: Iterable[Path]) -> str:
    return content_key([file_stamp(str(path)) for path in paths])


def digest_classes(parts: Iterable[object]) -> str:
    """Gives a digest of the user's modules that define these objects' classes."""
    classes = {cls for part in parts for cls in type(part).__mro__}
    files = {user_file_of(sys.modules.get(cls.__module__)) for cls in classes}
    return content_key(sorted(file_stamp(file) for file in files if file))


def _add_posterior(digest: Any, posterior: Posterior | None) -> None:
    if posterior is not None:
        digest.update(json.dumps(posterior.labels).encode())
        for table in (posterior.unary, posterior.kept_pairs):
            digest.update(np.rint(table * 10**_DECIMALS).astype(np.int16).tobytes())
