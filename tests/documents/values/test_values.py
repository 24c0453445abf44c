"""What is certain gets its value, and nothing else does."""

import datetime
import random

import pytest
from babel.dates import format_date
from babel.numbers import format_currency

from wiser_ext.documents.document import Document
from wiser_ext.documents.values.declared import ValueTypes
from wiser_ext.documents.values.unread import counting_unread
from wiser_ext.sequences.spans import Span


def read(texts, kind, language="en", context="", **stated):
    spans = [Span(number, number + 1, "T") for number in range(len(texts))]
    document = Document("1", [*texts, *context.split()], predicted_spans=spans)
    return ValueTypes({"T": kind}, **stated).with_values([document], language)[0]


def value(text, kind, language="en", context="", **stated):
    return read([text], kind, language, context, **stated).predicted_values[0]


def cases(table):
    """Each line has a language, and then what the texts after it are read as."""
    lines = [[cell.strip() for cell in line.split("|")] for line in table.strip().splitlines()]
    return [(language, expected, text) for language, expected, *texts in lines for text in texts]


DATES = """
en | 2021-03-04 | March 4, 2021 | 4 March 21 | the 4th day of March, 2021 | 04-Mar-21 | Thursday, 4 March 2021
en | 2021-03-04 | 2021-03-04 | 2021-03-04T10:30:00Z | March 4, 2021 at 5pm
en | 2021-03-04 | 20210304 | 4MAR2021 | Mar. 4, 2021
en | 2021-04-13 | 13/04/2021 | 04/13/21 | 4/13/2021 10:30 AM | 13.04.2021 | Tuesday, 13/04/2021
en | None | 03/04/21 | 03/04/2021 | 13/04/21 | 31/02/21 | 03.04.2021 | March 2021 | March 4 | 2021 | yesterday
en | None | 3-5 March 2021 | 3-5 March | March 3-21 | March 10, 11 | 31 February 2021 | before March 4, 2021
en | None | Monday 4 March 2021 | 3 weeks after March 2021
en | None | 1.2.3 | 3 and 5 March 2021 | 2021-03-04 - 2021-03-09
en | None | a March 2021 | Q3 2021 | 3/4 March 2021
en | None | March 4 10:30 | 2020-21 | second of March | 3 days March 2021
de | 2021-03-04 | 4. März 2021 | 04.03.2021 | 4.3.21 | 4 March 2021 | 4. MÄRZ 2021 | Donnerstag, 4. März 2021
de | 2021-03-04 | am 4. März 2021 | Donnerstag, den 4. März 2021
de | None | 04/03/2021 | gestern | 3. bis 5. März 2021 | 4. März
fr | 2021-03-01 | 1er mars 2021
es | 2021-03-04 | 4 de marzo de 2021 | 4 de marzo del 2021 | 4.º de marzo de 2021
ru | 2021-03-04 | 4 марта 2021 г. | 4 марта 2021 года
ja | 2021-03-04 | 2021年3月4日 | ２０２１年３月４日 | 2021/3/4
ja | None | 令和3年3月4日 | 3月4日
ar | 2021-03-04 | ٤ مارس ٢٠٢١
th | None | 4 มีนาคม 2564
"""

AMOUNTS = {
    "number": """
en | 1234.5 | 1,234.50 | 1.234,50 | 1 234,50 | 1'234.50 | ١٬٢٣٤٫٥
en | -1200 | (1,200.00) | -1,200 | −1200 | 1,200.00-
en | 2500000 | 2.5 million | 2.5M | 25,00,000 | two million five hundred thousand
en | 3 | three | Three | +3 | 3.
en | 0.125 | 0,125 | .125
en | None | 5-10 | 5 to 10 | about 5 | <5 | 10² | 1½ | 1/2
en | None | 1.2.3 | 12 34 | 1,234,56 | 1.234.56 | (3) | 50% | 5 m
en | None | millions | hundreds | one two | nineteen ninety | third | 3 lakh | 1e6 | o | two point five | --5
de | 1234 | 1.234 | eintausendzweihundertvierunddreißig
de | 1.234 | 1,234
de | 2000000000000 | 2 Billionen | 2 Billion
fr | None | 1.234
es | None | 1,234 | 1.234 | miles
xx | None | 1,234
ja | 30000 | 3万
""",
    "money": """
de | 1234.5 EUR | 1.234,50 € | EUR 1.234,50 | 1 234,50 Euro | €1,234.50
de | 2500000 EUR | 2,5 Mio. € | 2,5 Millionen Euro
de | 100 EUR | 100,- € | 100,– EUR | hundert Euro
de | -50 EUR | -50,00 € | 50,00- € | € -50 | -€50
de | None | 1,234 € | 5-10 € | 5 TEUR | 5 T€ | ca. 5 €
en | 1200 None $ | $1,200 | $ 1,200.00 | $1.2k
en | -1200 None $ | ($1,200.00) | $(1,200)
en | 2500000 USD | US$2.5 million | $2.5m USD | 2.5 million US dollars | USD 2.5M
en | 2000000000 GBP | £2bn
en | 5 None dollars | five dollars
en | 500 None Rs. | Rs.500/-
en | 12.5 None | 12.50
en | None | 50 cents | $5-$10 | $5 to $10 | €5 USD
en | None | up to $5 | $5 per month | $5 crore | five dollars and ten cents
fr | 2000000 EUR | 2 millions d'euros | 2 M€
ja | 30000 JPY | 3万円 | 30,000円
ja | 500 None ¥ | ￥500
es | 1500 EUR | 1.500 euros
es | None | $1.500 | 1,500 €
en | 5 None C$ | C$5
pl | 12.5 PLN | 12,50 zł
sv | 100 None kr | 100 kr
""",
    "quantity": """
en | 5 mg | 5 mg | 5mg | five milligrams | 5 Milligrams
en | 5 Mg | 5 Mg
en | 2.5 ml | 2.5 mL | 2.5 ml | 2.5 millilitres
en | 5 μg | 5 µg | 5 micrograms
en | 30 day | 30 days | 30-day | thirty days
en | 5 mg/kg/day | 5 mg/kg/day
en | 2 tablets | two tablets
en | 5 m | 5 m
en | -5 °C | -5 °C | −5°C
en | 5000000 IU | 5 million IU
en | 19 % | 19% | 19 percent
en | None | 5-10 mg | five to ten mg | 5 mg/5 ml | 2 x 5 mg | 1½ tablets
en | None | 5½ | 10² m | 120/80 mmHg | <5 mg | 5 or more
de | 1000 mg | 1.000 mg | 1000 Milligramm
de | 5 Pfund | 5 Pfund
ru | 5 mg | 5 мг
""",
}


def test_dates():
    wrong = [case for case in cases(DATES) if str(value(case[2], "date", case[0])) != case[1]]
    assert [(*case, value(case[2], "date", case[0])) for case in wrong] == []


@pytest.mark.parametrize("kind", AMOUNTS)
def test_amounts(kind):
    def shown(text, language):
        read_as = value(text, kind, language)
        return " ".join(map(str, read_as.values())) if isinstance(read_as, dict) else str(read_as)

    results = [(text, shown(text, language), expected) for language, expected, text in cases(AMOUNTS[kind])]
    assert [result for result in results if result[1] != result[2]] == []


@pytest.mark.parametrize("language", "en de fr es it pt nl pl ru sv da fi cs tr hu ja zh ko uk ro".split())
def test_what_a_locale_prints_is_read_back(language):
    generator = random.Random(0)
    for month in range(1, 13):
        date = datetime.date(generator.randint(1950, 2040), month, generator.randint(1, 28))
        assert value(format_date(date, "long", language), "date", language) == date.isoformat()
        for style in ("short", "medium", "full"):
            assert value(format_date(date, style, language), "date", language) in (None, date.isoformat())
        amount = generator.randint(-(10**9), 10**9) / 100
        text = format_currency(amount, "EUR", locale=language)
        assert value(text, "money", language) == {"amount": amount, "currency": "EUR"}


def test_what_a_task_states_settles_the_rest():
    orders = {"DMY": "2021-04-03", "MDY": "2021-03-04", "YMD": "2003-04-21"}
    assert {order: value("03/04/21", "date", date_order=order) for order in orders} == orders
    assert value("2021-03-04", "date", date_order="DMY") == "2021-03-04"
    assert value("03.04.2021", "date", "de", date_order="MDY") is None
    assert value("1,234", "number", "es", decimal_mark=".") == 1234
    assert value("$5", "money", currency="CAD") == {"amount": 5, "currency": "CAD"}
    assert value("5 kr", "money", currency="SEK") == {"amount": 5, "currency": "SEK"}
    assert value("$5", "money", currency="EUR") == {"amount": 5, "currency": None, "symbol": "$"}


def test_a_document_shows_its_own_language_and_decimal_mark():
    assert value("1.200", "number", "en", "Die Miete beträgt für die ganze Wohnung") == 1200
    assert value("1,200", "number", "de", "The rent for the whole of the flat is") == 1200
    assert value("1,200", "number", "de", "The rent for the flat is", decimal_mark=",") is None
    assert value("4. März 2021", "date", "en", "Rechnung vom") == "2021-03-04"
    assert value("1,200", "number", "en", "Bought from Müller Schrauben GmbH, Düsseldorf") in (None, 1200)
    assert read(["1.234", "12,50"], "number", "es").predicted_values == [1234, 12.5]
    assert read(["1.234", "12.50"], "number", "de").predicted_values == [None, 12.5]


def test_what_is_left_empty_is_counted_with_its_fix(caplog):
    dates = read(["03/04/21", "05/06/21", "yesterday", "2021-03-04"], "date")
    list(counting_unread([dates], ValueTypes({"T": "date"})))
    list(counting_unread([read(["1,234 €", "$5", "5-10 €"], "money", "es")], ValueTypes({"T": "money"})))
    order, incomplete, mark, currency, amount = caplog.messages
    assert "2, such as '03/04/21'" in order and "--date-order" in order
    assert "1, such as 'yesterday'" in incomplete
    assert "--decimal-mark" in mark and "--currency" in currency and "'5-10 €'" in amount
