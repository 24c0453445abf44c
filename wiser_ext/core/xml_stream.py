"""Elements from an XML file of any size. Entities that it declares are never expanded."""

from collections.abc import Iterator
from html.entities import entitydefs
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from wiser_ext.core import limits
from wiser_ext.core.text_files import TextFile


def xml_elements(file: TextFile, *tags: str) -> Iterator[tuple[int, Element]]:
    """Each outermost element with one of these tags, and the line where it starts. Namespaces are dropped."""
    collector, unfinished, has_begun, tag = _Collector(file, tags), 0, False, tags[0]
    try:
        for chunk in file.chunks():
            text = chunk if has_begun else chunk.lstrip()  # XML allows nothing before its declaration.
            collector.lines_skipped += chunk.count("\n", 0, len(chunk) - len(text))
            has_begun |= bool(text)
            collector.parser.feed(text)
            unfinished = 0 if collector.finished else unfinished + len(text)
            if unfinished > limits.LINE_CHARACTERS:
                raise file.error(
                    collector.line, f"no <{tag}> ends within {limits.LINE_CHARACTERS:,} characters. Split it."
                )
            yield from collector.take()
        collector.parser.close()
        yield from collector.take()
    except ParseError as error:
        cause = f"{str(error).partition(': line')[0]}, at column {error.position[1] + 1}"
        line = error.position[0] + collector.lines_skipped
        raise file.error(line, f"not well-formed XML ({cause}). Fix it there.") from None
    except DefusedXmlException:
        raise file.error(
            collector.line, "it declares XML entities, which are not expanded. Remove them."
        ) from None


class _Collector:
    """A parser's target that builds only the wanted elements."""

    def __init__(self, file: TextFile, tags: tuple[str, ...]) -> None:
        self._file, self._tags = file, tags
        self._builder: TreeBuilder | None = None
        self._depth = self._start_depth = self._start_line = self.lines_skipped = 0
        self.finished: list[tuple[int, Element]] = []
        self.parser = XMLParser(target=self)
        self.parser.entity.update(entitydefs)  # What JATS's DTD, which is not fetched, would define.
        self._expat = self.parser.parser

    @property
    def line(self) -> int:
        return self._expat.CurrentLineNumber + self.lines_skipped

    def take(self) -> list[tuple[int, Element]]:
        taken, self.finished = self.finished, []
        return taken

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        tag = tag.rpartition("}")[2]
        if self._depth > limits.NESTING:
            raise self._file.error(
                self.line, f"the XML is nested over {limits.NESTING} levels deep. Check it."
            )
        if self._builder is None and tag in self._tags:
            self._builder, self._start_depth, self._start_line = TreeBuilder(), self._depth, self.line
        if self._builder is not None:
            self._builder.start(tag, attributes)

    def data(self, text: str) -> None:
        if self._builder is not None:
            self._builder.data(text)

    def end(self, tag: str) -> None:
        if self._builder is not None:
            element = self._builder.end(tag.rpartition("}")[2])
            if self._depth == self._start_depth:
                self.finished.append((self._start_line, element))
                self._builder = None
        self._depth -= 1
