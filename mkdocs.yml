site_name: skprune
theme: readthedocs
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            heading_level: 3
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Worked tasks:
      - faster-service.md
      - microcontroller.md
      - pruning-study.md
  - Guides:
      - compress.md
      - prune.md
      - boosters.md
      - models.md
      - estimators.md
      - objectives.md
      - reports.md
      - command-line.md
      - compile.md
      - export.md
      - autogluon.md
      - scale.md
      - pitfalls.md
  - Scarce and skewed data:
      - bacing.md
      - sharing.md
      - hierarchy.md
  - Research:
      - methods.md
      - study.md
      - replication.md
  - Reference:
      - api.md
      - benchmarks.md
      - architecture.md
