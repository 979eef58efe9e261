#!/usr/bin/env bash
# Builds an archive that checks and times Temper on a Linux machine with a GPU, but without Rust or a network.
# Usage: make_bundle.sh [ARCHIVE]. There: tar -xf temper-bundle.tar.xz && temper-bundle/run
set -euo pipefail
archive=$(realpath "${1:-temper-bundle.tar.xz}")
limit=$((48 * 1024 * 1024))
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
bundle=$work/temper-bundle

cargo build --locked --release --bin steps --features wgpu
mkdir -p "$bundle/peers"
strip -o "$bundle/steps" "${CARGO_TARGET_DIR:-target}/release/steps"
install -m 755 benches/bundle.py "$bundle/run"
cp benches/timings.py LICENSE-* "$bundle"
cp benches/peers/{steps,networks,timing}.py "$bundle/peers"
tar -C "$work" --owner=0 --group=0 -cJf "$archive" temper-bundle

size=$(stat -c %s "$archive")
echo "$archive: $((size / 1024 / 1024)) MiB"
if [ "$size" -ge "$limit" ]; then
  echo "error: that is not under 48 MiB" >&2
  exit 1
fi
