"""A real scheduler and two workers on loopback."""

import contextlib
import json
import os
import time

import pytest
from forked import start_forked
from support import SAMPLE, assert_same_labels, command, run_quickly, small_config

import wiser_ext
from wiser_ext.tasks.experiment import Experiment

distributed = pytest.importorskip("distributed")

RULES = """
from pathlib import Path

import cluster_helpers
from wiser_ext import DictionaryMatcher, tagging_rule

listed = DictionaryMatcher("listed", "terms.txt", i_label="Drug")


@tagging_rule(cache_inputs=["ending.txt"])
def endings(instance):
    cluster_helpers.note(instance.id, __file__)
    ending = (Path(__file__).parent / "ending.txt").read_text()
    return [cluster_helpers.TAG if word.endswith(ending) else "ABS" for word in instance.words]
"""
HELPERS = """
import os
import signal

from wiser_ext import Tokenizer

TAG = "I-Condition"


def note(document_id, file):
    if document_id == "100" and os.path.exists(NOTES + "/die"):
        os.remove(NOTES + "/die")
        os.kill(os.getpid(), signal.SIGKILL)
    with open(NOTES + "/calls", "a") as calls:
        print(os.getpid(), os.path.realpath(file), file=calls)


@Tokenizer.register("noting")
class Noting(Tokenizer.by_name("whitespace")):
    def tokenize(self, document_id, text):
        note(document_id, __file__)
        return super().tokenize(document_id, text)
"""


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the workers, which start in a folder without the user's files."""
    (home := tmp_path / "cluster").mkdir()
    file, environment = home / "scheduler.json", os.environ | {"WISER_CACHE": str(home / "cache")}
    common = [
        "--scheduler-file",
        file,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    worker = ["worker", *common, "--no-nanny", "--nthreads", 1, "--local-directory", home]
    with contextlib.ExitStack() as stack:
        processes = []
        for arguments in (["scheduler", *common, "--port", 0], worker, worker):
            process = start_forked(command("dask", *arguments), cwd=home, env=environment)
            stack.callback(process.join)
            stack.callback(process.kill)
            processes.append(process)
        with distributed.Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]


@pytest.fixture
def project(tmp_path, write):
    """Runs `wiser` in a folder with rules, and gives its log and who saw the documents."""
    write("project/toy.py", RULES)
    write("project/cluster_helpers.py", f"{HELPERS}\nNOTES = {str(tmp_path)!r}\n")
    write("project/terms.txt", "warfarin\naspirin")
    write("project/ending.txt", "itis")

    def wiser(*arguments):
        calls, cache = write("calls", ""), {"WISER_CACHE": str(tmp_path / f"cache {time.time()}")}
        result = run_quickly(
            "wiser", *arguments, cwd=tmp_path / "project", env=os.environ | cache, timeout=300
        )
        return result.stderr, [line.split(" ", 1) for line in calls.read_text().splitlines()]

    return wiser


def test_labelling_survives_a_killed_worker_and_a_rerun_skips_finished_shards(
    cluster, project, tmp_path, write
):
    address, workers = cluster
    label = ["label", "--train", SAMPLE / "train.txt", "--dev", SAMPLE / "dev.jsonl", "--rules", "toy.py"]
    label += ["--shard-size", 1000, "-o", '{"dataset_reader.tokenizer": "whitespace"}', "-s"]
    project(*label, tmp_path / "alone")

    write("die", "")
    _, calls = project(*label, tmp_path / "shared", "--scheduler", address)
    assert sorted(worker.is_alive() for worker in workers) == [False, True]
    assert_same_labels(tmp_path / "alone", tmp_path / "shared")
    pids = {str(worker.pid) for worker in workers}
    assert pids <= {pid for pid, _ in calls}
    assert all(file.startswith(str(tmp_path / "cluster")) for pid, file in calls if pid in pids)

    log, calls = project(*label, tmp_path / "shared", "--scheduler", address)
    assert "Skipped 14 of 14 shards" in log and not calls
    assert_same_labels(tmp_path / "alone", tmp_path / "shared")

    # The worker that is left must not keep the helper that it has imported.
    helpers = tmp_path / "project/cluster_helpers.py"
    helpers.write_text(helpers.read_text().replace("I-Condition", "I-Inflammation"))
    project(*label, tmp_path / "shared", "--scheduler", address)
    assert wiser_ext.read_documents(tmp_path / "shared/dev.parquet")[0].posterior.labels[1:3] == [
        "B-Drug",
        "B-Inflammation",
    ]


def test_prediction_survives_a_killed_worker(cluster, project, trained, tmp_path, write):
    address, workers = cluster
    predict = ["predict", trained, SAMPLE / "train.txt", "--shard-size", 1000, "--marginals"]
    predict += [
        "--include-package",
        "cluster_helpers",
        "-o",
        json.dumps({"dataset_reader.tokenizer": "noting"}),
    ]
    project(*predict, "--output-file", tmp_path / "alone.jsonl")
    write("die", "")
    project(*predict, "--output-file", tmp_path / "shared.jsonl", "--scheduler", address)
    assert sorted(worker.is_alive() for worker in workers) == [False, True]
    assert (tmp_path / "shared.jsonl").read_text() == (tmp_path / "alone.jsonl").read_text()


def test_a_wrong_address_is_named(tmp_path):
    with pytest.raises(wiser_ext.WiserError, match="No scheduler answers at nothing://"):
        wiser_ext.label(small_config(), tmp_path / "run", scheduler="nothing://")


def test_hidden_and_unread_files_stay_at_home(tmp_path, monkeypatch):
    (project := tmp_path / ".work").mkdir()
    monkeypatch.chdir(project)
    for name in ("terms.txt", ".env", "db.json"):
        (project / name).write_text("aspirin")
    (project / "rules.py").write_text(
        "import wiser_ext\nopen('.env').close()\nunused = lambda: open('db.json')\n"
        "rule = wiser_ext.DictionaryMatcher('terms', open('terms.txt').read().split())"
    )
    supervision = Experiment.from_config(small_config(dataset_reader__rules=["rules.py"])).supervision
    assert supervision.files_for_voting() == [str(project / name) for name in ("rules.py", "terms.txt")]
