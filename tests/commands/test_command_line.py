import json
import os
import sys
from pathlib import Path

import pytest
from support import SAMPLE, command, read_jsonl, run, run_quickly

import wiser_ext
from wiser_ext.core.storage import read_json


def test_the_demo_runs_from_any_folder(tmp_path):
    result = run_quickly("wiser", "demo", cwd=tmp_path)
    assert "Epoch 0" in result.stderr
    assert "model-labelled" in result.stdout and "[hypertension](Condition" in result.stdout
    assert (
        f"{100 * read_json(tmp_path / 'runs/demo/metrics.json')['test_f1-measure-overall']:.1f}"
        in result.stdout
    )


def test_label_then_convert(tmp_path):
    files = ["--train", SAMPLE / "train.txt", "--test", SAMPLE / "test.jsonl"]
    run_quickly("wiser", "label", *files, "--rules", "rules.sample", "--label-model", "hmm", "-s", tmp_path)
    run_quickly("wiser", "convert", tmp_path / "test.parquet", tmp_path / "test.jsonl", "--marginals")
    records = read_jsonl(tmp_path / "test.jsonl")
    assert records[0]["labels"] == ["O", "I-Condition", "I-Drug"]
    assert (
        len(records[0]["tokens"])
        == len(records[0]["unary_marginals"])
        == len(records[0]["pairwise_marginals"]) + 1
    )
    right = sum(span in record["spans"] for record in records for span in record["predicted_spans"])
    metrics = read_json(tmp_path / "metrics.json")
    assert metrics["label_model"] == "hmm"
    assert metrics["test_recall-overall"] == right / sum(len(record["spans"]) for record in records)


def test_labelling_stored_votes_imports_no_torch(tmp_path, write):
    votes = write("votes.jsonl", '{"tokens": ["a"], "tag_votes": {"r": [[0, 1, "X"]]}}')
    program = command("wiser")[0]
    result = run(
        Path(sys.executable).name,
        "-X",
        "importtime",
        program,
        "label",
        "--train",
        votes,
        "-s",
        tmp_path / "run",
    )
    assert "numba" in result.stderr and " torch" not in result.stderr


def test_evaluate_and_predict(trained, tmp_path):
    run_quickly(
        "wiser",
        "evaluate",
        trained / "model.tar.gz",
        SAMPLE / "test.jsonl",
        "--output-file",
        tmp_path / "scores.json",
    )
    expected = read_json(trained / "metrics.json")["test_f1-measure-overall"]
    assert read_json(tmp_path / "scores.json")["f1-measure-overall"] == expected

    lines = '{"sentence": "She takes  metformin."}\n{"sentence": ""}'
    first, empty = map(
        json.loads,
        run_quickly("wiser", "predict", trained, "-", "--marginals", input=lines).stdout.splitlines(),
    )
    assert (first["predicted_spans"], first["predicted_offsets"]) == ([[2, 3, "Drug"]], [[11, 20]])
    assert [sum(row) for row in first["unary_marginals"]] == pytest.approx([1] * 4)
    assert empty["predicted_spans"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["label", "--train", SAMPLE / "train.txt", "-s", "run"], "--rules"),
        (["label", "--train", SAMPLE / "trian.txt", "-s", "run"], "Did you mean 'train.txt'"),
        (
            ["label", "--train", SAMPLE / "train.txt", "--label-model", "hm", "-s", "run"],
            "Did you mean 'hmm'",
        ),
        (["convert", SAMPLE / "train.txt", "out.jsnol"], "Did you mean 'jsonl'"),
        (
            ["convert", SAMPLE / "train.txt", "out.jsonl", "--include-package", "absent"],
            "--include-package absent",
        ),
    ],
)
def test_a_mistake_is_one_message_and_leaves_nothing(tmp_path, arguments, message):
    result = run_quickly("wiser", *arguments, succeeds=False, cwd=tmp_path)
    assert message in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_help_imports_no_heavy_library():
    code = "import sys; from wiser_ext.commands.main import app; "
    code += "app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = run(Path(sys.executable).name, "-c", code).stdout.split()
    assert "label" in loaded and not {"numpy", "numba", "pyarrow", "pydantic", "spacy", "torch"} & set(loaded)


def test_a_second_run_compiles_no_kernel(tmp_path):
    arguments = ["label", "--train", SAMPLE / "train.txt", "--rules", "rules/sample.py", "-s", tmp_path]
    wiser_ext.label(
        {"dataset_reader": {"rules": "rules/sample.py"}, "train_data_path": arguments[2]}, tmp_path
    )
    log = run("wiser", *arguments, "--force", env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}).stdout
    assert "data loaded" in log and "data saved" not in log


def test_a_sentence_on_standard_input_is_text(trained):
    result = run_quickly("wiser", "predict", trained, "-", input="Then I took warfarin.\n")
    assert json.loads(result.stdout)["predicted_texts"] == ["warfarin"]
    assert "Read standard input as text: 1 document" in result.stderr
