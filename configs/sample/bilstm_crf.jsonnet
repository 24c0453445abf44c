// What `wiser demo` runs: a small BiLSTM-CRF with no pretrained model.
local tagger = import '../parts/bilstm_crf.libsonnet';

(import 'data.libsonnet') + tagger(null) + {
  model+: { dropout: 0.3, encoder: { type: 'lstm', hidden_size: 64, bidirectional: true } },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 8 } },
  trainer+: { optimizer+: { lr: 0.005 }, num_epochs: 15, patience: 8 },
}
