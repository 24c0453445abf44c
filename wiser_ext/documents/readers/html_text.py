"""Walks through a parsed page, and gathers the text that a browser shows."""

import re
from collections import Counter
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from wiser_ext.documents.readers.html_styles import Style, is_out_of_sight, pixels
from wiser_ext.documents.readers.raised_text import END, LOWERED, RAISED, flatten
from wiser_ext.documents.readers.symbol_fonts import as_drawn, symbol_font

# The page's own line ends are mere spaces, so ours are other characters until the end.
_BLOCK_END = "\u2029"
_LINE_END = "\u2028"
_SPACES = re.compile(r"  +")

_NEVER_SHOWN = frozenset(
    """head title script style template noscript noembed noframes rt rp datalist del video audio canvas
    desc defs metadata symbol annotation annotation-xml mphantom""".split()
)
_REPLACED = frozenset(["input", "select", "iframe", "frame", "object", "embed"])
_PREFORMATTED = ("pre", "textarea", "listing", "plaintext", "xmp")
_BLOCKS = """address article aside blockquote caption center dd details dialog dir div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p search
    section summary table td text th tr ul""".split()
_GAPS = dict.fromkeys([*_BLOCKS, *_PREFORMATTED, "button", "select"], _BLOCK_END) | {"input": " "}
_BLOCK_DISPLAYS = ("block", "flex", "grid", "list-item", "table", "flow-root", "-webkit-box")
_HEIGHT_MARKS = {"sup": RAISED, "super": RAISED, "sub": LOWERED}
_UNSEEN_INPUTS = ("hidden", "password", "file", "image", "range", "color")
_TICKS = {"checkbox": "☐☒", "radio": "○◉"}


class _Inherited(NamedTuple):
    """What an element hands down to the text and the elements in it."""

    is_invisible: bool = False
    has_no_size: bool = False
    keeps_lines: bool = False
    symbol_font: str | None = None
    height_mark: str = ""
    separates_children: bool = False


class _Layout(NamedTuple):
    """How an element is shown."""

    before: str
    after: str
    inherited: _Inherited


_PLAIN = _Inherited()
_NO_STYLE: Style = {}


def shown_text(page: LexborHTMLParser, styles: dict[int, Style], notes: Counter[str]) -> str:
    """Returns the text with a blank line between blocks."""
    _add_styles_of_attributes(page, styles)
    _add_fraction_bars(page)
    for _ in page.css("template[shadowrootmode]"):
        notes["web components keep their text in a shadow root, which is left out."] += 1
    # Nearly all elements of a page are laid out like an earlier one.
    layouts: dict[tuple[str, int, _Inherited], _Layout | None] = {}
    pieces = []
    # A loop and not recursion, since unclosed tags can nest thousands deep.
    open_elements: list[tuple[LexborNode, str, _Inherited]] = []
    inherited = _PLAIN
    node = page.root
    while node is not None or open_elements:
        if node is None:
            node, after, inherited = open_elements.pop()
            pieces.append(after)
        elif (text := node.text_content) is not None:
            pieces.append(text if inherited is _PLAIN else _as_shown(text, inherited, notes))
        elif tag := node.tag:
            style = styles.get(node.mem_id, _NO_STYLE)
            key = (tag, id(style), inherited)
            try:
                layout = layouts[key]
            except KeyError:
                layout = layouts[key] = _layout(tag, style, inherited)
            if layout is not None and tag in _REPLACED:
                value = _as_shown(_replacement(node, notes), layout.inherited, notes)
                pieces.append(layout.before + value + layout.after)
            elif layout is not None:
                pieces.append(layout.before)
                open_elements.append((node, layout.after, inherited))
                inherited = layout.inherited
                node = node.first_child
                continue
        node = node.next
    return _tidied("".join(pieces))


def _add_styles_of_attributes(page: LexborHTMLParser, styles: dict[int, Style]) -> None:
    """Adds what a browser's own style sheet says. The page's styles overrule it."""
    defaults = {
        "[hidden]:not([hidden=until-found i]), dialog:not([open]), [popover], svg [display=none]": {
            "display": "none"
        },
        "font[face=symbol i]": {"font-family": "symbol"},
        "font[face=wingdings i]": {"font-family": "wingdings"},
        "msup > :last-child, msubsup > :last-child": {"vertical-align": "super"},
    }
    for selector, default in defaults.items():
        for element in page.css(selector):
            style = styles.get(element.mem_id)
            styles[element.mem_id] = default | style if style else default


def _add_fraction_bars(page: LexborHTMLParser) -> None:
    for fraction in page.tags("mfrac"):
        for denominator in list(fraction.iter())[1:]:
            denominator.insert_before("/")


def _layout(tag: str, style: Style, outer: _Inherited) -> _Layout | None:
    """Returns None for an element that is not shown at all."""
    if tag in ("html", "body"):
        # A page that hides all of itself does so only until its scripts have run.
        style = {name: value for name, value in style.items() if name == "white-space"}
    elif tag in _NEVER_SHOWN or is_out_of_sight(style):
        return None
    inherited = _inherited(tag, style, outer)
    if tag == "br":
        return _Layout(_LINE_END, "", inherited)
    if tag == "q" and not inherited.is_invisible:
        return _Layout("“", "”", inherited)
    return _Layout(gap := _gap(tag, style, outer), gap, inherited)


def _gap(tag: str, style: Style, outer: _Inherited) -> str:
    display = style.get("display", "")
    if display.startswith(_BLOCK_DISPLAYS):
        return _BLOCK_END
    # A floating first letter is still a part of its word.
    if outer.separates_children or style.get("float") == "right":
        return _GAPS.get(tag, " ")
    if display == "inline" and tag in ("div", "p"):
        return ""
    return _GAPS.get(tag, "")


def _inherited(tag: str, style: Style, outer: _Inherited) -> _Inherited:
    is_invisible = outer.is_invisible
    if style.get("visibility") in ("visible", "hidden", "collapse"):
        is_invisible = style["visibility"] != "visible"
    has_no_size = outer.has_no_size
    if size := style.get("font-size"):
        is_relative = size == "inherit" or (size.endswith(("em", "%")) and not size.endswith("rem"))
        has_no_size = pixels(size) == 0 or (has_no_size and is_relative)
    keeps_lines = outer.keeps_lines or tag in _PREFORMATTED
    if "white-space" in style:
        keeps_lines = style["white-space"].startswith(("pre", "break-spaces"))
    font = outer.symbol_font
    if "font-family" in style:
        font = symbol_font(style["font-family"].partition(",")[0].strip("\"' "))
    height_mark = _HEIGHT_MARKS.get(style.get("vertical-align", "")) or _HEIGHT_MARKS.get(tag)
    inherited = _Inherited(
        is_invisible,
        has_no_size,
        keeps_lines,
        font,
        height_mark or outer.height_mark,
        separates_children=style.get("display", "").endswith(("flex", "grid")),
    )
    return _PLAIN if inherited == _PLAIN else inherited


def _as_shown(text: str, inherited: _Inherited, notes: Counter[str]) -> str:
    if inherited.is_invisible or inherited.has_no_size:
        return " " if inherited.is_invisible or text.isspace() else ""  # Invisible text still takes room.
    if inherited.symbol_font:
        text = as_drawn(text, inherited.symbol_font, notes)
    if inherited.keeps_lines:
        text = text.replace("\n", _LINE_END).replace("\f", _LINE_END)
    return inherited.height_mark + text + END if inherited.height_mark else text


def _replacement(element: LexborNode, notes: Counter[str]) -> str:
    """Returns what stands in the place of an element whose children are not shown as they are."""
    if element.tag == "select":
        return _chosen_options(element)
    if element.tag != "input":
        notes["frames or embedded files are left out. Save each as a file of its own."] += 1
        return ""
    kind = element.attrs.sget("type").lower()
    if kind in _TICKS:
        return _TICKS[kind]["checked" in element.attrs]
    return "" if kind in _UNSEEN_INPUTS else element.attrs.sget("value")


def _chosen_options(menu: LexborNode) -> str:
    options = menu.css("option")
    chosen = [option for option in options if "selected" in option.attrs]
    if "multiple" in menu.attrs or menu.attrs.sget("size") not in ("", "0", "1"):
        shown = options
    else:
        shown = chosen[-1:] or [option for option in options if "disabled" not in option.attrs][:1]
    return _BLOCK_END.join(option.attrs.sget("label") or option.text() for option in shown)


def _tidied(text: str) -> str:
    for space in "\t\n\r\f":
        text = text.replace(space, " ")
    blocks = []
    for block in filter(str.strip, text.split(_BLOCK_END)):
        block = flatten(block)
        if "  " in block:
            block = _SPACES.sub(" ", block)
        if _LINE_END in block:
            block = re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.strip, block.split(_LINE_END))))
        blocks.append(block.strip())
    return "\n\n".join(filter(None, blocks))
