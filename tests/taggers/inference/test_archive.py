import io
import shutil
import tarfile

import pytest
from support import ROOT, SAMPLE, small_config

import wiser_ext
from wiser_ext.core.errors import DataError


@pytest.mark.parametrize("fine_tuned", [True, False])
def test_an_archive_needs_neither_its_rules_nor_its_data_nor_a_local_transformer(
    tmp_path, tiny_bert, fine_tuned, caplog
):
    inputs = tmp_path / "inputs"
    shutil.copytree(tiny_bert, inputs / "bert")
    embedder = {
        "type": "pretrained_transformer_mismatched",
        "model_name": str(inputs / "bert"),
        "train_parameters": fine_tuned,
    }
    config = small_config(
        dataset_reader__rules=[shutil.copy(ROOT / "rules/sample.py", inputs)],
        train_data_path=shutil.copy(SAMPLE / "train.txt", inputs),
        model__text_field_embedder__token_embedders__bert=embedder,
    )
    metrics = wiser_ext.train(config, tmp_path / "run")
    shutil.rmtree(inputs)
    scores = wiser_ext.evaluate(tmp_path / "run/model.tar.gz", SAMPLE / "test.jsonl")
    in_training = {name[5:]: value for name, value in metrics.items() if name.startswith("test_")}
    assert {name: scores[name] for name in in_training} == pytest.approx(
        in_training
    ) and "loss" in in_training
    assert "not those that this tagger was trained with" not in caplog.text


def test_a_cut_off_archive_is_refused(trained, write):
    content = (trained / "model.tar.gz").read_bytes()
    for cut in (content[:-4], content[: len(content) // 2], b"text"):
        with pytest.raises(DataError, match="not a whole model archive"):
            wiser_ext.load_tagger(write("cut.tar.gz", cut))


@pytest.mark.parametrize(
    ("name", "kind", "message"), [("../x", tarfile.REGTYPE, "outside"), ("x", tarfile.SYMTYPE, "a link")]
)
def test_a_member_that_leaves_the_archive_is_refused(tmp_path, name, kind, message):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, "y"
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(member, io.BytesIO())
    with pytest.raises(DataError, match=message):
        wiser_ext.load_tagger(tmp_path / "a.tar.gz")
