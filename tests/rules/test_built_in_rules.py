import pytest

from wiser_ext import (
    AbbreviationRule,
    DictionaryMatcher,
    NgramLinker,
    SimilarityLinker,
    UmlsMatcher,
    WiserError,
    apply_rules,
)
from wiser_ext.documents.abbreviations import definitions_in_tokens
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer

TOKENIZER = SpacyTokenizer()


def voted(text, *rules):
    return apply_rules(rules, [TOKENIZER.tokenize("1", text)])[0]


def votes(document, rule):
    return [(document.text_of(span), span.label) for span in document.tag_votes[rule]]


def definitions(text):
    document = TOKENIZER.tokenize("1", text)
    return {
        short: " ".join(document.tokens[start:end])
        for short, start, end in definitions_in_tokens(document.text, document.token_offsets)
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Both heart rate (HR) and blood pressure (BP) fell.", {"HR": "heart rate", "BP": "blood pressure"}),
        ("(A) The first case (see below).", {}),
        ("It rose (p < 0.05) in 1990 (1990).", {}),
        ("We gave isoproterenol (ISO; 5 mg) daily.", {"ISO": "isoproterenol"}),
        ("The heart stopped. Rate (HR) fell.", {"HR": ""}),
    ],
)
def test_definitions_of_abbreviations(text, expected):
    assert definitions(text) == expected


@pytest.mark.filterwarnings("ignore")
def test_definitions_agree_with_scispacy():
    detector = pytest.importorskip("scispacy.abbreviation")
    import spacy

    text = "Spinal and bulbar muscular atrophy (SBMA) comes of a change in the androgen receptor (AR) gene."
    nlp = spacy.blank("en")
    found = detector.AbbreviationDetector(nlp)(nlp(text))._.abbreviations
    assert definitions(text) == {short.text: short._.long_form.text for short in found} != {}


def test_an_abbreviation_takes_the_type_of_its_long_form():
    text = "DM is rare. In myotonic dystrophy (DM) and cone dystrophy (CD), heart rate (HR) falls, dm."
    rules = [
        DictionaryMatcher("heads", ["dystrophy"], i_label="Disease"),
        AbbreviationRule("short", ["heads"]),
    ]
    assert votes(voted(text, *rules), "short") == [
        *[("DM", "Disease"), ("DM", "Disease"), ("cone dystrophy", "Disease"), ("CD", "Disease"), ("HR", "O")]
    ]


def test_repeated_ngrams_are_linked():
    document = voted("Lung cancer of the lung cancer of the skin cancer", NgramLinker("pairs", min_count=2))
    assert document.link_votes["pairs"].same == [1, 5]


def test_similar_neighbours_are_those_that_the_transformer_finds_alike(tiny_bert):
    import torch
    import transformers

    words = ["b", "c", "e", "f", "g", "h"]
    ids = transformers.AutoTokenizer.from_pretrained(tiny_bert)(" ".join(words), return_tensors="pt")
    vectors = transformers.AutoModel.from_pretrained(tiny_bert)(**ids).last_hidden_state[0, 1:-1].detach()
    cosines = torch.cosine_similarity(vectors[:-1], vectors[1:])
    threshold = float(cosines.sort().values[1:3].mean())
    for _ in ("computed", "cached"):
        document = voted(" ".join(words), SimilarityLinker("alike", str(tiny_bert), threshold))
        assert document.link_votes["alike"].same == [i + 1 for i in range(5) if cosines[i] > threshold]


@pytest.fixture
def umls(write):
    names = [
        ("C1", "ENG", "Gout", "N"),
        ("C1", "GER", "Gicht", "N"),
        ("C1", "ENG", "podagra", "O"),
        ("C1", "ENG", "in", "N"),
        ("C2", "ENG", "Zinc oxide", "N"),
        ("C3", "ENG", "toes", "N"),
    ]
    write(
        "umls/META/MRCONSO.RRF",
        "".join(f"{c}|{lang}|{'x|' * 12}{name}|0|{s}||\n" for c, lang, name, s in names),
    )
    types = "C1|T047|B2|Disease or Syndrome|||\nC2|T197|A1|Inorganic Chemical|||\nC3|T023|A1|Body Part|||\n"
    return str(write("umls/META/MRSTY.RRF", types).parents[1])


def test_umls_gives_the_current_english_names_of_some_types(umls):
    rule = UmlsMatcher("umls", {"disease or syndrome": "Disease", "T197": "Chemical"}, umls)
    document = voted("Gicht, podagra or gout in toes needs zinc oxide", rule)
    assert votes(document, "umls") == [("gout", "Disease"), ("zinc oxide", "Chemical")]
    with pytest.raises(WiserError, match="Did you mean 'Disease or Syndrome'"):
        UmlsMatcher("umls", {"Disease or Syndrom": "Disease"}, umls)


def test_without_umls_the_rule_is_left_out_with_a_note(tmp_path, caplog):
    rule = UmlsMatcher("umls", {"T047": "Disease"}, str(tmp_path))
    document = voted("heart rate (HR)", rule, AbbreviationRule("short", ["umls"]))
    assert list(document.tag_votes) == ["short"]
    assert "The rule 'umls' is left out: it needs UMLS's MRCONSO.RRF" in caplog.text
