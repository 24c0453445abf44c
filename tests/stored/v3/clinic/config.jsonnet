local here(name) = std.resolvePath(std.thisFile, name);  // A path from this file's folder.
local text = here("../notes.txt");

// The encoder is downloaded on first use. One from your field may do better, such as
// 'allenai/scibert_scivocab_uncased' for science. With null nothing is downloaded, and the tagger is weaker.
local transformer = null;
local layers = null;  // How many of its layers to use. With null, the amount of gold and the device decide.

(import 'recipe.libsonnet')(transformer, layers, batches_per_epoch=25) + {
  dataset_reader+: {
    type: "auto",
    tokenizer: { language: 'en' },  // It chooses tokens, sentences and the rules' stop words.
    entity_types: ["Drug", "Condition"],  // The review page can add more.
    rules: [
      // `wiser review` adds the terms that you accept to this list.
      { type: 'dictionary', name: 'accepted_terms', terms: here('accepted_terms.tsv'), uncased: true },
      here('rules.py'),
      // Simple rules need no Python:
      // { type: 'regex', name: 'codes', pattern: @'\b[A-Z]+\d+\b', label: "Drug" },
    ],
    label_model: { type: 'adaptive_hmm' },
    corrections: here('corrections.jsonl'),  // As `wiser review` writes it. It need not be there yet.
  },
  train_data_path: text,
  // model+: { entity_bias: 0.7 },  // If your rules miss many entities. Corrections turn it off.
}
