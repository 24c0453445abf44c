"""Weak supervision for sequence tagging. The names in `__all__` are the public API.

Each is imported when it is first used, so that labelling does not wait for torch.
"""

import importlib
from typing import Any

from wiser_ext.core.version import VERSION as __version__  # noqa: F401

_NAMES_BY_MODULE = {
    "core.errors": ["WiserError"],
    "sequences.spans": ["Span"],
    "data.document": ["Document"],
    "data.indexers": ["TokenIndexer"],
    "data.readers": ["DatasetReader", "read_documents"],
    "data.tokenizers": ["Tokenizer"],
    "data.writers": ["write_documents"],
    "rules": [
        *("Rule", "TaggingRule", "LinkingRule", "LabelingFunction", "LinkingFunction"),
        *("tagging_rule", "linking_rule", "DictionaryMatcher", "PhraseLinker", "RegexRule"),
        *("AbbreviationRule", "NgramLinker", "SimilarityLinker", "UmlsMatcher"),
        *("ConsistencyRule", "MinedPhraseLinker", "NounChunkLinker", "PatternRule", "DependencyRule"),
        *("SpacyVoter", "HuggingFaceVoter", "PartialLabels", "open_vocabulary", "read_ontology"),
        *("Instance", "ABS", "ABSTAIN", "SAME", "DIFF", "apply_rules", "read_terms"),
    ],
    "label_models": [
        "LabelModel",
        "Votes",
        "MajorityVote",
        "UnweightedVote",
        "NaiveBayes",
        "HMM",
        "LinkedHMM",
        "AdaptiveHMM",
    ],
    "models": ["Model", "TokenEmbedder", "Seq2SeqEncoder", "Seq2VecEncoder"],
    "labelling.job": ["label"],
    "pipeline.workbench": ["rule_table", "explain", "report"],
    "tagging.export": ["export"],
    "pipeline.training": ["train"],
    "tagging.loading": ["load_tagger"],
    "tagging.evaluation": ["evaluate"],
    "tagging.prediction": ["predict", "predict_file"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
