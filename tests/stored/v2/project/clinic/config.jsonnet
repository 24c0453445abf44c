// Paths start from the folder that `wiser init` was run in.

// The encoder is downloaded on first use. One from your field may do better, such as
// 'allenai/scibert_scivocab_uncased' for science. With null nothing is downloaded, and the tagger is weaker.
local transformer = null;
local layers = 8;  // Its lowest so many are used, and the upper half of those is fine-tuned.

{
  dataset_reader: {
    type: "auto",
    entity_types: ["Drug", "Condition"],
    rules: [
      // `wiser review` adds the terms that you accept to this list.
      { type: 'dictionary', name: 'accepted_terms', terms: "clinic/accepted_terms.tsv", uncased: true },
      "clinic/rules.py",
      // Simple rules need no Python:
      // { type: 'regex', name: 'codes', pattern: @'\b[A-Z]+\d+\b', label: "Drug" },
    ],
    label_model: { type: if transformer == null then 'adaptive_hmm' else 'contextual_hmm' },
    corrections: 'corrections.jsonl',  // As `wiser review` writes it. It need not be there yet.
    [if transformer == null then 'token_indexers']: {
      tokens: { type: 'single_id', lowercase_tokens: true },
      characters: { type: 'characters', min_padding_length: 3 },
    },
  },
  train_data_path: "notes.txt",

  model: {
    type: 'wiser_crf_tagger',
    targets: 'best_path',  // The label model's doubts at the edges of spans would blur the tagger's.
    // entity_bias: 0.7,  // If your rules miss many entities. Corrections turn it off.
    text_field_embedder: {
      token_embedders: { votes: { type: 'rule_votes' } } + if transformer != null then {
        words: {
          type: 'pretrained_transformer_mismatched',
          model_name: transformer,
          frozen_layers: std.floor(layers / 2),
          transformer_kwargs: { num_hidden_layers: layers, hidden_dropout_prob: 0, attention_probs_dropout_prob: 0 },
        },
      } else {
        tokens: { type: 'embedding', embedding_dim: 8 },
        characters: {
          type: 'character_encoding',
          embedding: { embedding_dim: 16 },
          encoder: { type: 'cnn', embedding_dim: 16, num_filters: 8, ngram_filter_sizes: [3] },
        },
      },
    },
    [if transformer == null then 'encoder']: { type: 'lstm', hidden_size: 8, bidirectional: true },
  },
  // An epoch is a fixed number of batches, so a long text takes no more time.
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 24 }, batches_per_epoch: 25 },
  trainer: {
    optimizer: {
      type: 'adamw',
      lr: if transformer == null then 0.03 else 0.002,
      [if transformer != null then 'parameter_groups']: [[['transformer_model'], { lr: 1e-4 }]],
    },
    learning_rate_scheduler: { type: 'slanted_triangular' },
    grad_norm: 100,
    num_epochs: if transformer == null then 3 else 4,
    checkpointer: { keep_most_recent_by_count: 1 },
  },
}
