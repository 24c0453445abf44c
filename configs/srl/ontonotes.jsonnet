// The paper's semantic role labelling. OntoNotes needs a licence: see `wiser data fetch ontonotes`.
local tagger = import '../parts/paper_budget.libsonnet';
local task = import 'task.libsonnet';

tagger('google-bert/bert-base-uncased') + task(['eat', 'ate', 'call', 'love', 'walked']) + {
  train_data_path: '$WISER_DATA/ontonotes/data/train',
  validation_data_path: '$WISER_DATA/ontonotes/data/development',
  test_data_path: '$WISER_DATA/ontonotes/data/test',
}
