//! `vramdex fit` and `plan`, asked as people ask.

use std::io::{BufRead, BufReader, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use vramdex::formats::gguf::GgmlType;

use super::models::{gguf, small_hub};
use super::{Workspace, files_in};

#[test]
fn any_name_of_a_model_is_understood() {
    let workspace = Workspace::new(small_hub());
    workspace.succeed("crawl");
    let file = &workspace.json("fit fan/base-GGUF --variant Q8_0")["files"][0]["path"];
    let address = format!("https://huggingface.co/fan/base-GGUF/blob/main/{}", file.as_str().unwrap());
    for (name, model, variant) in [
        ("hf.co/fan/base-GGUF:q8_0", "fan/base-GGUF", "Q8_0"),
        (&address, "fan/base-GGUF", "Q8_0"),
        ("'base gguf'", "fan/base-GGUF", "Q4_K_M"),
        ("lab/BASE", "lab/base", "bf16"),
    ] {
        let answer = workspace.json(&format!("fit {name}"));
        assert_eq!([&answer["model"], &answer["variant"]], [model, variant], "{name}");
    }
    workspace.fail("fit 'base gguf'", 0, "`base gguf` is taken to be fan/base-GGUF");
    workspace.fail("fit qwen3", 1, "could be any of these:\n  Qwen/Qwen3-");
    workspace.fail("fit hf.co/fan/base-GGUF/blob/main/other.gguf", 1, "has no model in `other.gguf`");
    workspace.fail("fit hf.co/fan/base-GGUF/tree/no-such-branch", 1, "fan/base-GGUF");
}

#[test]
fn a_model_that_ollama_has_pulled_is_read_from_its_blob() {
    let workspace = Workspace::new(small_hub());
    workspace.write_gguf("ollama/blobs/sha256-abc", gguf(GgmlType::Q4_K));
    let manifest = json!({"layers": [{"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:abc"}]});
    workspace.write("ollama/manifests/registry.ollama.ai/library/mine/7b", manifest.to_string());
    let output = workspace.command("fit mine:7b --json").env("OLLAMA_MODELS", "ollama").output().unwrap();
    let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(answer["basis"] == "exact" && answer["command"].as_str().unwrap().contains("-m ollama/blobs/sha256-abc "));
}

#[test]
fn a_base_model_is_answered_with_a_published_quantization() {
    let workspace = Workspace::new(small_hub());
    // First from the Hub alone, then from a catalog that lacks the quantization, and then from one that has it.
    for crawl in [None, Some("crawl lab/base --top 0"), Some("crawl")] {
        crawl.map(|crawl| workspace.succeed(crawl));
        workspace.hub.take_requests();
        let answer = workspace.json("fit lab/base --device rtx-4060-8gb");
        assert_eq!([&answer["files_from"], &answer["variant"], &answer["basis"]], ["fan/base-GGUF", "Q4_K_M", "exact"]);
        assert!(answer["command"].as_str().unwrap().contains("-hf fan/base-GGUF"));
    }
    assert!(workspace.hub.take_requests().is_empty());
}

#[test]
#[cfg_attr(windows, ignore = "commands are not wrapped there")]
fn the_verdict_comes_first_and_everything_fits_in_100_columns() {
    let workspace = Workspace::new(small_hub());
    workspace.succeed("crawl");
    let text = workspace.succeed("fit lab/base --gpu 4090 --quant Q8_0 -ngl all --users 2 --cache-type q8_0");
    let places = ["It fits", "llama-server", "Weights"].map(|words| text.find(words).unwrap());
    assert!(places[0] == 0 && places.is_sorted() && !text.contains("State"), "{text}");
    assert!(text.contains("-np 2") && text.contains("-ctv q8_0"), "{text}");
    for question in [
        "fit lab/base -d 4090 -e vllm --gpus 4",
        "fit Qwen/Qwen3-32B -d t4",
        "fit -d 4090 --base-models",
        "plan lab/base",
    ] {
        let text = workspace.succeed(question);
        assert!(text.lines().count() > 3 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
    }
}

#[test]
fn a_plan_ranks_by_the_users_own_prices() {
    let workspace = Workspace::new(small_hub());
    workspace.write("catalog/devices.csv", "id,price\nh100-sxm-80gb,2.5\nl4-24gb,3\n");
    let plan = workspace.json("plan lab/base --users 2 --top 3");
    assert_eq!([&plan[0]["device"], &plan[1]["device"]], ["h100-sxm-80gb", "l4-24gb"]);
    assert!(plan[0]["command"].as_str().unwrap().starts_with("vllm serve lab/base") && plan[2]["price"].is_null());
}

#[test]
fn a_downloaded_catalog_is_found_from_any_folder_and_a_bad_one_changes_nothing() {
    let publisher = Workspace::new(small_hub());
    publisher.succeed("crawl");
    publisher.succeed("export public.sqlite");
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(&std::fs::read(publisher.path("public.sqlite")).unwrap()).unwrap();
    let packed = packed.finish().unwrap();

    let user = Workspace::new(small_hub());
    let succeeds = |arguments: &str| {
        let mut command = user.command(arguments);
        command.env("HF_HUB_OFFLINE", "1").env("HF_TOKEN", "hf_secret");
        command.output().unwrap().status.success()
    };
    let download = |body: &[u8]| {
        let (url, server) = serve_once(body.to_vec());
        let result = succeeds(&format!("download {url}/store.sqlite.gz"));
        assert!(!server.join().unwrap().contains("hf_secret"));
        result
    };
    assert!(!succeeds("fit fan/base-GGUF --json"));
    assert!(download(&packed) && succeeds("fit fan/base-GGUF --json"));
    assert!(!download(&packed[..packed.len() / 2]) && !download(b"<html>Not found</html>"));
    assert!(succeeds("fit fan/base-GGUF --json"));
    assert!(files_in(user.user_home.path()).keys().any(|path| path.ends_with("vramdex/store.sqlite")));
}

/// Answers one request with `body`, and gives that request's text.
fn serve_once(body: Vec<u8>) -> (String, std::thread::JoinHandle<String>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: String = lines.take_while(|line| !line.is_empty()).collect();
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
        stream.write_all(&body).unwrap();
        request
    });
    (url, server)
}
