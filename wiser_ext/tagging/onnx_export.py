"""Writes the ONNX graphs, makes them smaller if asked, and compares them with the original."""

import importlib.util
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wiser_ext.core.errors import WiserError
from wiser_ext.core.paths import StrPath, shipped_root
from wiser_ext.data.document import Document
from wiser_ext.data.readers import any_format
from wiser_ext.sequences.metrics import SpanScorer
from wiser_ext.tagging.onnx_graphs import write_graphs
from wiser_ext.tagging.onnx_tagger import HEAD, OnnxTagger
from wiser_ext.tagging.tagger import Tagger

logger = logging.getLogger(__name__)

_TOKENS_TO_COMPARE = 10_000
_LOWEST_AGREEMENT, _LOWEST_OF_INT8, _GOOD_ENOUGH = 0.98, 0.97, 0.99
_FEWEST_SPANS = 30


def export_onnx(tagger: Tagger, reader_section: Any, folder: Path, text: StrPath | None, int8: bool) -> float:
    """Gives the F1 of the export's spans against the original's."""
    if not all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        raise WiserError("Exporting to ONNX needs two packages. Run: pip install 'wiser-ext[onnx]'")
    if int8 and text is None:
        raise WiserError(
            "--int8 is checked on your own text, and the training text was not found. Pass --text FILE."
        )
    documents = _sample(tagger, text)
    original = expected = tagger.predict(documents)
    if leaves_out_rules := tagger.labeller is not None or tagger.model.reads_votes:
        tagger.labeller = None
        expected = tagger.predict(documents)
    write_graphs(tagger.model, reader_section, folder)

    def agreement(wanted: list[Document] = expected) -> float:
        return _agreement(OnnxTagger(folder).predict(documents), wanted)

    if int8:
        if sum(len(one.predicted_spans or []) for one in expected) < _FEWEST_SPANS:
            raise WiserError(
                f"{text} has too few entities to check --int8 on. Give a longer text with --text."
            )
        found = _quantise(folder, agreement)
    elif (found := agreement()) < _LOWEST_AGREEMENT and _differences(folder, documents, expected) > 1:
        raise WiserError(
            f"The ONNX model agrees with the original on only {found:.1%} of spans, so it is not kept."
        )
    logger.info("The export agrees with the original on %.1f%% of spans, by F1.", 100 * found)
    if leaves_out_rules:
        found = agreement(original)
        logger.warning(
            "ONNX cannot run the rules that this tagger reads, so the export does without them. It agrees "
            "with "
            "the tagger and its rules on %.1f%% of spans. A distilled student needs no rules.",
            100 * found,
        )
    return found


def _sample(tagger: Tagger, text: StrPath | None) -> list[Document]:
    stream = any_format(None, tagger.reader).stream(text or shipped_root() / "data/sample/train.txt")
    documents, tokens = [], 0
    for document in stream:
        predicate = 0 if text is None else document.predicate
        documents.append(document.replace(predicate=predicate))
        if (tokens := tokens + len(document.tokens)) >= _TOKENS_TO_COMPARE:
            break
    return documents


def _agreement(found: list[Document], wanted: list[Document]) -> float:
    scorer = SpanScorer()
    for one, other in zip(found, wanted, strict=True):
        scorer.add(one.predicted_spans or [], other.predicted_spans or [])
    return scorer.f1 if scorer.gold or scorer.predicted else 1.0


def _differences(folder: Path, documents: list[Document], wanted: list[Document]) -> int:
    """Among few spans, one that bf16 tips over is a large share."""
    pairs = zip(OnnxTagger(folder).predict(documents), wanted, strict=True)
    return sum(one.predicted_spans != other.predicted_spans for one, other in pairs)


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
