"""What a Word file's styles do to its text: they hide it, raise it, or set it in a symbol font."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from wiser_ext.documents.readers.raised_text import LOWERED, RAISED
from wiser_ext.documents.readers.symbol_fonts import symbol_font
from wiser_ext.documents.readers.word_parts import VALUE, Element, W, is_on, value_of

_HIDDEN = f"{W}vanish"
_HEIGHT = f"{W}vertAlign"
_FONTS = f"{W}rFonts"
_SETTINGS = {_HIDDEN, _HEIGHT, _FONTS}
_RUN_STYLE = f"{W}rStyle"
_LATIN_FONT = f"{W}ascii"
_THEME_FONT = f"{W}asciiTheme"
_OTHER_FONT = f"{W}hAnsi"
_HEIGHT_MARKS = {"superscript": RAISED, "subscript": LOWERED}


class Look(NamedTuple):
    """How a run of text is shown."""

    is_hidden: bool = False
    height_mark: str = ""
    symbol_font: str | None = None


class Styles:
    """The styles of one file. A run's look comes from its table, its paragraph, its style and itself."""

    def __init__(self, root: Element | None) -> None:
        self._by_id: dict[str, Element] = {}
        self._looks: dict[tuple[str, str, str], Look] = {}
        self._default_look = Look()
        self.default_paragraph_style = ""
        if root is None:
            return
        for style in root.iterfind(f"{W}style"):
            self._by_id[style.get(f"{W}styleId")] = style
            if style.get(f"{W}type") == "paragraph" and style.get(f"{W}default") in ("1", "true", "on"):
                self.default_paragraph_style = style.get(f"{W}styleId")
        for properties in root.iterfind(f"{W}docDefaults/{W}rPrDefault/{W}rPr"):
            self._default_look = _changed(Look(), properties)

    def lineage(self, style_id: str) -> Iterator[Element]:
        """Yields the style, and then those that it is based on."""
        seen = set()
        while style_id in self._by_id and style_id not in seen:
            seen.add(style_id)
            yield self._by_id[style_id]
            style_id = value_of(self._by_id[style_id], "basedOn")

    def look(self, table_style: str, paragraph_style: str, properties: Element | None = None) -> Look:
        """`properties` are the run's own, which overrule every style."""
        run_style = ""
        settings = []
        if properties is not None:
            for setting in properties:
                tag = setting.tag
                if tag == _RUN_STYLE:
                    run_style = setting.get(VALUE)
                elif tag in _SETTINGS:
                    settings.append(setting)
        style_ids = (table_style, paragraph_style, run_style)
        if (look := self._looks.get(style_ids)) is None:
            look = self._looks[style_ids] = self._look_of_styles(style_ids)
        return _changed(look, settings) if settings else look

    def _look_of_styles(self, style_ids: tuple[str, ...]) -> Look:
        look = self._default_look
        is_hidden = False
        for style_id in style_ids:
            look = look._replace(is_hidden=False)
            for style in reversed(list(self.lineage(style_id))):
                for properties in style.iterfind(f"{W}rPr"):
                    look = _changed(look, properties)
            # Between kinds of style, hiding is a toggle: a hidden run in a hidden paragraph is shown.
            is_hidden ^= look.is_hidden
        return look._replace(is_hidden=is_hidden or self._default_look.is_hidden)


def _changed(look: Look, settings: Iterable[Element]) -> Look:
    for setting in settings:
        tag = setting.tag
        if tag == _FONTS:
            name = setting.get(_THEME_FONT) or setting.get(_LATIN_FONT) or setting.get(_OTHER_FONT)
            if name and (font := symbol_font(name)) != look.symbol_font:
                look = look._replace(symbol_font=font)
        elif tag == _HIDDEN:
            look = look._replace(is_hidden=is_on(setting))
        elif tag == _HEIGHT:
            look = look._replace(height_mark=_HEIGHT_MARKS.get(setting.get(VALUE), ""))
    return look
