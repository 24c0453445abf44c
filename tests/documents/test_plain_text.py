"""Text in older encodings, in one case, or in decomposed Unicode."""

import unicodedata
from pathlib import Path

import pytest

from wiser_ext import DictionaryMatcher, apply_rules, read_documents
from wiser_ext.documents.readers.sections import build_reader
from wiser_ext.documents.tokens.languages import detect_language
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer

CASES = Path(__file__).parent / "cases"
TOKENIZER = SpacyTokenizer()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("text/latin2.txt", "Łukasz Wiśniewski mieszka na Śląsku"),
        ("tables/mac.csv", "Hélène Lefèvre habite à Orléans"),
        ("tables/cp850.csv", "möchte er größere Räume"),
    ],
)
def test_older_encodings(name, words):
    assert words in read_documents(CASES / name)[0].text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "She doesn’t take aspirin any more, as we know."),
        ("cp1252", "The patient’s dose was 5 µg – “stable” at 37 °C."),
        ("iso8859_15", "Le cœur de sa sœur est fragile, et l'opération a coûté 900 € à Orléans."),
        ("cp850", "João não está em São Paulo, e a situação da população é difícil."),
        ("cp852", "Pan Łukasz Wiśniewski mieszka na Śląsku i pracuje w dużej spółce."),
        ("cp866", "Иван Петров живёт в Москве и работает врачом."),
    ],
)
def test_a_sentence_tells_its_encoding(write, encoding, text):
    assert read_documents(write("a.txt", text.encode(encoding)))[0].text == text


def test_text_in_one_case_has_its_sentences():
    documents = read_documents(CASES / "text/capitals.txt")
    assert [len(document.sentence_starts) for document in documents] == [7, 7, 1]


@pytest.mark.parametrize("case", [str.upper, str.lower])
@pytest.mark.parametrize(
    "sentences",
    [
        ["Seen by Dr. Lee at St. Mary.", "Give Vit. B12 for a day.", "Stop at 5 mg.", "He is ill."],
        ["Acme Inc. sued Bolt Ltd. in May.", "See No. 5 and Fig. 2 too.", "Any pain?", "None."],
        ["Er kam am 3. Mai zu uns.", "Das war gut.", "Dann ging er."],
    ],
)
def test_short_forms_end_no_sentence_in_one_case(case, sentences):
    document = TOKENIZER.tokenize("", case(" ".join(sentences)))
    starts = [document.token_offsets[token][0] for token in document.sentence_starts]
    assert starts == [document.text.index(case(sentence)) for sentence in sentences]


def test_a_model_of_version_3_keeps_its_tokens_and_sentences():
    tokenizer = build_reader({"tokenizer_version": 3}, "dataset_reader").tokenizer
    assert tokenizer.tokenize("", "SHE HAS NO PAIN. HE IS WELL.").sentence_starts == [0]
    assert tokenizer.tokenize("", unicodedata.normalize("NFD", "서울에서")).tokens == ["서울에서"]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("de", "Der Kläger wohnt seit vielen Jahren in Köln und fährt täglich mit dem Zug zur Arbeit."),
        ("es", "El paciente vive en Madrid con su familia y toma una pastilla por la mañana."),
        ("fr", "Le patient habite à Orléans avec sa famille et prend un comprimé tous les matins."),
        ("ru", "Пациент живёт в Москве со своей семьёй и каждое утро принимает таблетку."),
        ("ko", "김민수는 서울에서 가족과 함께 살고 있으며 매일 아침 약을 먹는다."),
    ],
)
def test_the_language_is_told_in_capitals_and_decomposed(language, text):
    assert detect_language([text.upper()]) == language
    assert detect_language([unicodedata.normalize("NFD", text)]) == language


@pytest.mark.parametrize(("text_form", "term_form"), [("NFD", "NFC"), ("NFD", "NFD"), ("NFC", "NFD")])
def test_korean_terms_match_in_either_form(text_form, term_form):
    document = TOKENIZER.tokenize("", unicodedata.normalize(text_form, "김민수는 서울에서 산다."))
    terms = [unicodedata.normalize(term_form, term) for term in ("김민수", "서울", "사")]
    (voted,) = apply_rules([DictionaryMatcher("names", terms, i_label="Name")], [document])
    matches = [voted.text_of(span) for span in voted.tag_votes["names"]]
    assert matches == [unicodedata.normalize(text_form, term) for term in ("김민수", "서울")]
