# What ./dev bench --exports installs into .cache/torch, to export published models.
name: tensoropt-exports
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.*=cpu_generic*
  # Later releases build attention masks in a way that the exporter cannot trace.
  - transformers=4.51
  - onnx
  - timm
