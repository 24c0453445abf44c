"""Input past the real limits is refused by the real command, under caps on memory and processor time."""

import gzip
import resource
import tarfile
import zlib

import pytest
from support import run

from wiser_ext import WiserError, load_tagger

MEGABYTE = 2**20


def packed(start, filler, megabytes):
    """A small gzip file that unpacks to `start` and so much of `filler`."""
    return gzip.compress(start) + gzip.compress(filler * (MEGABYTE // len(filler))) * megabytes


def docbin_bomb():
    packer = zlib.compressobj()
    start = packer.compress(b"\x87\xa7version") + packer.flush(zlib.Z_FULL_FLUSH)
    return start + (packer.compress(bytes(MEGABYTE)) + packer.flush(zlib.Z_FULL_FLUSH)) * 4000


def header(size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("weights.safetensors")
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2000 * MEGABYTE,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    message = run("wiser", *arguments, succeeds=False, preexec_fn=cap).stderr
    assert message.startswith("Error: ") and "Traceback" not in message
    return message


FILES = {
    "a line": (lambda: packed(b"one\n", b"a ", 4000), "line 2: it is longer than 200,000,000 characters"),
    "a document": (lambda: packed(b"one\n", b"a ", 11), "line 2: a document is longer than 10,000,000"),
    "a JSON record": (lambda: packed(b'{"text":', b" \n", 4000), "line 1: the record is over 200,000,000"),
    "JSON nesting": (
        lambda: b'{"text": "a", "b": ' + b"[" * 200 + b"]" * 200 + b"}",
        "line 1: 'b' is nested over 100",
    ),
    "XML nesting": (lambda: packed(b"<sentences>\n", b"<a>", 100), "line 2: the XML is nested over 100"),
    "a DocBin": (docbin_bomb, "unpacks to more than 1 GiB"),
}


@pytest.mark.parametrize("name", FILES)
def test_files(name, write, tmp_path):
    make, message = FILES[name]
    assert message in refusal("convert", write("input", make()), tmp_path / "out.jsonl")
    assert [path.name for path in tmp_path.iterdir()] == ["input"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: packed(b"", b"term\n", 4000), "is read whole, and is over 1 GiB"),
        (lambda: b"{a: " * 100_000, "nested over 100"),
        (lambda: b"local f(x) = f(x) + 1; {a: f(0)}", "max stack frames exceeded"),
    ],
    ids=["size", "nesting", "recursion"],
)
def test_configs(make, message, write, tmp_path):
    assert message in refusal("label", write("config", make()), "-s", tmp_path / "run")


def test_an_archive(write):
    archive = write("model.tar.gz", packed(header(65 * 2**30), b"\0", 4000))
    assert "unpacks to more than 64 GiB" in refusal("predict", archive, archive)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: packed(header(4000 * MEGABYTE, tarfile.GNUTYPE_LONGNAME), b"a", 4000),
            "a header is too large",
        ),
        (lambda: packed(b"", header(0, tarfile.DIRTYPE), 4000), "more than 10,000 members"),
        (lambda: packed(header(0), b"\0", 4000), "goes on after its last member"),
    ],
    ids=["header", "members", "padding"],
)
def test_other_ways_to_swell_an_archive(make, message, write):
    with pytest.raises(WiserError, match=message):
        load_tagger(write("model.tar.gz", make()))
