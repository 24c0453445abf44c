import json
import logging
import shutil
import subprocess
import sys

import httpx
import numpy as np
import psutil
import pytest
import spacy
from clinic import LINES, correct, new_clinic
from support import SAMPLE, command, run, run_quickly

import wiser_ext
from wiser_ext import Document, WiserError, load_tagger
from wiser_ext.documents.mentions import in_characters
from wiser_ext.documents.records import to_record
from wiser_ext.taggers.students import lessons, network

TEXT = SAMPLE / "train.txt"
UNSEEN = ["Quuxol Forte", "blorptamine", "zz-400"]


@pytest.fixture(autouse=True, scope="module")
def few_steps():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (("_FEWEST_STEPS", 200), ("_EPOCHS", 1), ("_HIDDEN", 24), ("_WIDTH", 32)):
            patch.setattr(network, name, value)
        patch.setattr(network, "_RATE", 0.03)
        yield


@pytest.fixture(scope="module")
def student(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("distilled") / "student"
    metrics = wiser_ext.distil(trained, TEXT, folder)
    assert metrics["agreement"] > 0.6 and metrics["held_out_spans"] > 10
    return folder


def spans_of(documents):
    return [in_characters(one, one.predicted_spans) for one in documents]


def test_a_server_tags_with_it_in_one_process(student):
    serve = command("wiser", "serve", student, "--port", 0)
    with psutil.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            reply = httpx.post(f"{address}tag", json={"texts": LINES[:5]}, trust_env=False).json()
            assert not server.children()
        finally:
            server.terminate()
    assert reply["documents"] == json.loads(
        json.dumps(list(map(to_record, load_tagger(student).predict(LINES[:5]))))
    )


def test_every_way_to_tag_gives_the_same_spans(student, tmp_path):
    texts = [*LINES[:30], " ".join(LINES), "", "(aspirin)-induced 東京"]
    tagger = load_tagger(student)
    tagged = tagger.predict(texts)
    assert sum(map(len, expected := spans_of(tagged))) > 100
    assert spans_of(map(tagger.tag, texts)) == spans_of(tagger.predict(texts * 4))[: len(texts)] == expected
    wiser_ext.export(student, tmp_path / "onnx", to="onnx")
    exported = load_tagger(tmp_path / "onnx").predict(texts, marginals=True)
    assert spans_of(exported) == expected
    for one, other in zip(tagged, exported, strict=True):
        np.testing.assert_allclose(one.predicted_confidences, other.predicted_confidences, atol=1e-4)
        assert other.posterior.has_length(len(one.tokens))
    nlp = spacy.blank("en")
    nlp.add_pipe("wiser_tagger", config={"archive": str(student)})
    nlp.to_disk(tmp_path / "pipeline")
    docs = spacy.load(tmp_path / "pipeline").pipe(texts)
    assert [[(e.start_char, e.end_char, e.label_) for e in doc.ents] for doc in docs] == expected
    given = tagger.predict([Document("1", ["She", "takes", "aspirin,", "daily."])], marginals=True)[0]
    assert given.predicted_spans == [(2, 3, "Drug")] and given.posterior.has_length(4)


def test_its_export_tags_without_the_large_libraries(student, tmp_path):
    wiser_ext.export(student, tmp_path / "onnx", to="onnx")
    code = f"""import sys, wiser_ext
for model in {[str(student), str(tmp_path / "onnx")]}:
    assert wiser_ext.predict(model, {str(TEXT)!r})[0].predicted_spans
print(sorted({{"torch", "transformers", "spacy"}} & set(sys.modules)))"""
    assert run(sys.executable, "-c", code).stdout == "[]\n"


def test_it_keeps_the_dictionaries_and_learns_the_corrections(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(network, "_FEWEST_STEPS", 500)  # Few of the lessons have a term of several words.
    task = new_clinic(tmp_path, 300)
    others = ["".join(word) for word in np.random.default_rng(0).choice(list("abcdeiouklmnrst"), (900, 8))]
    with (task / "drugs.txt").open("a") as file:
        file.write("\n".join([*UNSEEN, *others]))
    wiser_ext.label(task)
    wiser_ext.distil(task / "labels", TEXT, tmp_path / "student")
    assert "too little for a good student" in caplog.text
    tagger = load_tagger(tmp_path / "student")

    def share_found(terms):
        found = tagger.predict([f"She takes {term} daily." for term in terms])
        return np.mean(
            [term in map(one.text_of, one.predicted_spans) for term, one in zip(terms, found, strict=True)]
        )

    assert share_found(UNSEEN) > 0.6 and share_found(others) > 0.95
    assert share_found([word[::-1] for word in others]) < 0.5
    wiser_ext.types(task, add="Alien")
    for name in ("Zorblat", "Klingo", "Vulk"):
        correct(task, f"Ask {name} about it.", [1, 2, "Alien"])
    assert wiser_ext.distil(task / "labels", TEXT, tmp_path / "student")["corrections"] == 3
    assert load_tagger(tmp_path / "student").tag("Ask Zorblat about it.").predicted_spans == [(1, 2, "Alien")]


def test_a_killed_run_goes_on_and_a_finished_one_stands(trained, student, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(network.Network, "folded", lambda _: 1 / 0)
        wiser_ext.distil(trained, TEXT, tmp_path / "run")
    monkeypatch.setattr(lessons, "_taught", None)
    metrics = wiser_ext.distil(trained, TEXT, tmp_path / "run")
    assert load_tagger(tmp_path / "run").predict(LINES) == load_tagger(student).predict(LINES)
    printed = run_quickly("wiser", "distil", trained, "--text", TEXT, "-s", tmp_path / "run")
    assert (
        "Nothing has changed" in printed.stderr and f"{metrics['words_per_second']:,} words" in printed.stdout
    )


def test_what_cannot_work_is_refused(trained, student, tmp_path, write):
    with pytest.raises(WiserError, match="too little text: it has 3"):
        wiser_ext.distil(
            trained, write("few.txt", "\n".join(["It is so.", "He is well.", "Yes."] * 50)), tmp_path / "a"
        )
    with pytest.raises(WiserError, match="no student's"):
        wiser_ext.distil(trained, TEXT, trained)
    with pytest.raises(WiserError, match="would delete it"):
        wiser_ext.distil(student, TEXT, student)
    with pytest.raises(WiserError, match="files that no run made"):
        wiser_ext.distil(trained, TEXT, tmp_path)
    whole = (student / "model.tar.gz").read_bytes()
    for damaged in (whole[:-20], whole[:-3000] + bytes(10) + whole[-2990:]):
        with pytest.raises(WiserError, match="not a whole student"):
            load_tagger(write("damaged.tar.gz", damaged))
    assert load_tagger(shutil.copy(student / "model.tar.gz", tmp_path)).tag(LINES[0]).predicted_spans
    assert json.loads((student / "metrics.json").read_text())["megabytes"] < 1
