"""A PDF file gives the text that a person sees, in reading order, and names what it cannot give."""

import math
import textwrap
from pathlib import Path

import pytest

from wiser_ext import DictionaryMatcher, apply_rules, read_documents
from wiser_ext.core.errors import DataError

CASES = Path(__file__).parent / "cases" / "pdf"
TERMS = ["atrial fibrillation", "heart failure", "warfarin", "Ilse Marwick"]
STORY = (
    "The patient with atrial fibrillation was seen by Ilse Marwick on the ward. She had acute heart failure "
    "and was given warfarin at night. The nurse wrote that the dose was far too low for her."
)
SCAN = "q 595 0 0 842 0 0 cm BI /W 2 /H 1 /BPC 8 /CS /G /F /AHx ID F0F0> EI Q "
FONTS = """
/F <</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>
/Symbol <</Type/Font/Subtype/Type1/BaseFont/SymbolMT/ToUnicode 3 0 R>>
/Japanese <</Type/Font/Subtype/Type0/BaseFont/HeiseiMin-W3/Encoding/UniJIS-UCS2-H/DescendantFonts[<<
  /Type/Font/Subtype/CIDFontType0/BaseFont/HeiseiMin-W3
  /CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>>>]>>
/Kana <</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 5 0 R>>
/Unnamed <</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 4 0 R>>
"""


def stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>stream\n{content}\nendstream"


def unicode_map(first):
    return stream(
        f"1 begincodespacerange <00> <ff> endcodespacerange 1 beginbfrange <21> <7e> <{first}> endbfrange"
    )


@pytest.fixture
def pdf(write):
    """Writes a file with these contents as its pages. `objects` get the numbers from 6 on."""

    def write_pdf(*contents, page="", catalog="", objects=()):
        first_page = 6 + len(objects)
        kids = " ".join(f"{first_page + 2 * index} 0 R" for index in range(len(contents)))
        bodies = [
            f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
            f"<</Type/Pages/Count {len(contents)}/Kids[{kids}]>>",
            unicode_map("f021"),
            unicode_map("e021"),
            unicode_map("3041"),
            *objects,
        ]
        for content in contents:
            bodies.append(
                f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {len(bodies) + 2} 0 R"
                f"/Resources<</Font<<{FONTS}>>/Properties<</Layer 6 0 R>>>>{page}>>"
            )
            bodies.append(stream(content))
        numbered = "".join(f"{number} 0 obj\n{body}\nendobj\n" for number, body in enumerate(bodies, start=1))
        return write("made.pdf", f"%PDF-1.7\n{numbered}trailer<</Root 1 0 R>>\n%%EOF".encode("cp1252"))

    return write_pdf


def at(x, y, text, size=10, state="", font="F"):
    return f"q BT /{font} {size} Tf {state} {x} {y} Td ({text}) Tj ET Q "


def column(x, y, lines, pitch=12):
    return "".join(at(x, y - pitch * index, line) for index, line in enumerate(lines))


def by_row(rows, lefts, y=700):
    return "".join(
        at(left, y - 12 * index, cell)
        for index, row in enumerate(rows)
        for left, cell in zip(lefts, row, strict=False)
    )


def texts(path):
    return [document.text for document in read_documents(path)]


def matches(path):
    """Returns the terms that are found, each of which must lie in one sentence."""
    spans = []
    documents = apply_rules([DictionaryMatcher("terms", TERMS, i_label="X")], read_documents(path))
    for document, unmatched in zip(documents, read_documents(path), strict=True):
        for span in sorted(document.tag_votes.get("terms", [])):
            assert not any(span.start < start < span.end for start in unmatched.sentence_starts)
            spans.append(" ".join(document.tokens[span.start : span.end]))
    return spans


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("off-page", "Ilse Marwick signed."),
        ("form", "Name of applicant: Ilse Marwick\nEmployer: Corvane Holdings"),
        ("loose-accents", "Herr Müller wohnt in Köln und Orléans."),
        ("arabic", "يعمل سمير حداد في مدينة عمان منذ سنوات."),
        ("arabic-ligatures", "قال سلام الأحمد إن السعر 12.5 دولار في عام ٢٠٢٤ لا غير. مُحَمَّد عبد الله"),
        (
            "hebrew",
            "דוד כהן גר בתל אביב (ישראל) משנת 1998, ועובד בחברת Corvane Holdings בעיר.\n\n"
            "He met דוד כהן in Haifa.",
        ),
        ("superior-figures", "Ilse Marwick ¹² signed in 2019 ³ for B12."),
    ],
)
def test_a_file_gives_what_it_shows(name, expected):
    assert texts(CASES / f"{name}.pdf") == [expected]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("superscript", ["Ilse Marwick", "warfarin"]),
        ("narrow-columns", ["atrial fibrillation", "warfarin"] * 4),
        ("columns-stored-by-row", ["heart failure", "warfarin"]),
        ("page-break", ["heart failure", "warfarin"]),
    ],
)
def test_a_term_is_one_span_in_one_sentence(name, expected):
    assert matches(CASES / f"{name}.pdf") == expected


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("stamped-scan", "may be a scan"),
        ("certificate", "locked with a cert"),
        ("password", "with a password"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(name, cause):
    with pytest.raises(DataError, match=f"{name}.pdf.*{cause}"):
        read_documents(CASES / f"{name}.pdf")


@pytest.mark.parametrize(
    "hidden",
    [
        at(72, 600, "Mara Quill", state="1 g"),
        at(72, 600, "Mara Quill", state="3 Tr"),
        at(72, 600, "Mara Quill", size=0.5),
        at(72, 600, "Mara Quill") + "71 597 62 12 re f ",
        "q 0 0 9 9 re W n " + at(72, 600, "Mara Quill") + "Q ",
        "/OC /Layer BDC " + at(72, 600, "Mara Quill") + "EMC ",
        at(72, 20, "Mara Quill"),
        at(75, 700, "Mara Quill", state="1 g"),
        at(72, 700, "Mara Quill") + "q 1 g 70 695 200 16 re f Q ",
    ],
    ids=["white", "unpainted", "tiny", "boxed", "clipped", "layer", "cropped", "under text", "painted over"],
)
def test_hidden_text_is_left_out(pdf, hidden):
    path = pdf(
        hidden + at(72, 700, "Ilse Marwick signed."),
        page="/CropBox[30 50 500 800]",
        catalog="/OCProperties<</OCGs[6 0 R]/D<</OFF[6 0 R]>>>>",
        objects=["<</Type/OCG/Name(Draft)>>"],
    )
    assert texts(path) == ["Ilse Marwick signed."]


@pytest.mark.parametrize(
    "content",
    [
        "60 690 200 30 re f " + at(72, 700, "Ilse Marwick signed.", state="1 g"),
        at(72, 700, "Ilse Marwick signed.", size=4, state="0.8 g"),
        SCAN + at(72, 700, "Ilse Marwick signed.", state="3 Tr"),
        at(72, 700, "Ilse") + at(102, 700, "Quill", state="1 g") + at(138, 700, "Marwick signed."),
        at(72, 700, "Ilse Prellor signed.") + "q 1 g 101 696 44 14 re f Q " + at(102, 700, "Marwick"),
        "".join(at(72 + 9 * place, 700, letter) for place, letter in enumerate("Ilse Marwick signed.")),
        at(72, 700, "Ilse Marwick signed.") + at(72, 600, "Mara Quill signed.", font="Unnamed"),
    ],
    ids=["white on black", "faint", "OCR", "hole", "retyped", "spaced letters", "beside a bad font"],
)
def test_text_that_shows_is_kept(pdf, content):
    assert texts(pdf(content)) == ["Ilse Marwick signed."]


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
@pytest.mark.parametrize("rotation", [0, 90, 270])
def test_turned_text_is_read_upright(pdf, angle, rotation):
    cosine = round(math.cos(math.radians(angle)))
    sine = round(math.sin(math.radians(angle)))
    content = column(0, 0, textwrap.wrap(STORY, 40)) + at(0, 50, "Mara Quill", state="1 g")
    path = pdf(f"{cosine} {sine} {-sine} {cosine} 300 400 cm {content}", page=f"/Rotate {rotation}")
    assert texts(path) == [STORY]


def test_a_watermark_stays_out_of_the_sentences(pdf):
    watermark = "q .7 .7 -.7 .7 100 600 cm " + at(0, 0, "DRAFT", size=50, state="0.8 g") + "Q "
    assert texts(pdf(watermark + column(72, 700, textwrap.wrap(STORY, 40)))) == [STORY + "\n\nDRAFT"]


@pytest.mark.parametrize("order", ["by row", "by column", "from the right"])
def test_three_columns_are_read_below_their_title(pdf, order):
    lines = textwrap.wrap(STORY, 24)
    columns = [lines[0:3], lines[3:6], lines[6:]]
    lefts = [50, 220, 390]
    parts = [column(left, 700, part) for left, part in zip(lefts, columns, strict=True)]
    content = {
        "by row": by_row([lines[row::3] for row in range(3)], lefts),
        "by column": "".join(parts),
        "from the right": "".join(reversed(parts)),
    }[order]
    path = pdf(at(290, 40, "7") + content + at(240, 740, "On the ward", size=16))
    last_column = STORY.index("The nurse")
    assert texts(path) == [f"On the ward\n\n{STORY[: last_column - 1]}\n\n{STORY[last_column:]}\n\n7"]


@pytest.mark.parametrize(
    "rows",
    [
        [["Name", "Ilse Marwick"], ["Condition", "atrial fibrillation"], ["Drug", "warfarin"]],
        [
            ["Ilse Marwick was seen on the ward", "She takes warfarin every night"],
            ["Odo Prell was seen at his home", "He has chronic heart failure now"],
            ["Mara Quill was not seen at all", "She has had atrial fibrillation"],
        ],
    ],
)
@pytest.mark.parametrize("is_stored_by_row", [True, False])
def test_a_table_is_read_by_row(pdf, rows, is_stored_by_row):
    labels, values = zip(*rows, strict=True)
    content = (
        by_row(rows, [72, 320]) if is_stored_by_row else column(72, 700, labels) + column(320, 700, values)
    )
    assert texts(pdf(content)) == ["\n".join("\t".join(row) for row in rows)]


def test_a_cell_that_wraps_stays_whole(pdf):
    head = by_row([["Name", "Condition"]], [72, 140])
    cells = column(72, 688, ["Ilse", "Marwick"]) + column(140, 688, ["atrial", "fibrillation"])
    assert texts(pdf(head + cells)) == ["Name\tCondition\nIlse Marwick\tatrial fibrillation"]


def test_short_lines_and_items_stay_apart(pdf):
    lines = [
        "Ilse Marwick",
        "12 High Street",
        "Leeds",
        "",
        "atrial fibrillation",
        "heart failure",
        "warfarin",
    ]
    assert texts(pdf(column(72, 700, lines))) == ["\n".join(lines)]


def test_line_numbers_and_a_large_initial_do_not_cut_words(pdf):
    lines = textwrap.wrap(STORY, 50)
    numbered = by_row([[number, line] for number, line in enumerate(lines, start=1)], [40, 90])
    with_initial = (
        at(72, 688, "T", size=30) + column(91, 700, [lines[0][1:], lines[1]]) + column(72, 676, lines[2:])
    )
    assert texts(pdf(numbered, with_initial)) == [f"1\n2\n3\n4\n\n{STORY}", STORY]


def test_a_sentence_belongs_to_the_page_where_it_starts():
    first, second = read_documents(CASES / "page-break.pdf")
    assert first.text.endswith(
        "heart failure and was then given a large dose of war-\nfarin by the doctor.\n\nPage 1"
    )
    assert (
        second.text
        == "Northfield Clinic annual report of the ward\n\nShe also had non-Hodgkin lymphoma.\n\nPage 2"
    )
    assert second.metadata == {"source": "page-break.pdf", "page": 2}


def test_a_sentence_goes_on_past_a_footnote_a_head_and_a_table(pdf):
    first = at(72, 120, "The patient was then seen on the ward by Ilse") + at(72, 90, "1 A note.", size=7)
    table = by_row([["Drug", "Dose"], ["aspirin", "5"]], [72, 200], y=700) + at(72, 660, "Table 1: Doses")
    second = at(72, 800, "Report") + table + at(72, 620, "Marwick of the clinic. She went home.")
    assert texts(pdf(first, second)) == [
        "The patient was then seen on the ward by Ilse Marwick of the clinic.\n\n1 A note.",
        "Report\n\nDrug\tDose\naspirin\t5\n\nTable 1: Doses\n\nShe went home.",
    ]


def test_pages_that_cut_no_sentence_keep_their_text(pdf):
    pages = ["Signed by Ilse Marwick", "Odo Prell has heart failure.", "warfarin is listed below."]
    assert texts(pdf(*(at(72, 700, page) for page in pages))) == pages


def test_japanese_is_joined_without_spaces_even_if_its_font_is_missing(pdf):
    lines = ["東京の病院に入院した山田", "花子さんは、今日退院した。"]
    content = "".join(
        f"BT /Japanese 10 Tf 72 {700 - 14 * index} Td <{line.encode('utf-16-be').hex()}> Tj ET "
        for index, line in enumerate(lines)
    )
    assert texts(pdf(content)) == ["".join(lines)]


def test_vertical_lines_are_read_downwards_from_the_right(pdf):
    lines = ["きのうびょういんでやまだ", "はなこさんにあいました"]
    content = "".join(
        at(400 - 14 * index, 700 - 10 * place, f"\\{ord(kana) - 0x3020:03o}", font="Kana")
        for index, line in enumerate(lines)
        for place, kana in enumerate(line)
    )
    assert texts(pdf(content)) == ["".join(lines)]


def test_raised_and_symbol_signs_keep_their_meaning(pdf):
    content = (
        at(72, 700, "10")
        + at(84, 704, "6", size=7)
        + at(96, 700, "of TNF-")
        + at(138, 700, "a", font="Symbol")
    )
    assert texts(pdf(content)) == ["10⁶ of TNF-α"]


def test_a_citation_may_be_raised_in_full_size(pdf):
    content = "BT /F 10 Tf 72 700 Td (She took warfarin) Tj 4 Ts (12) Tj 0 Ts ( at night.) Tj ET"
    assert texts(pdf(content)) == ["She took warfarin ¹² at night."]


def test_a_form_gives_its_values_where_they_stand(pdf, caplog):
    def field(left, y, entries):
        box = f"[{left} {y - 4} {left + 70} {y + 11}]"
        return f"<</Type/Annot/Subtype/Widget/T(at {y})/Rect{box}{entries}>>"

    appearance = stream(
        at(2, 4, "Seen by Odo Prell"), f"/Subtype/Form/BBox[0 0 200 16]/Resources<</Font<<{FONTS}>>>>"
    )
    annotations = [
        field(88, 700, "/FT/Tx/V(Ilse Marwick)"),
        field(130, 670, "/FT/Ch/Ff 131072/Opt[[(FR)(France)][(DE)(Germany)]]/V(DE)"),
        field(130, 640, "/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 6 0 R>>>>"),
        field(130, 610, "/FT/Btn/V/Off/AS/Off/AP<</N<</Yes 6 0 R>>>>"),
        field(130, 580, "/FT/Tx/V(hidden)/F 2"),
        field(130, 550, "/FT/Tx/V(password)/Ff 8192"),
        "<</Type/Annot/Subtype/FreeText/Rect[72 500 300 516]/Contents(Typed by Mara Quill)>>",
        "<</Type/Annot/Subtype/Stamp/Rect[72 400 272 416]/AP<</N 6 0 R>>>>",
        "<</Type/Annot/Subtype/Text/Rect[72 300 90 320]/Contents(A comment)>>",
    ]
    references = [f"{7 + index} 0 R" for index in range(len(annotations))]
    path = pdf(
        column(72, 700, ["I, ____________, agree.", "Country:", "Smoker:", "Diabetic:"], pitch=30),
        page=f"/Annots[{' '.join(references)}]",
        catalog=f"/AcroForm<</Fields[{' '.join(references[:6])}]>>",
        objects=[appearance, *annotations],
    )
    assert [line for line in texts(path)[0].splitlines() if line] == [
        "I, Ilse Marwick, agree.",
        "Country: Germany",
        "Smoker: ☒",
        "Diabetic: ☐",
        "Typed by Mara Quill",
        "Seen by Odo Prell",
    ]
    assert "have comments, which are not read: 1." in caplog.text


def test_pages_that_cannot_be_read_are_named(pdf, caplog):
    path = pdf(
        at(72, 700, "Ilse Marwick signed."),
        SCAN,
        SCAN + at(300, 500, "RECEIVED 12 May"),
        "",
        SCAN + at(72, 500, "A talk by Odo Prell"),
        at(72, 700, "Mara Quill signed.", font="Unnamed"),
    )
    assert [document.metadata["page"] for document in read_documents(path)] == [1, 3, 5]
    assert "2 pages have no text, and may be scans: 2, 3." in caplog.text
    assert "mostly a picture, and may be scans: 5." in caplog.text
    assert "font does not name its letters: 6." in caplog.text


def test_a_file_of_unnamed_glyphs_is_refused(pdf):
    with pytest.raises(DataError, match=r"made\.pdf has fonts that do not say which letters"):
        read_documents(pdf(at(72, 700, "Mara Quill signed.", font="Unnamed")))


def test_a_form_that_only_adobe_shows_is_refused(pdf):
    catalog = "/NeedsRendering true/AcroForm<</Fields[]/XFA 6 0 R>>"
    with pytest.raises(DataError, match=r"made\.pdf is an XFA form"):
        read_documents(pdf(at(72, 700, "Please wait..."), catalog=catalog, objects=[stream("<xdp/>")]))
