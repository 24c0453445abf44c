// LaptopReview from rules, with nothing derived from dev or test labels. Sized for a CPU.
local tagger = import '../parts/cpu_budget.libsonnet';

(import 'data.libsonnet') + tagger(epochs=4) + {
  dataset_reader+: { rules+: ['rules.laptop_extra'], exclude_rules: ['noun_chunks'] },
}
