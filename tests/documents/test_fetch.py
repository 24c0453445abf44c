import http.server
import io
import os
import threading
import zipfile

import pytest
from support import corpus, run

from wiser_ext import WiserError, read_documents
from wiser_ext.documents.corpora import download, sources
from wiser_ext.documents.corpora.fetch import checksum, fetch

TEXT = b"".join(b"line %d\n" % number for number in range(30_000))


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers.get("Range")
        server.ranges.append(wanted)
        if self.path not in server.files:
            return self.send_error(404)
        start = int(wanted[6:-1]) if wanted and server.takes_ranges else 0
        body = server.files[self.path][start:]
        if not body:
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop() if server.cuts else None])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "_FIRST_PAUSE_SECONDS", 0)
    toy = [
        sources.File("toy/a.txt", "https://corpora.invalid/all.zip", checksum(TEXT)),
        sources.File("toy/b.txt", "https://corpora.invalid/all.zip", checksum(b"b")),
    ]
    monkeypatch.setitem(sources.PUBLIC, "toy", toy)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as local:
        local.files = {"/corpora.invalid/all.zip": zipped({"x/a.txt": TEXT, "../b.txt": b"b\r\n"})}
        local.ranges, local.cuts, local.takes_ranges = [], [], True
        local.url = f"http://127.0.0.1:{local.server_port}"
        threading.Thread(target=local.serve_forever, args=[0.01]).start()
        yield local
        local.shutdown()


def test_files_are_unpacked_and_not_fetched_twice(server, tmp_path):
    for _ in range(2):
        paths = fetch("toy", tmp_path / "data", server.url)
    assert [path.read_bytes() for path in paths] == [TEXT, b"b\r\n"]
    assert server.ranges == [None]
    assert sorted(path.name for path in tmp_path.rglob("*.txt")) == ["a.txt", "b.txt"]


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_broken_download_goes_on_in_the_next_run(server, tmp_path, takes_ranges):
    server.cuts, server.takes_ranges = [1000] * 4, takes_ranges
    with pytest.raises(WiserError, match="Run this again"):
        fetch("toy", tmp_path, server.url)
    assert not (tmp_path / "toy").exists()
    assert fetch("toy", tmp_path, server.url)[0].read_bytes() == TEXT
    assert server.ranges[-1] == ("bytes=4000-" if takes_ranges else "bytes=1000-")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped({"a.txt": TEXT, "b.txt": b"changed"}), "b.txt .* differs"),
        (zipped({"a.txt": TEXT}), "holds no b.txt"),
        (b"<html>Sign in</html>", "not a whole zip"),
        (None, "HTTP 404"),
    ],
    ids=["changed", "incomplete", "no zip", "gone"],
)
def test_a_wrong_download_leaves_no_file(server, tmp_path, content, message):
    good, server.files = server.files, {"/corpora.invalid/all.zip": content} if content else {}
    with pytest.raises(WiserError, match=message):
        fetch("toy", tmp_path, server.url)
    assert not (tmp_path / "toy").exists()
    server.files = good
    assert fetch("toy", tmp_path, server.url)[0].read_bytes() == TEXT


def test_an_edited_file_is_never_replaced(server, tmp_path, write):
    mine = write("toy/b.txt", "mine")
    with pytest.raises(WiserError, match="--no-verify"):
        fetch("toy", tmp_path, server.url)
    assert fetch("toy", tmp_path, server.url, verify=False)[0].read_bytes() == TEXT
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(("name", "advice"), [("umls", "MRCONSO.RRF"), ("ncbi", "ncbi-disease")])
def test_other_names_get_advice(tmp_path, name, advice):
    with pytest.raises(WiserError, match=advice):
        fetch(name, tmp_path)


@pytest.mark.parametrize("name", list(sources.PUBLIC))
def test_the_command_accepts_the_real_files(server, tmp_path, name):
    files = sources.PUBLIC[name]
    for url in {file.url for file in files}:
        members = {file.path: corpus(file.path).read_bytes() for file in files if file.url == url}
        content = zipped(members) if url.endswith(".zip") else members.popitem()[1]
        server.files[url.removeprefix("https:/")] = content
    run(
        "wiser", "data", "fetch", name, "--mirror", server.url, env=os.environ | {"WISER_DATA": str(tmp_path)}
    )
    assert all((tmp_path / file.path).read_bytes() == corpus(file.path).read_bytes() for file in files)


def test_ewt_srl_is_joined_from_its_two_sources(server, tmp_path):
    def conllu(number, *words):
        rows = (f"{i}\t{form}\t_\t_\t{pos}\t_\t0\t_\t_\t_\n" for i, form, pos in map(str.split, words))
        return f"# sent_id = reviews-a-b-{number:04}\n# text = ...\n{''.join(rows)}\n"

    skeleton = """a 0 0 [WORD] PRP (TOP(S(NP*)    -        -  (ARG0*)
    a 0 1 [WORD] VBP (VP*        -        -       *
    a 0 2 [WORD] RB  *           -        -  (ARGM-NEG*)
    a 0 3 [WORD] VB  (VP*))))  sing  sing.01     (V*) \n\n"""
    words = ["1 We PRP", "2-3 don't _", "2 do VBP", "3 n't RB", "4 sing VB", "4.1 gone VB"]
    shifted = conllu(20, "1 A DT", "2 big JJ", "3 red JJ", "4 bus NN")
    text = "".join(conllu(number, *words) for number in range(1, 20)) + shifted + conllu(21, "1 Recut VB")
    roles = "/github.com/propbank/propbank-release/archive/HEAD.zip"
    for split in ("train", "dev", "test"):
        server.files[sources.UD_EWT.format(split=split).removeprefix("https:/")] = text.encode()

    server.files[roles] = zipped({"x/data/google/ewt/reviews/00/a-b.xml.gold_skel": skeleton * 3})
    with pytest.raises(WiserError, match="Only 3 of UD's 21 sentences"):
        fetch("ewt-srl", tmp_path, server.url)
    server.files[roles] = zipped({"x/data/google/ewt/reviews/00/a-b.xml.gold_skel": skeleton * 21})
    documents = read_documents(fetch("ewt-srl", tmp_path, server.url)[1])
    assert len(documents) == 19
    assert (documents[0].tokens, documents[0].predicate) == (["We", "do", "n't", "sing"], 3)
    assert {(0, 1, "ARG0"), (2, 3, "ARGM-NEG")} <= set(documents[0].spans)
