// The paper track with the paper's own tagger and number of epochs.
local tagger = import '../parts/paper_budget.libsonnet';

(import 'paper_track.jsonnet') + tagger('allenai/scibert_scivocab_uncased')
