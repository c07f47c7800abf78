//! Every repo is answered by its footprint, and the matrix holds only models.

use std::fs::File;

use itertools::Itertools;
use polars::prelude::{ParquetReader, SerReader};
use vramdex::formats::gguf::{GgmlType, GgufWriter};

use super::Workspace;
use super::models::{checkpoint, config, quantized, small_hub};
use crate::hub::{Hub, Repo};

impl Workspace {
    fn footprint(&self, repo: &str, variant: &str) -> String {
        let row = self.rows_of("variants.csv", repo).into_iter().find(|row| row["variant"] == variant);
        row.unwrap()["footprint_id"].clone()
    }

    /// The `footprint_id` of each row of a table that is written only as Parquet.
    fn footprint_column(&self, table: &str) -> Vec<String> {
        let mut ids = Vec::new();
        for part in self.path("output/parquet").join(table).read_dir().unwrap() {
            let frame = ParquetReader::new(File::open(part.unwrap().path()).unwrap()).finish().unwrap();
            ids.extend(frame["footprint_id"].str().unwrap().iter().flatten().map(String::from));
        }
        ids
    }
}

fn with_context(name: &str, tokens: u64) -> Repo {
    let mut config = config();
    config["max_position_embeddings"] = tokens.into();
    checkpoint(name).file("config.json", config.to_string())
}

#[test]
fn repos_outside_the_matrix_have_footprints_that_last() {
    let workspace = Workspace::new(small_hub());
    workspace.hub.put(checkpoint("a/tune"));
    workspace.hub.put(with_context("a/short", 4096));
    workspace.hub.put(Repo::new("a/config-only").file("config.json", config().to_string()));
    workspace.succeed("run");

    assert_eq!(workspace.footprint("a/tune", "bf16"), workspace.footprint("lab/base", "bf16"));
    assert_eq!(workspace.footprint("a/tune", "Q4_K_M"), "");
    assert_eq!(workspace.footprint("a/config-only", "Q4_K_M"), workspace.footprint("lab/base", "Q4_K_M"));
    let short = workspace.footprint("a/short", "bf16");
    assert_ne!(short, workspace.footprint("lab/base", "bf16"));

    let named = workspace.table("variants.csv").into_iter().map(|row| row["footprint_id"].clone());
    let named = named.filter(|id| !id.is_empty()).unique().sorted().collect_vec();
    for table in ["footprints", "footprint_limits"] {
        // The rows of one footprint are together, so one that was written twice would be here twice.
        assert_eq!(workspace.footprint_column(table).into_iter().dedup().sorted().collect_vec(), named, "{table}");
    }

    workspace.hub.put(with_context("a/short", 4096).downloads(1000));
    workspace.succeed("run");
    assert_eq!(workspace.model("a/short", &["in_matrix"]), "true");
    assert_eq!(workspace.footprint("a/short", "bf16"), short);
}

#[test]
fn uploads_in_different_parts_share_their_estimates() {
    // With their computed variants, these fill more than a part.
    let between = (0..200).map(|number| checkpoint(&format!("m/{number}")));
    let workspace = Workspace::new(Hub::start(between.chain([quantized("a/b", "x/y"), quantized("z/b", "x/y")])));
    workspace.write(
        "job.toml",
        "[matrix]\ntop = 202\ndevices = ['4090']\nprofiles = ['llama.cpp']\n[publish]\nformats = ['parquet', 'csv']",
    );
    workspace.succeed("run");
    assert!(workspace.path("output/csv/needs/part-00001.csv").exists());
    for table in ["needs", "limits", "offload.csv"] {
        let [mut first, last] = ["a/b", "z/b"].map(|repo| workspace.rows_of(table, repo));
        for row in &mut first {
            row.insert("repo".into(), "z/b".into());
        }
        assert!(!last.is_empty() && first == last, "{table}");
    }
    let (id, rows) = (workspace.footprint("z/b", "Q8_0"), workspace.rows_of("needs", "z/b"));
    let written = workspace.footprint_column("footprints").into_iter().filter(|other| *other == id).count();
    assert_eq!(written, rows.iter().filter(|row| row["variant"] == "Q8_0").count());
}

#[test]
fn what_is_no_model_gives_its_place_to_the_next() {
    let workspace = Workspace::new(small_hub());
    let flux = GgufWriter::new("flux").tensor("img_in.weight", &[64, 3072], GgmlType::F16).finish();
    workspace.hub.put(Repo::new("art/flux").gguf("flux-Q8_0.gguf", flux).downloads(900));
    workspace.hub.put(Repo::new("fan/lora").file("adapter_config.json", "{}").downloads(150));
    workspace.succeed("run");
    let in_matrix = workspace.table("models.csv").into_iter().filter(|row| row["in_matrix"] == "true");
    assert_eq!(in_matrix.map(|row| row["repo"].clone()).collect_vec(), ["fan/base-GGUF", "lab/base", "lab/novel"]);
}

#[test]
fn an_idle_correction_is_not_published_as_applied() {
    let workspace = Workspace::new(small_hub());
    let rows = "lab/base,max_position_embedding,4096,misspelt\nlab/base,vocab_size,152000,applied";
    workspace.write("catalog/corrections.csv", format!("repo,key,value,reason\n{rows}"));
    workspace.succeed("run");
    assert_eq!(workspace.model("lab/base", &["correction"]), "applied");
}
