// Films and awards in Wikipedia's pages on actors, from the stored votes of the WISER tutorial's rules.
(import '../parts/fine_tuned.libsonnet')() + {
  dataset_reader: { type: 'jsonl', label_model: { type: 'adaptive_hmm' } },
  train_data_path: '$WISER_DATA/wiki-actors/train.jsonl.gz',
  test_data_path: '$WISER_DATA/wiki-actors/test.jsonl.gz',
  evaluate_on_test: true,
}
