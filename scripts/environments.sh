# Makes conda environments and Python venvs. Each is made anew when its recipe changes or its folder has moved.
# Sourced by ./dev and .ci/run, which set $root.

stamp=tensoropt-recipe

# is_current FOLDER RECIPE. A link stands for an environment that its owner looks after.
is_current() { [[ -L $1 || (-f $1/$stamp && $(<"$1/$stamp") == "$1 $2") ]]; }

make_venv() {
  local folder=$1
  shift
  if ! python3 -m venv "$folder"; then
    echo "dev: this needs Python 3 with its venv module (on Debian: apt-get install python3-venv)" >&2
    exit 2
  fi
  "$folder/bin/python" -m pip install --quiet "$@"
}

install_with_rattler() (
  venv=$(mktemp -d)
  trap 'rm -rf "$venv"' EXIT
  make_venv "$venv" 'py-rattler>=0.14,<1'
  "$venv/bin/python" "$root/scripts/install_packages.py" "$@"
)

# ensure_packages FOLDER SPEC...
ensure_packages() {
  local folder=$1 tool
  shift
  if is_current "$folder" "$*"; then return; fi
  echo "dev: installing into $folder"
  rm -rf "$folder"
  tool=$(type -P micromamba || type -P mamba || type -P conda || true)
  if [[ -n $tool ]]; then
    "$tool" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" ||
      { echo "dev: $tool could not install: $*" && exit 2; }
  else
    install_with_rattler "$folder" "$@"
  fi
  echo "$folder $*" >"$folder/$stamp"
} >&2 </dev/null

# ensure_environment FOLDER FILE.yml
ensure_environment() {
  local specs
  mapfile -t specs < <(sed -n '/^dependencies:/,$s/^ *- *\([^ #\r]*\).*/\1/p' "$2")
  # On macOS the libraries are built with Clang, and its own tools edit their paths.
  if [[ $OSTYPE == darwin* ]]; then
    mapfile -t specs < <(printf '%s\n' "${specs[@]}" | sed -e 's/^gxx=.*/clangxx=21/' -e '/^patchelf/d' -e '/^sysroot_/d')
  elif [[ $HOSTTYPE == aarch64 ]]; then
    specs=("${specs[@]/#sysroot_linux-64/sysroot_linux-aarch64}")
  fi
  ensure_packages "$1" "${specs[@]}"
}

# ensure_venv FOLDER REQUIREMENTS.txt
ensure_venv() {
  if is_current "$1" "$(<"$2")"; then return; fi
  echo "dev: installing into $1"
  rm -rf "$1"
  make_venv "$1" --requirement "$2"
  echo "$1 $(<"$2")" >"$1/$stamp"
} >&2 </dev/null
