// The recipe of `wiser init`: a CRF on a fine-tuned encoder and the rules' votes. It is the same for every task.
function(transformer='FacebookAI/roberta-base', layers=8, batches_per_epoch=50) {
  model: {
    type: 'wiser_crf_tagger',
    targets: 'best_path',  // The label model's doubts at the edges of spans would blur the tagger's.
    text_field_embedder: {
      token_embedders: {
        votes: { type: 'rule_votes' },
        words: {
          type: 'pretrained_transformer_mismatched',
          model_name: transformer,
          frozen_layers: layers / 2,
          transformer_kwargs: { num_hidden_layers: layers, hidden_dropout_prob: 0, attention_probs_dropout_prob: 0 },
        },
      },
    },
  },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 24 }, batches_per_epoch: batches_per_epoch },
  trainer: {
    optimizer: { type: 'adamw', lr: 0.002, parameter_groups: [[['transformer_model'], { lr: 1e-4 }]] },
    learning_rate_scheduler: { type: 'slanted_triangular' },
    grad_norm: 100,
    num_epochs: 4,
    checkpointer: { keep_most_recent_by_count: 1 },
  },
}
