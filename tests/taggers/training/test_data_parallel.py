"""Two CPU processes under the real `torchrun`."""

import json

import pytest
from support import assert_same_weights, command, run_quickly, small_config

import wiser_ext
from wiser_ext.core.storage import read_json

# The two processes are forks of the launcher, which has made the slow imports.
FORKED = ("--start-method", "fork", "--run-path", *command("wiser", "train"))


def torchrun(*arguments, program=("-m", "wiser_ext", "train")):
    launcher = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    return run_quickly("torchrun", *launcher, "--nproc-per-node", 2, *program, *arguments, timeout=300)


def test_two_processes_learn_what_one_learns_from_both_batches(tmp_path, write):
    # Five batches, so that one process has none in an epoch's last step.
    config = small_config(
        model__dropout=0, dataset_reader__max_instances=80, trainer__optimizer={"type": "sgd", "lr": 0.05}
    )
    result = torchrun(write("config.json", json.dumps(config)), "-s", tmp_path / "two")
    alone = wiser_ext.train(config, tmp_path / "one", {"trainer.num_gradient_accumulation_steps": 2})
    assert_same_weights(tmp_path / "one", tmp_path / "two", 1e-5)
    shared = read_json(tmp_path / "two/metrics.json")
    assert shared | {"training_duration": 0} == pytest.approx(alone | {"training_duration": 0}, rel=1e-4)
    assert result.stderr.count("Epoch 1/1") == 1


def test_rounds_with_dropout_recover_as_an_unbroken_run(tmp_path, write):
    config = small_config(dataset_reader__max_instances=48, validation_data_path=None)
    config["trainer"] |= {"type": "pseudo_labelling", "rounds": 1, "threshold": 0.3}
    file = write("config.json", json.dumps(config))
    keeping_states = """
import sys, wiser_ext
from wiser_ext.tasks.run import Run

Run.discard_training_states = lambda run: None
wiser_ext.train(*sys.argv[1:])
"""
    torchrun(file, tmp_path / "run", program=[*FORKED[:3], write("train.py", keeping_states)])
    (tmp_path / "run/model.tar.gz").rename(tmp_path / "unbroken.tar.gz")
    last_state = "round_1/training_state_epoch_1.safetensors"
    for name in ("metrics.json", "first_stage.safetensors", "round_1/metrics.json", last_state):
        (tmp_path / "run" / name).unlink()
    assert (
        "Going on after epoch 0" in torchrun(file, "-s", tmp_path / "run", "--recover", program=FORKED).stderr
    )
    assert_same_weights(tmp_path / "unbroken.tar.gz", tmp_path / "run")


def test_training_frees_its_process_group(tmp_path, write):
    """The threads of a group that lives on now and then abort the process as it exits."""
    script = """
import sys, weakref
import torch.distributed as distributed
import wiser_ext

groups, destroy = [], distributed.destroy_process_group

def watched_destroy():
    groups.append(weakref.ref(distributed.group.WORLD))
    destroy()

distributed.destroy_process_group = watched_destroy
wiser_ext.train(*sys.argv[1:])
assert [group() for group in groups] == [None], "The group is still alive."
"""
    config = small_config(dataset_reader__max_instances=32, trainer__num_epochs=1)
    torchrun(write("config.json", json.dumps(config)), tmp_path / "run", program=[write("train.py", script)])
    assert (tmp_path / "run/model.tar.gz").exists()
