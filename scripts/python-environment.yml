# What ./dev test and ./dev package install into .cache/python.
name: tensoropt-python
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytest
  - onnx=1.22
  - onnxruntime=1.26=*cpu*
  - hatchling
  - patchelf=0.17
