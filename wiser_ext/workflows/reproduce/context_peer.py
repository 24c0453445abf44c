"""What a user would do about negation and time without us: medspaCy's ConText, with its own English rules."""

import importlib
import importlib.util
import time
from collections.abc import Sequence

import spacy

from wiser_ext.documents.document import Document

_TIMES = {"is_hypothetical": "hypothetical", "is_historical": "historical"}


def has_medspacy() -> bool:
    return importlib.util.find_spec("medspacy") is not None


def by_context(
    documents: Sequence[Document], max_scope: int | None, own_tokens: bool, splits: bool, prunes: bool
) -> tuple[list[Document], float]:
    """The documents with the attributes of their gold spans, and the seconds that ConText alone has taken.

    It uses medspaCy's `own_tokens` or spaCy's. Unless it `splits`, each document is one sentence. If it
    `prunes`, a cue within a span does not count.
    """
    medspacy = importlib.import_module("medspacy")
    nlp = medspacy.load(medspacy_enable=["medspacy_tokenizer"]) if own_tokens else spacy.blank("en")
    nlp.add_pipe("sentencizer", config={} if splits else {"punct_chars": ["\0"]})
    context = importlib.import_module("medspacy.context").ConText(
        nlp, max_scope=max_scope, input_span_type="group", prune_on_target_overlap=prunes
    )
    docs = list(nlp.pipe(document.text for document in documents))
    for document, doc in zip(documents, docs, strict=True):
        ranges = map(document.extent_of, document.spans or [])
        spans = (doc.char_span(*extent, alignment_mode="expand") for extent in ranges)
        doc.spans[context.span_group_name] = list(filter(None, spans))
    started = time.process_time()
    for doc in docs:
        context(doc)
    seconds = time.process_time() - started
    results = []
    for document, doc in zip(documents, docs, strict=True):
        attributes = [
            {
                "negated": "yes" if span._.is_negated else "no",
                "time": next((choice for flag, choice in _TIMES.items() if span._.get(flag)), "recent"),
            }
            for span in doc.spans[context.span_group_name]
        ]
        results.append(document.replace(predicted_spans=document.spans, predicted_attributes=attributes))
    return results, seconds
