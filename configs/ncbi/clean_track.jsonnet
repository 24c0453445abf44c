// NCBI-Disease from rules, with nothing derived from dev or test labels. Sized for a CPU.
local tagger = import '../parts/bilstm_crf.libsonnet';

(import 'data.libsonnet') + tagger('google-bert/bert-base-uncased') + {
  trainer+: { num_epochs: 12, patience: 5 },
}
