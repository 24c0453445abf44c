"""Where a file is cut into chunks must not matter."""

import gzip
import json

import pytest
from hypothesis import given, strategies as st

from wiser_ext.core import text_files
from wiser_ext.core.errors import DataError
from wiser_ext.core.json_stream import json_values
from wiser_ext.core.text_files import TextFile
from wiser_ext.core.xml_stream import xml_elements

SIZES = st.integers(4, 24)
WHOLE_UNITS = st.integers(1, 6).map(lambda units: 4 * units)  # Of UTF-32, as a real chunk has.
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def in_chunks(tmp_path_factory):
    path = tmp_path_factory.mktemp("streams") / "file"
    with pytest.MonkeyPatch.context() as patch:

        def saved(content, size):
            patch.setattr(text_files, "_CHUNK_BYTES", size)
            path.write_bytes(content)
            return TextFile(path)

        yield saved


@given(
    lines=st.lists(st.text("ab é€", max_size=12), min_size=1, max_size=6),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    packs=st.booleans(),
    size=WHOLE_UNITS,
)
def test_lines(in_chunks, lines, end, encoding, packs, size):
    content = end.join(lines).encode(encoding)
    assert list(in_chunks(gzip.compress(content) if packs else content, size).lines()) == list(
        enumerate(lines, 1)
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
@pytest.mark.parametrize("size", [16, 20])
def test_text_without_a_latin_letter(in_chunks, encoding, size):
    text = "𠮷野家は東京にある" * 9
    assert in_chunks(text.encode(encoding), size).read_text() == text


@pytest.mark.parametrize("order", [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_two_encodings_in_one_file_are_refused(in_chunks, order):
    content = b"\n".join(
        line.encode(encoding) for line, encoding in zip(["café\n" + "a" * 50, "café!"], order, strict=True)
    )
    with pytest.raises(DataError, match=r"line 3: not valid|mixes UTF-8"):
        in_chunks(content, 16).read_text()


@given(
    records=st.lists(st.dictionaries(st.text(max_size=3), VALUES, max_size=3), max_size=4),
    as_list=st.booleans(),
    indent=st.sampled_from([None, 1]),
    size=SIZES,
)
def test_json_equals_the_standard_librarys(in_chunks, records, as_list, indent, size):
    text = "\n".join(json.dumps(value, indent=indent) for value in ([records] if as_list else records))
    found = list(json_values(in_chunks(text.encode(), size)))
    assert [value for _, value in found] == records
    assert all("{" in text.split("\n")[line - 1] for line, _ in found)


@pytest.mark.parametrize(
    "text", ['[{"a": 1}\n{"a": 2}]', '[{"a": 1},\n', '[{"a": 1}\n', '{}\n{"a": 1,}' + " " * 99]
)
def test_broken_json_is_refused_with_the_line(in_chunks, text):
    with pytest.raises(DataError, match="line 2: not valid JSON"):
        list(json_values(in_chunks(text.encode(), 5)))


@given(size=SIZES)
def test_xml_gives_each_element_with_its_line(in_chunks, size):
    text = '\n\n<?xml version="1.0"?>\n<all><one>é<one/></one>\n<other><one>&lt;b</one></other>\n</al>'
    elements = xml_elements(in_chunks(text.encode(), size), "one")
    assert [(line, one.text) for line, one in (next(elements),)] == [(4, "é")]
    with pytest.raises(DataError, match="line 6: not well-formed XML"):
        list(elements)
    whole = xml_elements(in_chunks(text.replace("</al>", "</all>").encode(), size), "one")
    assert [(line, one.text) for line, one in whole] == [(4, "é"), (5, "<b")]
