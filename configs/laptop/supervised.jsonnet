// The supervised benchmark: the same tagger, trained on the gold.
(import 'clean_track.jsonnet') + { dataset_reader+: { use_gold: true }, trainer+: { num_epochs: 6 } }
