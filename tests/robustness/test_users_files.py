"""No command destroys what it did not make, or hides that it did not finish."""

import os
import shutil
import signal
import subprocess

import pytest
from support import SAMPLE, command, run, run_quickly, small_config

import wiser_ext
from wiser_ext import WiserError


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("function", ["evaluate", "predict", "predict_file"])
@pytest.mark.parametrize("output", ["texts/test.jsonl", "model.tar.gz", "link", "texts/../texts/new.jsonl"])
def test_an_output_is_kept_off_the_inputs(trained, tmp_path, write, function, output):
    gold = write("texts/test.jsonl", (SAMPLE / "test.jsonl").read_bytes())
    archive = shutil.copy(trained / "model.tar.gz", tmp_path)
    (tmp_path / "link").symlink_to(gold)
    before = contents(tmp_path)
    with pytest.raises(WiserError, match=r"is an input|lies in the input folder"):
        getattr(wiser_ext, function)(archive, gold.parent if "new" in output else gold, tmp_path / output)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "arguments",
    [
        "convert texts/a.jsonl texts/a.jsonl",
        "convert texts texts/b.jsonl",
        "label --train texts --rules rules.sample -s texts/labels",
        "init texts --train texts --types Drug",
    ],
)
def test_every_command_has_the_guard(tmp_path, write, arguments):
    write("texts/a.jsonl", '{"text": "She takes warfarin."}')
    before = contents(tmp_path)
    assert "input" in run_quickly("wiser", *arguments.split(), cwd=tmp_path, succeeds=False).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("again", ["train", "label"])
def test_force_deletes_only_what_the_run_wrote(trained, tmp_path, write, again):
    shutil.copytree(trained, tmp_path / "run")
    names = (
        "labels/notes.txt",
        "log/mine.txt",
        "vocabulary/mine.txt",
        "metrics_epoch_99.json",
        "test.parquet",
    )
    own = [write(f"run/{name}", "mine") for name in names]
    config = small_config(trainer__num_epochs=1, test_data_path=None, evaluate_on_test=False)
    getattr(wiser_ext, again)(config, tmp_path / "run", force=True)
    assert [path.read_text() for path in own] == ["mine"] * len(own)
    assert not (tmp_path / "run/metrics_epoch_7.json").exists()


def test_labels_never_replace_a_users_file_of_the_same_name(tmp_path, write):
    wiser_ext.label(small_config(test_data_path=None), tmp_path)
    own = write("test.parquet", "mine")
    wiser_ext.label(small_config(test_data_path=None), tmp_path)
    with pytest.raises(WiserError, match="no run made it"):
        wiser_ext.label(small_config(), tmp_path, force=True)
    assert own.read_text() == "mine"


def test_recover_sees_edited_rules(tmp_path, write):
    code = "import wiser_ext\nrule = wiser_ext.DictionaryMatcher('drugs', ['warfarin'], i_label='Drug')"
    config = small_config(dataset_reader__rules=[write("toy.py", code)])
    wiser_ext.train(config, tmp_path / "run", dry_run=True)
    write("toy.py", code.replace("warfarin", "aspirin"))
    wiser_ext.train(config, tmp_path / "run", recover=True, dry_run=True)
    assert "because of a change in the labels" in (tmp_path / "run/out.log").read_text()


@pytest.mark.parametrize("action", ["sys.exit()", "sys.exit(0)", "print(flush=True) or time.sleep(60)"])
def test_a_rule_that_exits_or_is_interrupted_is_named(tmp_path, write, action):
    code = "import sys, time\nfrom wiser_ext import tagging_rule\n"
    code += f"rule = tagging_rule(lambda _: {action}, name='mine')"
    arguments = [
        "--train",
        write("text.jsonl", '{"id": "d7", "tokens": ["a"]}'),
        "--rules",
        write("toy.py", code),
    ]
    with subprocess.Popen(
        command("wiser", "label", *arguments, "-s", tmp_path / "run"),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        if "sleep" in action:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert process.returncode and "'mine'" in message and "document 'd7'" in message


def test_the_posix_locale(trained, tmp_path, write):
    ascii_only = os.environ | {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    text = write("text.txt", "Café: she takes warfarin.")
    code = (
        "from wiser_ext import DictionaryMatcher\nrule = DictionaryMatcher('règle', ['Café'], i_label='Lieu')"
    )
    run(
        "wiser",
        "label",
        "--train",
        text,
        "--rules",
        write("toy.py", code),
        "-s",
        tmp_path / "run",
        env=ascii_only,
    )
    assert "Café" in run("wiser", "predict", trained, text, env=ascii_only, encoding="utf-8").stdout


def test_a_read_only_folder_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path)  # Root may write anywhere.
    with pytest.raises(WiserError, match="is read-only"):
        wiser_ext.label(small_config(), tmp_path / "run")
