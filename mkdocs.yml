site_name: asktell
theme: readthedocs
nav:
  - index.md
  - Experiments: [spaces.md, constraints.md, failures.md, noise.md, objectives.md, outlook.md, transfer.md]
  - Running: [storage.md, workers.md, stopping.md, sheets.md, cli.md, pictures.md, integrations.md]
  - Methods: [strategies.md, auto.md, results.md, speed.md]
  - Look-up: [reference.md, troubleshooting.md, development.md]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            merge_init_into_class: true
            separate_signature: true
