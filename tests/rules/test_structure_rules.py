"""The built-in attribute and relation rules."""

import json
import re

import pytest

from wiser_ext import CueRule, Instance, KnownPairs, Mention, Pair, PairPattern, WordsBetween
from wiser_ext.core.errors import ConfigError, DataError
from wiser_ext.documents.mentions import tokens_touching
from wiser_ext.documents.tokens.splitting import with_cuts
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer
from wiser_ext.rules.stored import rule_as_data, rule_of_data

TOKENIZER = SpacyTokenizer()


def mentions(marked):
    """Those of the text's parts in square brackets."""
    matches = enumerate(re.finditer(r"\[.*?\]", marked))
    ranges = [(match.start() - 2 * number, match.end() - 2 * number - 2) for number, match in matches]
    document = TOKENIZER.tokenize("1", re.sub(r"[\[\]]", "", marked))
    document = with_cuts(document, [bound for bounds in ranges for bound in bounds])
    instance = Instance(document)
    return [Mention(instance, *tokens_touching(document.token_offsets, *bounds), "T") for bounds in ranges]


def votes(rule, thing):
    """The rule's vote, which its stored form has to give too."""
    stored = rule_of_data(json.loads(json.dumps(rule_as_data(rule))))
    assert stored.vote(thing) == rule.vote(thing)
    return rule.vote(thing)


def cued(rule, marked):
    return [mention.text for mention in mentions(marked) if votes(rule, mention)]


@pytest.mark.parametrize(
    ("terms", "marked", "expected"),
    [
        ("english-negation", "NO sign of [fever] or [rash], but a [cough].", ["fever", "rash"]),
        ("english-negation", "She doesn’t have [gout]. [Asthma] is mild.", ["gout"]),
        ("english-negation", "[Gout] was ruled out. [Asthma] cannot be ruled out.", ["Gout"]),
        ("english-negation", "No change in the [rash]. Not only [gout].", []),
        ("english-negation", "A [cough], and now [pain] free.", ["pain"]),
        ("english-past", "History of [gout], who presents with [pain].", ["gout"]),
        ("english-past", "A 3 day history of [pain].", []),
        ("english-hypothesis", "He has [gout], and will return if he has [fever].", ["fever"]),
        (
            {"after": ["なし", "認めない"], "stop": "が"},
            "[咳]はあるが[発熱]は認めない。[頭痛]あり。",
            ["発熱"],
        ),
        (
            {"before": ["нет"], "inside": ["без"]},
            "[Кофе без кофеина]. Нет [кашля].",
            ["Кофе без кофеина", "кашля"],
        ),
    ],
)
def test_a_cue_reaches_to_a_stop_or_the_end_of_its_sentence(terms, marked, expected):
    assert cued(CueRule("cues", "cued", terms), marked) == expected


def test_a_scope_may_be_limited():
    assert cued(CueRule("cues", "cued", ["no"], max_words=2), "no [gout] or [rash] or [pain]") == [
        "gout",
        "rash",
    ]


def test_the_built_in_cues_can_be_written_out_and_edited(tmp_path):
    CueRule("negation", "negated", "english-negation").write_terms(path := tmp_path / "cues.tsv")
    path.write_text(path.read_text() + "sans\tBefore\n", encoding="utf-16")
    assert cued(CueRule("negation", "negated", path), "Sans [gout]. No [rash]. [Pain].") == ["gout", "rash"]
    with pytest.raises(DataError, match="exists"):
        CueRule("negation", "negated", ["no"]).write_terms(path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CueRule("a", "b", {"befor": ["no"]}), "Did you mean 'before'"),
        (lambda: CueRule("a", "b", "english-negations"), "Did you mean 'english-negation'"),
        (lambda: CueRule("a", "b", ["no"], choice="no"), "two or more different names"),
        (lambda: WordsBetween("a", "b", order="first"), "Choices: any, head first"),
        (lambda: WordsBetween("a", "b", window=0), "1 to 20 sentences"),
        (lambda: PairPattern("a", "b", (), (), "{head} of"), "lacks {tail}"),
        (lambda: PairPattern("a", "b", (), (), "{head} ( {tail}"), "not a regular expression"),
        (lambda: KnownPairs("a", "b", (), (), ["ab"]), "not a head with its tail"),
    ],
)
def test_a_wrong_setting_is_refused(make, message):
    with pytest.raises(ConfigError, match=message):
        make()


@pytest.mark.parametrize(
    ("options", "marked", "expected"),
    [
        ({"terms": ["works for"]}, "[Ann] now Works for [Acme]", [True, None]),
        ({"terms": ["works for"]}, "[Ann] left [Acme], and works for us", [None, None]),
        ({"terms": ["hired"], "order": "tail first"}, "[Acme] hired [Ann]", [None, True]),
        ({"terms": ["not"], "order": "any", "holds": False}, "[Ann] not [Acme]", [False, False]),
        ({"max_words": 1}, "[Ann] of [Acme]", [True, None]),
        ({"max_words": 1}, "[Ann] of the [Acme]", [None, None]),
        ({"terms": ["の"], "order": "tail first"}, "[東芝]の[田中]", [None, True]),
    ],
)
def test_the_words_between(options, marked, expected):
    first, second = mentions(marked)
    rule = WordsBetween("rule", "works_for", **options)
    assert [votes(rule, Pair(first, second)), votes(rule, Pair(second, first))] == expected


@pytest.mark.parametrize(
    ("pattern", "marked", "expected"),
    [
        ("{head} (was )?born in {tail}", "[Ann] was\nBorn in [Oslo].", [True, None]),
        ("{head} (was )?born in {tail}", "[Ann] was not born in [Oslo].", [None, None]),
        ("from {tail} , {head}", "From [Oslo], [Ann]", [None, True]),
        ("from {tail} , {head}", "To [Oslo], [Ann]", [None, None]),
        ("{head} ?-{tail}|{tail} {head}", "[Ann]-[Oslo]", [True, None]),
        ("{head}は{tail}生まれ", "[田中]は[東京]生まれ。", [True, None]),
    ],
)
def test_a_pattern(pattern, marked, expected):
    first, second = mentions(marked)
    rule = PairPattern("rule", "born_in", (), (), pattern)
    assert [votes(rule, Pair(first, second)), votes(rule, Pair(second, first))] == expected


@pytest.mark.parametrize(
    "table",
    [
        "Vitamin D,rickets\nD1,D2\n",
        "vitamin  d\tRickets\r\nD1\tD2",
        "\ufeffTail;Relation;Head\nrickets;treats;vitamin D\nD2;Treats;D1\nvitamin D;causes;rickets\n",
    ],
)
def test_known_pairs_match_texts_and_ids(tmp_path, table):
    (tmp_path / "pairs.csv").write_text(table, encoding="utf-8")
    rule = KnownPairs("rule", "treats", (), (), tmp_path / "pairs.csv")
    (tmp_path / "pairs.csv").unlink()
    vitamin, rickets, drug, illness = mentions("[VITAMIN D] for [rickets], and [x] for [y]")
    drug.id, illness.id = "D1", "D9|D2"
    pairs = [(vitamin, rickets), (rickets, vitamin), (drug, illness), (drug, rickets)]
    assert [votes(rule, Pair(*pair)) for pair in pairs] == [True, None, True, None]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("a,b,c\nd,e,f\n", "two columns, or a header"),
        ("head,tail\na,b\nc,\n", "line 3.*lacks a head or a tail"),
        ("head,tail,relation\na,b,treat\n", "no row of the relation 'treats'. Did you mean 'treat'"),
    ],
)
def test_an_unclear_table_of_pairs_is_refused(tmp_path, table, message):
    (tmp_path / "pairs.csv").write_text(table)
    with pytest.raises(DataError, match=message):
        KnownPairs("rule", "treats", (), (), tmp_path / "pairs.csv")
