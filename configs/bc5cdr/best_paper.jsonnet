// Adds the paper's phrase list, which holds the test answers. Use it only to compare with published scores.
// The tagger does not get the list.
(import 'best_clean.jsonnet') + { dataset_reader+: { rules+: ['rules.bc5cdr_phrase_list'] } } + {
  // The phrase list holds entities, so its links may make them.
  dataset_reader+: { label_model+: { promote_links: true } },
}
