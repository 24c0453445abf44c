"""Joins the sentences that run from one column or page into the next."""

import re
from collections import Counter
from dataclasses import dataclass, field

from wiser_ext.documents.readers.pdf_text.paragraphs import Paragraph, have_same_size
from wiser_ext.documents.readers.pdf_text.prose import (
    count_words,
    ends_sentence,
    joined,
    starts_item,
)

_MARGIN = 0.14  # The share of a page's height, at its top and at its bottom, where running heads stand.
_PAGE_NUMBER = re.compile(r"\W*(?:\w+\.? )?(?:\d+|[ivxlc]+)(?: ?(?:/|\w+) ?\d+)?\W*")
_CAPTION = re.compile(
    r"(?i)(?:tab|fig|abb)[a-z]*\.? ?(?:\d+(?:\.\d+)?|[IVX]+)(?:[:.–—]| [|–—]| (?-i:[A-Z])|\n|\Z)"
)
# In doubt more is carried over, so a full stop after a name or a short form is passed.
_SENTENCE_END = re.compile(
    r"""
    (?: (?<=[^\W\dA-ZÀ-Þ]{4}) | (?<=\d{3}) | (?<=\)) ) [.!?؟।] [)"”’»]*
    (?: [ ][⁰¹²³⁴-⁹⁻,]+ )?  # A note's mark
    (?= [ ][^\W\da-zß-ÿ⁰¹²³⁴-⁹] )  # A capital
    | [。！？][」』]*
    | (?<!-)(?=\n)
    """,
    re.VERBOSE,
)


@dataclass
class PageText:
    """The paragraphs of a page in reading order."""

    paragraphs: list[Paragraph] = field(default_factory=list)
    top: float = 0
    bottom: float = 0
    sideways: list[Paragraph] = field(default_factory=list)  # Those at another angle than most of the page.

    @property
    def text(self) -> str:
        text = ""
        follows_row = False
        for paragraph in self.paragraphs + self.sideways:
            if paragraph.text:
                text += ("\n" if follows_row and paragraph.is_row else "\n\n") + paragraph.text
                follows_row = paragraph.is_row
        return text.strip()

    def is_in_margin(self, paragraph: Paragraph, share: float = _MARGIN) -> bool:
        margin = share * (self.bottom - self.top)
        return paragraph.bottom < self.top + margin or paragraph.top > self.bottom - margin


def join_columns(regions: list[list[Paragraph]]) -> list[Paragraph]:
    paragraphs: list[Paragraph] = []
    previous: list[Paragraph] = []
    for region in regions:
        cut, rest = _cut_sentence(previous, region) or (None, None)
        if cut and rest:
            cut.text = joined(cut.text, rest.text)
            cut.fills_last_line = rest.fills_last_line
            cut.bottom = rest.bottom
        paragraphs += [paragraph for paragraph in region if paragraph is not rest]
        if _running_text(region):
            previous = [cut if cut and paragraph is rest else paragraph for paragraph in region]
    return paragraphs


def join_pages(pages: list[PageText]) -> None:
    """Moves the end of a sentence that runs over a page break to the page where the sentence starts."""
    repeats = Counter(key for page in pages for key in {_head_key(page, part) for part in page.paragraphs})
    previous: list[Paragraph] = []
    for page in pages:
        body = _body(page, repeats)
        if pair := _cut_sentence(previous, body):
            cut, rest = pair
            end = _SENTENCE_END.search(rest.text)
            length = end.end() if end else len(rest.text)
            cut.text = joined(cut.text, rest.text[:length])
            cut.fills_last_line = rest.fills_last_line
            rest.text = rest.text[length:].lstrip()
            body = [paragraph if paragraph.text else cut for paragraph in body]
        previous = body


def _body(page: PageText, repeats: Counter[tuple[str, int] | None]) -> list[Paragraph]:
    """Returns a page's paragraphs without its running heads and its number."""
    body = [paragraph for paragraph in page.paragraphs if not _is_running_head(page, paragraph, repeats)]
    while len(body) > 1 and _may_be_head(page, body[0], body[1]):
        body.pop(0)
    while len(body) > 1 and _may_be_foot(page, body[-1], body[-2]):
        body.pop()
    return body


def _head_key(page: PageText, paragraph: Paragraph) -> tuple[str, int] | None:
    if not page.is_in_margin(paragraph):
        return None
    return re.sub(r"\d+", "", paragraph.text), round((paragraph.top - page.top) / 20)


def _is_running_head(page: PageText, paragraph: Paragraph, repeats: Counter[tuple[str, int] | None]) -> bool:
    key = _head_key(page, paragraph)
    is_page_number = len(paragraph.text) < 20 and _PAGE_NUMBER.fullmatch(paragraph.text)
    if is_page_number and (key or paragraph is page.paragraphs[-1]):
        return True
    return key is not None and repeats[key] > 1 and not _is_plainly_body(paragraph)


def _is_plainly_body(paragraph: Paragraph) -> bool:
    return paragraph.text[0].islower() and count_words(paragraph.text) > 3 and not paragraph.is_row


def _may_be_head(page: PageText, paragraph: Paragraph, below: Paragraph) -> bool:
    """A head that no other page repeats stands apart, or above a sentence that goes on."""
    if not page.is_in_margin(paragraph) or paragraph.text[0].islower() or ends_sentence(paragraph.text):
        return False
    is_apart = below.top - paragraph.bottom > 3 * below.size and paragraph.top == paragraph.bottom
    return below.text[0].islower() or (is_apart and paragraph.size < 1.1 * below.size)


def _may_be_foot(page: PageText, paragraph: Paragraph, above: Paragraph) -> bool:
    is_apart = paragraph.top - above.bottom > 3 * above.size and paragraph.top == paragraph.bottom
    return page.is_in_margin(paragraph) and is_apart and not ends_sentence(above.text) and not above.is_row


def _running_text(paragraphs: list[Paragraph]) -> list[Paragraph]:
    """Leaves out tables and captions, which may float into the middle of a sentence."""
    return [paragraph for paragraph in paragraphs if not (paragraph.is_row or _CAPTION.match(paragraph.text))]


def _cut_sentence(before: list[Paragraph], after: list[Paragraph]) -> tuple[Paragraph, Paragraph] | None:
    """Returns the two paragraphs that hold the halves of a sentence, if the break between these cuts one."""
    before = _running_text(before)
    after = _running_text(after)
    if not before or not after:
        return None
    # Footnotes and a figure's labels are set smaller than the text. They may be longer, but on one side only.
    size = max(max(side, key=lambda paragraph: len(paragraph.text)).size for side in (before, after))
    cut = next((paragraph for paragraph in reversed(before) if paragraph.size > 0.93 * size), None)
    rest = next((paragraph for paragraph in after if paragraph.size > 0.93 * size), None)
    if not cut or not rest or not have_same_size(cut.size, rest.size):
        return None
    if ends_sentence(cut.text) or starts_item(rest.text):
        return None
    if rest.text[0].islower():
        goes_on = count_words(cut.text) > 2
    else:
        goes_on = cut.fills_last_line and (ends_sentence(rest.text) or rest.bottom != rest.top)
    return (cut, rest) if goes_on else None
