site_name: gapweave
site_dir: build/site
# The site then also opens from a folder, without a server.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  # Code is coloured at the build, so that a page loads no script from elsewhere.
  highlightjs: false

extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!.*"]
            heading_level: 3
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature: false
            show_source: false

nav:
  - Home: index.md
  - Start:
      - First steps in Python: first-steps.md
      - first-file.md
      - glossary.md
  - Recipes:
      - recipes/smart-meter.md
      - recipes/station-network.md
      - recipes/carbon-sum.md
      - recipes/patient-model.md
      - recipes/planned-prices.md
      - recipes/nightly-job.md
  - Your data:
      - tables.md
      - files.md
      - formats.md
      - time.md
      - columns.md
      - groups.md
      - drivers.md
      - meters.md
      - states.md
      - screening.md
  - Trusting a fill:
      - uncertainty.md
      - surprises.md
      - pictures.md
      - comparing.md
      - limits.md
  - Forecasts and production:
      - forecasting.md
      - pipelines.md
      - model-format.md
      - scale.md
  - Methods:
      - methods.md
      - structural.md
      - papers.md
      - networks.md
      - thesis.md
      - benchmarks.md
  - Code:
      - reference.md
      - architecture.md
