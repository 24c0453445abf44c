{
  dataset_reader: {
    type: 'pubtator',
    rules: ['rules.ncbi'],
    entity_types: ['Disease'],
    tokenizer_version: 2,  // The tokens that the rules were written for.
    label_model: { type: 'linked_hmm' },
  },
  train_data_path: '$WISER_DATA/ncbi-disease/NCBItrainset_corpus.txt',
  validation_data_path: '$WISER_DATA/ncbi-disease/NCBIdevelopset_corpus.txt',
  test_data_path: '$WISER_DATA/ncbi-disease/NCBItestset_corpus.txt',
  evaluate_on_test: true,
}
