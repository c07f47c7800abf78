#!/usr/bin/env bash
# The steps of a night, which .github/workflows/nightly.yml calls in this order. Needs vramdex, gh and openssl on PATH.
#   restore, crawl, save, build [vramdex build's arguments], package, release
set -euo pipefail

job=${VRAMDEX_JOB:-jobs/nightly.toml}
cache=.night/cache/store.tar.enc
previous=.night/previous
assets=.night/assets
summary=${GITHUB_STEP_SUMMARY:-/dev/stdout}

# Pull requests can read a repository's cache, and the store holds what only the token may see.
cipher() {
    CACHE_KEY="vramdex:${HF_TOKEN:-}" openssl enc -aes-256-cbc -pbkdf2 -pass env:CACHE_KEY "$@"
}

releases() {
    gh release list --exclude-drafts --limit 1000 --json tagName --jq '.[].tagName'
}

# A release has no folders, so parquet/fit/part-00000.parquet is attached as fit-part-00000.parquet.
restore() {
    mkdir -p catalog output "$previous/parquet"
    # Any failure to ask ends the night here: a cold start would replace a good catalog with a small one.
    local tags last unpacked
    tags=$(releases)
    last=$(sed -n '/^data-/p' <<<"$tags" | LC_ALL=C sort | tail -n 1)
    if [[ -n $last ]]; then
        gh release download "$last" --dir "$previous" --pattern manifest.json
        gh release download "$last" --dir "$previous/parquet" --pattern '[dmnrv]*.parquet'
        # The gate compares a build with the manifest that it replaces.
        cp "$previous/manifest.json" output/
    fi

    unpacked=$(mktemp -d)
    if [[ -f $cache ]] && cipher -d -in "$cache" 2>/dev/null | tar -xz -C "$unpacked" 2>/dev/null; then
        echo "Going on from the cached store."
        mv "$unpacked"/* catalog/
    elif [[ -n $last ]]; then
        echo "No cached store opens with this token; going on from $last."
        gh release download "$last" --pattern store.sqlite.gz --output - | gunzip >"$unpacked/store.sqlite"
        mv "$unpacked/store.sqlite" catalog/
    else
        echo "No cache and no release: this is the first night."
    fi
    rm -r "$unpacked"
}

crawl() {
    vramdex crawl --job "$job" "$@"
}

save() {
    mkdir -p "$(dirname "$cache")"
    (cd catalog && tar -c store.sqlite*) | gzip -1 | cipher -out "$cache.new"
    mv "$cache.new" "$cache"
}

build() {
    local status=0
    vramdex build --job "$job" "$@" 2>.night/build.log || status=$?
    cat .night/build.log >&2
    if ((status)); then
        { echo "# Not published" && echo && sed 's/^/    /' .night/build.log; } >>"$summary"
        return "$status"
    fi
    cat output/report.md >>"$summary"
    if [[ -f $previous/manifest.json ]]; then
        { echo && vramdex diff "$previous" output; } >>"$summary"
    fi
}

package() {
    mkdir -p "$assets"
    cp output/{manifest.json,report.md,dictionary.md} "$assets"
    local file name
    while IFS= read -r file; do
        name=${file#output/parquet/}
        ln "$file" "$assets/${name//\//-}"
    done < <(find output/parquet -type f)
    if [[ -d output/csv ]]; then
        tar -c -C output csv | gzip -1 >"$assets/csv.tar.gz"
    fi
    vramdex export "$assets/store.sqlite"
    gzip -1 "$assets/store.sqlite"

    # GitHub's limits: 1,000 files of under 2 GiB in a release, and 1 GB on Pages.
    if [[ $(find "$assets" -type f | wc -l) -gt 1000 || -n $(find "$assets" -size +2047M) ]] ||
        [[ $(du -sb output/site | cut -f1) -ge 1000000000 ]]; then
        echo "error: the output is past GitHub's limits; lower [matrix] top in $job" >&2
        return 1
    fi
}

# gh publishes a release only once all its files are up, and then releases/latest/download/FILE leads to it.
release() {
    local tags tag
    tags=$(releases)
    tag=data-$(date -u +%F)
    if grep -qx "$tag" <<<"$tags"; then
        tag+=$(date -u +-%H%M%S)
    fi
    gh release create "$tag" --latest --title "$tag" --notes-file "$assets/report.md" "$assets"/*
}

case ${1:-} in
restore | crawl | save | build | package | release) "$@" ;;
*) sed -n '2,3s/^# //p' "$0" >&2 && exit 2 ;;
esac
