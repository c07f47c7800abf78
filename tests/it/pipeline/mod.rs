//! The commands, run as a user would, against the loopback Hub.

mod asking;
mod fit;
mod footprints;
mod machines;
mod manual;
mod models;
mod nights;
mod operator;
mod outputs;
mod readers;
mod reading;
mod rehearsal;
mod site;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::hub::Hub;

/// Leaves the starter models out of the matrix wherever the Hub has three repos, which keeps a build quick.
const SMALL_JOB: &str = "
    [matrix]
    top = 3
    devices = ['rtx-4060-8gb', 'rtx-4090-24gb', 'apple-m4-16gb', 'rx-7600-8gb']
";

type Row = BTreeMap<String, String>;

/// A folder to work in, with its own catalog, output, job and Hugging Face home.
struct Workspace {
    dir: TempDir,
    user_home: TempDir,
    hub: Hub,
}

impl Workspace {
    fn new(hub: Hub) -> Self {
        let workspace = Self { dir: TempDir::new().unwrap(), user_home: TempDir::new().unwrap(), hub };
        workspace.write("job.toml", SMALL_JOB);
        workspace
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn extend_job(&self, sections: &str) {
        self.write("job.toml", format!("{SMALL_JOB}\n{sections}"));
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vramdex"));
        command.args(shlex::split(arguments).unwrap()).args(["--job", "job.toml"]).current_dir(&self.dir).env_clear();
        command.env("HF_ENDPOINT", self.hub.url()).env("HF_HOME", self.path("home"));
        // Without these, the system would name the real folders, and with them the developer's downloaded catalog.
        command.envs(["HOME", "USERPROFILE", "LOCALAPPDATA"].map(|name| (name, self.user_home.path())));
        command
    }

    /// Its standard output.
    fn succeed(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success(), "{arguments}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn fail(&self, arguments: &str, code: i32, message: &str) {
        let Output { status, stderr, .. } = self.command(arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&stderr).replace(std::path::MAIN_SEPARATOR, "/");
        assert!(status.code() == Some(code) && stderr.contains(message), "{arguments}: {status}: {stderr}");
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("{arguments} --json"))).unwrap()
    }

    /// A CSV file, or a folder of them.
    fn table(&self, name: &str) -> Vec<Row> {
        let rows =
            |bytes: Vec<u8>| csv::Reader::from_reader(&*bytes).deserialize().map(Result::unwrap).collect::<Vec<Row>>();
        files_in(&self.path("output/csv").join(name)).into_values().flat_map(rows).collect()
    }

    fn rows_of(&self, table: &str, repo: &str) -> Vec<Row> {
        self.table(table).into_iter().filter(|row| row["repo"] == repo).collect()
    }

    /// Some columns of a repo's row in `models`, joined by spaces.
    fn model(&self, repo: &str, columns: &[&str]) -> String {
        let rows = self.rows_of("models.csv", repo);
        assert_eq!(rows.len(), 1, "{repo}");
        columns.iter().map(|column| rows[0][*column].as_str()).collect::<Vec<_>>().join(" ")
    }
}

fn files_in(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let files = WalkDir::new(root).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    files.map(|file| (file.path().strip_prefix(root).unwrap().into(), fs::read(file.path()).unwrap())).collect()
}
