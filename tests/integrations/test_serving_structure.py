"""The server and the spaCy component, with a tagger that gives nested spans, attributes and relations."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import spacy
from fastapi.testclient import TestClient
from spacy.tokens import Doc

from wiser_ext import Span, read_documents
from wiser_ext.documents.scoring import predicted_marks
from wiser_ext.documents.tokens.tokenizers import SpacyTokenizer
from wiser_ext.sequences.relations import PredictedRelation
from wiser_ext.workflows.web.hosting import Access
from wiser_ext.workflows.web.server import tagging_app

TEXT = "No lung cancer, so aspirin 5 mg"
CONFIG = """<View><Text name="text" value="$text"/>
<Labels name="label" toName="text">
  <Label value="Organ"/><Label value="Disease"/><Label value="Drug"/>
  <Label value="Dose"/><Label value="Site"/>
</Labels>%s</View>"""


class FixedTagger:
    structure = object()
    reader = SimpleNamespace(tokenizer=SpacyTokenizer())
    tag_set = SimpleNamespace(entity_types=["Disease", "Dose", "Drug", "Organ", "Site"])

    def predict(self, texts):
        return [self.tag(getattr(text, "text", text)) for text in texts]

    def tag(self, text):
        document = self.reader.tokenizer.tokenize("", text)
        if text != TEXT:
            return document.replace(predicted_spans=[])
        return document.replace(
            predicted_spans=[
                *[Span(1, 2, "Organ"), Span(1, 2, "Site"), Span(1, 3, "Disease")],
                *[Span(5, 6, "Drug"), Span(6, 8, "Dose")],
            ],
            predicted_confidences=[0.9] * 5,
            predicted_attributes=[{"side": "left"}, {}, {"negated": "yes"}, {"negated": "no"}, {}],
            predicted_values=[None, None, None, None, {"amount": 5, "unit": "mg"}],
            predicted_relations=[PredictedRelation(4, 3, "dose_of", 0.75)],
        )


@pytest.fixture(scope="module")
def client():
    with ThreadPoolExecutor(1) as thread:
        tagger = FixedTagger()
        app = tagging_app(
            lambda function, item: thread.submit(function, tagger, item), Access("127.0.0.1"), "1"
        )
        with TestClient(app, base_url="http://127.0.0.1") as client:
            yield client


def studio_results(client, tags):
    reply = client.post("/predict", json={"tasks": [{"data": {"text": TEXT}}], "label_config": CONFIG % tags})
    return reply.json()["results"]


def test_the_server_gives_all_three(client):
    (record,) = client.post("/tag", json={"texts": [TEXT]}).json()["documents"]
    assert record["predicted_relations"] == [[4, 3, "dose_of", 0.75]]
    assert record["predicted_attributes"][2] == {"negated": "yes"}
    assert record["predicted_values"][4] == {"amount": 5, "unit": "mg"}
    assert client.post("/", json={"inputs": TEXT}).json()[2]["attributes"] == {"negated": "yes"}


def test_label_studio_gets_what_our_reader_reads_back(client, write):
    tags = """<Relations><Relation value="dose_of"/></Relations>
    <Choices name="side" toName="text" perRegion="true"><Choice value="left"/></Choices>
    <Choices name="negated" toName="text" perRegion="true">
      <Choice value="yes"/><Choice value="no"/>
    </Choices>"""
    task = {"data": {"text": TEXT}, "predictions": studio_results(client, tags)}
    (read,) = read_documents(write("task.json", json.dumps([task])))
    assert predicted_marks(read) == predicted_marks(FixedTagger().tag(TEXT))


def test_label_studio_gets_a_ticked_box_and_the_log_names_what_has_no_tag(client, caplog):
    tags = '<Choices name="status" toName="text" perRegion="true"><Choice value="Negated"/></Choices>'
    details = studio_results(client, tags)[0]["result"][5:]
    assert [(result["value"]["text"], result["value"]["choices"]) for result in details] == [
        ("lung cancer", ["Negated"])
    ]
    assert "not sent to Label Studio: dose_of, side=left." in caplog.text


@pytest.mark.parametrize("processes", [1, 2])
def test_spacys_documents_keep_all_three_through_processes_and_bytes(processes):
    nlp = spacy.blank("en")
    nlp.add_pipe("wiser_tagger")._tagger = FixedTagger()
    tagged, empty = nlp.pipe([TEXT, "Nothing"], n_process=processes, batch_size=1)
    assert list(empty.spans["sc"]) == empty._.wiser_relations == []
    doc = Doc(nlp.vocab).from_bytes(tagged.to_bytes())
    assert [entity.text for entity in doc.ents] == ["lung cancer", "aspirin", "5 mg"]
    attributes = [span._.wiser_attributes for span in doc.spans["sc"]]
    assert attributes == FixedTagger().tag(TEXT).predicted_attributes
    assert [entity._.wiser_value for entity in doc.ents] == [None, None, {"amount": 5, "unit": "mg"}]
    ((head, tail, label, confidence),) = doc._.wiser_relations
    assert (head.text, tail.label_, label, confidence) == ("5 mg", "Drug", "dose_of", 0.75)
    assert tail._.wiser_attributes == {"negated": "no"}
