from .core.errors import WiserError as WiserError
from .documents.document import Document as Document
from .documents.readers import DatasetReader as DatasetReader, read_documents as read_documents
from .documents.tagger_inputs.indexers import TokenIndexer as TokenIndexer
from .documents.tokens.tokenizers import Tokenizer as Tokenizer
from .documents.writers import write_documents as write_documents
from .label_models import (
    HMM as HMM,
    AdaptiveHMM as AdaptiveHMM,
    LabelModel as LabelModel,
    LinkedHMM as LinkedHMM,
    MajorityVote as MajorityVote,
    NaiveBayes as NaiveBayes,
    UnweightedVote as UnweightedVote,
    Votes as Votes,
)
from .rules import (
    ABS as ABS,
    ABSTAIN as ABSTAIN,
    DIFF as DIFF,
    SAME as SAME,
    AbbreviationRule as AbbreviationRule,
    AttributeRule as AttributeRule,
    ConsistencyRule as ConsistencyRule,
    CueRule as CueRule,
    DependencyRule as DependencyRule,
    DictionaryMatcher as DictionaryMatcher,
    GlinerVoter as GlinerVoter,
    HuggingFaceVoter as HuggingFaceVoter,
    IdentifierRule as IdentifierRule,
    Instance as Instance,
    KnownPairs as KnownPairs,
    LabelingFunction as LabelingFunction,
    LabelledFile as LabelledFile,
    LinkingFunction as LinkingFunction,
    LinkingRule as LinkingRule,
    LLMVoter as LLMVoter,
    Mention as Mention,
    MinedPhraseLinker as MinedPhraseLinker,
    NgramLinker as NgramLinker,
    NounChunkLinker as NounChunkLinker,
    Pair as Pair,
    PairPattern as PairPattern,
    PartialLabels as PartialLabels,
    PatternRule as PatternRule,
    PhraseLinker as PhraseLinker,
    RegexRule as RegexRule,
    RelationRule as RelationRule,
    Rule as Rule,
    SimilarityLinker as SimilarityLinker,
    SpacyVoter as SpacyVoter,
    TaggingRule as TaggingRule,
    UmlsMatcher as UmlsMatcher,
    WordsBetween as WordsBetween,
    apply_rules as apply_rules,
    attribute_rule as attribute_rule,
    linking_rule as linking_rule,
    open_vocabulary as open_vocabulary,
    read_ontology as read_ontology,
    read_terms as read_terms,
    relation_rule as relation_rule,
    tagging_rule as tagging_rule,
)
from .sequences.spans import Span as Span
from .taggers.inference.loading import load_tagger as load_tagger
from .taggers.networks import (
    Model as Model,
    Seq2SeqEncoder as Seq2SeqEncoder,
    Seq2VecEncoder as Seq2VecEncoder,
    TokenEmbedder as TokenEmbedder,
)
from .workflows.agreement import agreement as agreement
from .workflows.audit import audit as audit
from .workflows.compare import compare as compare
from .workflows.convert import convert as convert
from .workflows.distil import distil as distil
from .workflows.evaluate import evaluate as evaluate
from .workflows.export import export as export
from .workflows.frames import predict_frame as predict_frame
from .workflows.init import init as init
from .workflows.label import label as label
from .workflows.predict import predict as predict, predict_file as predict_file
from .workflows.redact import redact as redact
from .workflows.review import review as review
from .workflows.reviewing.oracle import rank_sentences as rank_sentences, simulate_review as simulate_review
from .workflows.train import train as train
from .workflows.types import types as types
from .workflows.workbench import (
    explain as explain,
    report as report,
    rule_table as rule_table,
    suggest as suggest,
)

__version__: str
from .workflows.web.server import serve as serve
