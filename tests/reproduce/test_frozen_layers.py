import torch
import transformers

from wiser_ext.models.transformer import _freeze
from wiser_ext.reproduce.frozen_layers import remembering_frozen_layers


def test_frozen_layers_run_once_and_the_others_every_time(tiny_bert):
    bert = transformers.AutoModel.from_pretrained(tiny_bert).eval()
    _freeze(bert, 1)
    calls, model = [], torch.nn.ModuleDict({"transformer_model": bert})
    bert.encoder.layer[0].output.register_forward_hook(lambda *_: calls.append(None))
    batches = [torch.tensor([[2, 7, last, 3]]) for last in (8, 9)]
    with torch.no_grad():
        for _ in range(2):
            bert.encoder.layer[1].output.dense.weight.normal_()
            wanted, _ = [bert(ids)[0] for ids in batches], calls.clear()
            with remembering_frozen_layers(model):
                torch.testing.assert_close([bert(ids)[0] for ids in batches], wanted)
    assert not calls
