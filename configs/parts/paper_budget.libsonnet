// The paper's own budget, for a GPU: its Table 6, on batches of 8 whole documents.
local tagger = import 'bilstm_crf.libsonnet';

function(transformer) tagger(transformer) + {
  dataset_reader+: { split_sentences: false },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 8 } },
}
