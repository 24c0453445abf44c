// Goes after a tagger: three roles of some verbs, with the predicate marked and three BiLSTM layers.
function(verbs) {
  local roles = ['ARG0', 'ARG1', 'ARGM-NEG'],
  dataset_reader+: {
    type: 'conll2012_srl',
    verbs: verbs,
    roles: roles,
    rules: ['rules.srl'],
    entity_types: roles,
    label_model: { type: 'linked_hmm' },
  },
  model+: {
    text_field_embedder+: { token_embedders+: { predicate: { type: 'predicate', embedding_dim: 100 } } },
    encoder+: { num_layers: 3 },
  },
  evaluate_on_test: true,
}
