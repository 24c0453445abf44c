// A small transformer, a few gold sentences, and pseudo-labelling of other training sentences.
// `wiser reproduce prior-knowledge` varies these configs.
local softmax = import 'softmax.libsonnet';

function(data) data + softmax('sentence-transformers/all-MiniLM-L6-v2', 0.0002) + {
  dataset_reader+: { use_gold: true, max_instances: 50, sample_seed: 1 },
  validation_dataset_reader: { type: data.dataset_reader.type },
  // The same input for the softmax tagger as for the CRF.
  model+: { text_field_embedder+: { token_embedders+: { transformer+: { sub_token_mode: 'avg' } } } },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 8 } },
  trainer+: {
    type: 'pseudo_labelling',
    unlabelled_data_path: data.train_data_path,
    max_unlabelled: 400,
    threshold: 0.9,
    rounds: 2,
    num_epochs: 12,
    epochs_per_round: 1,
    learning_rate_scheduler: { type: 'constant_with_warmup', num_warmup_steps: 10 },
    // Few of these vectors would be updated, and they are half of the parameters.
    no_grad: ['word_embeddings'],
  },
}
