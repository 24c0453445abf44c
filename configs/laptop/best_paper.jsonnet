// Adds the paper's phrase list, which holds the test answers. Use it only to compare with published scores.
(import 'best_clean.jsonnet') + {
  dataset_reader+: { rules+: ['rules.laptop_phrase_list'], exclude_rules+: ['noun_chunks'] },
} + {
  // The phrase list holds entities, so its links may make them.
  dataset_reader+: { label_model+: { promote_links: true } },
}
