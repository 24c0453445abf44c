"""Real processes that are killed at random moments, run out of disk, or share a cache."""

import multiprocessing
import os
import random
import resource
import signal
import time
from functools import partial

import pytest
from support import SAMPLE, assert_same_labels, assert_same_weights, files_in, run, small_config

import wiser_ext
from wiser_ext.core.storage import DISK_IS_FULL, locked, read_json
from wiser_ext.taggers.training.checkpoints import STATE_FORMAT, WEIGHTS_FORMAT, load_tensors

# Set it higher for a longer trial.
KILLS = int(os.environ.get("WISER_TEST_KILLS", 3))


def forked(function, cache, killed_after=0):
    """Run the function in a fork, which SIGPROF kills with no clean-up after that many seconds of CPU time.

    The wall clock would not do: on a busy machine it says little of how far the work has come.
    """

    def target():
        os.environ["WISER_CACHE"] = str(cache)
        signal.setitimer(signal.ITIMER_PROF, killed_after)
        function()

    (process := multiprocessing.get_context("fork").Process(target=target)).start()
    return process


def assert_every_file_is_whole(folder):
    for path in folder.rglob("*"):
        if any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        if path.suffix == ".json":
            read_json(path)
        elif path.suffix in (".parquet", ".jsonl"):
            wiser_ext.read_documents(path)
        elif path.suffix == ".safetensors":
            load_tensors(path, STATE_FORMAT if "state" in path.name else WEIGHTS_FORMAT)
        elif path.suffix == ".gz":
            wiser_ext.load_tagger(path)


@pytest.fixture(params=["label", "train", "pseudo_labelling", "predict"])
def job(request, trained, tiny_bert):
    """A function that runs into a folder or goes on there, and one that compares two such folders."""
    config = small_config(dataset_reader__shard_size=1500, dataset_reader__tokenizer="whitespace")
    if request.param == "label":
        return lambda folder: wiser_ext.label(config, folder), assert_same_labels
    if request.param == "predict":

        def assert_same_tags(*folders):
            assert len({(folder / "tags.jsonl").read_text() for folder in folders}) == 1

        return (
            lambda folder: wiser_ext.predict_file(
                trained, SAMPLE / "train.txt", folder / "tags.jsonl", shard_size=500
            ),
            assert_same_tags,
        )
    config["dataset_reader"]["max_instances"] = 64
    frozen = {
        "type": "pretrained_transformer_mismatched",
        "model_name": str(tiny_bert),
        "train_parameters": False,
    }
    config["model"]["text_field_embedder"]["token_embedders"]["bert"] = frozen
    if request.param == "pseudo_labelling":
        config["trainer"] |= {"type": "pseudo_labelling", "rounds": 1, "threshold": 0.3}
    return lambda folder: wiser_ext.train(config, folder, recover=True), assert_same_weights


@pytest.fixture
def unbroken(job, tmp_path, monkeypatch):
    """Its folder, and the seconds of CPU time that it took."""
    monkeypatch.setenv("WISER_CACHE", str(tmp_path / "warm-up cache"))
    job[0](tmp_path / "warm-up")

    def work_and_note_the_time():
        job[0](tmp_path / "unbroken")
        (tmp_path / "seconds").write_text(str(time.process_time()))

    process = forked(work_and_note_the_time, tmp_path / "own cache")
    process.join()
    assert process.exitcode == 0
    return tmp_path / "unbroken", float((tmp_path / "seconds").read_text())


def test_kills_a_full_disk_and_a_second_job_change_nothing(job, unbroken, tmp_path):
    (work, assert_same), (expected, seconds), chance = job, unbroken, random.Random(0)

    def finish(folder, cache):
        assert_every_file_is_whole(folder)
        (process := forked(lambda: work(folder), cache)).join()
        assert process.exitcode == 0
        assert_same(expected, folder)

    for trial in range(0, KILLS, 3):
        folder, cache = tmp_path / f"killed {trial}", tmp_path / f"cache {trial}"
        endings = []
        # The first kill is early enough to be sure. Each later run goes on from there, and may finish.
        for earliest, latest in [(0.05, 0.25), (0.25, 0.5), (0.25, 0.75)]:
            process = forked(partial(work, folder), cache, chance.uniform(earliest, latest) * seconds)
            process.join()
            endings.append(process.exitcode)
            assert_every_file_is_whole(folder)
        assert endings[0] == -signal.SIGPROF
        assert set(endings) <= {0, -signal.SIGPROF}
        finish(folder, cache)

    def on_a_full_disk(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        try:
            work(tmp_path / "full")
        except OSError as error:
            os._exit(3 if error.errno in DISK_IS_FULL else 4)

    endings = set()
    for size in (100, 5_000, 20_000, 100_000):
        (process := forked(lambda size=size: on_a_full_disk(size), tmp_path / "full cache")).join()
        endings.add(process.exitcode)
        assert_every_file_is_whole(tmp_path / "full")
    assert endings in ({3}, {0, 3})
    finish(tmp_path / "full", tmp_path / "full cache")

    pair = {name: forked(lambda name=name: work(tmp_path / name), tmp_path / "shared cache") for name in "ab"}
    for name, process in pair.items():
        process.join()
        assert process.exitcode == 0
        assert_same(expected, tmp_path / name)


def test_a_full_disk_is_one_message_and_leaves_earlier_labels_as_they_were(tmp_path):
    config = small_config()
    wiser_ext.label(config, tmp_path / "run")
    before = files_in(tmp_path / "run")
    result = run(
        "wiser",
        *("label", tmp_path / "run/config.json", "-s", tmp_path / "run", "--label-model", "majority_vote"),
        succeeds=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000)),
    )
    assert "Error: The disk is full" in result.stderr and "Traceback" not in result.stderr
    assert files_in(tmp_path / "run") == before


def test_a_second_run_in_one_folder_is_refused(tmp_path):
    with locked(tmp_path / "run"):
        for start in (wiser_ext.label, wiser_ext.train):
            with pytest.raises(wiser_ext.WiserError, match="Another run is writing"):
                start(small_config(), tmp_path / "run")
