name: tensoropt check
description: Fail if a backend would refuse an ONNX model, with an annotation for each problem

inputs:
  models:
    description: Paths or globs, one on each line
    default: "**/*.onnx"
  target:
    description: A built-in target, or the path of a profile. By default that of the configuration file, or else onnx
    default: ""
  config:
    description: The path of a configuration file, such as tensoropt.toml
    default: ""
  options:
    description: More options of tensoropt check, quoted as in a shell but not expanded
    default: ""

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" key'
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tensoropt
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" install'
    # Saved before the check, so that a failing model does not cost another build.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tensoropt
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh" check'
      env:
        MODELS: ${{ inputs.models }}
        TARGET: ${{ inputs.target }}
        CONFIG: ${{ inputs.config }}
        OPTIONS: ${{ inputs.options }}
