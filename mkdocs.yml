# Zensical builds the site from this file: `python docs/gallery.py && zensical serve`.
site_name: geoscale
use_directory_urls: false
exclude_docs: |
  /gallery.py
  __pycache__/
theme:
  font: false
  features: [navigation.sections, content.code.copy]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            show_if_no_docstring: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables]
nav:
  - index.md
  - Tutorials:
      - tutorials/1_scale_space.md
      - tutorials/2_register.md
      - tutorials/3_assemble.md
      - tutorials/4_recognize.md
      - tutorials/5_fit_material.md
      - tutorials/6_decompose.md
      - tutorials/7_photograph.md
      - tutorials/8_open3d.md
      - tutorials/9_public_data.md
      - tutorials/10_photometric.md
      - tutorials/11_inspect.md
      - tutorials/12_room.md
      - tutorials/13_bin.md
      - tutorials/14_survey.md
  - Methods:
      - features.md
      - registration.md
      - parts.md
      - verifier.md
      - assembly.md
      - recognition.md
      - inspection.md
      - plans.md
      - changes.md
      - survey.md
      - view.md
      - materials.md
      - rendering.md
      - decomposition.md
      - photometric.md
      - normals.md
      - rooms.md
      - shapes.md
      - attributes.md
  - Reference:
      - command.md
      - api.md
      - surfaces.md
      - conventions.md
      - files.md
      - units.md
      - limits.md
  - Figures:
      - benchmarks.md
      - benchmarks-reflectance.md
      - performance.md
  - architecture.md
