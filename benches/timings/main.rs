//! Times each command, writer and library entry point, and prints Markdown tables.
//!
//! `cargo bench` takes 200, 2,000 and 20,000 repos; `cargo bench -- 200` takes the sizes that follow.
//! llmfit and hf-mem run beside vramdex if they are on PATH.

#[allow(dead_code, unused_imports)]
#[path = "../../tests/it/hub/mod.rs"]
mod hub;
mod inputs;
mod library;
#[allow(dead_code)]
#[path = "../../tests/it/pipeline/models.rs"]
mod models;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use itertools::Itertools;
use tempfile::TempDir;
use vramdex::publish::Manifest;
use wait4::Wait4;

use crate::hub::Hub;

const VRAMDEX: &str = env!("CARGO_BIN_EXE_vramdex");
/// A command that takes less than a second is run this often, and the quickest run counts.
const REPEATS: usize = 5;

struct Timing {
    seconds: f64,
    cpu_seconds: f64,
    megabytes: u64,
}

impl std::fmt::Display for Timing {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.seconds {
            ..1.0 => write!(out, "{:.0} ms, {} MB", self.seconds * 1e3, self.megabytes),
            _ => write!(out, "{:.1} s, {} MB", self.seconds, self.megabytes),
        }
    }
}

/// `None` if the command is not installed, or fails.
fn time_once(command: &mut Command) -> Option<Timing> {
    let start = Instant::now();
    let used = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?.wait4().ok()?;
    used.status.success().then(|| Timing {
        seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
        megabytes: used.rusage.maxrss / 1_000_000,
    })
}

fn time(command: &mut Command) -> Option<Timing> {
    let first = time_once(command)?;
    let more = (1..if first.seconds < 1.0 { REPEATS } else { 1 }).filter_map(|_| time_once(command));
    more.chain([first]).min_by(|a, b| a.seconds.total_cmp(&b.seconds))
}

fn command(dir: &Path, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().map(|it| if it == "vramdex" { VRAMDEX } else { it }).unwrap());
    command.args(words).current_dir(dir).env("HF_HOME", dir).env_remove("HF_TOKEN");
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
        }
    }
    for (name, arguments) in [
        ("`diff`", "diff output output"),
        ("`export`", "export public.sqlite"),
        ("`fit REPO`", "fit bench/0 --device 4090"),
        ("`fit --device`", "fit --device 4090"),
    ] {
        rows.push((name.into(), time(&mut vramdex(arguments)).unwrap().to_string()));
    }
    rows
}

/// The last job reads huggingface.co, whose address hf-mem has built in.
fn peers() {
    const REPO: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
    let scratch = TempDir::new().unwrap();
    let shown = |line: &str| time(&mut command(scratch.path(), line)).map_or("did not run".into(), |it| it.to_string());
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
    let asked = std::env::args().filter_map(|word| word.parse().ok()).collect_vec();
    let sizes = if asked.is_empty() { vec![200, 2000, 20_000] } else { asked };
    // First, while this process is small: a child's peak memory starts at its parent's.
    peers();
    library::print();
    let columns = sizes.iter().map(|repos| commands(*repos)).collect_vec();
    println!("\n| Repos | {} |\n|---|{}", sizes.iter().join(" | "), "---|".repeat(sizes.len()));
    for (row, (name, _)) in columns[0].iter().enumerate() {
        println!("| {name} | {} |", columns.iter().map(|column| &column[row].1).join(" | "));
    }
}
