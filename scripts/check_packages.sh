#!/usr/bin/env bash
# Uses the last commit as others will: each library from new projects outside the checkout, and each program
# through `cargo install`, first from a git URL and then from the archives of `cargo package`.
# Usage: check_packages.sh [libraries] [programs]. It compiles Burn for each, so set CARGO_TARGET_DIR to keep that.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$work/target}
libraries=(tproduct adversarial sumaug star-ensemble fuzzy-nn certify temper-graph)
programs=(temper-tnn temper-sumaug temper-star temper-fuzzy temper-robust)
checkout=$work/checkout
git clone --quiet "$(dirname "$0")/.." "$checkout"

mkdir "$work/packages"
(cd "$checkout" && cargo package --quiet --workspace --exclude temper-benches --exclude temper-testing \
  --no-verify --target-dir "$work/packaging")
for archive in "$work"/packaging/package/*.crate; do tar -xzf "$archive" -C "$work/packages"; done

# The archives stand in for a registry.
patches() {
  echo '[patch.crates-io]'
  for package in "$work"/packages/*/; do
    name=$(basename "$package")
    echo "${name%-*} = { path = \"$package\" }"
  done
}

dependency() {
  if [ "$1" = git ]; then echo "git = \"file://$checkout\""; else echo 'version = "0.1"'; fi
}

# A project named $1 with the dependency $2, beside Burn without any backend.
new_project() {
  mkdir -p "$1/src"
  echo 'fn main() {}' >"$1/src/main.rs"
  printf '[package]\nname = "%s"\nedition = "2024"\n[dependencies]\n%s\n' "$1" "$2" >"$1/Cargo.toml"
  echo 'burn = { version = "0.22.1", default-features = false }' >>"$1/Cargo.toml"
}

assert_lacks() {
  tree=$(cargo tree --quiet --package "$1" --edges normal,build --prefix none)
  if grep -E "^($2) " <<<"$tree"; then
    echo "error: $1 depends on those" >&2
    return 1
  fi
}

check_libraries() {
  mkdir "$work/projects-$1"
  cd "$work/projects-$1"
  # One workspace, so that Burn compiles once. The trees are those of each project alone.
  printf '[workspace]\nresolver = "3"\nmembers = ["use-*", "bare-*", "learner", "houses"]\n[profile.dev]\ndebug = false\n' >Cargo.toml
  [ "$1" = git ] || patches >>Cargo.toml
  cp "$checkout/Cargo.lock" .
  cp -r "$checkout/examples/learner" .
  sed -i -E "/^\[workspace\]/d; s|path = \"[^\"]*\"|$(dependency "$1")|" learner/Cargo.toml
  for library in "${libraries[@]}"; do
    new_project "bare-$library" "$library = { $(dependency "$1"), default-features = false }"
    new_project "use-$library" "$library = { $(dependency "$1") }"
    # The README's first example, with its hidden lines.
    example=$(awk '/^```/ && inside { exit } inside { sub(/^# /, ""); print } /^```rust/ { inside = 1 }' \
      "$checkout/crates/$library/README.md")
    printf 'fn main() -> Result<(), impl std::fmt::Debug> {\n%s\n}\n' "$example" >"use-$library/src/main.rs"
  done
  new_project houses "temper = { $(dependency "$1") }"
  cp "$checkout/crates/temper/examples/houses.rs" houses/src/main.rs
  cargo build --quiet --workspace
  assert_lacks houses 'clap|plotters|ureq|reqwest|hyper|temper-lab|temper-cli'
  "$CARGO_TARGET_DIR/debug/houses"
  for library in "${libraries[@]}"; do
    assert_lacks "use-$library" 'clap|plotters|ureq|reqwest|hyper|temper-lab|temper-data'
    assert_lacks "bare-$library" 'burn-flex|burn-ndarray|burn-wgpu|wgpu'
    "$CARGO_TARGET_DIR/debug/use-$library" >/dev/null
    echo "ok: $library from $1"
  done
  "$CARGO_TARGET_DIR/debug/learner" | tail -n 1
}

check_programs() {
  if [ "$1" = git ]; then
    cargo install --quiet --locked --root "$work/from-git" --git "file://$checkout" "${programs[@]}"
  else
    cd "$work/packages"
    { printf '[workspace]\nresolver = "3"\nmembers = ["*-0.*"]\n' && patches; } >Cargo.toml
    # With the checkout's profiles, Burn need not compile again.
    sed -n '/^\[profile\./,$p' "$checkout/Cargo.toml" >>Cargo.toml
    cp "$checkout/Cargo.lock" .
    cargo metadata --quiet --format-version 1 >/dev/null
    for program in "${programs[@]}"; do
      cargo install --quiet --locked --root "$work/from-packages" --path "$program"-0.*
    done
  fi
  # The archives differ from git only in which files they hold, so one trial shows that they are whole.
  shard=$([ "$1" = git ] && echo 0/1 || echo 0/1000)
  for program in "${programs[@]}"; do
    cd "$(mktemp -d -p "$work")"
    "$work/from-$1/bin/$program" --shard "$shard" >/dev/null
    test -s runs/*/report.html
    for config in "$checkout/configs/${program#temper-}"/*.toml; do
      "$work/from-$1/bin/$program" "$(basename "$config" .toml)" --dry-run >/dev/null
    done
    echo "ok: $program from $1"
  done
}

[ $# -gt 0 ] || set -- libraries programs
for part in "$@"; do
  for source in git packages; do "check_$part" "$source"; done
done
