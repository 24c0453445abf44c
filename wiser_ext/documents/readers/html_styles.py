"""What a page's CSS does to its text: it hides it, sets it on a line of its own, or raises it."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

import tinycss2
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from wiser_ext.core.errors import DataError
from wiser_ext.documents.readers.source import Source

Style: TypeAlias = dict[str, str]  # The values of an element's properties, in lower case.
_Tokens: TypeAlias = list[Any]  # As tinycss2 gives them.

# Each pattern finds a value that bears on the text, and leads to the properties that can set or undo it.
# Most pages have only a few of these, and the rest of their CSS need not be parsed or matched.
_PROPERTIES_BY_PATTERN = {
    r"display\s*:": "display",
    r"visibility\s*:\s*(?:hidden|collapse)": "visibility",
    r"opacity\s*:\s*[0.]++(?!\d)": "opacity",
    r"font(?:-size)?\s*:\s*0[0.]*+(?!\d)": "font font-size",
    r"""font-family\s*:\s*["']?(?:symbol|w\w+dings)""": "font-family",
    r"vertical-align\s*:\s*su": "vertical-align",
    r"white-space\s*:\s*(?:pre|break)": "white-space",
    r"float\s*:\s*right": "float",
    r"clip(?:-path)?\s*:": "position clip clip-path",
    r"left\s*:\s*-\d{3}": "position left",
    r"top\s*:\s*-\d{3}": "position top",
    r"text-indent\s*:\s*-\d{3}": "text-indent",
    r"height\s*:\s*0[0.]*+(?!\d)": "overflow height max-height",
}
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
    sheets = list(_sheets(page, source))
    inline_styles = _elements_by_attribute(page, "style")
    properties = _properties_that_matter(";".join([*sheets, *inline_styles]).lower())
    if not properties:
        return {}
    try:
        rules = [rule for sheet in sheets for rule in _rules_of(sheet, properties)]
    except RecursionError:
        raise DataError(f"{source.name} has a style sheet that nests too deep. Save it as text.") from None
    declared: dict[int, tuple[_Declaration, ...]] = defaultdict(tuple)
    for rule, element_ids in _matches(page, rules):
        for element_id in element_ids:
            declared[element_id] += rule.declarations
    any_property = re.compile(rf"(?<![\w-])(?:{'|'.join(properties)})\s*:")
    for style, element_ids in inline_styles.items():
        if any_property.search(style.lower()):
            declarations = tuple(_declarations(style, properties))
            for element_id in element_ids:
                declared[element_id] += declarations
    # Elements with the same declarations share one style.
    in_force = functools.cache(_in_force)
    return {element_id: in_force(declarations) for element_id, declarations in declared.items()}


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
    except (OSError, ValueError):
        return None


def _elements_by_attribute(page: LexborHTMLParser, name: str) -> dict[str, list[int]]:
    element_ids = defaultdict(list)
    for element in page.css(f"[{name}]"):
        element_ids[element.attrs.sget(name)].append(element.mem_id)
    return element_ids


def _properties_that_matter(css: str) -> frozenset[str]:
    groups = (names for pattern, names in _PROPERTIES_BY_PATTERN.items() if re.search(pattern, css))
    return frozenset(" ".join(groups).split())


def _matches(page: LexborHTMLParser, rules: list[_Rule]) -> Iterator[tuple[_Rule, list[int]]]:
    """Yields the rules with the ids of their elements, the weakest rule first."""
    if not rules:
        return
    by_class: dict[str, list[int]] = defaultdict(list)
    for classes, element_ids in _elements_by_attribute(page, "class").items():
        for name in classes.split():
            by_class[name] += element_ids
    known_classes = set(map(str.lower, by_class))
    # Each search goes through the whole page, so it is spared where the classes give the answer.
    for rule in sorted(rules, key=lambda rule: rule.specificity):
        if rule.selector.startswith(".") and rule.selector[1:] in by_class:
            yield rule, by_class[rule.selector[1:]]
        elif rule.classes <= known_classes:
            with suppress(SelectolaxError):  # A browser too passes over a selector that it does not know.
                yield rule, [element.mem_id for element in page.css(rule.selector)]


@functools.lru_cache(maxsize=32)  # The pages of one site share their sheets.
def _rules_of(sheet: str, properties: frozenset[str]) -> tuple[_Rule, ...]:
    statements = tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True)
    # A sheet makes text transparent so that a script can fade it in.
    return tuple(_screen_rules(statements, properties - {"opacity"}))


def _screen_rules(statements: _Tokens, properties: frozenset[str]) -> Iterator[_Rule]:
    for statement in statements:
        if statement.type == "qualified-rule":
            if declarations := tuple(_declarations(statement.content, properties)):
                yield from (_rule(tokens, declarations) for tokens in _selectors(statement.prelude))
        elif statement.type == "at-rule" and statement.content and _applies(statement):
            yield from _screen_rules(tinycss2.parse_rule_list(statement.content), properties)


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


def _declarations(block: str | _Tokens, properties: frozenset[str]) -> Iterator[_Declaration]:
    for item in tinycss2.parse_blocks_contents(block, skip_comments=True, skip_whitespace=True):
        if item.type != "declaration" or item.lower_name not in properties:
            continue
        name = item.lower_name
        value = tinycss2.serialize(token for token in item.value if token.type != "comment").strip().lower()
        if name == "font":  # Of all that it sets, only a size of zero hides anything.
            name = "font-size"
            value = "0" if re.match(r"0(px)?[/ ]", value) else "medium"
        yield _Declaration(name, value, item.important)


def _in_force(declarations: tuple[_Declaration, ...]) -> Style:
    """The last declaration of a property wins, unless an earlier one alone is important."""
    return {item.name: item.value for item in sorted(declarations, key=lambda item: item.is_important)}
