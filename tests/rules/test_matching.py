"""A term that stands in the text is found."""

import pytest
from support import SCISPACY, needs_pipeline

from wiser_ext import (
    AbbreviationRule,
    DictionaryMatcher,
    Document,
    Instance,
    MajorityVote,
    RegexRule,
    Rule,
    Tokenizer,
    apply_rules,
)
from wiser_ext.core.config.recipe import check


def found(rules, text, tokenizer="spacy", **options):
    (document,) = apply_rules(rules, [Tokenizer.by_name(tokenizer)().tokenize("1", text)], **options)
    return [(document.text_of(span), span.label) for span in document.tag_votes[rules[-1].name]]


@pytest.mark.parametrize(
    ("term", "text", "match"),
    [
        ("vitamin D", "She takes vitamin D.", "vitamin D"),
        ("hepatitis B", "It was hepatitis B. Then it passed.", "hepatitis B"),
        ("ISO", "An (ISO)-induced fit", "ISO"),
        ("calcium", "A calcium/vitamin pill", "calcium"),
        ("istanbul", "We saw İstanbul.", "İstanbul"),
        ("İzmir", "We saw IZMIR.", "IZMIR"),
        ("warfarin", "Take war\u00adfarin now", "war\u00adfarin"),
        ("warfarin", "Take war\u200bfarin now", "war\u200bfarin"),
        ("warfarin", "Take warfarin\u200b.", "warfarin\u200b"),
        ("war\u00adfarin", "Take warfarin now", "warfarin"),
    ],
)
def test_terms(term, text, match):
    assert found([DictionaryMatcher("terms", [term], uncased=True, i_label="X")], text) == [(match, "X")]


@pytest.mark.parametrize("tokenizer", ["whitespace", SCISPACY])
@pytest.mark.parametrize(
    "rule", [DictionaryMatcher("rule", ["vitamin D"], i_label="X"), RegexRule("rule", "vitamin D", "X")]
)
def test_punctuation_that_a_tokenizer_leaves_on_a_word_hides_no_term(tokenizer, rule):
    assert [text.rstrip(".") for text, _ in found([rule], "She takes vitamin D.", tokenizer)] == ["vitamin D"]
    assert found([rule], "She takes vitamin D3.", tokenizer) == []


@pytest.mark.parametrize("term", ["Staph. aureus", "Dept. Of Health", "Yahoo! Finance"])
def test_no_sentence_ends_inside_a_voted_span(term):
    voted = apply_rules([DictionaryMatcher("terms", [term], i_label="X")], [f"We met {term} today. It left."])
    (document,) = MajorityVote().fit(voted).label(voted)
    assert [document.tokens[start] for start in document.sentence_starts] == ["We", "It"]


@needs_pipeline
def test_lemmas_add_matches_and_remove_none():
    rule = DictionaryMatcher("terms", ["running shoes", "sock"], match_lemmas=True, i_label="X")
    assert found([rule], "I like running shoes and socks") == [("running shoes", "X"), ("socks", "X")]


@pytest.mark.parametrize(
    ("text", "short_form"),
    [
        ("SMA (spinal muscular atrophy) is rare. SMA kills.", "SMA"),
        ("In heart failure [HF], HF kills.", "HF"),
    ],
)
def test_abbreviations_in_either_order_and_any_bracket(text, short_form):
    terms = DictionaryMatcher("terms", ["atrophy", "heart failure"], i_label="X")
    assert found([terms, AbbreviationRule("short", ["terms"])], text).count((short_form, "X")) == 2


@pytest.mark.parametrize("text", ["RTC (response to chemotherapy)", "response to chemotherapy (RTC)"])
def test_an_abbreviation_takes_no_type_from_words_after_a_preposition(text):
    terms = DictionaryMatcher("terms", ["chemotherapy"], i_label="X")
    assert found([terms, AbbreviationRule("short", ["terms"])], text) == []


@pytest.mark.parametrize("types", [None, ["B-cell"]])
def test_a_type_may_look_like_a_tag(types):
    rule = DictionaryMatcher("terms", ["Raji"], i_label="B-cell")
    assert found([rule], "Raji grows", entity_types=types) == [("Raji", "B-cell")]


def test_a_tag_given_as_a_type_is_announced(caplog):
    assert found([DictionaryMatcher("terms", ["Raji"], i_label="B-ALL")], "Raji grows") == [("Raji", "ALL")]
    assert "list it in entity_types" in caplog.text


@pytest.mark.parametrize("kind", ["dictionary", "phrase_link"])
def test_a_config_may_name_a_file_of_terms(write, kind):
    rule = check(
        Rule, {"type": kind, "name": "terms", "terms": str(write("terms.txt", "heart failure"))}
    ).build()
    assert list(rule.apply_instance(Instance(Document("1", ["t", "heart", "failure"])))) == [(1, 3, "I")]
