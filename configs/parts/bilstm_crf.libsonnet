// The tagger of Safranchik, Luo and Bach (2020), Table 6: word embeddings, a character CNN and a
// mix of a frozen transformer's layers, under a two-layer BiLSTM and a CRF.
function(transformer) {
  dataset_reader+: {
    token_indexers: {
      tokens: { type: 'single_id', lowercase_tokens: true },
      token_characters: { type: 'characters', min_padding_length: 3 },
    },
  },
  // Words seen once stay unknown, so that the vector for unknown words is trained.
  vocabulary: { min_count: { tokens: 2 } },
  datasets_for_vocab_creation: ['train'],
  model: {
    type: 'wiser_crf_tagger',
    label_encoding: 'BIO',
    dropout: 0.5,
    text_field_embedder: {
      token_embedders: {
        tokens: { type: 'embedding', embedding_dim: 50 },
        token_characters: {
          type: 'character_encoding',
          embedding: { embedding_dim: 16, vocab_namespace: 'token_characters' },
          encoder: { type: 'cnn', embedding_dim: 16, num_filters: 128, ngram_filter_sizes: [3] },
        },
        [if transformer != null then 'transformer']: {
          type: 'pretrained_transformer_mismatched',
          model_name: transformer,
          train_parameters: false,
          last_layer_only: false,
        },
      },
    },
    encoder: { type: 'lstm', hidden_size: 200, num_layers: 2, dropout: 0.5, bidirectional: true },
    regularizer: { regexes: [['scalar_parameters', { type: 'l2', alpha: 0.1 }]] },
  },
  data_loader: { batch_sampler: { type: 'bucket', batch_size: 32 } },
  trainer: {
    optimizer: { type: 'adam', lr: 0.001 },
    grad_norm: 5,
    num_epochs: 75,
    patience: 25,
    validation_metric: '+f1-measure-overall',
  },
}
