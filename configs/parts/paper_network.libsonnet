// Table 6's network on a CPU's budget: BERT-base, batches of sentences, and a few epochs at a falling rate.
local small = import 'cpu_budget.libsonnet';
local paper = import 'bilstm_crf.libsonnet';

function(epochs) small(epochs) + {
  model: paper('google-bert/bert-base-uncased').model,
  trainer+: { patience: 3 },
}
