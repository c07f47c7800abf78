//! Times each command, writer and library entry point, and prints Markdown tables.
//!
//! `cargo bench` takes 200, 2,000 and 20,000 repos; `cargo bench -- 200` takes the sizes that follow.
//! `cargo bench -- whole-hub [FOLDER]` builds 600,000 repos, and `cargo bench -- encoders` times only the Parquet writers.
//! llmfit and hf-mem run beside vramdex if they are on PATH, and a plain join if python3 has polars.

mod encoders;
#[allow(dead_code, unused_imports)]
#[path = "../../tests/it/hub/mod.rs"]
mod hub;
mod inputs;
mod library;
#[allow(dead_code)]
#[path = "../../tests/it/pipeline/models.rs"]
mod models;
mod stopwatch;
mod whole_hub;

use std::fs;
use std::path::Path;
use std::process::Command;

use itertools::Itertools;
use tempfile::TempDir;
use vramdex::publish::Manifest;

use crate::hub::Hub;
use crate::stopwatch::{time, time_once};

const VRAMDEX: &str = env!("CARGO_BIN_EXE_vramdex");
const HUB_REPOS: u64 = 600_000;

fn command(dir: &Path, line: &str) -> Command {
    let mut command = stopwatch::command();
    command.args(line.split(' ').map(|word| if word == "vramdex" { VRAMDEX } else { word }));
    command.current_dir(dir).env("HF_HOME", dir).env_remove("HF_TOKEN");
    command
}

fn commands(repos: usize) -> Vec<(String, String)> {
    let (scratch, hub) = (TempDir::new().unwrap(), Hub::start(inputs::repos(repos)));
    let dir = scratch.path();
    let vramdex = |arguments: &str| {
        let mut command = command(dir, &format!("vramdex {arguments}"));
        command.env("HF_ENDPOINT", hub.url());
        command
    };
    let crawl = format!("crawl --top {repos}");
    let mut rows = vec![("`crawl`, cold".into(), time_once(&mut vramdex(&crawl)).unwrap().to_string())];
    rows.push(("`crawl`, unchanged".into(), time(&mut vramdex(&crawl)).unwrap().to_string()));
    for format in ["csv", "json", "parquet"] {
        fs::write(dir.join("job.toml"), format!("matrix.top = {repos}\npublish.formats = ['{format}']")).unwrap();
        let _ = fs::remove_dir_all(dir.join("output"));
        let timing = time_once(&mut vramdex("build --job job.toml")).unwrap();
        let manifest = Manifest::read(&dir.join("output")).unwrap();
        let written = manifest.files.values().map(|file| file.bytes).sum::<u64>() / 1_000_000;
        rows.push((format!("`build`, {format}"), format!("{timing}; writes {written} MB")));
        if format == "parquet" {
            let cells = manifest.rows["fit"] as f64 / 1e6;
            rows.push(("Cells; a CPU second".into(), format!("{cells:.0} M; {:.1} M", cells / timing.cpu_seconds)));
            rows.push(("The same for a plain polars join".into(), plain_join(&dir.join("output"))));
        }
    }
    for (name, arguments) in [
        ("`diff`", "diff output output"),
        ("`export`", "export public.sqlite"),
        ("`fit REPO`", "fit bench/0 --device 4090"),
        ("`fit` with a loose name", "fit qwen3:8b --device 4090"),
        ("`fit --device`", "fit --device 4090"),
        ("`plan`", "plan bench/1 --users 16"),
    ] {
        rows.push((name.into(), time(&mut vramdex(arguments)).unwrap().to_string()));
    }
    rows
}

fn plain_join(output: &Path) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/plain_join.py");
    let ended = Command::new("python3").arg(script).arg(output).output().ok().filter(|ended| ended.status.success());
    ended.map_or("did not run".into(), |ended| String::from_utf8_lossy(&ended.stdout).trim().to_owned())
}

/// The last job reads huggingface.co, whose address hf-mem has built in.
fn peers() {
    const REPO: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
    let scratch = TempDir::new().unwrap();
    let shown = |line: &str| {
        let mut command = command(scratch.path(), line);
        // In the other jobs, each tool answers from its built-in list.
        if !line.contains(REPO) {
            command.env("HF_HUB_OFFLINE", "1");
        }
        time(&mut command).map_or("did not run".into(), |it| it.to_string())
    };
    println!("\n| Job | vramdex | Other tool |\n|---|---|---|");
    for (job, ours, theirs) in [
        ("One known model", "fit Qwen/Qwen3-8B --memory 24GB --json", "llmfit --memory 24G --json info Qwen/Qwen3-8B"),
        ("30 models for a card", "fit --memory 24GB --json", "llmfit --memory 24G --json fit -n 30"),
        (
            "One repo from the Hub",
            &format!("fit {REPO} --json"),
            &format!("hf-mem --experimental --json-output --model-id {REPO}"),
        ),
    ] {
        let tool = theirs.split(' ').next().unwrap();
        println!("| {job} | {} | {tool}: {} |", shown(&format!("vramdex {ours}")), shown(theirs));
    }
}

fn main() {
    stopwatch::run_if_asked();
    let words = std::env::args().skip(1).filter(|word| word != "--bench").collect_vec();
    match words.first().map(String::as_str) {
        Some("whole-hub") => return whole_hub::print(HUB_REPOS, words.get(1).map(Path::new)),
        Some("encoders") => return encoders::print(),
        _ => {}
    }
    let asked = words.iter().filter_map(|word| word.parse().ok()).collect_vec();
    let sizes = if asked.is_empty() { vec![200, 2000, 20_000] } else { asked };
    peers();
    library::print();
    encoders::print();
    let columns = sizes.iter().map(|repos| commands(*repos)).collect_vec();
    println!("\n| Repos | {} |\n|---|{}", sizes.iter().join(" | "), "---|".repeat(sizes.len()));
    for (row, (name, _)) in columns[0].iter().enumerate() {
        println!("| {name} | {} |", columns.iter().map(|column| &column[row].1).join(" | "));
    }
}
