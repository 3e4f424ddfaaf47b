#!/usr/bin/env bash
# Fails if the exported API is incompatible with a revision: by default, the last release.
set -euo pipefail
cd "$(dirname "$0")/.."

released=ff04fceb3977745eba5602fe82e7c4f0cad4f277 # 0.1.0, which has no tag
tag=$(git tag --list 'v[0-9]*' --merged HEAD --sort=-version:refname | sed -n 1p)
base=${1:-${tag:-$released}}
if ! git cat-file -e "$base^{commit}"; then
  echo "$base is not in this clone; if the clone is shallow, run git fetch --unshallow" >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
module=$(go list -m)
git archive --prefix=base/ "$base" | tar -x -C "$work"
(cd "$work/base" && "$work/apidiff" -m -w "$work/base.api" "$module")

# apidiff exits with 0 whatever it finds.
breaks=$("$work/apidiff" -m -incompatible "$work/base.api" "$module")
if [[ -n $breaks ]]; then
  printf 'incompatible with %s:\n%s\n' "$base" "$breaks" >&2
  exit 1
fi
echo "compatible with $base"
