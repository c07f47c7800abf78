//! From a repo's files to its rows.

use vramdex::catalog::Catalog;
use vramdex::formats::gguf::{GgmlType, GgufWriter};

use super::Workspace;
use super::models::{
    LAYERS, PARAMS, checkpoint, config, gguf, keys, projector, quantized, small_hub, with_blocks, with_ends,
};
use crate::hub::{Hub, Repo};

fn run(repos: impl IntoIterator<Item = Repo>) -> Workspace {
    let workspace = Workspace::new(Hub::start(repos));
    workspace.succeed("run");
    workspace
}

impl Workspace {
    fn published(&self, repo: &str) -> Vec<(String, u64)> {
        let files = self.rows_of("variants.csv", repo).into_iter().filter(|row| row["weights_from"] == "file");
        files.map(|row| (row["variant"].clone(), row["weight_bytes"].parse().unwrap())).collect()
    }
}

#[test]
fn copies_of_the_weights_count_once() {
    let index = r#"{"weight_map": {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}}"#;
    let workspace = run([
        checkpoint("a/copies")
            .weights("consolidated.safetensors", 2 * PARAMS)
            .weights("original/model.safetensors", 2 * PARAMS)
            .weights("pytorch_model.bin", 2 * PARAMS),
        checkpoint("a/stale")
            .weights("model-00001-of-00001.safetensors", 4 * PARAMS)
            .file("model.safetensors.index.json", index),
        Repo::new("a/wide").file("config.json", config().to_string()).weights("pytorch_model.bin", 4 * PARAMS),
    ]);
    assert_eq!(workspace.published("a/copies"), [("bf16".into(), 2 * PARAMS)]);
    assert_eq!(workspace.published("a/stale"), [("bf16".into(), 2 * PARAMS)]);
    assert_eq!(workspace.published("a/wide"), [("f32".into(), 4 * PARAMS)]);
    assert_eq!(workspace.model("a/copies", &["basis", "params", "native_context"]), format!("exact {PARAMS} 32768"));
}

#[test]
fn each_quantization_is_a_variant_and_extras_are_none() {
    let shards = [
        keys().finish(),
        with_blocks(GgufWriter::default(), 0..LAYERS, GgmlType::Q6_K).finish(),
        with_ends(GgufWriter::default(), GgmlType::Q6_K).finish(),
    ];
    let split_size = shards.iter().map(|shard| shard.size).sum();
    let repo = quantized("a/many", "a/none")
        .gguf("mmproj-F16.gguf", projector())
        .gguf("lora.gguf", GgufWriter::new("qwen2").text("general.type", "adapter").finish())
        .gguf("m-Q2_K-00001-of-00002.gguf", keys().finish())
        .file("config.json", "{}");
    let repo = shards
        .into_iter()
        .zip(1..)
        .fold(repo, |repo, (shard, n)| repo.gguf(&format!("Q6/m-Q6_K-0000{n}-of-00003.gguf"), shard));
    let workspace = run([repo, Repo::new("a/eyes").gguf("m-F16.gguf", projector())]);

    let expected = [("Q4_K_M", gguf(GgmlType::Q4_K).size), ("Q6_K", split_size), ("Q8_0", gguf(GgmlType::Q8_0).size)];
    assert_eq!(workspace.published("a/many"), expected.map(|(name, size)| (name.to_owned(), size)));
    assert_eq!(
        workspace.model("a/many", &["basis", "detail"]),
        "exact m-Q2_K-00001-of-00002.gguf: a shard is missing: there are 1 of 2"
    );
    assert_eq!(workspace.model("a/eyes", &["basis", "reasons"]), "unknown projector");
}

#[test]
fn one_bad_repo_is_one_row_with_a_reason() {
    let workspace = run([
        checkpoint("a/broken").file("config.json", "{\"cut"),
        Repo::new("a/empty").file("README.md", "Soon."),
        Repo::new("a/lora").file("adapter_config.json", "{}").weights("adapter_model.safetensors", 1 << 20),
        Repo { disabled: true, ..checkpoint("a/disabled") },
        checkpoint("a/short").weights("model-00002-of-00002.safetensors", PARAMS / 10 * 7),
        checkpoint("a/half").weights("model-00002-of-00002.safetensors", 1 << 20),
        Repo::new("a/uploading").file("config.json", config().to_string()).weights("model-1-of-2.safetensors", PARAMS),
    ]);
    for (repo, expected) in [
        ("a/broken", "unknown unreadable "),
        ("a/empty", "unknown no_config "),
        ("a/lora", "unknown adapter "),
        ("a/disabled", "unknown disabled "),
        ("a/short", "fallback params_disagree 7615616512"),
        ("a/half", "unknown incomplete_files "),
        ("a/uploading", "unknown incomplete_files "),
    ] {
        assert_eq!(workspace.model(repo, &["basis", "reasons", "params"]), expected);
    }
    assert!(workspace.read("output/report.md").contains("| qwen2 | 1 | 0 | a/short |"));
}

#[test]
fn a_quantized_repo_has_its_files_bytes_and_its_shapes_parameters() {
    let repo = Repo::new("a/awq")
        .file("config.json", config().to_string())
        .file("quantize_config.json", r#"{"quant_method": "awq", "bits": 4}"#)
        .weights("model.safetensors", 5_570_000_000);
    let workspace = run([repo]);
    assert_eq!(workspace.rows_of("variants.csv", "a/awq").len(), 1);
    assert_eq!(workspace.published("a/awq"), [("awq".into(), 5_570_000_000)]);
    assert_eq!(workspace.model("a/awq", &["basis", "params"]), format!("exact {PARAMS}"));
}

#[test]
fn a_gated_repo_borrows_a_shape_only_if_the_sizes_agree() {
    let gated = |name: &str| checkpoint(name).file("config.json", format!(r#"{{"secret": "{name}"}}"#)).gated();
    let workspace = run([
        gated("lab/open-twin"),
        gated("lab/other-size").weights("model-00002-of-00002.safetensors", 9 * PARAMS),
        gated("lab/alone"),
        checkpoint("fan/tune").tag("base_model:finetune:lab/open-twin"),
        checkpoint("fan/distil").tag("base_model:finetune:lab/other-size"),
    ]);
    let columns = ["status", "basis", "reasons", "shape_from", "native_context"];
    assert_eq!(workspace.model("lab/open-twin", &columns), "gated fallback borrowed_shape fan/tune 32768");
    assert_eq!(workspace.model("lab/other-size", &columns), "gated unknown gated  ");
    assert_eq!(workspace.model("lab/alone", &columns), "gated unknown gated  ");
}

#[test]
fn a_link_needs_a_tag_and_an_equal_layout() {
    let mut tiny = config();
    tiny["num_hidden_layers"] = 2.into();
    let workspace = run([
        checkpoint("lab/base"),
        checkpoint("fan/tune").tag("base_model:finetune:lab/base"),
        quantized("fan/tune-GGUF", "fan/tune"),
        quantized("fan/again", "fan/tune-GGUF"),
        checkpoint("copy/base"),
        Repo::new("test/base").file("config.json", tiny.to_string()).tag("base_model:quantized:lab/base"),
        quantized("loop/a", "loop/b"),
        quantized("loop/b", "loop/a"),
    ]);
    for (repo, expected) in [
        ("fan/tune", "lab/base fan/tune"),
        ("fan/again", "fan/tune-GGUF fan/tune"),
        ("copy/base", " copy/base"),
        ("test/base", " test/base"),
        ("loop/a", "loop/b loop/a"),
    ] {
        assert_eq!(workspace.model(repo, &["base_model", "original_model"]), expected);
    }
}

#[test]
fn a_crawl_replaces_the_starter_row() {
    let workspace = run([checkpoint("qwen/qwen2.5-7b-instruct")]);
    assert!(workspace.rows_of("models.csv", "Qwen/Qwen2.5-7B-Instruct").is_empty());
    assert_eq!(workspace.model("qwen/qwen2.5-7b-instruct", &["source", "basis"]), "hub exact");
    assert_eq!(workspace.model("Qwen/Qwen3-8B", &["source", "basis", "reasons"]), "starter fallback computed_weights");
    assert!(workspace.table("models.csv").len() > 120);
}

#[test]
fn a_job_can_leave_out_the_starter_models_that_it_does_not_name() {
    let workspace = Workspace::new(small_hub());
    let job = "[matrix]\nstarter = false\ndevices = ['4090']\nprofiles = ['llama.cpp']";
    workspace.write("job.toml", job);
    workspace.fail("build", 1, "catalog has no models");

    workspace.succeed("crawl");
    workspace.write("job.toml", format!("{job}\n[crawl]\nrepos = ['qwen/qwen3-8b']"));
    workspace.succeed("build");
    let models = workspace.table("models.csv");
    let uncrawled: Vec<_> = models.iter().filter(|row| row["source"] != "hub").map(|row| &row["repo"]).collect();
    assert_eq!(uncrawled, ["Qwen/Qwen3-8B"]);
    assert!(workspace.table("fit").iter().all(|cell| models.iter().any(|row| row["repo"] == cell["repo"])));
    assert_eq!(workspace.model("lab/base", &["in_matrix"]), "true");

    let list = workspace.succeed("fit --device 4090");
    assert!(list.contains("Qwen/Qwen3-8B") && !list.contains("google/"), "{list}");
}

#[test]
fn custom_rows_and_corrections_need_no_network() {
    let workspace = Workspace::new(small_hub());
    workspace.hub.put(checkpoint("lab/twin"));
    workspace.succeed("crawl");
    workspace.hub.take_requests();
    workspace.write("catalog/custom.csv", "Repo;Layers;Width;Heads;KV heads;Head size;Params;Weight bytes\nours;28;3584;28;4;128;7,6e9;15e9\nhalf;28;3584;;4;;7e9;");
    workspace.write(
        "catalog/corrections.csv",
        "repo,key,value,reason\nlab/base,max_position_embeddings,4096,per its card\nfan/base-gguf,qwen2.context_length,8192,same\nno/such,a,1,idle",
    );
    workspace.succeed("build");
    assert!(workspace.hub.take_requests().is_empty());
    assert_eq!(workspace.model("ours", &["source", "basis", "in_matrix"]), "custom exact true");
    assert_eq!(workspace.model("half", &["basis", "reasons"]), "fallback half_specified computed_weights");
    assert_eq!(workspace.model("lab/base", &["native_context", "correction"]), "4096 per its card");
    assert_eq!(workspace.model("lab/twin", &["native_context", "correction"]), "32768 ");
    assert_eq!(workspace.model("fan/base-GGUF", &["native_context"]), "8192");
    workspace.fail("build", 0, "`a` of no/such is not applied");

    workspace.write("catalog/corrections.csv", "repo;key;value;reason\nlab/base;max_position_embeddings;4.096;card");
    workspace.fail("build", 1, "corrections.csv: line 2: the value `4.096` may be thousands");
    workspace.write("catalog/corrections.csv", "");
    workspace.write("catalog/custom.csv", "repo,layers\nours,many");
    workspace.fail("build", 1, "catalog/custom.csv: line 2: `many` in column `layers` is not a number");
}

#[test]
fn a_private_repo_is_published_only_by_a_job_that_names_it() {
    let workspace = Workspace::new(Hub::start([checkpoint("us/secret").private()]));
    assert!(
        workspace.command("crawl us/secret --top 0").env("HF_TOKEN", crate::hub::TOKEN).status().unwrap().success()
    );
    workspace.succeed("build");
    let mentions = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).contains("us/secret");
    assert!(!super::files_in(&workspace.path("output")).values().any(mentions));
    workspace.extend_job("[crawl]\nrepos = ['us/secret']");
    workspace.succeed("build");
    assert_eq!(workspace.model("us/secret", &["basis", "in_matrix"]), "exact true");
}

#[test]
fn a_repo_in_mistrals_layout_is_crawled() {
    let params = r#"{"dim": 4096, "n_layers": 32, "head_dim": 128, "hidden_dim": 14336, "n_heads": 32, "n_kv_heads": 8,
        "vocab_size": 32768}"#;
    let workspace = run([
        Repo::new("a/mistral").file("params.json", params).weights("consolidated.safetensors", 14_496_078_512),
        // Meta's original checkpoints have a params.json too, and none of our engines loads them.
        Repo::new("a/meta").file("params.json", params).weights("consolidated.00.pth", 14_496_078_512),
    ]);
    assert_eq!(workspace.model("a/mistral", &["basis", "family", "params"]), "exact mistral 7248023552");
    assert_eq!(workspace.model("a/meta", &["basis", "reasons"]), "unknown no_config");
}

#[test]
fn a_config_alone_is_priced_as_it_is_stored() {
    let workspace = Workspace::new(small_hub());
    let mut config = config();
    config["quantization_config"] = serde_json::json!({"quant_method": "awq", "bits": 4, "group_size": 128});
    workspace.write("config.json", config.to_string());
    let answer = workspace.json("fit config.json");
    // Qwen's own AWQ files of this model have 5.57 GB.
    assert_eq!(answer["format"], "awq");
    assert!(answer["weight_bytes"].as_u64().unwrap().abs_diff(5_570_000_000) < 10_000_000);
    assert!(workspace.json("fit config.json --variant bf16")["weight_bytes"] == 2 * PARAMS);
}

#[test]
fn unread_columns_and_idle_corrections_are_named() {
    let workspace = Workspace::new(small_hub());
    workspace.succeed("crawl");
    workspace.write("catalog/devices.csv", "id,platform,memory_gib,watts\nmine,cuda,24,0.4");
    workspace.write("catalog/corrections.csv", "repo,key,value,reason\nlab/base,max_position_embedding,4096,card");
    workspace.fail("fit lab/base", 0, "devices.csv: these columns are not read: watts");
    workspace.fail("fit lab/base", 0, "`max_position_embedding` of lab/base is not applied: it changes nothing");

    workspace.write("catalog/corrections.csv", "repo,key,value,reason\nlab/base,vocab_size,8,card\nno/such,a,1,card");
    let warnings = Catalog::open(&workspace.path("catalog"), &[]).unwrap().table_warnings().unwrap();
    assert_eq!(warnings[1..], ["corrections.csv: `a` of no/such is not applied: the repo's files have not been read"]);
}
