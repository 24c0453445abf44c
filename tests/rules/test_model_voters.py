import json
import logging
import signal
import subprocess
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import command, run_quickly, small_config

import wiser_ext
from wiser_ext import Document, GlinerVoter, LLMVoter, Span, WiserError, apply_rules, write_documents

KEY = "sk-very-secret"


def mentions(*texts, label="city"):
    return json.dumps({"mentions": [{"text": text, "type": label} for text in texts]})


@pytest.fixture
def endpoint(tmp_path, monkeypatch, caplog):
    """A stand-in whose `reply` gives a status, an answer, `(answer, why it ended)` or `[status, body]`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(request)
            reply = server.reply(request)
            status, content = 200, {"usage": {"prompt_tokens": 10, "completion_tokens": 2}}
            if isinstance(reply, int):
                status, content = reply, {"error": {"message": f"No, {self.headers['Authorization']}."}}
            elif isinstance(reply, list):
                status, content = reply
            else:
                answer, reason = (reply, "stop") if isinstance(reply, str) else reply
                content["choices"] = [
                    {"message": {"role": "assistant", "content": answer}, "finish_reason": reason}
                ]
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

        def log_message(self, *_):
            pass

    for name, value in (
        ("WISER_CACHE", str(tmp_path / "cache")),
        ("WISER_ANSWERS", str(tmp_path / "answers")),
        ("OPENAI_API_KEY", KEY),
        ("NO_PROXY", "127.0.0.1"),
    ):
        monkeypatch.setenv(name, value)
    caplog.set_level(logging.INFO, "wiser_ext")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # A client that has given up closes its connection.
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def voted(endpoint, texts, **settings):
    rule = LLMVoter("llm", model="any", types={"City": "A town"}, base_url=endpoint.url, **settings)
    return [[one.text_of(span) for span in one.tag_votes["llm"]] for one in apply_rules([rule], texts)]


@pytest.mark.parametrize(
    ("reply", "spans", "logged"),
    [
        (mentions("Oslo", "rome"), ["Oslo", "Rome", "Oslo"], "0 of 2 mentions"),
        (mentions("Paris", "Osl", ""), [], "3 of 3 mentions"),
        (mentions("Oslo", label="Drug"), [], "1 of 1 mentions"),
        (
            f"<think>{mentions('Oslo')}</think>Here:\n```json\n{mentions('Rome')}\n```",
            ["Rome"],
            "0 of 1 passages",
        ),
        (([{"type": "thinking"}, {"type": "text", "text": mentions("Rome")}], "stop"), ["Rome"], "0 of 1"),
    ],
)
def test_answers_are_grounded_in_the_text_and_counted(endpoint, caplog, reply, spans, logged):
    endpoint.reply = lambda _: reply
    assert voted(endpoint, ["Oslo, Rome, Oslo"]) == [spans]
    assert (
        logged in caplog.text
        and f"in 1 requests to {endpoint.url}" in caplog.text
        and "used 10 tokens" in caplog.text
    )


def test_it_outlasts_rate_limits_and_sends_no_finished_request_again(endpoint):
    texts, replies = [f"Oslo {number}" for number in range(6)], [429, 429, *[mentions("Oslo")] * 3]
    endpoint.reply = lambda _: replies.pop(0) if replies else 401
    with pytest.raises(WiserError, match="refuses the key") as raised:
        voted(endpoint, texts, concurrency=1)
    assert KEY not in str(raised.value)
    endpoint.requests.clear()
    endpoint.reply = lambda _: mentions("Oslo")
    assert voted(endpoint, texts) == voted(endpoint, texts) == [["Oslo"]] * 6 and len(endpoint.requests) == 3


def asked(request):
    return request["messages"][-1]["content"]


FAILURES = {
    "length": (mentions("Oslo"), "length"),
    "error": (mentions(), "error"),
    "prose": "I found none.",
    "filter": [400, {"error": {"code": "content_filter", "message": "Filtered."}}],
    "null": [200, {"choices": [{"message": None, "finish_reason": "stop"}]}],
    "cut body": [200, b'{"choices": [{"mess'],
    "server": 500,
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_is_named_never_kept_and_asked_for_again(endpoint, caplog, failure):
    texts = [f"Oslo {number}" for number in range(5)]
    endpoint.reply = lambda request: FAILURES[failure] if asked(request) == "Oslo 2" else mentions("Oslo")
    assert voted(endpoint, texts) == [["Oslo"], ["Oslo"], [], ["Oslo"], ["Oslo"]]
    assert "no answer for a passage of document '3'" in caplog.text
    endpoint.requests.clear()
    endpoint.reply = lambda _: mentions("Oslo")
    assert voted(endpoint, texts) == [["Oslo"]] * 5 and list(map(asked, endpoint.requests)) == ["Oslo 2"]


def test_a_cut_answer_gets_more_room_and_many_failures_stop_the_run(endpoint):
    endpoint.reply = lambda request: (mentions("Oslo"), "stop" if request["max_tokens"] > 2000 else "length")
    assert voted(endpoint, ["Oslo"]) == [["Oslo"]]
    endpoint.reply = lambda request: FAILURES["error"] if asked(request).endswith("7") else mentions("Oslo")
    with pytest.raises(WiserError, match="over 5% of the passages"):
        voted(endpoint, [f"Oslo {number}" for number in range(60)])


def test_a_spent_quota_stops_at_once_and_a_hung_endpoint_after_the_timeout(endpoint):
    texts, released = [f"Oslo {number}" for number in range(50)], threading.Event()
    endpoint.reply = lambda _: [429, {"error": {"code": "insufficient_quota", "message": "No quota."}}]
    with pytest.raises(WiserError, match="No quota"):
        voted(endpoint, texts, concurrency=2)
    assert len(endpoint.requests) <= 2
    endpoint.reply = lambda _: (released.wait(60), mentions())[1]
    with pytest.raises(WiserError, match="has not answered for 1 s"):
        voted(endpoint, texts, timeout=1)
    released.set()


def llm_section(endpoint):
    return {
        "type": "llm",
        "name": "llm",
        "model": "any",
        "types": {"Drug": "A drug"},
        "base_url": endpoint.url,
    }


def test_ctrl_c_does_not_wait_for_a_reply(endpoint, tmp_path, write):
    arrived, released = threading.Event(), threading.Event()
    endpoint.reply = lambda _: (arrived.set(), released.wait(80), mentions())[2]
    config = {
        "dataset_reader": {"rules": [llm_section(endpoint)]},
        "train_data_path": "data/sample/train.txt",
    }
    arguments = command("wiser", "label", write("config.json", json.dumps(config)), "-s", tmp_path / "labels")
    with subprocess.Popen(
        arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        assert arrived.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) != 0
    released.set()


def test_answers_outlast_the_cache_also_those_of_the_earlier_release(endpoint, tmp_path, write):
    endpoint.reply = lambda _: mentions("Oslo")
    voted(endpoint, ["Oslo 1", "Oslo 2", "Oslo 3"])
    whole, cut, _ = sorted((tmp_path / "answers").glob("*/*.json"))
    for path, answer in ((whole, mentions("Oslo")), (cut, None)):
        content = json.dumps({"answer": answer}).encode()
        write(f"cache/llm/{path.stem[:2]}/{path.stem}", zlib.crc32(content).to_bytes(4, "little") + content)
        path.unlink()
    run_quickly("wiser", "cache", "clear")
    assert voted(endpoint, ["Oslo 1", "Oslo 2", "Oslo 3"]) == [["Oslo"]] * 3 and len(endpoint.requests) == 4


def test_a_tagger_is_scored_without_the_model_and_not_trained_where_it_failed(endpoint, tmp_path, caplog):
    endpoint.reply = lambda request: (
        FAILURES["null"]
        if "started on metformin" in asked(request)
        else mentions("aspirin", "warfarin", label="Drug")
    )
    terms = {"type": "dictionary", "name": "terms", "terms": ["metformin"], "i_label": "Drug"}
    config = small_config(
        dataset_reader__rules=[llm_section(endpoint), terms],
        model__text_field_embedder__token_embedders__votes={"type": "rule_votes"},
    )
    scores = wiser_ext.train(config, tmp_path / "run")
    assert "1 sequences that no model or person has labelled" in caplog.text
    shipped = wiser_ext.evaluate(tmp_path / "run", config["validation_data_path"])
    assert shipped["loss"] == pytest.approx(scores["best_validation_loss"])
    with pytest.raises(WiserError, match="'llm' too, which votes only in training"):
        wiser_ext.load_tagger(tmp_path / "run/labels").tag("She takes aspirin.")


def test_requests_run_side_by_side(endpoint):
    together = threading.Barrier(4, timeout=30)
    endpoint.reply = lambda _: (together.wait(), mentions("Oslo"))[1]
    assert voted(endpoint, [f"Oslo {number}" for number in range(4)]) == [["Oslo"]] * 4


def test_caps_examples_long_texts_and_a_server_without_schemas(endpoint, tmp_path):
    endpoint.reply = lambda request: 400 if "response_format" in request else mentions("Oslo")
    texts = [f"Oslo {number}" for number in range(40)]
    assert sum(map(len, voted(endpoint, texts, max_requests=5))) == 5
    assert 10 < sum(map(len, voted(endpoint, texts, sample=0.5))) < 30
    write_documents([Document("1", ["In", "Bergen"], spans=[Span(1, 2, "City")])], tmp_path / "gold.jsonl")
    assert voted(endpoint, ["Oslo and " * 400], examples=str(tmp_path / "gold.jsonl")) == [["Oslo"] * 400]
    assert endpoint.requests[-1]["messages"][2]["content"] == mentions("Bergen", label="City")


def test_a_trained_tagger_never_calls_it_and_no_file_has_the_key(endpoint, tmp_path):
    endpoint.reply = lambda _: mentions("aspirin", "warfarin", label="Drug")
    rule = {
        "type": "llm",
        "name": "llm",
        "model": "any",
        "types": {"Drug": "A medicine"},
        "base_url": endpoint.url,
    }
    embedder = {"model__text_field_embedder__token_embedders__votes": {"type": "rule_votes"}}
    wiser_ext.train(
        small_config(dataset_reader__rules=[rule], trainer__num_epochs=1, **embedder), tmp_path / "run"
    )
    sent = len(endpoint.requests)
    wiser_ext.load_tagger(tmp_path / "run", trust_rules=True).tag("A new text with aspirin.")
    assert len(endpoint.requests) == sent > 0
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_gliner_sees_all_of_a_long_text(tiny_bert, tmp_path):
    gliner = pytest.importorskip("gliner")
    config = gliner.GLiNERConfig(model_name=str(tiny_bert), hidden_size=16, max_len=24, max_width=1)
    gliner.GLiNER.from_config(config).save_pretrained(tmp_path)
    rule = GlinerVoter("gliner", str(tmp_path), {"City": "town"}, threshold=0)
    (document,) = apply_rules([rule], [Document("1", ["ab", "c"] * 50)])
    assert document.tag_votes["gliner"] == [(i, i + 1, "City") for i in range(100)]
