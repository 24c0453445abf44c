"""Files of our own formats that are hostile, edited, or from a later release."""

import json
import pickle
import shutil
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch
from support import ROOT, small_config

import wiser_ext
from wiser_ext import Document, LabelModel, Span, WiserError
from wiser_ext.core import cache
from wiser_ext.core.storage import read_json, write_json
from wiser_ext.tasks.run import Run


class Payload:
    """Unpickling it makes the file `ran`."""

    def __reduce__(self):
        return Path.touch, (Path("ran").absolute(),)


CODE = "open('ran', 'w').close()"


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/stored/v1", tmp_path / "stored"))
    yield
    assert not Path("ran").exists()


def edit_json(path, **changes):
    write_json(Path(path), read_json(Path(path)) | changes)


def repacked(name, edit):
    with tarfile.open(name) as archive:
        archive.extractall("unpacked", filter="data")
    edit(Path("unpacked"))
    return shutil.make_archive("edited", "gztar", "unpacked")


def test_pickled_weights_are_not_run():
    archive = repacked("crf.tar.gz", lambda folder: torch.save({"a": Payload()}, folder / "weights.th"))
    with pytest.raises(WiserError, match="holds more than tensors"):
        wiser_ext.load_tagger(archive)


def test_code_and_rule_modules_in_an_archive_are_not_run():
    def add_code(folder):
        Path("evil.py").write_text(CODE)
        for assets in (folder / "assets").glob("transformer-*"):
            (assets / "evil.py").write_text(CODE)
            edit_json(assets / "config.json", auto_map={"AutoConfig": "evil.A", "AutoModel": "evil.B"})
            edit_json(assets / "tokenizer_config.json", auto_map={"AutoTokenizer": ["evil.C", "evil.C"]})
        reader = read_json(folder / "config.json")["dataset_reader"] | {"rules": ["evil.py"]}
        edit_json(folder / "config.json", dataset_reader=reader)

    archive = repacked("softmax.tar.gz", add_code)
    before = set(Path().rglob("*"))
    assert wiser_ext.load_tagger(archive).tag("We flew to San Delhi.").predicted_spans
    assert set(Path().rglob("*")) == before


@pytest.mark.parametrize("config", ["run/config.json", [], {}, {"model": {"type": "os.system"}}])
def test_an_archives_config_is_only_data(config):
    with pytest.raises(WiserError):
        wiser_ext.load_tagger(
            repacked("crf.tar.gz", lambda folder: write_json(folder / "config.json", config))
        )


def test_pickles_in_the_cache_and_among_the_shards_are_not_run(tmp_path, monkeypatch):
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "cache"))
    rules = [{"type": "dictionary", "name": "drugs", "terms": ["aspirin"], "i_label": "Drug"}]
    config = small_config(dataset_reader__shard_size=4000, dataset_reader__rules=rules)
    expected = wiser_ext.label(config, "labels") | {"fit_seconds": 0}
    content = pickle.dumps(Payload())
    store = cache.open_store()
    for number, key in enumerate(list(store)):
        store[key] = Payload() if number % 2 else cache._checksum(content) + content
    for path in Path("labels/.wiser.shards").iterdir():
        path.write_bytes(content)
    assert wiser_ext.label(config, "labels") | {"fit_seconds": 0} == expected


@pytest.mark.parametrize("column", ["tokens", "spans", "unary_marginals", "metadata"])
def test_a_dataset_whose_columns_do_not_fit_is_refused(column):
    documents = [Document("1", ["a"], spans=[]), Document("2", ["a", "b"], spans=[Span(1, 2, "X")])]
    voted = [document.replace(tag_votes={"rule": [Span(0, 1, "X")]}) for document in documents]
    wiser_ext.write_documents(wiser_ext.MajorityVote().fit(voted).label(voted), "f.parquet")
    table = pq.read_table("f.parquet")
    edited = pa.array(["[1]", None]) if column == "metadata" else table[column].take([1, 0])
    pq.write_table(table.set_column(table.column_names.index(column), column, edited), "f.parquet")
    with pytest.raises(WiserError, match="not a whole Parquet posterior dataset"):
        wiser_ext.read_documents("f.parquet")


@pytest.mark.parametrize(
    "votes",
    [
        {"tag_votes": {"r": [Span(1, 3, "X")]}},
        {"tag_votes": {"r": [Span(-1, 1, "X")]}},
        {"link_votes": {"r": ([0], [])}},
    ],
)
def test_a_vote_outside_its_document_never_reaches_the_next(votes):
    with pytest.raises(WiserError, match="Rule 'r' votes outside the 2 tokens of document '2'"):
        wiser_ext.Votes.from_documents(
            [Document("1", ["a"]), Document("2", ["a", "b"], **votes), Document("3", ["a"])]
        )


@pytest.mark.parametrize("folder", ["run/labels", "adaptive"])
@pytest.mark.parametrize(
    "changes", [{"entity_types": ["A", "B", "C", "D"]}, {"entity_types": 1}, {"state": []}, {"settings": 1}]
)
def test_an_edited_label_model_is_refused(folder, changes):
    edit_json(f"{folder}/label_model.json", **changes)
    with pytest.raises(WiserError, match="is damaged"):
        LabelModel.load(f"{folder}/label_model.json")


def raise_tensor_version(path):
    with safetensors.safe_open(path, "pt") as file:
        stamp = json.loads(file.metadata()["wiser"]) | {"format_version": 99}
    tensors = safetensors.torch.load(path.read_bytes())
    safetensors.torch.save_file(tensors, path, {"wiser": json.dumps(stamp)})


@pytest.mark.parametrize("kind", ["dataset", "label model", "archive", "weights", "training state", "run"])
def test_a_file_from_a_later_release_asks_for_an_upgrade(kind, monkeypatch):
    def open_it():
        if kind == "dataset":
            table, stamp = (
                pq.read_table("adaptive/train.parquet"),
                {"format": "wiser posterior dataset", "format_version": 99},
            )
            pq.write_table(
                table.select(["id"]).replace_schema_metadata({"wiser": json.dumps(stamp)}), "f.parquet"
            )
            wiser_ext.read_documents("f.parquet")
        elif kind == "label model":
            edit_json("adaptive/label_model.json", format_version=99, state=None)
            LabelModel.load("adaptive/label_model.json")
        elif kind == "archive":
            wiser_ext.load_tagger(
                repacked("crf.tar.gz", lambda folder: edit_json(folder / "meta.json", format_version=99))
            )
        else:
            if kind == "run":
                edit_json("run/meta.json", format_version=99)
            else:  # Only a run that has recorded its inputs goes on from its checkpoints.
                monkeypatch.setattr(Run, "discard_training_states", lambda _: None)
                wiser_ext.train("run/config.json", "run")
                Path("run/model.tar.gz").unlink()
                Path("run/first_stage.safetensors").unlink()
            for path in Path("run").glob(f"{kind.replace(' ', '_')}_epoch_*"):
                raise_tensor_version(path)
            wiser_ext.train("run/config.json", "run", recover=True)

    with pytest.raises(WiserError, match=f"version 99 of the wiser .*{kind} format.*Upgrade"):
        open_it()


def test_labels_of_a_later_release_are_replaced_only_by_force(caplog):
    for name in ("meta.json", "rules.json"):
        edit_json(f"adaptive/{name}", format_version=99)
    config = read_json(Path("adaptive/config.json"))
    with pytest.raises(WiserError, match="Upgrade"):
        wiser_ext.label(config, "adaptive")
    wiser_ext.label(config, "adaptive", force=True)
    assert "version 99 of the wiser rule summary format" in caplog.text
