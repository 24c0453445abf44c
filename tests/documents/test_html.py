"""A web page gives the text that a browser shows."""

from pathlib import Path

import pytest

from wiser_ext import DictionaryMatcher, apply_rules, read_documents
from wiser_ext.core.errors import DataError

CASES = Path(__file__).parent / "cases" / "html"
# Each shows the words "Ilse Marwick" and nothing else.
PAGES = [
    "Ilse <b hidden>x</b>Marwick",
    "Ilse <b style='DISPLAY : None !important; display: inline'>x</b>Marwick",
    "Ilse <b hidden style='display:inline'>Marwick</b>",
    "Ilse <b style='visibility:hidden'>x <i style='visibility:visible'>Marwick</i></b>",
    "Ilse <b style='/* display:none */ content:\"display:none\"'>Marwick</b>",
    "<style>.a, #b > i { display: none }</style>Ilse <b class=a>x</b><b id=b>Marwick<i>x</i></b>",
    "<style>#b { display: inline } .a { display: none }</style>Ilse <b id=b class=a>Marwick</b>",
    "<style>.a { display: none !important }</style>Ilse Marwick<b class=a style='display:inline'>x</b>",
    "<style><!-- .a { display: none } --></style>Ilse Marwick<b class=a>x</b>",
    "<style>@media print { b { display: none } }</style>Ilse <b>Marwick</b>",
    "<style media=print>b { display: none }</style>Ilse <b>Marwick</b>",
    "<style>@media (max-width: 600px) { b { display: none } }</style>Ilse <b>Marwick</b>",
    "<style>@media screen and (min-width: 40em) { b { display: none } }</style>Ilse Marwick<b>x</b>",
    "<style>b::before, b:hover { display: none }</style>Ilse <b>Marwick</b>",
    "<style>b:unknown { display: none }</style>Ilse <b>Marwick</b>",
    "<style>.md\\:hidden { display: none }</style>Ilse Marwick<b class=md:hidden>x</b>",
    "<style>b { display: block }</style><b>Ilse</b><b>Marwick</b>",
    "<style>div { display: inline }</style>Ilse Mar<div>wick</div>",
    "<div style='display:flex'><a>Ilse</a><a>Marwick</a></div>",
    "<dialog>x</dialog><dialog open>Ilse</dialog><template>x</template><video>x</video>Marwick",
    "<head><noscript><img src=a></noscript><title>x</title></head>Ilse<!-- x --> Marwick",
    "<table>Ilse<tr><td>Marwick</table>",
    "<svg><title>x</title><text>Ilse</text><text>Marwick</text></svg>",
    "Ilse <ruby>Marwick<rp>(</rp><rt hidden>x</rt></ruby>",
    "Ilse<br>Mar<wbr>wick<span class style></span>",
]


@pytest.fixture
def read(write):
    return lambda page, name="page.html": read_documents(write(name, page))[0].text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hidden.html", "By Ilse Marwick today.|Odo Prell|Director|Bergen|Oslo|Corvane|Name"),
        ("superscript.html", "She was given warfarin ¹² at night."),
        ("no-body-tag.html", "Drugs|She takes warfarin.|The end."),
        ("after-the-end.html", "Hello.|Ilse Marwick signed."),
        ("form-feed.html", "Page one|Ilse Marwick signed."),
        ("meta-charset.html", "Łukasz Żółć, Śląsk"),
    ],
)
def test_a_file_gives_what_a_browser_shows(name, text):
    assert read_documents(CASES / name)[0].text.split("\n\n") == text.split("|")


@pytest.mark.parametrize("page", PAGES)
def test_only_what_is_shown_is_read(read, page):
    assert read(page).split() == ["Ilse", "Marwick"]


def test_a_browser_shows_the_same(chromium):
    tab = chromium.new_page()
    for page in PAGES:
        tab.set_content(page)
        assert tab.inner_text("body").split() == ["Ilse", "Marwick"], page


@pytest.mark.parametrize(
    "style",
    [
        "position:absolute; clip:rect(0, 0, 0, 0)",
        "position:absolute; left:-9999px",
        "max-height:0; overflow:hidden",
        "font-size:0",
        "opacity:0",
    ],
)
def test_text_that_is_put_out_of_sight_is_not_read(read, style):
    assert read(f"<div style='{style}'>Skip <b>this</b></div>Ilse Marwick") == "Ilse Marwick"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<div style='font-size:0'><p style='font:12px Arial'>Ilse</div>", "Ilse"),
        ("<style>body { display: none } p { opacity: 0 }</style><p>Ilse", "Ilse"),
        ("<del>Odo</del><ins>Ilse</ins>", "Ilse"),
        ("<ruby>山田<rt>やまだ</rt></ruby>花子", "山田花子"),
        ("Name:<input value='Ilse'><input type=hidden value=x><input type=password value=x>", "Name: Ilse"),
        ("<input type=checkbox checked>Gout<input type=radio value=x>No<input value>", "☒ Gout ○ No"),
        ("<select><option>Oslo<option selected>Bergen</select>", "Bergen"),
        ("<select><option>Oslo<option>Bergen</select>", "Oslo"),
        ("<textarea>Ilse\nMarwick</textarea>", "Ilse\nMarwick"),
        ("<pre><b>One\nTwo</b>\nThree</pre>", "One\nTwo\nThree"),
        ("<p style='white-space:pre-wrap'>One\nTwo", "One\nTwo"),
        ("5 <font face=Symbol>m</font>g TNF-<span style='font-family:Symbol'>a</span>", "5 µg TNF-α"),
        ("<math><msup><mi>x</mi><mn>2</mn></msup><annotation>x^2</annotation></math>", "x²"),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "1/2"),
        ("Marwick<span style='vertical-align:super'>3</span>", "Marwick ³"),
        ("<font>" * 3000 + "Ilse", "Ilse"),
    ],
    ids=lambda value: value[:30],
)
def test_forms_lines_and_signs_are_read(read, page, text):
    assert read(page) == text


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("warfarin<sup>1</sup><sup>,</sup><sup>3–5</sup>.", "warfarin ¹,³⁻⁵."),
        ("Marwick<sup>a,b</sup>, Li<sup>2</sup>, Prell<sup>[4]</sup>", "Marwick a,b, Li ², Prell [4]"),
        ("<sup>1</sup>Corvane", "¹ Corvane"),
        ("IL-6<sup>12</sup> in 2019<sup>3</sup>", "IL-6 ¹² in 2019 ³"),
        ("hepatitis B<sup>2</sup>", "hepatitis B ²"),
        ("75 mg/m<sup>2</sup>, 3 cm<sup>3</sup>, mol L<sup>−1</sup>", "75 mg/m², 3 cm³, mol L⁻¹"),
        ("10<sup>6</sup>, 5x10<sup>9</sup>/L, 2<sup>n</sup>", "10⁶, 5x10⁹/L, 2ⁿ"),
        ("1<sup>st</sup>, XIX<sup>e</sup>, M<sup>me</sup>", "1st, XIXe, Mme"),
        ("CO<sub>2</sub>, HbA<sub>1c</sub>, 101<sub>2</sub>", "CO2, HbA1c, 101₂"),
        ("Ca<sup>2+</sup>, CD4<sup>+</sup>, SO<sub>4</sub><sup>2-</sup>", "Ca2+, CD4+, SO4²⁻"),
        ("<sup>18</sup>F-FDG, <sup>99m</sup>Tc", "18F-FDG, 99mTc"),
    ],
)
def test_raised_text_keeps_its_meaning(read, page, text):
    assert read(page) == text


def test_terms_match_beside_raised_text(write):
    page = "Ilse Marwick<sup>1,2</sup> gave warfarin<sup>12</sup>, Coumadin<sup>®</sup> and CO<sub>2</sub>."
    terms = ["Ilse Marwick", "warfarin", "Coumadin", "CO2"]
    documents = read_documents(write("page.html", page))
    (document,) = apply_rules([DictionaryMatcher("terms", terms, i_label="Term")], documents)
    assert [document.text_of(span) for span in document.tag_votes["terms"]] == terms


@pytest.mark.parametrize(
    ("label", "encoding", "text"),
    [
        ("iso-8859-15", "iso-8859-15", "5 €"),
        ("koi8-r", "koi8-r", "Иван"),
        ("shift_jis", "cp932", "髙橋"),
        ("iso-8859-1", "cp1252", "“Köln”"),
        ("iso-8859-1", "utf-8", "Köln"),  # An editor saved it again, and left the declaration.
        ("iso-8859-1", "utf-16", "Köln"),
    ],
)
@pytest.mark.parametrize("padding", [0, 300_000])
def test_a_declared_encoding_is_used(read, label, encoding, text, padding):
    head = f'<meta http-equiv="Content-Type" content="text/html; charset={label}"><!--{" " * padding}-->'
    assert read(f"{head}<p>{text}".encode(encoding)) == text


def test_xhtml_may_close_any_tag_at_once(read):
    page = "<html><head><title/><script src='a.js'/></head><body><p><![CDATA[A < B]]><br/>C</p></body></html>"
    assert read(page, "page.xhtml") == "A < B\nC"


def test_a_sheet_that_was_saved_with_the_page_hides_text(read, write, caplog):
    write("My page_files/site.css", ".hint { display: none }")
    assert (
        read("<link rel=stylesheet href='./My%20page_files/site.css?v=2'>Ilse<b class=hint>x</b>") == "Ilse"
    )
    assert "style sheets" not in caplog.text


def test_what_is_left_out_is_named(read, write, caplog):
    assert read("<link rel=stylesheet href=lost.css>Ilse<iframe src=a.html>x</iframe>") == "Ilse"
    assert "page.html: 1 style sheets were not saved" in caplog.text
    assert "page.html: 1 frames" in caplog.text
    assert read_documents(write("app.html", "<div id=app></div><script>start()</script>")) == []
    assert "app.html: 1 page shows no text" in caplog.text


def test_a_web_archive_is_not_taken_for_prose(read):
    with pytest.raises(DataError, match=r"page\.mhtml.*save it as HTML"):
        read("MIME-Version: 1.0\nContent-Type: multipart/related\n\n<p>K=C3=B6ln", "page.mhtml")


def test_a_sheet_that_nests_without_end_is_refused(read):
    with pytest.raises(DataError, match="nests too deep"):
        read("<style>" + "@media screen {" * 2000 + "b { display: none }</style>Ilse")
