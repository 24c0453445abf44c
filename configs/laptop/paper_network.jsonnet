// The paper track with the paper's network, for as many epochs as a CPU can afford.
local tagger = import '../parts/paper_network.libsonnet';

(import 'paper_track.jsonnet') + tagger(epochs=6)
