// Semantic roles on the English Web Treebank, which stands in for OntoNotes. Sized for a CPU.
local tagger = import '../parts/cpu_budget.libsonnet';
local task = import 'task.libsonnet';

// The paper's five verb forms are rare here. With these, the training split is about the size of the paper's.
local verbs = [
  'eat', 'eats', 'ate', 'eaten', 'eating',
  'call', 'calls', 'called', 'calling',
  'love', 'loves', 'loved', 'loving',
  'walk', 'walks', 'walked', 'walking',
  'buy', 'buys', 'bought', 'buying',
  'like', 'likes', 'liked', 'liking',
];

tagger(epochs=12) + task(verbs) + {
  train_data_path: '$WISER_DATA/ewt-srl/train.gold_conll',
  validation_data_path: '$WISER_DATA/ewt-srl/dev.gold_conll',
  test_data_path: '$WISER_DATA/ewt-srl/test.gold_conll',
}
