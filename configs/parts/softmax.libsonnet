// A fine-tuned transformer with a softmax over the tags of each word, and the Prior Knowledge Layer.
function(transformer, lr) {
  datasets_for_vocab_creation: ['train'],
  model: {
    type: 'softmax_tagger',
    label_encoding: 'BIO',
    dropout: 0.1,
    text_field_embedder: {
      token_embedders: { transformer: { type: 'pretrained_transformer_mismatched', model_name: transformer } },
    },
    prior_knowledge: { weight: 1 },
  },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 16 } },
  trainer: {
    optimizer: { type: 'adamw', lr: lr, parameter_groups: [[['tag_projection_layer|crf'], { lr: 0.003 }]] },
    learning_rate_scheduler: { type: 'linear_with_warmup', warmup_steps: 20 },
    grad_norm: 5,
    num_epochs: 3,
    validation_metric: '+f1-measure-overall',
  },
}
