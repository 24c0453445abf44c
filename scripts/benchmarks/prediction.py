"""From text to entities with the weights of dslim/bert-base-NER, on sentences of the English Web Treebank."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import transformers

from benchmarks.measure import Case, Contender
from benchmarks.trained import FOLDER
from wiser_ext import Model, export, load_tagger, read_documents
from wiser_ext.core.config.recipe import check
from wiser_ext.documents.encoders.precision import uses_bf16
from wiser_ext.documents.tagger_inputs.vocabulary import LABELS, Vocabulary
from wiser_ext.taggers.archives.packing import Packing

_MODEL, _SENTENCES = "dslim/bert-base-NER", 256


def _texts(start: int = 0, count: int = _SENTENCES) -> list[str]:
    """Those that both cut into the same words."""
    documents = read_documents("$WISER_DATA/ewt-srl/train.gold_conll")
    plain = (d for d in documents if d.text.isascii() and all(t.isalnum() or len(t) == 1 for t in d.tokens))
    return list(dict.fromkeys(document.text for document in plain))[start : start + count]


def _archive() -> Path:
    if (path := FOLDER / "bert.tar.gz").exists():
        return path
    published = transformers.AutoModelForTokenClassification.from_pretrained(_MODEL)
    embedder = {"type": "pretrained_transformer_mismatched", "model_name": _MODEL}
    section = {"type": "softmax_tagger", "text_field_embedder": {"token_embedders": {"bert": embedder}}}
    rows = published.config.label2id
    model = check(Model, section).build(vocab=Vocabulary({LABELS: list(rows)}))
    model.prepare_for_training()
    order = torch.tensor([rows[tag] for tag in model.tag_set.tags])
    model.tag_projection_layer.load_state_dict(
        {k: v[order] for k, v in published.classifier.state_dict().items()}
    )
    Packing(model, {"dataset_reader": {"tokenizer": "whitespace"}, "model": section}, None).write(path)
    return path


def _int8() -> Path:
    if not (folder := FOLDER / "bert-int8").exists():
        archive, text = _archive(), FOLDER / "other_sentences.txt"
        text.write_text("\n".join(_texts(_SENTENCES, 1000)))
        export(archive, folder, to="onnx", int8=True, text=text)
    return folder


def _ours(model: Callable[[], Path]) -> Contender:
    texts, tagger = _texts(), load_tagger(model())
    return Contender(
        lambda: tagger.predict([tagger.reader.tokenizer.tokenize("", text) for text in texts]),
        lambda documents: [
            [(*d.character_range(span), span.label) for span in d.predicted_spans] for d in documents
        ],
    )


def _pipeline(batch_size: int, dtype: torch.dtype) -> Contender:
    texts = _texts()
    pipeline = transformers.pipeline("ner", _MODEL, aggregation_strategy="first", device="cpu", dtype=dtype)
    given = sorted(texts, key=len)
    return Contender(
        lambda: dict(zip(given, pipeline(given, batch_size=batch_size), strict=True)),
        lambda found: [
            [(one["start"], one["end"], one["entity_group"]) for one in found[text]] for text in texts
        ],
    )


def _agreement(ours: list[list[tuple]], peers: list[list[tuple]]) -> str:
    """bf16 may tip a close call."""
    same = sum(own == other for own, other in zip(ours, peers, strict=True))
    if same < 0.98 * len(ours):
        raise AssertionError("The outputs differ.")
    return f"equal on {same} sentences"


def _span_agreement(ours: list[list[tuple]], peers: list[list[tuple]]) -> str:
    own, other = ({(i, span) for i, spans in enumerate(found) for span in spans} for found in (ours, peers))
    return f"{len(own & other)} of its {len(other)} spans, and {len(own - other)} others"


CASES = [
    Case(
        f"Tagging {_SENTENCES} sentences with BERT-base, in {'bf16' if uses_bf16('auto', 'cpu') else 'fp32'}",
        partial(_ours, _archive),
        {f"`pipeline` in {name}, sorted by length": partial(_pipeline, 16, dtype)},
        _agreement,
        rounds=3,
        warms_up=False,
    )
    for name, dtype in (("fp32", torch.float32), ("bf16", torch.bfloat16))
    if name == "fp32" or uses_bf16("auto", "cpu")
] + [
    Case(
        f"Tagging {_SENTENCES} sentences with BERT-base, exported in int8",
        partial(_ours, _int8),
        {"`pipeline` in fp32, sorted by length": partial(_pipeline, 16, torch.float32)},
        _span_agreement,
        rounds=3,
        warms_up=False,
    )
]
