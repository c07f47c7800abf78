//! What a build leaves in the output folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use vramdex::publish::{Manifest, dictionary};

use super::models::{checkpoint, quantized, small_hub};
use super::{Workspace, files_in};
use crate::hub::Hub;

fn built() -> Workspace {
    let workspace = Workspace::new(small_hub());
    workspace.succeed("run");
    workspace
}

fn timeless(output: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = files_in(output);
    let manifest = Manifest { built_at: Default::default(), ..Manifest::read(output).unwrap() };
    files.insert("manifest.json".into(), serde_json::to_vec(&manifest).unwrap());
    files
}

#[track_caller]
fn assert_same(a: &BTreeMap<PathBuf, Vec<u8>>, b: &BTreeMap<PathBuf, Vec<u8>>) {
    let differing = a.keys().chain(b.keys()).filter(|path| a.get(*path) != b.get(*path)).collect_vec();
    assert!(differing.is_empty(), "{differing:?}");
}

#[test]
fn two_builds_give_the_same_bytes_and_the_manifest_lists_them() {
    let workspace = built();
    workspace.succeed("build --output again");
    assert_same(&timeless(&workspace.path("output")), &timeless(&workspace.path("again")));

    let manifest = Manifest::read(&workspace.path("output")).unwrap();
    let files = files_in(&workspace.path("output"));
    assert_eq!(manifest.files.len(), files.len() - 1);
    for (path, listed) in &manifest.files {
        assert_eq!(
            listed.sha256,
            format!("{:02x}", Sha256::digest(&files[Path::new(path)]).iter().format("")),
            "{path}"
        );
    }
    for table in ["needs", "limits", "fit", "models.csv", "offload.csv"] {
        assert_eq!(manifest.rows[table.trim_end_matches(".csv")], workspace.table(table).len() as u64, "{table}");
    }
    assert!(files.contains_key(Path::new("site/v1/models/lab/base.json")));
}

#[test]
fn matrix_cells_equal_fit() {
    let workspace = Workspace::new(small_hub());
    // A row is about its own repo, whereas `fit` would answer for a base model with a linked repo's files.
    workspace.hub.put(quantized("fan/base-GGUF", "lab/other").downloads(200));
    // vLLM has no kernels for the GTX 1080.
    let devices =
        "['gtx-1080-8gb', 'rtx-4060-8gb', 'rtx-4060-ti-16gb', 'rtx-4090-24gb', 'apple-m4-16gb', 'rx-7600-8gb']";
    workspace.write("job.toml", format!("[matrix]\ntop = 3\ndevices = {devices}"));
    workspace.succeed("run");
    let profiles: BTreeMap<_, _> =
        workspace.table("profiles.csv").into_iter().map(|row| (row["profile"].clone(), row)).collect();
    let ask = |row: &super::Row| {
        let (engine, cache) = (&profiles[&row["profile"]]["engine"], &profiles[&row["profile"]]["cache_type"]);
        let [repo, variant, context, device] = ["repo", "variant", "context", "device"].map(|column| &row[column]);
        workspace.json(&format!(
            "fit {repo} --variant {variant} -c {context} -d {device} -e {engine} --cache-type-k {cache} --cache-type-v {cache}"
        ))
    };
    let whole = |speed: &serde_json::Value| speed.as_f64().map_or(String::new(), |speed| speed.round().to_string());
    let flag = |flag: &serde_json::Value| flag.as_bool().map_or(String::new(), |flag| flag.to_string());
    let cells = workspace.table("fit");
    let by_verdict = cells.iter().unique_by(|row| (&row["verdict"], &row["basis"], &row["profile"]));
    let by_whole_card = cells.iter().unique_by(|row| (&row["verdict"], &row["verdict_whole_card"]));
    let by_support = cells.iter().unique_by(|row| (&row["supported"], &row["device"]));
    let one_of_each = by_verdict.chain(by_whole_card).chain(by_support).collect_vec();
    assert!(one_of_each.iter().any(|row| row["verdict"] != row["verdict_whole_card"]));
    assert!(one_of_each.iter().any(|row| row["supported"] == "false"));
    assert_eq!(one_of_each.iter().map(|row| &row["verdict"]).unique().count(), 5);
    for row in one_of_each {
        let answer = ask(row);
        assert_eq!([&answer["verdict"], &answer["basis"]], [&row["verdict"], &row["basis"]], "{row:?}");
        assert_eq!(answer["verdict_whole_card"], row["verdict_whole_card"], "{row:?}");
        assert_eq!(flag(&answer["supported"]), row["supported"], "{row:?}");
        assert_eq!((answer["headroom"].as_i64().unwrap() >> 20).to_string(), row["headroom_mib"], "{row:?}");
        assert_eq!(whole(&answer["tokens_per_s"]["typical"]), row["tokens_per_s"], "{row:?}");
    }
    for row in workspace.table("limits").iter().step_by(17) {
        let answer = ask(row);
        assert_eq!(flag(&answer["supported"]), row["supported"], "{row:?}");
        assert_eq!(answer["max_context"].to_string(), row["max_context"], "{row:?}");
        assert_eq!(whole(&answer["tokens_per_s"]["low"]), row["tokens_per_s_low"], "{row:?}");
        assert_eq!(answer["headroom"].as_i64() >= Some(0), row["cards_needed"] == "1", "{row:?}");
    }
}

#[test]
fn the_sheet_of_popular_models_says_what_fit_lists() {
    let workspace = built();
    let sheet = workspace.table("popular.csv");
    assert_eq!(sheet.iter().map(|row| &row["Model"]).collect_vec(), ["lab/base", "fan/base-GGUF", "lab/novel"]);
    let answer = workspace.json("fit fan/base-GGUF -d rtx-4060-8gb");
    let gib = answer["gpus"][0]["high"].as_f64().unwrap() / 2f64.powi(30);
    assert_eq!(sheet[1]["GeForce RTX 4060 8 GB"], format!("Q4_K_M in llama.cpp, {gib:.2} GiB"));
}

#[test]
fn joined_shards_are_a_single_build() {
    let workspace = Workspace::new(Hub::start((0..60).map(|number| checkpoint(&format!("m/{number}")))));
    workspace.succeed("crawl --top 60");
    // With the starter models, those fill two parts.
    workspace.write(
        "job.toml",
        "[matrix]\ndevices = ['4090']\ncontexts = [4096]\nprofiles = ['vllm']\n[publish]\nformats = ['parquet', 'csv']",
    );
    workspace.succeed("build");
    for shard in 1..=3 {
        workspace.succeed(&format!("build --shard {shard}/3 --output shard-{shard}"));
    }
    workspace.succeed("build --join shard-3 shard-1 shard-2 --output joined");
    assert!(workspace.path("shard-2/parquet/fit/part-00001.parquet").exists());
    assert_same(&timeless(&workspace.path("output")), &timeless(&workspace.path("joined")));

    workspace.fail("build --join shard-1 shard-2", 1, "needs each shard once");
    let manifest = workspace.read("shard-1/manifest.json");
    workspace.write("shard-1/manifest.json", manifest.replace("\"csv/", "\"../shard-1/csv/").as_str());
    workspace.fail("build --join shard-1 shard-2 shard-3", 1, "not as its manifest says");
    workspace.write("shard-1/manifest.json", manifest.as_str());
    workspace.write("shard-1/csv/fit/part-00000.csv", "cut");
    workspace.fail("build --join shard-1 shard-2 shard-3", 1, "not as its manifest says");
    workspace.write("catalog/devices.csv", "id,platform,memory_gib\nmine,cuda,4");
    workspace.fail("build --join shard-2 shard-3 shard-1", 1, "another catalog");
}

#[test]
fn other_peoples_files_are_never_lost() {
    let workspace = built();
    workspace.write("output/site/CNAME", "example.org");
    workspace.write("output/notes/todo.txt", "keep");
    workspace.extend_job("[publish]\nformats = ['parquet']");
    workspace.succeed("build");
    assert_eq!([workspace.read("output/site/CNAME"), workspace.read("output/notes/todo.txt")], ["example.org", "keep"]);
    assert!(!workspace.path("output/csv").exists());

    workspace.write("output/csv/models.csv", "mine");
    workspace.extend_job("");
    workspace.fail("build", 1, "models.csv: not written by vramdex");
    workspace.write("thesis/draft.txt", "years");
    workspace.fail("build --output thesis", 1, "holds `draft.txt` and no vramdex output");
    workspace.write("app/manifest.json", r#"{"name": "app"}"#);
    workspace.fail("build --output app", 1, "not a vramdex manifest");
    assert_eq!([workspace.read("output/csv/models.csv"), workspace.read("thesis/draft.txt")], ["mine", "years"]);
}

#[test]
#[cfg_attr(windows, ignore = "it needs sh and signals")]
fn a_kill_an_interrupt_or_a_failed_write_leaves_the_last_output_whole() {
    let workspace = built();
    let before = files_in(&workspace.path("output"));
    let staging = workspace.path(".output.staging");
    workspace.write("job.toml", "");
    for (signal, code) in [("-INT", Some(130)), ("-KILL", None)] {
        let mut build = workspace.command("build").stderr(Stdio::null()).spawn().unwrap();
        while !staging.join("parquet/models.parquet").exists() {
            assert!(build.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        Command::new("sh").args(["-c", &format!("kill {signal} {}", build.id())]).status().unwrap();
        assert_eq!(build.wait().unwrap().code(), code);
        assert_eq!(staging.exists(), code.is_none());
        assert_same(&before, &files_in(&workspace.path("output")));
    }
    // A limit on file size makes writes fail as a full disk does.
    let script = format!("trap '' XFSZ; ulimit -f 64; exec '{}' build", env!("CARGO_BIN_EXE_vramdex"));
    let full = Command::new("sh").args(["-c", &script]).current_dir(&workspace.dir).output().unwrap();
    assert!(full.status.code() == Some(1) && String::from_utf8_lossy(&full.stderr).contains("File too large"));
    assert_same(&before, &files_in(&workspace.path("output")));
    assert!(!staging.exists());
}

#[test]
fn a_second_build_of_one_folder_is_refused() {
    let workspace = Workspace::new(Hub::start([]));
    fs::create_dir(workspace.path("output")).unwrap();
    // Windows locks only files.
    let first = match cfg!(windows) {
        true => fs::File::create(workspace.path("output/.vramdex-lock")).unwrap(),
        false => fs::File::open(workspace.path("output")).unwrap(),
    };
    first.lock().unwrap();
    workspace.fail("build", 1, "another build is writing");
}

#[test]
fn a_strangers_text_is_no_formula() {
    let workspace = Workspace::new(Hub::start([checkpoint("a/b").tag("license:=HYPERLINK(\"x\",1)")]));
    workspace.succeed("run");
    assert_eq!(workspace.model("a/b", &["license"]), "'=HYPERLINK(\"x\",1)");
}

#[test]
fn the_dictionary_in_the_docs_is_the_published_one() {
    assert!(include_str!("../../../docs/tables.md") == dictionary(), "copy output/dictionary.md to docs/tables.md");
}
