//! The nightly workflow's own steps, each night on a fresh runner, with a folder for GitHub's releases.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::models::{checkpoint, small_hub};
use super::{Workspace, files_in};
use crate::hub::{Fault, TOKEN};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct Night {
    /// The step that went red, with its exit code.
    failure: Option<(&'static str, i32)>,
    summary: String,
    file_reads: usize,
}

impl Workspace {
    fn night(&self, token: &str) -> Night {
        let runner = TempDir::new().unwrap();
        fs::create_dir(runner.path().join(".night")).unwrap();
        std::os::unix::fs::symlink(self.path("cache"), runner.path().join(".night/cache")).unwrap();
        let binaries = Path::new(env!("CARGO_BIN_EXE_vramdex")).parent().unwrap().display();
        let path = format!("{binaries}:{ROOT}/tests/fixtures:{}", std::env::var("PATH").unwrap());
        let step = |name: &'static str| {
            let mut step = Command::new(format!("{ROOT}/jobs/night.sh"));
            step.arg(name)
                .current_dir(&runner)
                .envs(self.command("").get_envs().map(|(key, value)| (key, value.unwrap())));
            step.envs([("PATH", &*path), ("HF_TOKEN", token), ("GITHUB_STEP_SUMMARY", "summary.md")]);
            let code = step.env("RELEASES", self.path("releases")).env("VRAMDEX_JOB", self.path("job.toml")).output();
            code.unwrap().status.code().filter(|code| *code != 0).map(|code| (name, code))
        };
        let failure = step("restore").or_else(|| step("crawl").or(step("save")));
        let failure = failure.or_else(|| ["build", "package", "release"].into_iter().find_map(step));
        Night {
            failure,
            summary: fs::read_to_string(runner.path().join("summary.md")).unwrap_or_default(),
            file_reads: self
                .hub
                .take_requests()
                .iter()
                .filter(|request| request.url.path().contains("/resolve/"))
                .count(),
        }
    }
}

#[test]
fn five_nights() {
    let github = Workspace::new(small_hub());
    github.hub.put(checkpoint("lab/gated").file("config.json", r#"{"under": "an agreement"}"#).gated());
    github.extend_job("[gate]\nenabled = true");
    assert_eq!(github.night(TOKEN).failure, Some(("restore", 2)), "GitHub is out of reach");
    ["cache", "releases"].into_iter().for_each(|folder| fs::create_dir(github.path(folder)).unwrap());
    let releases = || fs::read_dir(github.path("releases")).unwrap().count();

    let cold = github.night(TOKEN);
    assert!(cold.failure.is_none() && cold.file_reads > 0 && cold.summary.contains("4 read"), "{}", cold.summary);
    let assets = files_in(&github.path("releases"));
    for name in ["manifest.json", "models.parquet", "fit-part-00000.parquet", "csv.tar.gz", "store.sqlite.gz"] {
        assert!(assets.keys().any(|path| path.ends_with(name)), "{name}");
    }
    let (_, views) = assets.iter().find(|(path, _)| path.ends_with("views.sql")).unwrap();
    let views = String::from_utf8_lossy(views);
    assert!(views.contains("FROM 'models.parquet'") && views.contains("FROM 'fit-*.parquet'"), "{views}");
    assert!(fs::read(github.path("cache/store.tar.enc")).unwrap().starts_with(b"Salted__"));

    let quiet = github.night(TOKEN);
    assert_eq!((quiet.failure, quiet.file_reads, releases()), (None, 0, 2));
    assert!(quiet.summary.contains("0 added, 0 removed, 0 renamed, 0 changed"), "{}", quiet.summary);
    let assets = files_in(&github.path("releases"));
    assert!(assets.keys().any(|path| path.ends_with("changes.parquet")));
    let (_, changes) = assets.iter().find(|(path, _)| path.ends_with("changes.json")).unwrap();
    let changes: serde_json::Value = serde_json::from_slice(changes).unwrap();
    assert!(changes["verdicts_flipped"] == 0 && changes["verdicts_compared"].as_u64() > Some(0), "{changes}");

    github.hub.fail(|request| request.is_listing().then_some(Fault::Status(403)));
    let failed = github.night(TOKEN);
    assert_eq!((failed.failure, releases()), (Some(("crawl", 3)), 2));
    assert!(failed.summary.contains("The crawl failed") && failed.summary.contains("403"), "{}", failed.summary);
    github.hub.fail(|_| None);

    // Without the token the cache does not open, which is as if it were lost.
    let from_release = github.night("");
    assert_eq!((from_release.failure, releases()), (None, 3));
    assert!(from_release.summary.contains("0 added, 0 removed"), "{}", from_release.summary);
    assert!(from_release.file_reads < cold.file_reads / 2);

    github.hub.remove("lab/base");
    github.hub.remove("lab/novel");
    let damaged = github.night("");
    assert_eq!((damaged.failure, releases()), (Some(("build", 7)), 3));
    assert!(damaged.summary.contains("priced repos fell from 3 rows to 1"), "{}", damaged.summary);
}

#[test]
fn a_shrunken_cache_gives_way_to_the_release_and_old_releases_are_pruned() {
    let github = Workspace::new(small_hub());
    ["cache", "releases/v0.1.0"].into_iter().for_each(|folder| fs::create_dir_all(github.path(folder)).unwrap());
    github.extend_job("[crawl]\ntop = 1");
    assert_eq!(github.night("").failure, None);
    let small_cache = fs::read(github.path("cache/store.tar.enc")).unwrap();
    github.extend_job("[crawl]\nrepos = ['lab/typo']");
    assert_eq!(github.night("").failure, None, "a missing repo does not stop the others");

    github.write("cache/store.tar.enc", small_cache);
    (1..=20).for_each(|day| fs::create_dir(github.path(&format!("releases/data-2020-01-{day:02}"))).unwrap());
    let night = github.night("");
    assert_eq!((night.failure, night.file_reads), (None, 0));

    let kept = |tag: &str| github.path("releases").join(tag).exists();
    assert_eq!(fs::read_dir(github.path("releases")).unwrap().count(), 15);
    assert!(kept("v0.1.0") && kept("data-2020-01-10") && !kept("data-2020-01-09"));
}

#[test]
fn the_dataset_gets_the_parquet_files_in_their_folders_and_nothing_else() {
    let runner = Workspace::new(small_hub());
    for name in ["models.parquet", "footprint_limits-part-00001.parquet", "store.sqlite.gz"] {
        runner.write(&format!(".night/assets/{name}"), name);
    }
    // An exported shell function stands in for `hf`, and prints its arguments.
    let mut step = Command::new("bash");
    step.args(["-c", r#"hf() { echo "$*"; }; export -f hf; "$0" dataset"#, &format!("{ROOT}/jobs/night.sh")]);
    step.current_dir(&runner.dir).env("HF_TOKEN", TOKEN).env("HF_ENDPOINT", runner.hub.url());

    let unnamed = step.env_remove("HF_DATASET").output().unwrap();
    assert!(!unnamed.status.success() && unnamed.stdout.is_empty());
    let arguments = String::from_utf8(step.env("HF_DATASET", "lab/vram").output().unwrap().stdout).unwrap();
    assert_eq!(arguments, "upload lab/vram .night/dataset parquet --repo-type dataset --private --delete *.parquet\n");
    let uploaded: Vec<_> = files_in(&runner.path(".night/dataset")).into_keys().collect();
    assert_eq!(uploaded, ["footprint_limits/part-00001.parquet", "models.parquet"].map(Path::new));
}
