// A small, quick tagger that needs no rules, trained on the posteriors of a teacher.
// TEACHER=runs/tagger TEXT=unlabelled.txt wiser train configs/student.jsonnet -s runs/student
{
  dataset_reader: { type: 'auto', teacher: { archive: std.extVar('TEACHER'), trust_rules: false } },
  train_data_path: std.extVar('TEXT'),
  model: {
    type: 'wiser_crf_tagger',
    text_field_embedder: {
      token_embedders: {
        words: {
          type: 'pretrained_transformer_mismatched',
          model_name: 'sentence-transformers/all-MiniLM-L6-v2',
          transformer_kwargs: { num_hidden_layers: 3, hidden_dropout_prob: 0, attention_probs_dropout_prob: 0 },
        },
      },
    },
  },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 24 } },
  trainer: {
    optimizer: { type: 'adamw', lr: 0.005, parameter_groups: [[['transformer_model'], { lr: 3e-4 }]] },
    learning_rate_scheduler: { type: 'slanted_triangular' },
    grad_norm: 100,
    num_epochs: 5,
    checkpointer: { keep_most_recent_by_count: 1 },
  },
}
