"""Writes the ONNX graphs, makes them smaller if asked, and compares them with the original."""

import importlib.util
import itertools
import logging
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, shipped_root
from wiser_ext.core.storage import read_json
from wiser_ext.documents.document import Document
from wiser_ext.documents.parts import by_tokens
from wiser_ext.documents.readers import any_format
from wiser_ext.learner.structure.model import STRUCTURE_FILE
from wiser_ext.rules.sharing import copy_for_sharing
from wiser_ext.rules.stored import FILES_FOLDER, RULES_FILE
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.taggers.archives.layout import RULES_FOLDER
from wiser_ext.taggers.exports.onnx_graphs import write_graphs
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.inference.onnx_tagger import HEAD, OnnxTagger
from wiser_ext.taggers.networks.transformer import TransformerEmbedder

logger = logging.getLogger(__name__)

_TOKENS_TO_COMPARE = 10_000
_LOWEST_AGREEMENT, _LOWEST_OF_INT8, _GOOD_ENOUGH = 0.98, 0.97, 0.99
_FEWEST_SPANS = 30


def require_onnx() -> None:
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise WiserError("Exporting to ONNX needs two packages. Run: pip install onnx onnxruntime")


def export_onnx(
    tagger: Tagger, reader_section: Any, folder: Path, texts: Sequence[StrPath], int8: bool
) -> None:
    """The export is kept only if it predicts the original's spans on `texts`."""
    if int8 and not texts:
        raise WiserError(
            "--int8 is checked on your own text, and the run's text was not found. Pass --text FILE."
        )
    for embedder in tagger.model.embedders:
        if isinstance(embedder, TransformerEmbedder):
            embedder.give_up_int8()  # The export starts from the exact weights, and is compared with those.
    documents = _sample(tagger, texts)
    expected = tagger.predict(documents)
    write_graphs(tagger.model, reader_section, folder, with_vectors=tagger.structure is not None)
    if tagger.structure is not None:
        tagger.structure.save(folder / STRUCTURE_FILE)
    if tagger.labeller is not None:
        _copy_rules(tagger.labeller.folder, folder / RULES_FOLDER)

    def predicted() -> list[Document]:
        return OnnxTagger(folder, trust_rules=True).predict(documents)

    if int8:
        if sum(len(one.predicted_spans or []) for one in expected) < _FEWEST_SPANS:
            raise WiserError(
                f"{texts[0]} has too few entities to check --int8 on. Give a longer text with --text."
            )
        agreement = _quantise(folder, lambda: _agreement(predicted(), expected))
    else:
        agreement = _agreement(found := predicted(), expected)
        # Among few spans, one that bf16 tips over is a large share.
        differences = sum(
            a.predicted_spans != b.predicted_spans for a, b in zip(found, expected, strict=True)
        )
        if agreement < _LOWEST_AGREEMENT and differences > 1:
            raise WiserError(
                f"The ONNX model agrees with the original on only {agreement:.1%} of spans, "
                "so it is not kept."
            )
    logger.info("The export agrees with the original on %.1f%% of spans, by F1.", 100 * agreement)


def _copy_rules(source: Path, target: Path) -> None:
    if (content := read_json(source / RULES_FILE)).get("files"):
        raise WiserError(
            "This archive is from a release that packed other files with Python rules, "
            "and an export would pass them on. Train again, or distil it into a tagger that needs no rules."
        )
    shutil.copytree(source, target, ignore=lambda folder, _: [FILES_FOLDER] if Path(folder) == source else [])
    copy_for_sharing(content | {"modules": []} if "files" in content else content, source, target)


def _sample(tagger: Tagger, texts: Sequence[StrPath]) -> list[Document]:
    """Without the stored votes of its own rules, so that those run as they will on new text."""
    reader, rules = any_format(None, tagger.reader), tagger.labeller.rules.names if tagger.labeller else ()
    documents = itertools.chain(*map(reader.stream, texts or [shipped_root() / "data/sample/train.txt"]))
    return [
        document.without_votes(rules).replace(predicate=document.predicate if texts else 0)
        for document in next(by_tokens(documents, _TOKENS_TO_COMPARE), [])
    ]


def _agreement(found: list[Document], wanted: list[Document]) -> float:
    scorer = SpanScorer()
    for one, other in zip(found, wanted, strict=True):
        scorer.add(one.predicted_spans or [], other.predicted_spans or [])
    return scorer.f1 if scorer.gold or scorer.predicted else 1.0


def _quantise(folder: Path, agreement: Callable[[], float]) -> float:
    """First all weights, and then fewer, until the spans hardly change."""
    import onnx
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.quantization.shape_inference import quant_pre_process

    graphs = [path for path in folder.glob("*.onnx") if path.name != HEAD] or [folder / HEAD]
    exact = {path: path.with_suffix(".exact") for path in graphs}
    root, found = logging.getLogger(), 0.0
    handlers = list(root.handlers)
    for path, copy in exact.items():
        quant_pre_process(path, copy, skip_symbolic_shape=True)
    for spares_outliers in (False, True):
        for path, copy in exact.items():
            spared = _narrowing_products(onnx.load(copy)) if spares_outliers else []
            # Without `reduce_range`, sums overflow on processors that lack VNNI.
            quantize_dynamic(
                copy,
                path,
                ["MatMul", "LSTM"],
                per_channel=True,
                reduce_range=True,
                weight_type=QuantType.QInt8,
                nodes_to_exclude=spared,
            )
        root.handlers = handlers  # The library logs through the root, which then repeats all our lines.
        if (found := agreement()) >= _GOOD_ENOUGH:
            break
    if found < _LOWEST_OF_INT8:
        raise WiserError(
            f"In int8 the model agrees with the original on only {found:.1%} of spans. Leave out --int8."
        )
    for copy in exact.values():
        copy.unlink()
    return found


def _narrowing_products(model: Any) -> list[str]:
    """The second product of each feed-forward layer, whose input has outliers that one scale cannot hold."""
    shapes = {weight.name: weight.dims for weight in model.graph.initializer}
    products = (
        (node.name, shapes.get(node.input[1])) for node in model.graph.node if node.op_type == "MatMul"
    )
    return [name for name, shape in products if shape and len(shape) == 2 and shape[0] > shape[1]]
