// Our best on the clean track: the default label model, with noun chunks in the place of compounds.
(import 'clean_track.jsonnet') + {
  dataset_reader+: {
    exclude_rules: ['compounds', 'similar_neighbours'],
    label_model: { type: 'adaptive_hmm' },
  },
  trainer+: { num_epochs: 6 },
}
