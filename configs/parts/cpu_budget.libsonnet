// The paper's tagger cut down for a CPU: BERT-base, one narrow BiLSTM layer and a few epochs.
local tagger = import 'bilstm_crf.libsonnet';

function(epochs) tagger('google-bert/bert-base-uncased') + {
  model+: { dropout: 0.3, encoder+: { hidden_size: 128, num_layers: 1 } },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 16 } },
  trainer+: {
    optimizer+: { lr: 0.002 },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 20 },
    num_epochs: epochs,
  },
}
