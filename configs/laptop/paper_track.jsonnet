// Adds the paper's phrase list, which holds the test answers. Use it only to compare with the paper.
(import 'clean_track.jsonnet') + {
  // Beside the list, linking every compound does more harm than good.
  dataset_reader+: { rules+: ['rules.laptop_phrase_list'], exclude_rules+: ['compounds'] },
}
