"""Rule base classes and the stock rule kinds."""

from wiser_ext.data.term_lists import Term, read_terms
from wiser_ext.rules.applier import apply_rules
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule, linking_rule, tagging_rule
from wiser_ext.rules.instance import ABS, ABSTAIN, DIFF, SAME, Instance
from wiser_ext.rules.stock import DictionaryMatcher, PhraseLinker, RegexRule

# The names in the paper's listings.
LabelingFunction = TaggingRule
LinkingFunction = LinkingRule

__all__ = [
    "ABS",
    "ABSTAIN",
    "DIFF",
    "SAME",
    "DictionaryMatcher",
    "Instance",
    "LabelingFunction",
    "LinkingFunction",
    "LinkingRule",
    "PhraseLinker",
    "RegexRule",
    "Rule",
    "TaggingRule",
    "Term",
    "apply_rules",
    "linking_rule",
    "read_terms",
    "tagging_rule",
]
