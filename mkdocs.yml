site_name: icf-gym
site_description: The Gymnasium environment for interactive recommendation
extra_css: [tables.css]
theme:
  name: readthedocs
exclude_docs: "*.icf*"
nav:
  - index.md
  - Guides:
      - your-agent.md
      - language-models.md
      - shop.md
  - Tasks:
      - environments.md
      - protocol.md
      - looking-ahead.md
      - time.md
      - changing-the-task.md
  - Agents:
      - comparing.md
      - scorecard.md
      - agents.md
      - auto.md
      - rl.md
  - Your data:
      - data.md
      - side-information.md
      - serving.md
      - study.md
  - Figures:
      - Results: results/table.md
      - papers.md
      - performance.md
      - Benchmarks: results/benchmarks.md
  - Reference:
      - glossary.md
      - formats.md
      - api.md
      - architecture.md
not_in_nav: /results/papers/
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
