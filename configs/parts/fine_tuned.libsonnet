// A CRF on a fine-tuned encoder and the rules' votes. It is the same for every task.
// At most `layers` of the encoder's lowest layers are used, and the upper half of those is fine-tuned.
// With null that is 8. Where `wiser train` has much gold or a GPU it is 12, tuned without `low_rank`.
// Without a transformer, it is a small BiLSTM on words and characters.
function(transformer='FacebookAI/roberta-base', layers=null, batches_per_epoch=50) {
  model: {
    type: 'wiser_crf_tagger',
    targets: 'best_path',  // The label model's doubts at the edges of spans would blur the tagger's.
    auto_scale: if layers == null then ['steps', 'depth'] else ['steps'],
    text_field_embedder: { token_embedders: { votes: { type: 'rule_votes', corrected_strength: 2 } } },
  },
  // An epoch is a fixed number of batches, so a long text takes no more time. Gold is all gone through.
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 24 }, batches_per_epoch: batches_per_epoch },
  trainer: {
    learning_rate_scheduler: { type: 'slanted_triangular' },
    grad_norm: 100,
    checkpointer: { keep_most_recent_by_count: 1 },
  },
} + if transformer != null then {
  local depth = if layers == null then 8 else layers,
  model+: {
    text_field_embedder+: {
      token_embedders+: {
        words: {
          type: 'pretrained_transformer_mismatched',
          model_name: transformer,
          running_text: true,
          frozen_layers: std.floor(depth / 2),
          low_rank: 16,
          precision: 'int8',
          transformer_kwargs: { num_hidden_layers: depth, hidden_dropout_prob: 0, attention_probs_dropout_prob: 0 },
        },
      },
    },
  },
  data_loader+: { batch_sampler+: { batch_size: 16 } },
  trainer+: {
    optimizer: { type: 'adamw', lr: 0.002, parameter_groups: [[['transformer_model'], { lr: 1e-4 }]] },
    num_epochs: 4,
  },
} else {
  dataset_reader: {
    token_indexers: {
      tokens: { type: 'hashed_id', lowercase_tokens: true },  // So the archive lists no word.
      characters: { type: 'characters', min_padding_length: 3 },
    },
  },
  model+: {
    text_field_embedder+: {
      token_embedders+: {
        tokens: { type: 'embedding', embedding_dim: 50 },
        characters: {
          type: 'character_encoding',
          embedding: { embedding_dim: 16 },
          encoder: { type: 'cnn', embedding_dim: 16, num_filters: 128, ngram_filter_sizes: [3] },
        },
      },
    },
    encoder: { type: 'lstm', hidden_size: 100, bidirectional: true },
  },
  trainer+: { optimizer: { type: 'adamw', lr: 0.005 }, num_epochs: 12 },
}
