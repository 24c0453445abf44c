"""Joins the sentences that run from one column or page into the next."""

import re
from collections import Counter
from dataclasses import dataclass, field

from wiser_ext.documents.readers.pdf_text.paragraphs import Paragraph, have_same_size
from wiser_ext.documents.readers.pdf_text.prose import (
    count_words,
    ends_sentence,
    joined,
    starts_in_lower_case,
    starts_item,
)

_MARGIN = 0.14  # The share of a page's height, at its top and at its bottom, where running heads stand.
_PAGE_NUMBER = re.compile(r"\W*(?:\w+\.? )?(?:\d+|[ivxlc]+)(?: ?(?:/|\w+) ?\d+)?\W*")
# In doubt more is carried over, so a full stop after a name or a short form is passed.
_SENTENCE_END = re.compile(
    r"(?:(?<=[^\W\dA-ZÀ-Þ]{4})|(?<=\d{3})|(?<=\)))[.!?؟।][)\"”’»]*(?= [^\Wa-zß-ÿ\d])|[。！？][」』]*|(?<!-)(?=\n)"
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
        cut = _cut_paragraph(previous, region[0])
        if cut:
            cut.text = joined(cut.text, region[0].text)
            cut.fills_last_line = region[0].fills_last_line
            cut.bottom = region[0].bottom
            paragraphs += region[1:]
            previous = [cut, *region[1:]]
        else:
            paragraphs += region
            previous = region
    return paragraphs


def join_pages(pages: list[PageText]) -> None:
    """Moves the end of a sentence that runs over a page break to the page where the sentence starts."""
    repeats = Counter(key for page in pages for key in {_head_key(page, part) for part in page.paragraphs})
    previous: list[Paragraph] = []
    for page in pages:
        body = [paragraph for paragraph in page.paragraphs if not _is_running_head(page, paragraph, repeats)]
        # A head that no other page repeats is told by the sentence that goes on below it.
        while len(body) > 1 and _may_be_head(page, body[0]) and starts_in_lower_case(body[1].text):
            body.pop(0)
        cut = _cut_paragraph(previous, body[0]) if body else None
        if cut:
            first = body[0]
            end = _SENTENCE_END.search(first.text)
            length = end.end() if end else len(first.text)
            cut.text = joined(cut.text, first.text[:length])
            cut.fills_last_line = first.fills_last_line
            first.text = first.text[length:].lstrip()
            if not first.text:
                body[0] = cut
        while len(body) > 1 and body[-1] is not cut and _may_be_foot(page, body[-1], body[-2]):
            body.pop()
        previous = body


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


def _may_be_head(page: PageText, paragraph: Paragraph) -> bool:
    return page.is_in_margin(paragraph) and not (paragraph.text[0].islower() or ends_sentence(paragraph.text))


def _may_be_foot(page: PageText, paragraph: Paragraph, above: Paragraph) -> bool:
    is_apart = paragraph.top - above.bottom > 3 * above.size and paragraph.top == paragraph.bottom
    return page.is_in_margin(paragraph) and is_apart and not ends_sentence(above.text) and not above.is_row


def _cut_paragraph(earlier: list[Paragraph], following: Paragraph) -> Paragraph | None:
    """Returns the paragraph whose last sentence goes on in `following`. Footnotes may lie between them."""
    candidates = [paragraph for paragraph in earlier if paragraph.size > 0.93 * following.size]
    if not candidates:
        return None
    last = candidates[-1]
    if last.is_row or following.is_row or not have_same_size(last.size, following.size):
        return None
    if ends_sentence(last.text) or starts_item(following.text):
        return None
    if following.text[0].islower():
        return last if count_words(last.text) > 2 else None
    is_sentence = ends_sentence(following.text) or following.bottom != following.top
    return last if last.fills_last_line and is_sentence else None
