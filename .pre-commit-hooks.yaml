- id: gen-check
  name: gen check
  description: The specs, the locks and the generated files agree, and each set of versions works.
  entry: gen check
  language: python
  language_version: python3.15
  files: ^toolchains/
  pass_filenames: false
