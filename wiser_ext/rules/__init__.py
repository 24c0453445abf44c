"""Rule base classes and the stock rule kinds."""

from wiser_ext.data.ontologies import open_vocabulary, read_ontology
from wiser_ext.data.term_lists import Term, read_terms
from wiser_ext.rules.abbreviations import AbbreviationRule
from wiser_ext.rules.applier import apply_rules
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule, linking_rule, tagging_rule
from wiser_ext.rules.instance import ABS, ABSTAIN, DIFF, SAME, Instance
from wiser_ext.rules.repetition import ConsistencyRule, MinedPhraseLinker, NgramLinker
from wiser_ext.rules.similarity import SimilarityLinker
from wiser_ext.rules.stock import DictionaryMatcher, PhraseLinker, RegexRule
from wiser_ext.rules.syntax import DependencyRule, NounChunkLinker, PatternRule
from wiser_ext.rules.umls import UmlsMatcher
from wiser_ext.rules.voters import HuggingFaceVoter, PartialLabels, SpacyVoter

# The names in the paper's listings.
LabelingFunction = TaggingRule
LinkingFunction = LinkingRule

__all__ = [
    "ABS",
    "ABSTAIN",
    "DIFF",
    "SAME",
    "AbbreviationRule",
    "ConsistencyRule",
    "DependencyRule",
    "DictionaryMatcher",
    "HuggingFaceVoter",
    "Instance",
    "LabelingFunction",
    "LinkingFunction",
    "LinkingRule",
    "MinedPhraseLinker",
    "NgramLinker",
    "NounChunkLinker",
    "PartialLabels",
    "PatternRule",
    "PhraseLinker",
    "RegexRule",
    "Rule",
    "SimilarityLinker",
    "SpacyVoter",
    "TaggingRule",
    "Term",
    "UmlsMatcher",
    "apply_rules",
    "linking_rule",
    "open_vocabulary",
    "read_ontology",
    "read_terms",
    "tagging_rule",
]
