"""Rule base classes and the stock rule kinds."""

from wiser_ext.data.term_lists import Term, read_terms
from wiser_ext.rules.abbreviations import AbbreviationRule
from wiser_ext.rules.applier import apply_rules
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule, linking_rule, tagging_rule
from wiser_ext.rules.instance import ABS, ABSTAIN, DIFF, SAME, Instance
from wiser_ext.rules.repetition import NgramLinker
from wiser_ext.rules.similarity import SimilarityLinker
from wiser_ext.rules.stock import DictionaryMatcher, PhraseLinker, RegexRule
from wiser_ext.rules.umls import UmlsMatcher

# The names in the paper's listings.
LabelingFunction = TaggingRule
LinkingFunction = LinkingRule

__all__ = [
    "ABS",
    "ABSTAIN",
    "DIFF",
    "SAME",
    "AbbreviationRule",
    "DictionaryMatcher",
    "Instance",
    "LabelingFunction",
    "LinkingFunction",
    "LinkingRule",
    "NgramLinker",
    "PhraseLinker",
    "RegexRule",
    "Rule",
    "SimilarityLinker",
    "TaggingRule",
    "Term",
    "UmlsMatcher",
    "apply_rules",
    "linking_rule",
    "read_terms",
    "tagging_rule",
]
