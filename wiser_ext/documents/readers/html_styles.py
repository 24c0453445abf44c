"""What a page's CSS does to its text: it hides it, sets it on a line of its own, or raises it."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

import tinycss2
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from wiser_ext.documents.readers.source import Source

Style: TypeAlias = dict[str, str]  # The values of an element's properties, in lower case.
_Tokens: TypeAlias = list[Any]  # As tinycss2 gives them.

_PROPERTIES = frozenset(
    """display visibility opacity font font-size font-family vertical-align white-space float
    position left top clip clip-path text-indent overflow height max-height""".split()
)
# Parsing CSS is slow, and most inline styles only set colours, fonts and margins.
_MAY_MATTER = re.compile(
    r"display|visibility|opacity|font|vertical-align|white-space|float|position|text-indent|overflow",
    re.IGNORECASE,
)
_LENGTH = re.compile(r"(-?(?:\d+\.?\d*|\.\d+))([a-z%]*)")
_PIXELS_PER_UNIT = {"em": 16, "rem": 16, "pt": 4 / 3}
_SCREEN_WIDTH = 1280
_OFF_SCREEN = -999
_WIDTH_CONDITION = re.compile(r"\(\s*(min-|max-|)width\s*(?::|([<>])=?)\s*([\w.]+)\s*\)")
_EMPTY_CLIP = re.compile(r"rect\((?:\s*[01](?:px)?\s*,?){4}\)")


class _Declaration(NamedTuple):
    name: str
    value: str
    is_important: bool


class _Rule(NamedTuple):
    selector: str
    specificity: tuple[int, int, int]
    classes: frozenset[str]  # A page that lacks one of these cannot match.
    declarations: tuple[_Declaration, ...]


def styles_of(page: LexborHTMLParser, source: Source) -> dict[int, Style]:
    """Returns the style of each element that has one, by the element's `mem_id`."""
    declared: dict[int, tuple[_Declaration, ...]] = defaultdict(tuple)
    rules = [rule for sheet in _sheets(page, source) for rule in _rules_of(sheet)]
    classes = _classes_of(page) if rules else set()
    for rule in sorted(rules, key=lambda rule: rule.specificity):
        if not rule.classes <= classes:
            continue
        try:
            elements = page.css(rule.selector)
        except SelectolaxError:  # A browser too passes over a selector that it does not know.
            continue
        for element in elements:
            declared[element.mem_id] += rule.declarations
    for element in page.css("[style]"):
        if inline := _inline_declarations(element.attrs.sget("style")):
            declared[element.mem_id] += inline
    return {element_id: _in_force(declarations) for element_id, declarations in declared.items()}


def is_out_of_sight(style: Style) -> bool:
    """Tells whether the element is hidden with all that it holds, as text for screen readers is."""
    if style.get("display") == "none" or pixels(style.get("opacity")) == 0:
        return True
    heights = (pixels(style.get("height")), pixels(style.get("max-height")))
    if style.get("overflow") == "hidden" and 0 in heights:
        return True
    shifts = ["text-indent"]
    if style.get("position") in ("absolute", "fixed"):
        if _EMPTY_CLIP.match(style.get("clip", "")) or style.get("clip-path") in (
            "inset(50%)",
            "inset(100%)",
        ):
            return True
        shifts += ["left", "top"]
    return any((pixels(style.get(name)) or 0) <= _OFF_SCREEN for name in shifts)


def pixels(length: str | None) -> float | None:
    match = _LENGTH.fullmatch(length) if length else None
    return float(match[1]) * _PIXELS_PER_UNIT.get(match[2], 1) if match else None


def _sheets(page: LexborHTMLParser, source: Source) -> Iterator[str]:
    for element in page.css("style, link[rel~=stylesheet i]:not([rel~=alternate i], [disabled])"):
        if not _fits_screen(element.attrs.sget("media")):
            continue
        if element.tag == "style":
            yield element.text()
        elif (sheet := _saved_sheet(element.attrs.sget("href"), source)) is not None:
            yield sheet
        else:
            source.notes["style sheets were not saved with the page, so text that they hide is read."] += 1


def _saved_sheet(address: str, source: Source) -> str | None:
    """Reads a sheet that lies in or below the page's folder. Nothing is ever fetched."""
    name = unquote(re.split("[?#]", address)[0]).replace("\\", "/")
    if name.startswith("/") or ":" in name or ".." in name.split("/"):
        return None
    path = source.path.parent / name
    try:
        # Only the names of classes could be other than ASCII.
        return path.read_text("utf-8-sig", errors="replace") if path.is_file() else None
    except OSError:
        return None


def _classes_of(page: LexborHTMLParser) -> set[str]:
    attributes = {element.attrs.sget("class") for element in page.css("[class]")}
    return set(" ".join(attributes).lower().split())


@functools.lru_cache(maxsize=32)  # The pages of one site share their sheets.
def _rules_of(sheet: str) -> tuple[_Rule, ...]:
    if not _MAY_MATTER.search(sheet):
        return ()
    return tuple(_screen_rules(tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True)))


def _screen_rules(statements: _Tokens) -> Iterator[_Rule]:
    for statement in statements:
        if statement.type == "qualified-rule":
            # A sheet makes text transparent so that a script can fade it in.
            declarations = tuple(item for item in _declarations(statement.content) if item.name != "opacity")
            if declarations:
                yield from (_rule(tokens, declarations) for tokens in _selectors(statement.prelude))
        elif statement.type == "at-rule" and statement.content and _applies(statement):
            yield from _screen_rules(tinycss2.parse_rule_list(statement.content))


def _applies(at_rule: Any) -> bool:
    condition = tinycss2.serialize(at_rule.prelude).strip()
    if at_rule.lower_at_keyword == "media":
        return _fits_screen(condition)
    return at_rule.lower_at_keyword in ("layer", "supports") and not condition.startswith("not")


def _fits_screen(media: str) -> bool:
    """Tells whether a media query holds on a laptop's screen."""
    for query in media.lower().split(","):
        is_negated = query.split()[:1] == ["not"]
        conditions = re.split(r"\band\b", re.sub(r"^\s*(not|only)\b", "", query))
        if all(_holds(condition.strip()) for condition in conditions) != is_negated:
            return True
    return False


def _holds(condition: str) -> bool:
    if match := _WIDTH_CONDITION.fullmatch(condition):
        width = pixels(match[3]) or 0
        is_lower_bound = match[1] == "min-" or match[2] == ">"
        return width <= _SCREEN_WIDTH if is_lower_bound else width >= _SCREEN_WIDTH
    return condition in ("", "all", "screen")


def _selectors(tokens: _Tokens) -> list[_Tokens]:
    selectors: list[_Tokens] = [[]]
    for token in tokens:
        if token == ",":
            selectors.append([])
        else:
            selectors[-1].append(token)
    return selectors


def _rule(tokens: _Tokens, declarations: tuple[_Declaration, ...]) -> _Rule:
    ids = qualifiers = tags = 0
    classes = set()
    for previous, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "hash":
            ids += 1
        elif token.type == "ident" and previous == ".":
            qualifiers += 1
            classes.add(token.value.lower())
        elif token.type == "[] block" or (previous == ":" and getattr(token, "name", "") != "where"):
            qualifiers += 1
        elif token.type == "ident":
            tags += 1
    return _Rule(
        tinycss2.serialize(tokens).strip(), (ids, qualifiers, tags), frozenset(classes), declarations
    )


@functools.lru_cache(maxsize=4096)
def _inline_declarations(style: str) -> tuple[_Declaration, ...]:
    return tuple(_declarations(style)) if _MAY_MATTER.search(style) else ()


def _declarations(block: str | _Tokens) -> Iterator[_Declaration]:
    for item in tinycss2.parse_blocks_contents(block, skip_comments=True, skip_whitespace=True):
        if item.type == "declaration" and item.lower_name in _PROPERTIES:
            value = tinycss2.serialize(item.value).strip().lower()
            if item.lower_name == "font":  # Of all that it sets, only a size of zero hides anything.
                yield _Declaration(
                    "font-size", "0" if re.match(r"0(px)?[/ ]", value) else "medium", item.important
                )
            else:
                yield _Declaration(item.lower_name, value, item.important)


@functools.lru_cache(maxsize=4096)
def _in_force(declarations: Iterable[_Declaration]) -> Style:
    """The last declaration of a property wins, unless an earlier one alone is important."""
    return {item.name: item.value for item in sorted(declarations, key=lambda item: item.is_important)}
