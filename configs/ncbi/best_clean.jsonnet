// Our best on the clean track: the default label model, over more rules than the paper has.
(import 'clean_track.jsonnet') + {
  dataset_reader+: {
    rules+: ['rules.ncbi_extra'],
    exclude_rules: ['core_abbreviations', 'repeated_bigrams'],
    label_model: { type: 'adaptive_hmm' },
  },
  trainer+: { num_epochs: 6 },
}
