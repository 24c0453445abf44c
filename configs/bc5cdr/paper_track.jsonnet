// Adds the paper's phrase list, which holds the test answers. Use it only to compare with the paper.
(import 'clean_track.jsonnet') + { dataset_reader+: { rules+: ['rules.bc5cdr_phrase_list'] } }
