"""Each control of a Label Studio project gets its own labels and its own text."""

from fastapi import FastAPI
from fastapi.testclient import TestClient

from wiser_ext import Document, Span
from wiser_ext.workflows.web import label_studio

TYPES = {"aspirin": "Drug", "gout": "Condition"}


async def tag(texts):
    documents = []
    for words in map(str.split, texts):
        spans = [Span(i, i + 1, TYPES[word]) for i, word in enumerate(words) if word in TYPES]
        documents.append(Document("", words, predicted_spans=spans, predicted_confidences=[0.5] * len(spans)))
    return documents


def regions(config, *tasks):
    label_studio.add_routes(app := FastAPI(), tag, "1")
    body = {"tasks": [{"data": data} for data in tasks], "label_config": f"<View>{config}</View>"}
    return [
        [
            (region["from_name"], region["to_name"], region["value"]["start"], *region["value"]["labels"])
            for region in prediction["result"]
        ]
        for prediction in TestClient(app).post("/predict", json=body).json()["results"]
    ]


def test_two_controls_on_one_text_each_get_their_own_labels():
    config = """<Labels name="drugs" toName="note"><Label value="DRUG"/></Labels>
        <Labels name="ills" toName="note"><Label value="Illness" predicted_values="Condition"/></Labels>
        <Text name="note" value="$text"/>"""
    assert regions(config, {"text": "aspirin for gout"}) == [
        [("drugs", "note", 0, "DRUG"), ("ills", "note", 12, "Illness")]
    ]


def test_a_title_and_a_body_are_both_tagged(caplog):
    config = """<Text name="hint" value="$hint"/>
        <Labels name="in_title" toName="t"><Label value="Condition"/></Labels><Text name="t" value="$title"/>
        <Labels name="in_body" toName="b"><Label value="Drug"/></Labels><Text name="b" value="$body"/>"""
    tasks = [{"title": "gout", "body": "take aspirin"}, {"title": "aspirin", "body": "aspirin"}]
    assert regions(config, *tasks) == [
        [("in_title", "t", 0, "Condition"), ("in_body", "b", 5, "Drug")],
        [("in_body", "b", 0, "Drug")],
    ]
    assert "Spans of Drug are not sent" in caplog.text


def test_a_task_may_list_its_own_labels():
    config = '<Labels name="ner" toName="note" value="$options"/><Text name="note" value="$text"/>'
    task = {"text": "aspirin for gout", "options": [{"value": "DRUG"}]}
    assert regions(config, task) == [[("ner", "note", 0, "DRUG")]]
