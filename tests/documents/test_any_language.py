"""Tokens and sentences in any script, and rules that match through them."""

import json
from pathlib import Path

import pytest
from clinic import correct, made_small
from hypothesis import given, strategies as st
from support import corpus

import wiser_ext
from wiser_ext import DictionaryMatcher, RegexRule, apply_rules, load_tagger, read_documents
from wiser_ext.core.storage import read_json
from wiser_ext.documents.tokens.finer_tokens import as_read
from wiser_ext.documents.tokens.languages import detect_language
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer

CASES = Path(__file__).parent / "cases"
GERMAN = [
    "Der Kläger beruft sich auf § 5 Abs. 1 Nr. 2 BGB und verlangt die Zahlung.",
    "Die Beklagte wohnt in Köln. Sie hat die Frist nicht eingehalten.",
]


def matched(source, *rules):
    documents = read_documents(CASES / source) if isinstance(source, str) else source
    return [
        document.text_of(span)
        for document in apply_rules(rules, documents)
        for span in sorted(span for spans in document.tag_votes.values() for span in spans)
    ]


def terms(*words):
    return DictionaryMatcher("terms", words, i_label="X")


def found(model, text):
    document = load_tagger(model).tag(text)
    return [document.text_of(span) for span in document.predicted_spans]


@pytest.mark.parametrize(
    ("name", "words", "expected"),
    [
        ("chinese.txt", ["北京", "上海"], ["北京", "上海", "上海", "北京", "北京"]),
        ("gbk.txt", ["北京", "上海"], ["北京", "上海"]),
        ("japanese.txt", ["東京", "大阪"], ["東京", "大阪", "大阪"]),
        ("thai.txt", ["เชียงใหม่"], ["เชียงใหม่"]),
        ("french.txt", ["Italie", "Orléans"], ["Italie", "Orléans"]),
        ("arabic.txt", ["محمد", "بغداد"], ["مُحَمَّد", "بغداد", "محمد", "بغداد"]),
        ("note-list.jsonl", ["digoxin", "insulin"], ["digoxin", "insulin"]),
        ("html-fragment.txt", ["aspirin", "gout"], ["aspirin", "gout"]),
        ("ligature.txt", ["atrial fibrillation"], ["atrial ﬁbrillation", "atrial fibrillation"]),
        (
            "pdf-wrapped.txt",
            ["atrial fibrillation", "warfarin", "heart failure"],
            ["atrial\nfibrillation", "war-\nfarin", "heart\nfailure", "atrial\nfibrillation"],
        ),
        (
            "pdf-hyphenated.jsonl",
            ["atrial fibrillation", "warfarin"],
            ["atrial fibril-\nlation", "war\xad\nfarin"],
        ),
    ],
)
def test_terms_match_in_text_as_people_have_it(name, words, expected):
    assert matched(name, terms(*words)) == expected


def test_patterns_match_inside_tokens():
    rules = [
        RegexRule("address", r"\w+@\w+\.org", "Address"),
        RegexRule("phone", r"\d{3}-\d{3}-\d{4}", "Phone"),
        RegexRule("date", r"\d\d/\d\d/\d{4}|\d{4}-\d\d-\d\d", "Date"),
    ]
    assert matched("contacts.txt", *rules) == [
        *("ann@example.org", "202-555-0143", "03/04/2021", "ann@example.org", "ann@example.org"),
        *("bob@example.org", "202-555-0143", "03/04/1980", "2021-03-04"),
    ]


def test_a_pattern_does_not_cut_a_word_or_a_number():
    documents = [SpacyTokenizer().tokenize("1", "Scatter 12345 cat 234")]
    assert matched(documents, RegexRule("both", "cat|234", "X")) == ["cat", "234"]


def test_the_tagger_sees_a_ligature_as_its_letters():
    first, second = read_documents(CASES / "ligature.txt")
    assert first.tokens == second.tokens
    assert first.text != second.text
    assert SpacyTokenizer().tokenize("1", "Un cafe\u0301.").tokens == ["Un", "caf\xe9", "."]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("She takes Vit. B12 daily. He does not.", ["She takes Vit. B12 daily.", "He does not."]),
        ("She works at Yahoo! Japan now.", ["She works at Yahoo! Japan now."]),
        (GERMAN[0], [GERMAN[0]]),
        ("東京へ行きました。大阪に住んでいます。", ["東京へ行きました。", "大阪に住んでいます。"]),
        ("Problems\nasthma\nchest pain", ["Problems", "asthma", "chest pain"]),
        ("Drugs •digoxin •aspirin", ["Drugs", "•digoxin", "•aspirin"]),
    ],
)
def test_sentences(text, sentences):
    document = SpacyTokenizer().tokenize("1", text)
    assert [document.text_of(wiser_ext.Span(*bounds, "")) for bounds in document.sentences()] == sentences


PIECES = st.sampled_from(
    [
        *("aspirin", "ﬁbril", "war-\n", "farin", "\xad\r\n", "北京", "เชียงใหม่", "مُحَمَّد", "وبغداد", "서울"),
        *("e\u0301", "👩‍⚕️", "l’Italie", "a@b.org", "<b>", "1.", "•", "हिन्दी", "\u200b", " ", " ", "\n", ". "),
    ]
)


@given(st.lists(PIECES | st.text(max_size=3), max_size=14).map("".join), st.sampled_from(["en", "de", "ja"]))
def test_offsets_give_back_the_text_in_any_script(text, language):
    rules = [terms("aspirin", "warfarin", "北京", "بغداد", "محمد", "Italie"), RegexRule("at", r"@\w", "X")]
    (document,) = apply_rules(rules, [TOKENIZERS[language].tokenize("1", text)])
    assert document.text == text
    assert document.tokens == [as_read(text[start:end]) for start, end in document.token_offsets]
    bounds = [bound for offsets in document.token_offsets for bound in offsets]
    assert bounds == sorted(bounds)
    assert not "".join(
        text[a:b] for a, b in zip([0, *bounds[1::2]], [*bounds[::2], None], strict=True)
    ).strip("".join(filter(str.isspace, text)) + "\u200b\ufeff\xad")
    for span in document.tag_votes["terms"]:
        start, end = document.character_range(span)
        assert as_read(text[start:end]).strip("\u200b\ufe0f") in rules[0]._terms.terms()


TOKENIZERS = {language: SpacyTokenizer(language) for language in ("en", "de", "ja")}


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (GERMAN, "de"),
        (["Elle quitte l'Italie pour Paris, et il vient de la ville où nous sommes."], "fr"),
        (["彼女は東京から大阪へ行きました。"], "ja"),
        (["aspirin", "warfarin", "Metformin 500 mg"], "en"),
        ([], "en"),
    ],
)
def test_the_language_is_detected(texts, language):
    assert detect_language(texts) == language


def test_init_writes_the_language_and_an_encoder_that_knows_it(tmp_path, write, caplog):
    with caplog.at_level("INFO"):
        wiser_ext.init(tmp_path / "law", write("urteile.txt", "\n".join(GERMAN)), ["Norm"])
    config = (tmp_path / "law/config.jsonnet").read_text()
    assert "language: 'de'" in config
    assert "xlm-roberta-base" in config
    assert "'de'" in caplog.text
    wiser_ext.init(tmp_path / "other", tmp_path / "urteile.txt", ["Norm"], language="NL-be")
    assert "language: 'nl'" in (tmp_path / "other/config.jsonnet").read_text()
    with pytest.raises(wiser_ext.WiserError, match="no language"):
        wiser_ext.init(tmp_path / "third", tmp_path / "urteile.txt", ["Norm"], language="german")


def test_english_stop_words_do_not_vote_on_another_language(tmp_path, write):
    rules = write(
        "stop_rules.py",
        "from wiser_ext import *\n"
        "names = DictionaryMatcher('names', ['Köln'], i_label='Ort')\n"
        "@tagging_rule\n"
        "def stop(instance):\n"
        "    return ['O' if token.is_stop else 'ABS' for token in instance.tokens]\n",
    )
    text = write("text.txt", "\n".join([*GERMAN, "Herr Will kauft Put und Call in der Stadt."]))
    config = {"dataset_reader": {"type": "auto", "rules": [str(rules)]}, "train_data_path": str(text)}
    wiser_ext.label(config, tmp_path / "labels")
    last = read_documents(tmp_path / "labels/train.parquet")[-1]
    stopped = {word for span in last.tag_votes["stop"] for word in last.tokens[span.start : span.end]}
    assert {"und", "der"} <= stopped
    assert not {"Put", "Call"} & stopped
    assert read_json(tmp_path / "labels/config.json")["dataset_reader"]["tokenizer"]["language"] == "de"


def test_the_tagger_finds_what_tokens_and_sentences_would_have_hidden(tmp_path, write):
    drugs = ["warfarin", "aspirin", "metformin", "digoxin", "Vit. B12", "St. John. Wort"]
    lines = [f"She takes {drug} daily." for drug in drugs] + [
        "She takes antiaspirin daily.",
        "She takes Foxglove. Extra daily.",
        "She is well.",
    ]
    task = tmp_path / "task"
    wiser_ext.init(task, write("notes.txt", "\n".join([*lines, *drugs[:4]] * 8)), ["Drug"])
    (task / "rules.py").write_text(
        f"from wiser_ext import *\ndrugs = DictionaryMatcher('drugs', {drugs}, i_label='Drug')"
    )
    with (task / "corrections.jsonl").open("w") as file:
        tokens = ["She", "takes", "anti", "aspirin", "daily", "."]
        print(json.dumps({"text": lines[-3], "tokens": tokens, "spans": [[3, 4, "Drug"]]}), file=file)
    correct(task, lines[-2], [2, 5, "Drug"])
    correct(task, lines[-1])
    wiser_ext.train(made_small(task), overrides={"trainer.num_epochs": 6})
    assert found(task, "He takes antiaspirin daily.") == ["aspirin"]
    assert found(task / "tagger/labels", "He takes Foxglove. Extra daily.") == ["Foxglove. Extra"]
    assert load_tagger(task).tag("He takes Foxglove. Extra daily.").sentence_starts == [0]
    for model in (task / "tagger/labels", task):
        assert found(model, "He takes St. John. Wort daily.") == ["St. John. Wort"]
        assert found(model, "Medications\nwarfarin\naspirin\nmetformin") == [
            "warfarin",
            "aspirin",
            "metformin",
        ]


@pytest.mark.parametrize(
    "name", ["politics", "wnut17", "cancer-genetics", "german-legal", "meddocan", "japanese-wiki"]
)
def test_gold_fits_the_tokens_and_sentences(name):
    documents = read_documents(corpus(f"suite/{name}/dev.jsonl.gz"))
    spans = sum(len(one.spans) + len(one.unaligned_spans) for one in documents)
    assert sum(len(one.unaligned_spans) for one in documents) < 0.01 * spans
    cut = [
        span
        for one in documents
        for span in one.spans
        if any(span.start < start < span.end for start in one.sentence_starts)
    ]
    assert len(cut) < 0.03 * spans
