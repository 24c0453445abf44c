// BERT-base with the Prior Knowledge Layer, fine-tuned on the rules' posteriors (clean track).
local tagger = import '../parts/softmax.libsonnet';

(import 'data.libsonnet') + tagger('google-bert/bert-base-uncased', 0.00005)
