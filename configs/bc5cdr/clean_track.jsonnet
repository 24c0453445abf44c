// BC5CDR from rules, with nothing derived from dev or test labels. Sized for a CPU.
local tagger = import '../parts/cpu_budget.libsonnet';

(import 'data.libsonnet') + tagger(epochs=3) + {
  // A fifth of the dev split is enough to choose by.
  validation_data_path+: '#dev',
}
