// LaptopReview from rules, with nothing derived from dev or test labels. Sized for a CPU.
local tagger = import '../parts/cpu_budget.libsonnet';

(import 'data.libsonnet') + tagger(epochs=6) + { model+: { entity_bias: 0.75 } }
