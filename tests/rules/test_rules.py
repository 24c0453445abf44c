import numpy as np
import pytest
from support import needs_pipeline, needs_scispacy

from wiser_ext import (
    DictionaryMatcher,
    Document,
    PhraseLinker,
    RegexRule,
    Span,
    apply_rules,
    linking_rule,
    tagging_rule,
)
from wiser_ext.core.config.loading import load_config
from wiser_ext.core.errors import RuleError
from wiser_ext.documents.tokens.tokenizers import ScispacyTokenizer, SpacyTokenizer, WhitespaceTokenizer
from wiser_ext.rules.modules import load_rules
from wiser_ext.rules.spacy_analysis import Analyser
from wiser_ext.tasks.experiment import Experiment

OSLO = Document("d1", ["We", "flew", "to", "New", "Oslo"], spans=[Span(3, 5, "LOC")])
SPACY = SpacyTokenizer()


def votes(rule, document=OSLO, **options):
    (voted,) = apply_rules([rule], [document], **options)
    return (voted.tag_votes | voted.link_votes)[rule.name]


def matches(rule, text, tokenizer=SPACY):
    document = tokenizer.tokenize("1", text)
    return [document.text_of(span) for span in votes(rule, document)]


@pytest.mark.parametrize(
    "output",
    [
        ["O", "ABS", None, "I-LOC", "I-LOC"],
        np.array(["O", "ABS", "ABS", "B-LOC", "I-LOC"]),
        [(3, 5, "LOC"), (0, 1, "O")],
        [[0, 1, "O"], (4, 5, "PER"), (np.int64(3), 5, "I-LOC")],
    ],
)
def test_tags_and_spans_give_the_same_votes(output):
    assert votes(tagging_rule(lambda _: output)) == [(0, 1, "O"), (3, 5, "LOC")]


def test_a_vote_for_several_types_and_a_vote_without_one():
    assert votes(tagging_rule(lambda _: [(0, 1, {"PER", "ORG"})])) == [(0, 1, "ORG|PER")]
    assert votes(tagging_rule(lambda _: ["I"] * 5), entity_types=["LOC"]) == [(0, 5, "LOC")]


@pytest.mark.parametrize(
    "output", [[0, -1, 0, 0, 1], ["ABS", "DIFF", "ABS", "ABS", "SAME"], np.array([1, -1, 0, 0, 1])]
)
def test_link_votes(output):
    assert votes(linking_rule(lambda _: output)) == ([4], [1])


@pytest.mark.parametrize(
    ("decorator", "function", "message"),
    [
        (tagging_rule, lambda _: ["O"], "1 votes for 5 tokens"),
        (tagging_rule, lambda _: ["abs"] * 5, "unknown tag 'abs'"),
        (tagging_rule, lambda _: ["I-LOK"] * 5, "unknown type 'LOK'. Did you mean 'LOC'"),
        (tagging_rule, lambda _: [(3, 9, "LOC")], r"\(3, 9, 'LOC'\)"),
        (tagging_rule, lambda _: [(3, 4)], r"\(start, end, type\)"),
        (tagging_rule, lambda _: None, "returned None"),
        (tagging_rule, lambda _: 1 / 0, r"ZeroDivisionError.*test_rules.py, line \d+"),
        (tagging_rule, lambda instance: instance["spans"], "no key 'spans'"),
        (tagging_rule, lambda instance: instance.spans("later"), "'later', which has not run"),
        (linking_rule, lambda _: [0, 0, 2, 0, 0], "returned 2"),
    ],
)
def test_a_bad_rule_is_named_with_the_document_and_the_value(decorator, function, message):
    with pytest.raises(RuleError, match=f"Rule 'bad' failed on document 'd1'.*{message}"):
        votes(decorator(function, name="bad"), entity_types=["LOC"])


@pytest.mark.parametrize("attribute", ["pos_", "lemma_", "dep_", "head"])
@pytest.mark.parametrize(
    ("pipeline", "fix"), [("blank:en", "en_core_web_sm"), ("xx_absent", "download xx_absent")]
)
def test_a_feature_that_the_pipeline_lacks_is_an_error(attribute, pipeline, fix):
    rule = tagging_rule(lambda instance: [getattr(token, attribute) and "O" for token in instance.tokens])
    with pytest.raises(RuleError, match=fix):
        votes(rule, spacy_model=pipeline)


def test_a_helper_is_read_by_a_later_rule_and_casts_no_vote():
    helper = DictionaryMatcher("cities", ["Oslo"], i_label="City", helper=True)
    reader = tagging_rule(
        lambda i: [(span.start - 1, span.end, "LOC") for span in i.spans("cities")], name="reader"
    )
    wiser_style = tagging_rule(lambda instance: instance["WISER_LABELS"]["reader"], name="copy")
    (voted,) = apply_rules([helper, reader, wiser_style], [OSLO], entity_types=["LOC"])
    assert voted.tag_votes == {"reader": [(3, 5, "LOC")], "copy": [(3, 5, "LOC")]}
    assert OSLO.tag_votes == {}


@pytest.mark.parametrize(
    "tokenizer", [SPACY, pytest.param(ScispacyTokenizer(), marks=needs_scispacy), WhitespaceTokenizer()]
)
def test_terms_match_however_the_text_is_tokenised(tokenizer):
    rule = DictionaryMatcher(
        "d", ["Oslo", ["New", "Delhi"], "New", "C++", "5-HT(2A)", "A - T", "Café"], i_label="X"
    )
    text = "Oslo Oslo New Delhi C++ and 5-HT(2A) in A-T or Cafe\u0301 but not Oslove or NewDelhi"
    assert matches(rule, text, tokenizer) == [
        "Oslo",
        "Oslo",
        "New Delhi",
        "C++",
        "5-HT(2A)",
        "A-T",
        "Cafe\u0301",
    ]


def test_terms_in_a_script_without_spaces():
    assert matches(DictionaryMatcher("d", ["北京"]), "我爱北京。", SpacyTokenizer("zh")) == ["北京"]


def test_dictionary_options(write):
    typed = DictionaryMatcher(
        "d", write("d.tsv", "LOC\toslo\nORG\toslo\nLOC\tbergen\n"), uncased=True, abs_label="O"
    )
    assert votes(typed) == [(0, 4, "O"), (4, 5, "LOC|ORG")]
    assert votes(DictionaryMatcher("d", ["oslo"])) == []
    assert votes(PhraseLinker("p", ["to new oslo"], uncased=True)) == ([3, 4], [])


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        (r"\d*", ["12", "3"]),
        (r"^\w+", ["Take"]),
        (r"ak", []),
        (r"(?P<span>\d+) mg", ["12"]),
        (r" or ", ["or"]),
    ],
)
def test_regex_rule(pattern, found):
    assert matches(RegexRule("r", pattern, "X"), "Take 12 mg or 3 drops") == found


@needs_pipeline
def test_classes_in_the_form_of_the_papers_listings(write):
    module = write(
        "listing.py",
        """
from wiser_ext import LabelingFunction, LinkingFunction

class Inflammations(LabelingFunction):
    def apply_instance(self, instance):
        return ["I-Disease" if t.lemma_.endswith("itis") else "ABS" for t in instance["tokens"]]

class AfterSlash(LinkingFunction):
    def apply_instance(self, instance):
        return [0] + [int(t.text == "/") for t in instance["tokens"][:-1]]
""",
    )
    for _ in ("analysed", "read from the cache"):
        (voted,) = apply_rules([str(module)], [Document("1", ["mild", "/", "acute", "colitis"])])
        assert voted.tag_votes == {"Inflammations": [(3, 4, "Disease")]}
        assert voted.link_votes == {"AfterSlash": ([2], [])}


WORD_RULE = """
from wiser_ext import TaggingRule, tagging_rule

class Word(TaggingRule):
    def __init__(self, word, name=None):
        super().__init__(name)
"""


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("a = Word('a', 'A')\nmore = [Word('b', 'B'), a]\n_private = Word('c')", ["A", "B"]),
        ("@tagging_rule\ndef f(i): ...\nRULES = [Word('a'), f]", ["Word", "f"]),
    ],
)
def test_which_rules_a_module_holds(write, monkeypatch, code, names):
    path = write("package/mine.py", WORD_RULE + code)
    monkeypatch.chdir(path.parents[1])
    for source in (str(path), "package.mine"):
        assert [rule.name or type(rule).__name__ for rule in load_rules([source])] == names


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (WORD_RULE + "a = Word('a')\nb = Word('b')", "Two rules are named 'Word'"),
        (WORD_RULE, "Word .* needs arguments"),
        ("x = 1", "holds no rules"),
        ("x = (", "SyntaxError.*line 1"),
        ("\nimport absent_module", "absent_module.*line 2"),
    ],
)
def test_a_bad_module(write, code, message):
    with pytest.raises(RuleError, match=message):
        load_rules([str(write("mine.py", code))])


def test_a_misspelt_module_gets_a_suggestion():
    with pytest.raises(RuleError, match="Did you mean 'sample'"):
        load_rules(["rules.sampel"])


def test_a_module_that_a_config_lists_twice_counts_once():
    def names(modules):
        experiment = Experiment.from_config(
            load_config("configs/sample/bilstm_crf.jsonnet", {"dataset_reader.rules": modules})
        )
        return [rule.name for rule in experiment.supervision.loaded_rules]

    assert names(["rules.sample"] * 2) == names(["rules.sample"]) != []


@needs_pipeline
@pytest.mark.parametrize(("every", "batches"), [(1, [1, 2, 4, 2]), (3, [1, 1, 1])])
def test_documents_are_parsed_together_only_for_a_rule_that_reads_each_of_them(
    every, batches, monkeypatch, tmp_path
):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path))
    nouns = ["cat", "dog", "bird", "horse", "cow", "pig", "goat", "duck", "frog"]
    documents = [Document(str(number), ["The", f"{noun}s", "ran"]) for number, noun in enumerate(nouns)]
    sizes, lemmas, parse = [], [], Analyser._parse

    def counted(analyser, batch):
        sizes.append(len(batch))
        return parse(analyser, batch)

    @tagging_rule
    def reads_lemmas(instance):
        if int(instance.id) % every == 0:
            lemmas.append(instance.tokens[1].lemma_)
        return []

    monkeypatch.setattr(Analyser, "_parse", counted)
    apply_rules([reads_lemmas], documents)
    assert sizes == batches
    apply_rules([reads_lemmas], documents)  # Now they come from the cache.
    assert lemmas == nouns[::every] * 2
