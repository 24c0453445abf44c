"""A task with no downloads, and a person who answers in its review page."""

import json
from pathlib import Path

from clinic import made_small
from fastapi.testclient import TestClient

import wiser_ext
from wiser_ext.workflows.web.review_app import review_app


def new_task(documents, types=(), rules=None):
    """In the working folder. `documents` is a list of lines, or a text for each id."""
    write_text(documents)
    wiser_ext.init("task", "text.jsonl", list(types), language="en")
    if rules is not None:
        Path("task/rules.py").write_text(f"from wiser_ext import *\n{rules}\n")
    return made_small("task")


def write_text(documents):
    pairs = documents.items() if isinstance(documents, dict) else ((None, text) for text in documents)
    Path("text.jsonl").write_text("".join(json.dumps({"id": id, "text": text}) + "\n" for id, text in pairs))


class Person:
    def __init__(self, task="task"):
        self._app = review_app(Path(task), None, "localhost", None)
        self.client = TestClient(self._app, "http://localhost")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._app.state.close()

    def get(self, path, **query):
        return self.client.get(f"/api/{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        reply = self.client.post(f"/api/{path}", json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def open(self, text, document=None, use=0):
        results = self.get("search", query=text)["sentences"]
        matching = [
            result for result in results if result["text"] == text and document in (None, result["document"])
        ]
        return self.get("sentence", id=matching[use]["id"])["sentence"]

    def answer(self, sentence, marks=None):
        """`marks` gives a type to each of some strings. The sentence may be given by its text."""
        sentence = self.open(sentence) if isinstance(sentence, str) else sentence
        spans = [
            [start := sentence["text"].index(words), start + len(words), name]
            for words, name in (marks or {}).items()
        ]
        return self._send(sentence, spans)

    def undo(self, sentence):
        return self._send(sentence, None)

    def _send(self, sentence, spans):
        given = {key: sentence[key] for key in ("id", "suggested", "chosen", "types")}
        return self.post("answer", **given, spans=spans, seen=sentence["version"])["version"]


def found(model="task/labels", file="text.jsonl", checked=None):
    """Each document's spans as (text, type), or only those that a person has, or has not, checked."""
    return {
        document.id: [
            (document.text_of(span), span.label)
            for position, span in enumerate(document.predicted_spans)
            if checked is None or checked == any(document.predicted_checked[position : position + 1])
        ]
        for document in wiser_ext.predict(model, file)
    }
