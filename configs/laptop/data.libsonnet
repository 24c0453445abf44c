{
  dataset_reader: {
    type: 'semeval',
    rules: ['rules.laptop'],
    entity_types: ['Aspect'],
    tokenizer_version: 2,  // The tokens that the rules were written for.
    label_model: { type: 'linked_hmm' },
  },
  // The corpus has no dev split, so a fixed fifth of the training file is held out.
  train_data_path: '$WISER_DATA/laptop-review/Laptop_Train_v2.xml#train',
  validation_data_path: '$WISER_DATA/laptop-review/Laptop_Train_v2.xml#dev',
  test_data_path: '$WISER_DATA/laptop-review/Laptops_Test_Data_phaseB.xml',
  evaluate_on_test: true,
}
