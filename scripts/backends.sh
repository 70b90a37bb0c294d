# Installs the real backends that the measured profiles describe, each into .cache/NAME. Sourced after environments.sh.

real_backends=(opencv4 opencv5 openvino tract mnn ncnn qnn litert)

# ensure_wheels FOLDER PIP_ARGUMENT... Some need Python 3.12, which the machine may lack.
ensure_wheels() {
  local folder=$1
  shift
  if is_current "$folder" "$*"; then return; fi
  ensure_packages "$folder" 'python=3.12' pip
  "$folder/bin/python" -m pip install --quiet --no-compile --root-user-action=ignore "$@"
  echo "$folder $*" >"$folder/$stamp"
} >&2 </dev/null

# Exports TENSOROPT_NAME_PYTHON, which the tests and bench/real_backends.py read.
ensure_backend() {
  local folder=${TENSOROPT_CACHE:-$root/.cache}/$1
  case $1 in
    opencv4) ensure_packages "$folder" 'py-opencv=4.13=headless*' ;;
    opencv5) ensure_packages "$folder" 'py-opencv=5.0.0' ;;
    openvino) ensure_wheels "$folder" openvino==2026.5.1 ;;
    tract) ensure_wheels "$folder" tract==0.23.9 ;;
    mnn) ensure_wheels "$folder" MNN==3.6.1 ;;
    ncnn) ensure_wheels "$folder" --no-deps pnnx==20261020 ncnn numpy ;;
    qnn) ensure_wheels "$folder" onnxruntime-qnn==2.7.0 ;;
    litert) ensure_wheels "$folder" onnx2tf==2.6.9 ;;
    *) echo "dev: there is no backend '$1'; there are: ${real_backends[*]}" >&2 && exit 2 ;;
  esac
  export "TENSOROPT_${1^^}_PYTHON=$folder/bin/python"
}
