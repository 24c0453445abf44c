"""A Word file gives the text that a person sees."""

import zipfile
from pathlib import Path

import docx
import pytest

from wiser_ext import read_documents
from wiser_ext.core.errors import DataError

CASES = Path(__file__).parent / "cases" / "word"
OFFICE = "http://schemas.openxmlformats.org"
NAMESPACES = f"""xmlns:w="{OFFICE}/wordprocessingml/2006/main" xmlns:m="{OFFICE}/officeDocument/2006/math"
    xmlns:r="{OFFICE}/officeDocument/2006/relationships" xmlns:mc="{OFFICE}/markup-compatibility/2006"
    xmlns:a="{OFFICE}/drawingml/2006/main" xmlns:v="urn:schemas-microsoft-com:vml" """
HIDDEN = "<w:vanish/>"
SYMBOL = '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'
RAISED = '<w:vertAlign w:val="superscript"/>'


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*content, properties=""):
    runs = (piece if piece.startswith("<") else run(piece) for piece in content)
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(runs)}</w:p>"


def cell(content, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content}</w:tc>"


def style(name, properties="", based_on=""):
    return f'<w:style w:styleId="{name}"><w:basedOn w:val="{based_on}"/><w:rPr>{properties}</w:rPr></w:style>'


def field(code, result=None, form=""):
    def mark(kind, content=""):
        return f'<w:r><w:fldChar w:fldCharType="{kind}">{content}</w:fldChar></w:r>'

    code = code if code.startswith("<") else f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    shown = "" if result is None else mark("separate") + run(result)
    return mark("begin", form and f"<w:ffData>{form}</w:ffData>") + code + shown + mark("end")


def links(targets):
    items = (
        f'<Relationship Id="{name}" Type="{OFFICE}/{name.rstrip("123")}" Target="{target}"/>'
        for name, target in targets.items()
    )
    return f"<Relationships>{''.join(items)}</Relationships>"


@pytest.fixture
def read(tmp_path):
    """Returns the text of a file with this body. A further part's name is its kind and the id of its link."""

    def read(body, **parts):
        with zipfile.ZipFile(path := tmp_path / "letter.docx", "w") as file:
            file.writestr("_rels/.rels", links({"officeDocument": "/word/Main.xml"}))
            file.writestr("word/Main.xml", f"<w:document {NAMESPACES}><w:body>{body}</w:body></w:document>")
            file.writestr("word/_rels/Main.xml.rels", links({name: f"{name}.xml" for name in parts}))
            for name, content in parts.items():
                file.writestr(f"word/{name}.xml", f"<w:part {NAMESPACES}>{content}</w:part>")
        return read_documents(path)[0].text

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "header-and-footnote.docx",
            "Tenant: Ilse Marwick\n\nThe lease ends in May.\n\nWitnessed by Odo Prell.\n\nCorvane Holdings",
        ),
        ("symbol-font.docx", "Levels of TNF-α rose.\tOdo Prell"),
        ("hidden.docx", "Signed by Ilse Marwick today."),
        ("deleted-paragraph-mark.docx", "Signed by Ilse Marwick today."),
        ("ruby.docx", "山田花子さんは大阪に住んでいます。"),
        ("superscript.docx", "She was given warfarin ¹² at night."),
        ("macro.docm", "Ilse Marwick signed."),
        ("strict.docx", "Ilse Marwick signed."),
    ],
)
def test_a_file_gives_what_word_shows(name, text):
    assert read_documents(CASES / name)[0].text == text


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (run("5 ") + run("m", SYMBOL) + run("g"), "5 µg"),
        (run("5 ") + run("\uf06d", SYMBOL) + run("g"), "5 µg"),
        (run("5 ") + '<w:r><w:sym w:font="Symbol" w:char="006D"/></w:r>' + run("g"), "5 µg"),
        (run("³ 5 µ", SYMBOL), "≥ 5 µ"),
        ('<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" smoker"), "☑ smoker"),
        ('<w:r><w:sym w:font="Arial" w:char="03B2"/></w:r>', "β"),
        (run("TGF-") + field(r'SYMBOL 98 \f "Symbol" \s 12'), "TGF-β"),
        (run("Marwick") + run("1", RAISED) + run(",2", RAISED), "Marwick ¹,²"),
        (run("4 m") + run("2", RAISED), "4 m²"),
        (run("shown", '<w:vanish w:val="0"/><w:webHidden/>'), "shown"),
        (f"<w:del>{run('Odo')}</w:del><w:ins>{run('Ilse')}</w:ins>", "Ilse"),
        (f"<w:moveFrom>{run('Odo')}</w:moveFrom><w:moveTo>{run('Ilse')}</w:moveTo>", "Ilse"),
        (f"<w:sdt><w:sdtPr/><w:sdtContent>{run('Ilse')}</w:sdtContent></w:sdt>", "Ilse"),
        (field("MERGEFIELD name", "Ilse"), "Ilse"),
        (field(field("MERGEFIELD sex", "F"), "Ms"), "Ms"),
        (run("gout") + field('XE "gout"'), "gout"),
        (field(r"EQ \* jc2 \o\ad(\s\up 9(やまだ),山田)"), "山田"),
        (field("FORMTEXT", "Ilse", "<w:textInput/>"), "Ilse"),
        (field("FORMCHECKBOX", form="<w:checkBox><w:checked/></w:checkBox>") + run("Yes"), "☒ Yes"),
        (
            field(
                "FORMDROPDOWN",
                form='<w:ddList><w:result w:val="1"/><w:listEntry w:val="Oslo"/>'
                '<w:listEntry w:val="Bergen"/></w:ddList>',
            ),
            "Bergen",
        ),
        (
            "<m:oMath><m:f><m:num><m:r><m:t>a+b</m:t></m:r></m:num><m:den><m:sSup><m:e><m:r><m:t>h</m:t></m:r>"
            "</m:e><m:sup><m:r><m:t>2</m:t></m:r></m:sup></m:sSup></m:den></m:f></m:oMath>",
            "(a+b)/h²",
        ),
        (
            '<w:r><mc:AlternateContent><mc:Choice Requires="v"><v:symEx/></mc:Choice>'
            "<mc:Fallback><w:t>😀</w:t></mc:Fallback></mc:AlternateContent></w:r>",
            "😀",
        ),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_paragraph_gives_what_word_shows(read, content, text):
    assert read(paragraph(content)) == text


def test_styles_hide_text_and_change_its_font(read):
    styles = style("Secret", HIDDEN) + style("Hint", based_on="Secret") + style("Greek", SYMBOL, "Greek")
    body = [
        paragraph("Ilse ", run("[surname]", '<w:rStyle w:val="Hint"/>'), "Marwick"),
        paragraph("Fill this in.", properties='<w:pStyle w:val="Hint"/>'),
        paragraph("Dose:", run("TNF-", '<w:vanish w:val="false"/>'), properties='<w:pStyle w:val="Hint"/>'),
        paragraph(run("a", '<w:rStyle w:val="Greek"/>')),
    ]
    assert read("".join(body), styles=styles) == "Ilse Marwick\n\nTNF-α"


def test_a_table_gives_no_deleted_or_covered_cell(read):
    deleted_mark = "<w:rPr><w:del/></w:rPr>"
    rows = [
        cell(paragraph("Drug", properties=deleted_mark), '<w:vMerge w:val="restart"/>'),
        cell(paragraph("covered"), "<w:vMerge/>") + cell(paragraph("aspirin")),
        "<w:trPr><w:del/></w:trPr>" + cell(paragraph("warfarin")),
    ]
    assert read(f"<w:tbl><w:tr>{'</w:tr><w:tr>'.join(rows)}</w:tr></w:tbl>") == "Drug\n\naspirin"


def test_a_text_box_is_read_once_after_its_paragraph(read):
    def box(text, style=""):
        content = f"<w:txbxContent>{paragraph(text)}</w:txbxContent>"
        return f'<w:pict><v:shape style="{style}">{content}</v:shape></w:pict>'

    both = f"<mc:Choice>{box('Corvane')}</mc:Choice><mc:Fallback>{box('Corvane')}</mc:Fallback>"
    boxes = f"<w:r><mc:AlternateContent>{both}</mc:AlternateContent>{box('No', 'visibility:hidden')}</w:r>"
    diagram = '<w:r><w:drawing><a:relIds r:dm="diagramData"/></w:drawing></w:r>'
    body = paragraph("Ilse ", boxes, "Marwick", diagram)
    text = read(body, diagramData="<a:p><a:r><a:t>Odo Prell</a:t></a:r></a:p>")
    assert text == "Ilse Marwick\n\nCorvane\n\nOdo Prell"


def test_only_notes_whose_marks_are_shown_are_read(read):
    marks = (
        '<w:del><w:r><w:endnoteReference w:id="1"/></w:r></w:del><w:r><w:endnoteReference w:id="2"/></w:r>'
    )
    notes = "".join(f'<w:endnote w:id="{i}">{paragraph(f" Note {i}")}</w:endnote>' for i in (1, 2, 3))
    assert read(paragraph("Lease", marks), endnotes=notes) == "Lease\n\nNote 2"


def test_only_headers_that_a_page_shows_are_read(tmp_path):
    file = docx.Document()
    file.add_paragraph("Body")
    section = file.sections[0]
    section.header.paragraphs[0].text = "Every page"
    section.first_page_header.paragraphs[0].text = "First page"
    section.even_page_footer.paragraphs[0].text = "Even page"
    file.add_section()
    file.save(path := tmp_path / "letter.docx")
    assert read_documents(path)[0].text == "Every page\n\nBody"
    file.sections[1].different_first_page_header_footer = True
    file.settings.odd_and_even_pages_header_footer = True
    file.save(path)
    assert read_documents(path)[0].text == "Every page\n\nFirst page\n\nBody\n\nEven page"


def test_clauses_have_their_numbers(read):
    def item(text, depth, list_id=1, mark=""):
        place = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
        return paragraph(text, properties=f"{place}<w:rPr>{mark}</w:rPr>")

    formats = [("upperRoman", "%1."), ("lowerLetter", "%1(%2)"), ("bullet", "\uf0b7")]
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{format}"/>'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
        for depth, (format, pattern) in enumerate(formats)
    )
    numbering = f"""<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
        <w:num w:numId="2"><w:abstractNumId w:val="0"/>
        <w:lvlOverride w:ilvl="0"><w:startOverride w:val="49"/></w:lvlOverride></w:num>"""
    body = [item("Rent", 0), item("Due", 1), item("", 1, mark="<w:del/>"), item("Late", 1), item("Fee", 2)]
    body += [item("Term", 0), item("End", 1), item("Annex", 0, 2), item("Plan", 0, 2), item("Plain", 0, 0)]
    expected = "I. Rent|I(a) Due|I(b) Late|Fee|II. Term|II(a) End|XLIX. Annex|L. Plan|Plain"
    assert read("".join(body), numbering=numbering).split("\n\n") == expected.split("|")


def test_a_style_numbers_its_paragraphs(tmp_path):
    file = docx.Document()
    for text, name in [("Rent", "List Number"), ("Fee", "List Bullet"), ("Term", "List Number")]:
        file.add_paragraph(text, name)
    file.save(tmp_path / "lease.docx")
    assert read_documents(tmp_path / "lease.docx")[0].text == "1. Rent\n\nFee\n\n2. Term"


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ('<w:sym w:font="Ornaments" w:char="F041"/>', "1 signs of a symbol font"),
        ("<w:drawing><a:chart/></w:drawing>", "1 charts"),
        ("<w:drawing><a:pic/></w:drawing>", "1 pictures"),
        ('<w:commentReference w:id="1"/>', "1 comments"),
        ('<w:footnoteReference w:id="1"/>', "1 footnotes are missing"),
        ('<w:fldChar w:fldCharType="begin"/>', "1 fields never end"),
    ],
)
def test_what_is_left_out_is_named(read, caplog, content, note):
    assert read(paragraph("Lease", f"<w:r>{content}</w:r>")).startswith("Lease")
    assert f"letter.docx: {note}" in caplog.text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<w:p>", "cannot be read as a Word file"),
        (paragraph(run("Secret", HIDDEN)), "has no text"),
        ('<w:altChunk r:id="page"/>', "Open the file in Word, and save it again"),
    ],
)
def test_a_file_that_gives_no_text_says_why(read, body, cause):
    with pytest.raises(DataError, match=f"letter.docx.*{cause}"):
        read(body)


def test_a_scan_under_a_header_is_not_taken_for_a_whole_document(read, caplog):
    body = paragraph("<w:r><w:pict><v:imagedata/></w:pict></w:r>")
    section = '<w:sectPr><w:headerReference w:type="default" r:id="header1"/></w:sectPr>'
    assert read(body + section, header1=paragraph("Corvane")) == "Corvane"
    assert "run OCR" in caplog.text
