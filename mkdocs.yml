site_name: wiser-ext
site_dir: build/site
use_directory_urls: false
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            filters: ["!^_"]
            merge_init_into_class: true
nav:
  - index.md
  - tutorial.md
  - without-rules.md
  - Labelling: [data.md, rules.md, stock-rules.md, workbench.md, label-models.md, adaptive-hmm.md, contextual-hmm.md]
  - Training: [corrections.md, training.md, taggers.md, allennlp.md]
  - Using it: [serving.md, other-tools.md, scale.md]
  - Results: [results.md, reproduction.md, prior-knowledge-study.md, speed.md]
  - Reference: [python.md, reference.md, formats.md, development.md]
