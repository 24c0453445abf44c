import dataclasses

import pytest
from support import SAMPLE, small_config

from wiser_ext.core.storage import read_json
from wiser_ext.workflows.reproduce import prior_knowledge_study
from wiser_ext.workflows.reproduce.prior_knowledge_table import prior_knowledge_table


def test_the_study_fills_its_table_and_skips_finished_cells(tmp_path, monkeypatch):
    config = small_config(
        dataset_reader__use_gold=True,
        train_data_path=str(SAMPLE / "dev.jsonl"),
        validation_dataset_reader={"type": "auto"},
        model__type="softmax_tagger",
        trainer__type="pseudo_labelling",
        trainer__unlabelled_data_path=str(SAMPLE / "train.txt"),
        trainer__max_unlabelled=20,
        trainer__rounds=1,
    )
    study = prior_knowledge_study.Study(
        tmp_path, None, {"Sample": config}, {20: 6}, seeds=(1, 2), weights=(0.1, 1000)
    )
    results = study.run()
    assert len({(result.method, result.seed) for result in results}) == len(results) == 8
    dev_scores = {
        weight: read_json(next(tmp_path.glob(f"cells/*_pkl{weight}_search_*.json")))
        for weight in study.weights
    }
    worse, better = sorted(dev_scores, key=dev_scores.get)
    assert dev_scores[worse] < dev_scores[better]
    assert {result.weight for result in results if result.method == "Softmax + PKL"} == {better}
    assert all(
        result.illegal_transition_rate == 0
        for result in results
        if result.method in ("CRF", "Softmax, constrained")
    )

    prior_knowledge_table(results).write(tmp_path)
    table = (tmp_path / "table.md").read_text()
    crf = [100 * result.f1 for result in results if result.method == "CRF"]
    assert f"| Sample | 20 | CRF | {sum(crf) / 2:.1f} ± {abs(crf[0] - crf[1]) / 2**0.5:.1f} |" in table
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")

    monkeypatch.setattr(prior_knowledge_study, "train", None)
    assert study.run() == results
    with pytest.raises(TypeError):  # Changed settings are not answered from old results.
        dataclasses.replace(study, overrides={"trainer.threshold": 0.5}).run()
