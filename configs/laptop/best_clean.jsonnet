// Our best on the clean track: the default label model, over more rules than the paper has.
(import 'clean_track.jsonnet') + {
  dataset_reader+: {
    rules+: ['rules.laptop_extra'],
    exclude_rules: ['compounds', 'similar_neighbours'],
    label_model: { type: 'adaptive_hmm' },
  },
}
