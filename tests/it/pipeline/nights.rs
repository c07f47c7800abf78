//! Nights that go wrong: exit codes, the gate and the diff.

use std::fs;

use polars::prelude::{ChunkAgg, ParquetReader, SerReader};
use serde_json::json;

use super::models::{checkpoint, config, small_hub};
use super::{Workspace, files_in};
use crate::hub::Fault;

#[test]
fn with_no_listing_run_builds_from_the_named_repos_and_crawl_fails() {
    let workspace = Workspace::new(small_hub());
    workspace.hub.fail(|request| request.is_listing().then_some(Fault::Status(403)));
    workspace.extend_job("[crawl]\nrepos = ['lab/base']");
    workspace.fail("run", 0, "Building from what the catalog has");
    assert_eq!(workspace.model("lab/base", &["source", "basis"]), "hub exact");
    workspace.fail("crawl", 3, "no listing");
    workspace.fail("crawl job.toml", 1, "pass `--job job.toml`");
}

#[test]
fn a_bad_token_and_a_spent_allowance_have_their_own_codes() {
    let workspace = Workspace::new(small_hub());
    let output = workspace.command("run").env("HF_TOKEN", "hf_expired").output().unwrap();
    assert_eq!(output.status.code(), Some(4));
    assert!(!String::from_utf8_lossy(&output.stderr).contains("hf_expired"));
    workspace.hub.fail(|request| (request.bucket() == "resolvers").then_some(Fault::Status(402)));
    workspace.fail("run", 5, "allowance");
    assert!(!workspace.path("output").exists());
}

#[test]
fn a_catalog_with_half_its_rows_gone_is_not_published_until_accepted() {
    let workspace = Workspace::new(small_hub());
    workspace.hub.put(checkpoint("lab/fourth"));
    workspace.extend_job("[gate]\nenabled = true");
    workspace.succeed("run");
    let before = files_in(&workspace.path("output"));
    workspace.hub.remove("lab/fourth");
    workspace.hub.remove("lab/novel");
    workspace.fail("run", 7, "priced repos fell from 4 rows to 2");
    assert!(before == files_in(&workspace.path("output")));
    workspace.succeed("build --accept");
    assert!(workspace.rows_of("models.csv", "lab/novel").is_empty());
}

#[test]
fn the_diff_tells_what_moved_from_parquet_and_from_csv() {
    let workspace = Workspace::new(small_hub());
    workspace.hub.put(checkpoint("lab/gone"));
    workspace.succeed("run");
    let old_cells = workspace.table("fit");
    fs::rename(workspace.path("output"), workspace.path("old")).unwrap();

    let mut longer = config();
    longer["max_position_embeddings"] = 65_536.into();
    workspace.hub.put(checkpoint("lab/base").file("config.json", longer.to_string()).downloads(300));
    workspace.hub.put(checkpoint("lab/added"));
    workspace.hub.remove("lab/gone");
    workspace.hub.rename("lab/novel", "lab/known");
    workspace.write("catalog/devices.csv", "id,platform,memory_gib\nrtx-4060-8gb,cuda,6");
    workspace.succeed("run");

    let diff = workspace.json("diff old output");
    assert_eq!([&diff["added"], &diff["removed"]], [&json!(["lab/added"]), &json!(["lab/gone"])]);
    assert_eq!(diff["renamed"], json!([{"old": "lab/novel", "new": "lab/known"}]));
    let change = json!({"field": "native_context", "old": "32768", "new": "65536"});
    assert_eq!(diff["changed"], json!([{"repo": "lab/base", "changes": [change]}]));

    let key = |row: &super::Row| ["repo", "variant", "profile", "context", "device"].map(|column| row[column].clone());
    let old: std::collections::HashMap<_, _> = old_cells.iter().map(|row| (key(row), &row["verdict"])).collect();
    let flipped =
        workspace.table("fit").iter().filter(|row| old.get(&key(row)).is_some_and(|it| **it != row["verdict"])).count();
    assert!(flipped > 0);
    let shared = workspace.table("fit").iter().filter(|row| old.contains_key(&key(row))).count();
    assert_eq!(diff["verdicts_compared"], shared);
    assert_eq!(diff["verdicts_flipped"], flipped);
    assert!(workspace.succeed("diff old output").contains("| lab/base | native_context 32768 → 65536 |"));

    let table_of = |outputs: &str| {
        workspace.succeed(&format!("diff {outputs} --parquet changes.parquet"));
        ParquetReader::new(fs::File::open(workspace.path("changes.parquet")).unwrap()).finish().unwrap()
    };
    let table = table_of("old output");
    let columns = ["repo", "change", "field", "old", "new"];
    let row = |row| columns.map(|column| table[column].str().unwrap().get(row).unwrap_or("-")).join(" ");
    assert_eq!([row(0), row(1)], ["lab/added added - - -", "lab/gone removed - - -"]);
    assert_eq!(row(2), "lab/known renamed - lab/novel lab/known");
    assert_eq!(row(3), "lab/base changed native_context 32768 65536");
    assert!(row(4).contains(" flipped ") && row(4).contains("rtx-4060-8gb"), "{}", row(4));
    assert_eq!(table["verdicts"].i64().unwrap().sum(), Some(flipped as i64));
    assert_eq!(table_of("output output").shape(), (0, 6));
    workspace.fail("diff old output --parquet nowhere/changes.parquet", 1, "nowhere/changes.parquet");

    fs::remove_dir_all(workspace.path("old/parquet")).unwrap();
    assert_eq!(workspace.json("diff old output"), diff);
    workspace.fail("diff old catalog", 1, "catalog/manifest.json");
}

#[test]
fn first_seen_outlasts_later_crawls_a_rename_and_an_export() {
    let today = || jiff::Timestamp::now().strftime("%F").to_string();
    let (workspace, first_day) = (Workspace::new(small_hub()), today());
    workspace.extend_job("[crawl]\nrepos = ['lab/late']");
    workspace.fail("crawl", 8, "lab/late");
    let store = rusqlite::Connection::open(workspace.path("catalog/store.sqlite")).unwrap();
    store.execute("UPDATE repos SET first_seen = '2020-02-03' WHERE first_seen IS NOT NULL", []).unwrap();
    drop(store);

    workspace.hub.put(checkpoint("lab/late"));
    workspace.hub.rename("lab/novel", "lab/known");
    workspace.succeed("crawl");
    workspace.succeed("export public.sqlite");
    fs::remove_dir_all(workspace.path("catalog")).unwrap();
    workspace.write("catalog/store.sqlite", fs::read(workspace.path("public.sqlite")).unwrap());
    workspace.succeed("build");

    let first_seen = |repo| workspace.model(repo, &["first_seen"]);
    assert_eq!(["lab/base", "lab/known", "Qwen/Qwen3-8B"].map(first_seen), ["2020-02-03", "2020-02-03", ""]);
    assert!((first_day..=today()).contains(&first_seen("lab/late")));
}
