// Our best on the clean track: the default label model, over more rules than the paper has.
(import 'clean_track.jsonnet') + {
  dataset_reader+: {
    rules+: ['rules.bc5cdr_extra'],
    exclude_rules: ['repeated_bigrams'],
    label_model: { type: 'adaptive_hmm' },
  },
  // The training text names few of the drugs that there are, so the tagger gets the lists too.
  model+: {
    text_field_embedder+: {
      token_embedders+: {
        core_terms: { type: 'gazetteer', terms: '$WISER_DATA/dictionaries/bc5cdr/dict_core.txt' },
        drugs: { type: 'gazetteer', vocabulary: 'drugs' },
        diseases: { type: 'gazetteer', vocabulary: 'diseases' },
      },
    },
  },
}
