"""An epoch of Table 6's tagger, with BERT-base, on the gold of the first sentences of NCBI-Disease."""

from functools import partial
from pathlib import Path
from typing import Any

import torch

from benchmarks.measure import Case, Contender, close
from wiser_ext.core.config.loading import load_config
from wiser_ext.taggers.inference.network_tagger import Tagger
from wiser_ext.taggers.training.plan import Plan
from wiser_ext.taggers.training.trainer import Job, _Run

_TRANSFORMER, _SENTENCES = "google-bert/bert-base-uncased", 320


def _plan() -> tuple[Plan, Any]:
    tagger = f"(import 'configs/parts/bilstm_crf.libsonnet')('{_TRANSFORMER}')"
    config = load_config({"train_data_path": "$WISER_DATA/ncbi-disease/NCBItrainset_corpus.txt"}, tagger)
    plan = Plan.from_config(load_config(config, {"dataset_reader.max_instances": _SENTENCES}))
    return plan, list(plan.experiment.reader.examples(plan.experiment.stream("train")))


def _ours(caches: bool = True) -> Contender:
    plan, examples = _plan()
    torch.manual_seed(0)
    model = plan.model.build(vocab=plan.build_vocabulary({"train": examples}))
    model.prepare_for_training()
    job = Job(Tagger(model, plan.experiment.reader, plan.loader), examples, [], plan.loader, Path(), 0)
    if caches:
        job.precompute(examples)
    else:
        model.text_field_embedder.embedders["transformer"]._fills_cache = False
    run = _Run(plan.trainer, job)
    return Contender(lambda: [run._train_epoch(0)["loss"]])


def _allennlp() -> Contender:
    from wiser_ext.integrations.allennlp.compat import mend

    mend()
    from allennlp.common import Params
    from allennlp.data import Batch, Instance, Token, TokenIndexer, Vocabulary
    from allennlp.data.fields import SequenceLabelField, TextField
    from allennlp.modules import ConditionalRandomField, Seq2SeqEncoder, TextFieldEmbedder
    from allennlp.nn.util import get_text_field_mask

    from wiser_ext.sequences.tag_set import TagSet

    (plan, examples), tag_set = _plan(), TagSet(["Disease"], "BIO")
    sections: Any = (plan.archive_config["dataset_reader"], plan.archive_config["model"])
    transformer = {"transformer": {"type": "pretrained_transformer_mismatched", "model_name": _TRANSFORMER}}
    indexers = {
        key: TokenIndexer.from_params(Params(section))
        for key, section in (sections[0]["token_indexers"] | transformer).items()
    }
    instances = []
    for example in examples:
        text = TextField(list(map(Token, example.tokens)), indexers)
        tags = SequenceLabelField(tag_set.names(tag_set.encode(example.spans, len(example))), text)
        instances.append(Instance({"tokens": text, "tags": tags}))
    # As the `crf_tagger` of allennlp-models puts them together.
    vocab, section = Vocabulary.from_instances(instances, min_count={"tokens": 2}), sections[1]
    embedder = TextFieldEmbedder.from_params(Params(section["text_field_embedder"]), vocab=vocab)
    encoder = Seq2SeqEncoder.from_params(
        Params(section["encoder"] | {"input_size": embedder.get_output_dim()})
    )
    projection, crf = (
        torch.nn.Linear(encoder.get_output_dim(), len(tag_set)),
        ConditionalRandomField(len(tag_set)),
    )
    dropout, model = (
        torch.nn.Dropout(section["dropout"]),
        torch.nn.ModuleList([embedder, encoder, projection, crf]).train(),
    )
    optimizer = torch.optim.Adam(parameter for parameter in model.parameters() if parameter.requires_grad)

    def work() -> None:
        for positions in plan.loader.epoch(list(map(len, examples)), 0, 0):
            (batch := Batch([instances[position] for position in positions])).index_instances(vocab)
            tensors = batch.as_tensor_dict()
            mask = get_text_field_mask(tensors["tokens"])
            logits = projection(dropout(encoder(dropout(embedder(tensors["tokens"])), mask)))
            crf.viterbi_tags(logits, mask)
            optimizer.zero_grad()
            (-crf(logits, tensors["tags"], mask)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimizer.step()

    return Contender(work)


_TITLE = f"An epoch after the first, {_SENTENCES} sentences"
CASES = [
    Case(
        _TITLE,
        _ours,
        {"ours, encoding each epoch": partial(_ours, caches=False)},
        lambda ours, peers: "loss " + close(ours, peers, 0.01),
        rounds=3,
        warms_up=False,
    ),
    Case(
        _TITLE,
        _ours,
        {"AllenNLP's own modules": _allennlp},
        lambda *_: "other weights",
        3,
        warms_up=False,
    ),
]
