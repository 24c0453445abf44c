"""Rule base classes and the built-in rule kinds."""

from wiser_ext.documents.terms.ontologies import open_vocabulary, read_ontology
from wiser_ext.documents.terms.term_lists import Term, read_terms
from wiser_ext.rules.applier import apply_rules
from wiser_ext.rules.base import LinkingRule, Rule, TaggingRule, linking_rule, tagging_rule
from wiser_ext.rules.built_in.abbreviations import AbbreviationRule
from wiser_ext.rules.built_in.cues import CueRule
from wiser_ext.rules.built_in.dictionaries import DictionaryMatcher, PhraseLinker, RegexRule
from wiser_ext.rules.built_in.gliner import GlinerVoter
from wiser_ext.rules.built_in.identifiers import IdentifierRule
from wiser_ext.rules.built_in.labelled_files import LabelledFile
from wiser_ext.rules.built_in.llm import LLMVoter
from wiser_ext.rules.built_in.pairs import KnownPairs, PairPattern, WordsBetween
from wiser_ext.rules.built_in.repetition import ConsistencyRule, MinedPhraseLinker, NgramLinker
from wiser_ext.rules.built_in.similarity import SimilarityLinker
from wiser_ext.rules.built_in.syntax import DependencyRule, NounChunkLinker, PatternRule
from wiser_ext.rules.built_in.umls import UmlsMatcher
from wiser_ext.rules.built_in.voters import HuggingFaceVoter, PartialLabels, SpacyVoter
from wiser_ext.rules.instance import ABS, ABSTAIN, DIFF, SAME, Instance
from wiser_ext.rules.mentions import Mention, Pair
from wiser_ext.rules.structure import AttributeRule, RelationRule, attribute_rule, relation_rule

# The names in the paper's listings.
LabelingFunction = TaggingRule
LinkingFunction = LinkingRule
