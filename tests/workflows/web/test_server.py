import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
from fastapi.testclient import TestClient
from support import SAMPLE, command

import wiser_ext
from wiser_ext import load_tagger, read_documents
from wiser_ext.core.cache import filling
from wiser_ext.documents.records import to_record
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer, _blank_pipeline
from wiser_ext.workflows.web import batching
from wiser_ext.workflows.web.hosting import Access
from wiser_ext.workflows.web.server import tagging_app

TEXT = "🙂 She takes aspirin for pain."
TOKEN = {"Authorization": "Bearer secret"}


def in_a_thread(tagger):
    thread = ThreadPoolExecutor(1)
    return lambda function, item: thread.submit(function, tagger, item)


def started(model, *arguments, **options):
    environment = os.environ | {"WISER_TOKEN": "secret"}
    server = subprocess.Popen(
        command("wiser", "serve", model, "--port", 0, *arguments),
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
        **options,
    )
    return server, re.search(r"http\S+", server.stdout.readline())[0]


@pytest.fixture(scope="module")
def address(trained):
    server, address = started(trained)
    with server:
        yield address
        server.kill()


@pytest.fixture(scope="module")
def tagger(trained):
    return load_tagger(trained)


def post(address, path, **content):
    return httpx.post(address + path, headers=TOKEN, timeout=60, trust_env=False, **content)


def test_sixteen_requests_at_once_get_the_serial_answers(address, tagger):
    texts = [one.text for one in read_documents(SAMPLE / "test.jsonl")] + ["", "and " * 2000 + TEXT]
    with ThreadPoolExecutor(16) as threads:
        replies = list(threads.map(lambda text: post(address, "tag", json={"texts": [text]}).json(), texts))
    for text, reply in zip(texts, replies, strict=True):
        expected = json.loads(json.dumps(to_record(tagger.tag(text))))
        confidences = pytest.approx(expected["predicted_confidences"], abs=1e-4)
        assert reply["documents"] == [expected | {"predicted_confidences": confidences}]
    assert "aspirin" in replies[-1]["documents"][0]["predicted_texts"]


@pytest.mark.parametrize(
    ("content", "status"),
    [
        ("{", 422),
        ('{"texts": "one"}', 422),
        ('{"texts": ["\\ud800"]}', 422),
        ("[" * 100_000, 422),
        (json.dumps({"texts": ["a" * 100_001]}), 413),
        (json.dumps({"texts": [""] * 1001}), 413),
        (json.dumps({"texts": ["a" * 1001]}), 413),
        (" " * 2**22, 413),
        (json.dumps({"texts": ["https://example.test/" + "🙂" * 13_000]}), 200),
    ],
    ids=range(9),
)
def test_bad_requests_get_a_status_and_the_server_goes_on(tagger, content, status):
    with TestClient(tagging_app(in_a_thread(tagger), Access("localhost"), "1"), "http://localhost") as client:
        assert (
            client.post("/tag", content=content, headers={"Content-Type": "application/json"}).status_code
            == status
        )
        assert client.get("/health").json()["status"] == "UP"
        assert client.get("/tag").status_code == 405


def test_endless_headers_are_refused_and_many_short_ones_are_not(address):
    with socket.create_connection((httpx.URL(address).host, httpx.URL(address).port), 10) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nX: " + b"x" * 70_000)
        assert b" 400 " in connection.recv(100)
    with httpx.Client(trust_env=False, headers={"X": "x" * 30_000}) as client:
        assert [client.get(address + "health").status_code for _ in range(4)] == [200] * 4


def test_all_but_the_page_and_health_need_the_token(address):
    with httpx.Client(base_url=address, trust_env=False) as client:
        assert [client.get(path).status_code for path in ("/", "/health")] == [200, 200]
        assert {client.post(path, json={}).status_code for path in ("/", "/tag", "/predict", "/setup")} == {
            401
        }
        assert client.post("/setup", json={}, auth=("anyone", "secret")).status_code == 200


def test_waiting_requests_share_a_batch_a_full_queue_refuses_and_a_failure_stays_with_its_request(
    tagger, monkeypatch
):
    sizes, predict = [], tagger.predict

    def counted(texts):
        sizes.append(len(texts))
        return 1 / 0 if "bad" in texts else predict(texts)

    async def at_once(texts):
        batcher = batching.Batcher(in_a_thread(tagger))
        return await asyncio.gather(*(batcher.tag([text]) for text in texts), return_exceptions=True)

    monkeypatch.setattr(tagger, "predict", counted)
    monkeypatch.setattr(batching, "MOST_WAITING_REQUESTS", 3)
    with ThreadPoolExecutor(1) as thread:
        results = thread.submit(asyncio.run, at_once(["a", "bad", "c", "d"])).result()
    assert list(map(type, results)) == [list, batching.Failed, list, batching.Busy] and sizes == [3, 1, 1, 1]


def test_a_batch_waits_for_as_many_clients_as_the_last_one_had_but_not_for_ever(tagger, monkeypatch):
    sizes, predict = [], tagger.predict

    def counted(texts):
        sizes.append(len(texts))
        return predict(texts)

    async def come_and_go():
        batcher = batching.Batcher(in_a_thread(tagger))
        await asyncio.gather(batcher.tag(["a"]), batcher.tag(["b"]))
        monkeypatch.setattr(batching, "_SECONDS_TO_GATHER", 600)
        early = asyncio.create_task(batcher.tag(["c"]))
        await asyncio.sleep(0.05)
        await asyncio.gather(early, batcher.tag(["d"]))
        monkeypatch.setattr(batching, "_SECONDS_TO_GATHER", 0.001)
        await batcher.tag(["e"])

    monkeypatch.setattr(tagger, "predict", counted)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, asyncio.wait_for(come_and_go(), 60)).result()
    assert sizes == [2, 2, 1]


def test_hugging_faces_client(address, monkeypatch):
    import huggingface_hub.constants

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    first = huggingface_hub.InferenceClient(address, token="secret").token_classification(TEXT)[0]
    assert (first.entity_group, first.word, TEXT[first.start : first.end]) == ("Drug", "aspirin", "aspirin")


def test_label_studio_gets_its_own_names_and_offsets(address):
    config = """<View><Labels name="ner" toName="note"><Label value="DRUG"/></Labels>
        <Text name="note" value="$body"/></View>"""
    tasks = [{"id": 1, "data": {"body": TEXT}}, {"id": 2, "data": {"body": ""}}]
    found, empty = post(address, "predict", json={"tasks": tasks, "label_config": config}).json()["results"]
    region = found["result"][0]
    assert (region["from_name"], region["to_name"], empty["result"]) == ("ner", "note", [])
    assert region["value"] == {"start": 12, "end": 19, "text": "aspirin", "labels": ["DRUG"]}


def test_the_front_page_tags_text_as_text(address, chromium):
    from playwright.sync_api import expect

    page = chromium.new_page()
    page.goto(address)
    page.fill("#text", f"<img src=x> {TEXT}")
    page.click("#tag")
    expect(page.locator("#notice")).to_have_text("This server needs its token.")
    page.fill("#token", "guess")
    page.click("#tag")
    expect(page.locator("#notice")).to_contain_text("That token is wrong.")
    page.fill("#token", "secret")
    page.click("#tag")
    expect(page.locator("#tagged")).to_contain_text("<img src=x")
    expect(page.locator("#tagged .entity", has_text="aspirin")).to_have_text("aspirinDrug")


def test_the_front_page_lists_attributes_values_and_relations(address, chromium):
    from playwright.sync_api import expect

    document = wiser_ext.Document(
        "1",
        ["no", "zinc", "oxide", "5"],
        predicted_spans=[wiser_ext.Span(1, 3, "Drug"), wiser_ext.Span(3, 4, "Dose")],
        predicted_confidences=[0.9, 0.8],
        predicted_attributes=[{"negated": "<b>yes"}, {}],
        predicted_values=[None, {"amount": 5, "unit": "mg"}],
        predicted_relations=[(1, 0, "dose_of", 0.7)],
    )
    page = chromium.new_page()
    page.route("**/tag", lambda route: route.fulfill(json={"documents": [to_record(document)]}))
    page.goto(address)
    page.click("#tag")
    expect(page.locator("#confidences")).to_have_text(
        "zinc oxide 90% (negated: <b>yes) · 5 80% (value: 5 mg)"
    )
    expect(page.locator("#relations li")).to_have_text("5Dose dose_of → zinc oxideDrug 70%")


def test_sigterm_lets_a_request_finish_and_no_text_is_logged(trained):
    server, address = started(trained, stderr=subprocess.PIPE)
    body = json.dumps({"texts": ["confidential aspirin"]}).encode()

    def slowly():
        yield body[:5]
        time.sleep(0.5)
        server.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        yield body[5:]

    assert post(address, "tag?confidential", json={"texts": "confidential"}).status_code == 422
    headers = TOKEN | {"Content-Type": "application/json"}
    assert httpx.post(address + "tag", content=slowly(), headers=headers, trust_env=False).status_code == 200
    assert "confidential" not in "".join(server.communicate(timeout=60)) and server.returncode == 0


def test_tokenizers_share_a_blank_pipeline_until_it_has_seen_too_many_words(monkeypatch):
    first, second = SpacyTokenizer(), SpacyTokenizer(split_at="/")
    overgrown = first._nlp
    assert second._nlp is overgrown
    monkeypatch.setattr("wiser_ext.documents.tokens.tokenizers._MOST_WORDS", 0)
    assert second.tokenize("", "a/b isn't").tokens == ["a", "/", "b", "is", "n't"]
    assert overgrown not in (second._nlp, SpacyTokenizer()._nlp)


def test_in_tagging_new_words_are_not_kept_and_get_the_same_tokens():
    texts = [" ".join(f"w{i}-{j}x (isn't) e.g." for j in range(50)) + f" w{i}." for i in range(40)]
    tokenizer = SpacyTokenizer()
    with filling(False):
        tokenizer.tokenize("", " ".join(f"common{i}" for i in range(4000)))
        kept = len(tokenizer._nlp.vocab.strings)
        found = [tokenizer.tokenize("", text).tokens for text in texts]
    assert len(tokenizer._nlp.vocab.strings) == kept
    _blank_pipeline.cache_clear()
    other = SpacyTokenizer()
    assert other._nlp is not tokenizer._nlp
    assert found == [other.tokenize("", text).tokens for text in texts]


def label_studio(address, text_tag, tasks):
    config = f'<View><Labels name="ner" toName="note"/><Text name="note" {text_tag}/></View>'
    return post(
        address, "predict", json={"tasks": [{"data": data} for data in tasks], "label_config": config}
    )


def test_label_studio_may_send_many_long_tasks_and_nested_keys(address):
    results = label_studio(address, 'value="$doc.text"', [{"doc": {"text": f"{TEXT} " * 50}}] * 80).json()[
        "results"
    ]
    assert len(results) == 80 and results[0]["result"]
    assert {len(one["result"]) for one in results} == {len(results[0]["result"])}
    refused = label_studio(address, 'value="$url" valueType="url"', [{"url": "https://example.test/a.txt"}])
    assert refused.status_code == 422 and "fetches none" in refused.json()["error"]
    assert "no 'body'" in label_studio(address, 'value="$body"', [{"text": TEXT}]).json()["error"]


def test_a_name_can_be_allowed(tagger):
    app = tagging_app(in_a_thread(tagger), Access("127.0.0.1", None, ["tagger.example.test"]), "1")

    def status(host, origin):
        client = TestClient(app, f"http://{host}", headers={"Origin": f"https://{origin}"})
        return client.post("/tag", json={"texts": ["a"]}).status_code

    assert (
        status("tagger.example.test", "tagger.example.test")
        == status("localhost", "tagger.example.test")
        == 200
    )
    assert status("other.test", "other.test") == status("localhost", "other.test") == 403


def test_the_page_works_under_a_sub_path_and_its_example_has_the_token(address, chromium):
    from playwright.sync_api import expect

    page, asked = chromium.new_page(), []

    def forward(route):
        asked.append(route.request.url)
        route.fulfill(response=route.fetch(url=route.request.url.replace("/inner/", "/")))

    page.route("**/*", forward)
    page.goto(f"{address}inner/")
    expect(page.locator("#call")).to_contain_text(f"{address}inner/tag")
    expect(page.locator("#call")).to_contain_text("Bearer $WISER_TOKEN")
    assert len(asked) > 4 and all("/inner/" in url for url in asked)


def test_health_answers_while_a_rule_runs_and_a_stalled_client_does_not_keep_the_server(tmp_path):
    endless = {"type": "regex", "name": "slow", "pattern": "(x+)+y|aspirin", "label": "Drug"}
    wiser_ext.label(
        {"dataset_reader": {"rules": [endless]}, "train_data_path": "data/sample/train.txt"}, tmp_path
    )
    server, address = started(tmp_path)
    for worker in psutil.Process(server.pid).children():
        worker.nice(19)  # The endless rule would take a core from the other tests.
    port, body = int(address.split(":")[2].rstrip("/")), json.dumps({"texts": ["x" * 60]})
    head = "POST /tag HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer secret\r\n"
    head += "Content-Type: application/json\r\n"
    with (
        server,
        socket.create_connection(("127.0.0.1", port)) as busy,
        socket.create_connection(("127.0.0.1", port)) as stalled,
    ):
        try:
            busy.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            stalled.sendall(f"{head}Content-Length: 100\r\n\r\n{{".encode())
            assert b" 408 " in stalled.recv(100)
            assert httpx.get(f"{address}health", trust_env=False).json()["status"] == "UP"
            server.terminate()
            assert server.wait(60) == 0
        finally:
            server.kill()
