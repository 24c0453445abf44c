"""The XML parts of a Word file, and the links between them."""

import io
import posixpath
import zipfile
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

Element: TypeAlias = Any  # An element of lxml, which has no type annotations.

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
LINK = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
VALUE = f"{W}val"
# A Strict file has the same elements under other namespaces.
_STRICT_NAMESPACES = {
    b"http://purl.oclc.org/ooxml/wordprocessingml/main": W,
    b"http://purl.oclc.org/ooxml/officeDocument/math": MATH,
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": LINK,
}


class Link(NamedTuple):
    """Leads from one part to another. Its kind is a word such as "styles" or "header"."""

    kind: str
    target: str


class Package:
    """An open Word file. Its parts are parsed when they are asked for."""

    def __init__(self, content: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        # Word ignores the case of a part's name, and some programs write backslashes.
        self._members = {unquote(name).lower().replace("\\", "/"): name for name in self._archive.namelist()}
        self._parsed: dict[str, Element] = {}

    @property
    def sizes(self) -> dict[str, int]:
        """The size of each part, unpacked."""
        return {part: self._archive.getinfo(name).file_size for part, name in self._members.items()}

    def parse(self, part: str) -> Element:
        """Returns the same tree each time, so that what was read can be found in it again."""
        import lxml.etree

        if part in self._parsed:
            return self._parsed[part]
        content = self._archive.read(self._members[part])
        if b"purl.oclc.org/ooxml" in content[:10_000]:
            for strict, usual in _STRICT_NAMESPACES.items():
                content = content.replace(strict, usual.strip("{}").encode())
        parser = lxml.etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        root = lxml.etree.fromstring(content, parser)
        if root.getroottree().docinfo.doctype:
            raise ValueError("it declares XML entities")
        self._parsed[part] = root
        return root

    def links(self, part: str) -> dict[str, Link]:
        """Returns the part's links by id, less those that lead to no part. The package's own part is ""."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self._members:
            return {}
        links = {}
        for link in self.parse(listing):
            path = unquote(link.get("Target", "")).lower().replace("\\", "/")
            target = posixpath.normpath(posixpath.join(folder, path)).lstrip("/")
            if target in self._members:
                links[link.get("Id")] = Link(link.get("Type", "").rpartition("/")[2], target)
        return links


def first_target(links: dict[str, Link], kind: str) -> str | None:
    return next((link.target for link in links.values() if link.kind == kind), None)


def value_of(parent: Element, name: str, default: str = "") -> str:
    """Returns the value of the child with this name."""
    child = parent.find(W + name)
    return default if child is None else child.get(VALUE, default)


def is_on(switch: Element | None) -> bool:
    """A switch such as `<w:vanish/>` is on if it is there, unless its value says otherwise."""
    return switch is not None and switch.get(VALUE) not in ("0", "false", "off")
