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
  - Start a task: [tasks.md, data.md, documents.md, pdf.md, languages.md]
  - corrections.md
  - old-labels.md
  - structure.md
  - answers.md
  - teams.md
  - Write rules: [rules.md, built-in-rules.md, label-models.md]
  - Train: [training.md, taggers.md, allennlp.md]
  - Judge: [judging.md, checking.md, results.md]
  - Ship: [shipping.md, redaction.md, tables.md, privacy.md, scale.md]
  - reproduction.md
  - Reference: [commands.md, environment.md, python.md, reference.md, formats.md, development.md]
