# What ./dev cross installs into .cache/zig.
name: tensoropt-zig
channels:
  - conda-forge
dependencies:
  - zig=0.15
