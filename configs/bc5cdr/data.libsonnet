{
  dataset_reader: {
    type: 'bioc',
    // spaCy's own rules leave "(ISO)-induced" and "Na+/K+" in pieces that no mention fits.
    tokenizer: { split_at: '()[]/-+' },
    rules: ['rules.bc5cdr'],
    entity_types: ['Chemical', 'Disease'],
    tokenizer_version: 2,  // The tokens that the rules were written for.
    label_model: { type: 'linked_hmm' },
  },
  train_data_path: '$WISER_DATA/bc5cdr/CDR_TrainingSet.BioC.xml',
  validation_data_path: '$WISER_DATA/bc5cdr/CDR_DevelopmentSet.BioC.xml',
  test_data_path: '$WISER_DATA/bc5cdr/CDR_TestSet.BioC.xml',
  evaluate_on_test: true,
}
