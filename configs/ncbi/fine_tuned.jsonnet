// The rules of best_clean under the recipe of `wiser init`. No dev label chooses anything in training.
local rules = import 'best_clean.jsonnet';

(import '../parts/fine_tuned.libsonnet')() + {
  dataset_reader: rules.dataset_reader + { token_indexers:: null },
  train_data_path: rules.train_data_path,
  test_data_path: rules.test_data_path,
  evaluate_on_test: true,
}
