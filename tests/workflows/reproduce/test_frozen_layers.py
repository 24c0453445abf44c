import torch
import transformers

from wiser_ext.taggers.networks.transformer import _freeze
from wiser_ext.workflows.reproduce.frozen_layers import remembering_frozen_layers


def test_frozen_layers_run_once_on_a_sentence_in_whatever_batch(tiny_bert):
    bert = transformers.AutoModel.from_pretrained(
        tiny_bert, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
    ).train()
    _freeze(bert, 1)
    calls, model = [], torch.nn.ModuleDict({"transformer_model": bert})
    bert.encoder.layer[0].output.register_forward_hook(lambda *_: calls.append(None))
    tuned = bert.encoder.layer[1].output.dense.weight

    def outputs_and_gradient(ids):
        output = bert(input_ids=ids, attention_mask=(ids > 0).long())[0][ids > 0]
        return output, torch.autograd.grad(output[:, 0].sum(), tuned)

    for rows, runs in (([[2, 7, 8, 3], [2, 9, 3, 0]], 1), ([[2, 9, 3]], 0), ([[2, 9, 3], [2, 8, 3]], 1)):
        tuned.data.normal_()
        wanted, _ = outputs_and_gradient(torch.tensor(rows)), calls.clear()
        names = list(bert.state_dict())
        with remembering_frozen_layers(model):
            assert not any("forward" in vars(layer) for layer in bert.encoder.layer)
            torch.testing.assert_close(outputs_and_gradient(torch.tensor(rows)), wanted)
            assert list(bert.state_dict()) == names
        assert len(calls) == runs
