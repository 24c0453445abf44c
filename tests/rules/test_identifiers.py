import pytest

from wiser_ext import IdentifierRule, apply_rules
from wiser_ext.core.errors import ConfigError
from wiser_ext.rules.built_in.identifiers import find_identifiers, regions_of


def identifiers_in(text, language):
    return [(text[start:end], kind) for start, end, kind in find_identifiers(text, regions_of(language))]


@pytest.mark.parametrize(
    ("language", "before", "identifier", "after", "kind"),
    [
        ("en", "Mail <", "o'brien+x@mail.example.co.uk", ">.", "EMAIL"),
        ("es", "Correo:", "josé.muñoz@clínica.local", ".", "EMAIL"),
        ("ja", "連絡は", "taro＠example.jp", "まで", "EMAIL"),
        ("de", "an ", "jo@praxis24.de", ", bitte", "EMAIL"),
        ("en", "Call ", "(555) 123-4567", ".", "PHONE"),
        ("en", "Call ", "555-0142", ".", "PHONE"),
        ("en", "on (", "020 7946 0958", ")", "PHONE"),
        ("es", "Tel.: ", "612 345 678", ".", "PHONE"),
        ("es", "Tfno. ", "912345678", "", "PHONE"),
        ("de", "Tel. ", "030/1234567", "", "PHONE"),
        ("de", "Tel. ", "+49 (0) 30\xa012 34‑56 78", ".", "PHONE"),
        ("fr", "au ", "06.12.34.56.78", ".", "PHONE"),
        ("pt", "fone ", "(11) 98765-4321", "", "PHONE"),
        ("da", "tlf. ", "32 12 34 56", ".", "PHONE"),
        ("ja", "電話", "０３－１２３４－５６７８", "です", "PHONE"),
        ("ru", "тел. ", "+34612345678", "", "PHONE"),
        ("de", "IBAN ", "DE89 3704 0044 0532 0130 00", " BIC COBADEFF", "IBAN"),
        ("de", "mistyped: ", "DE88370400440532013000", ".", "IBAN"),
        ("en", "to ", "gb82 west 1234\n5698 7654 32", " today", "IBAN"),
        ("en", "card ", "4111 1111 1111 1111", " 12/27", "CARD"),
        ("en", "Amex ", "3782-822463-10005", ".", "CARD"),
        ("de", "Nr. 7 ", "5555555555554444", "", "CARD"),
    ],
)
def test_an_identifier_is_found_with_its_edges(language, before, identifier, after, kind):
    assert identifiers_in(before + identifier + after, language) == [(identifier, kind)]


@pytest.mark.parametrize("language", ["en", "de", "es", "da"])
@pytest.mark.parametrize(
    "text",
    [
        "on 03.04.2021 at 10:30, or 2021-04-03 12:00",
        "from 2019-2021, and 01/2019 - 12/2021",
        "1.234.567,89 EUR, or 123 456 789 €",
        "Hb 12.5 13.6 14.2 15.1",
        "pi is 3.14159265, and @ana is no address",
        "It was at 12 when the others came to see her",
    ],
)
def test_dates_and_sums_are_none(text, language):
    assert identifiers_in(text, language) == []


def test_numbers_side_by_side_are_each_found():
    assert identifiers_in("612 345 678 / 912 345 678", "es") == [
        ("612 345 678", "PHONE"),
        ("912 345 678", "PHONE"),
    ]


def test_as_a_rule_it_votes_on_its_kind_and_cuts_tokens():
    rule = IdentifierRule("phones", "phone", "Contact", regions=["es"])
    (document,) = apply_rules([rule], ["Tel.612345678, ana@example.org"])
    assert [(document.text_of(span), span.label) for span in document.tag_votes["phones"]] == [
        ("612345678", "Contact")
    ]


def test_a_wrong_kind_or_country_is_refused():
    with pytest.raises(ConfigError, match="Did you mean 'EMAIL'"):
        IdentifierRule("mails", "mail")
    with pytest.raises(ConfigError, match="no country's code"):
        IdentifierRule("phones", "PHONE", regions=["Spain"])
