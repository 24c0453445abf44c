{
  dataset_reader: {
    type: 'auto',
    rules: ['rules.sample'],
    label_model: { type: 'linked_hmm' },
  },
  train_data_path: 'data/sample/train.txt',
  validation_data_path: 'data/sample/dev.jsonl',
  test_data_path: 'data/sample/test.jsonl',
  evaluate_on_test: true,
}
