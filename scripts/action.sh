#!/usr/bin/env bash
# The steps of action.yml: action.sh key|install|check
set -euo pipefail

folder=$RUNNER_TEMP/tensoropt
program=$folder/tensoropt/bundle/bin/tensoropt

# A branch's name says nothing of its contents, so the cache goes by the sources.
key() {
  local hash
  hash=$(cd "$GITHUB_ACTION_PATH" &&
    find CMakeLists.txt environment.yml backends cmake cmd ir passes runners scripts support targets -type f -not -name '*.pyc' -print0 |
    sort -z | xargs -0 sha256sum | sha256sum)
  echo "key=tensoropt-$(uname -m)-${hash%% *}" >>"$GITHUB_OUTPUT"
}

install() {
  if [[ ! -x $program ]]; then python3 -m pip install --target "$folder" "$GITHUB_ACTION_PATH"; fi
  dirname "$program" >>"$GITHUB_PATH"
}

check() {
  local models=() pattern model IFS=
  shopt -s globstar
  while IFS=$' \t' read -r pattern; do
    if [[ -z $pattern ]]; then continue; fi
    # A glob that matches nothing stays as it is, and fails as a missing file.
    for model in $pattern; do models+=("${model/#-/./-}"); done
  done <<<"${MODELS//$'\r'/}"
  local options=() words
  words=$(xargs -r printf '%s\n' <<<"$OPTIONS")
  if [[ -n $words ]]; then mapfile -t options <<<"$words"; fi
  exec "$program" check "${models[@]}" ${TARGET:+"--target=$TARGET"} ${CONFIG:+"--config=$CONFIG"} \
    --format github "${options[@]}"
}

case ${1:-} in
  key | install | check) "$1" ;;
  *) echo "Usage: action.sh key|install|check" >&2 && exit 2 ;;
esac
