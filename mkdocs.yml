site_name: icf-gym
site_description: The Gymnasium environment for interactive recommendation
extra_css: [tables.css]
theme:
  name: readthedocs
exclude_docs: "*.icf*"
nav:
  - index.md
  - environments.md
  - protocol.md
  - language-models.md
  - time.md
  - blend.md
  - looking-ahead.md
  - comparing.md
  - scorecard.md
  - changing-the-task.md
  - agents.md
  - auto.md
  - rl.md
  - data.md
  - side-information.md
  - Results: results/table.md
  - papers.md
  - serving.md
  - study.md
  - performance.md
  - glossary.md
  - formats.md
  - api.md
  - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
            members_order: source
            docstring_options:
              warn_missing_types: false
