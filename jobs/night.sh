#!/usr/bin/env bash
# The steps of a night, which .github/workflows/nightly.yml calls in this order. Needs vramdex, gh, openssl and python3.
#   restore, crawl [vramdex crawl's arguments], save, build [vramdex build's arguments], package, release, dataset
set -euo pipefail

job=${VRAMDEX_JOB:-jobs/nightly.toml}
cache=.night/cache/store.tar.enc
previous=.night/previous
assets=.night/assets
summary=${GITHUB_STEP_SUMMARY:-/dev/stdout}
releases_kept=14
# The exit code of vramdex when a repo that the job names does not exist.
repo_not_found=8

# Pull requests can read a repository's cache, and the store holds what only the token may see.
cipher() {
    CACHE_KEY="vramdex:${HF_TOKEN:-}" openssl enc -aes-256-cbc -pbkdf2 -pass env:CACHE_KEY "$@"
}

# The tags of the nightly releases, the newest first.
releases() {
    gh release list --exclude-drafts --limit 1000 --json tagName --jq '.[].tagName' | sed -n '/^data-/p' | LC_ALL=C sort -r
}

# How many repos the store in a folder has read. A store that is missing or does not open counts as empty.
repos_read() {
    python3 - "$1/store.sqlite" 2>/dev/null <<'PYTHON' || echo 0
import sqlite3, sys
store = sqlite3.connect(f"file:{sys.argv[1]}?mode=rw", uri=True)
assert store.execute("PRAGMA quick_check").fetchone() == ("ok",)
print(*store.execute("SELECT count(*) FROM repos WHERE status IN ('ok', 'gated')").fetchone())
PYTHON
}

# Adds a heading and the end of a log to the step summary. The indent keeps the log from being read as Markdown.
summarize_log() {
    { echo "# $1" && echo && tail -n 40 "$2" | sed 's/^/    /' && echo; } >>"$summary"
}

# A release has no folders, so parquet/fit/part-00000.parquet is attached as fit-part-00000.parquet.
restore() {
    mkdir -p catalog output "$previous/parquet"
    # Any failure to ask ends the night here: a cold start would replace a good catalog with a small one.
    local tags last cached released in_cache in_release
    tags=$(releases)
    last=$(head -n 1 <<<"$tags")
    cached=$(mktemp -d)
    released=$(mktemp -d)
    if [[ -n $last ]]; then
        gh release download "$last" --dir "$previous" --pattern manifest.json
        gh release download "$last" --dir "$previous/parquet" --pattern '[dmnrv]*.parquet'
        gh release download "$last" --pattern store.sqlite.gz --output - | gunzip >"$released/store.sqlite"
        # The gate compares a build with the manifest that it replaces.
        cp "$previous/manifest.json" output/
    fi

    if ! { cipher -d -in "$cache" | tar -xz -C "$cached"; } 2>/dev/null; then
        rm -f "${cached:?}"/*
    fi

    # The cache is newer and holds more, unless something has gone wrong with it.
    in_cache=$(repos_read "$cached")
    in_release=$(repos_read "$released")
    if ((in_cache > 0 && in_cache * 100 >= in_release * 95)); then
        echo "Going on from the cached store, which has $in_cache repos."
        mv "$cached"/* catalog/
    elif [[ -n $last ]]; then
        echo "Going on from $last, which has $in_release repos; the cached store has $in_cache."
        mv "$released"/* catalog/
    else
        echo "No cache and no release: this is the first night."
    fi
    rm -r "$cached" "$released"
}

crawl() {
    local status=0
    vramdex crawl --job "$job" "$@" 2>&1 | tee .night/crawl.log || status=$?
    if ((status == repo_not_found)); then
        # One misspelt or deleted repo must not hold back all the others.
        summarize_log "A repo that the job names was not found" .night/crawl.log
    elif ((status)); then
        summarize_log "The crawl failed" .night/crawl.log
        return "$status"
    fi
}

save() {
    mkdir -p "$(dirname "$cache")"
    (cd catalog && tar -c store.sqlite*) | gzip -1 | cipher -out "$cache.new"
    mv "$cache.new" "$cache"
}

build() {
    local status=0
    vramdex build --job "$job" "$@" 2>&1 | tee .night/build.log || status=$?
    if ((status)); then
        summarize_log "Not published" .night/build.log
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
    # The views name the files as they are attached, so they work in a folder of downloads.
    sed -E "s#'parquet/([a-z_]+)/#'\\1-#; s#'parquet/#'#; s#the output folder#the folder of these files#" \
        output/views.sql >"$assets/views.sql"
    if [[ -f $previous/manifest.json ]]; then
        vramdex diff "$previous" output --parquet "$assets/changes.parquet" --json >"$assets/changes.json"
    fi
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

    # The new release is not in the list, so the first tag to go is the one at this place.
    for tag in $(tail -n "+$releases_kept" <<<"$tags"); do
        gh release delete "$tag" --cleanup-tag --yes
    done
}

# Uploads the Parquet files, back in their folders, to the Hub dataset HF_DATASET. hf takes its token from HF_TOKEN.
dataset() {
    local folder=.night/dataset file name
    for file in "$assets"/*.parquet; do
        name=$(basename "$file" | sed 's#-part-#/part-#')
        mkdir -p "$(dirname "$folder/$name")"
        ln -f "$file" "$folder/$name"
    done
    # --private applies only to a dataset that does not exist yet. --delete drops the parts that tonight lacks.
    hf upload "${HF_DATASET:?names no dataset}" "$folder" parquet --repo-type dataset --private --delete '*.parquet'
}

mkdir -p .night
case ${1:-} in
restore | crawl | save | build | package | release | dataset) "$@" ;;
*) sed -n '2,3s/^# //p' "$0" >&2 && exit 2 ;;
esac
