//! Repos with the dimensions of Qwen2.5-7B-Instruct. Its parameter count is transformers'.

use serde_json::{Value, json};
use vramdex::formats::gguf::{GgmlType, GgufFile, GgufWriter};

use crate::hub::{Hub, Repo};

pub const PARAMS: u64 = 7_615_616_512;
pub const LAYERS: u64 = 28;
const WIDTH: u64 = 3584;
const FEED_FORWARD: u64 = 18_944;
const KV_WIDTH: u64 = 4 * 128;
const VOCABULARY: u64 = 152_064;

pub fn config() -> Value {
    json!({
        "model_type": "qwen2", "torch_dtype": "bfloat16", "num_hidden_layers": LAYERS, "hidden_size": WIDTH,
        "intermediate_size": FEED_FORWARD, "num_attention_heads": 28, "num_key_value_heads": 4,
        "vocab_size": VOCABULARY, "max_position_embeddings": 32_768,
    })
}

pub fn checkpoint(name: &str) -> Repo {
    Repo::new(name)
        .file("config.json", config().to_string())
        .weights("model-00001-of-00002.safetensors", PARAMS)
        .weights("model-00002-of-00002.safetensors", PARAMS)
}

pub fn keys() -> GgufWriter {
    keys_with(LAYERS, 32_768)
}

pub fn keys_with(layers: u64, context: u64) -> GgufWriter {
    let keys = [
        ("block_count", layers),
        ("context_length", context),
        ("embedding_length", WIDTH),
        ("feed_forward_length", FEED_FORWARD),
        ("attention.head_count", 28),
        ("attention.head_count_kv", 4),
    ];
    keys.iter()
        .fold(GgufWriter::new("qwen2"), |writer, (key, value)| writer.integer(&format!("qwen2.{key}"), *value as u32))
}

pub fn with_blocks(writer: GgufWriter, blocks: std::ops::Range<u64>, kind: GgmlType) -> GgufWriter {
    let matrices = [
        ("attn_q", [WIDTH, WIDTH]),
        ("attn_k", [WIDTH, KV_WIDTH]),
        ("attn_v", [WIDTH, KV_WIDTH]),
        ("attn_output", [WIDTH, WIDTH]),
        ("ffn_gate", [WIDTH, FEED_FORWARD]),
        ("ffn_up", [WIDTH, FEED_FORWARD]),
        ("ffn_down", [FEED_FORWARD, WIDTH]),
    ];
    let tensors = blocks.flat_map(|block| matrices.map(|(name, dims)| (format!("blk.{block}.{name}.weight"), dims)));
    tensors.fold(writer, |writer, (name, dims)| writer.tensor(&name, &dims, kind))
}

pub fn with_ends(writer: GgufWriter, kind: GgmlType) -> GgufWriter {
    writer.tensor("token_embd.weight", &[WIDTH, VOCABULARY], kind).tensor("output.weight", &[WIDTH, VOCABULARY], kind)
}

pub fn gguf(kind: GgmlType) -> GgufFile {
    with_blocks(with_ends(keys(), kind), 0..LAYERS, kind).finish()
}

pub fn projector() -> GgufFile {
    GgufWriter::new("clip")
        .text("general.type", "mmproj")
        .tensor("v.patch_embd.weight", &[1024, 400_000], GgmlType::F16)
        .finish()
}

pub fn quantized(name: &str, base: &str) -> Repo {
    Repo::new(name)
        .tag(&format!("base_model:quantized:{base}"))
        .gguf("m-Q4_K_M.gguf", gguf(GgmlType::Q4_K))
        .gguf("m-Q8_0.gguf", gguf(GgmlType::Q8_0))
}

/// A checkpoint, its GGUF files, and a family that nobody knows.
pub fn small_hub() -> Hub {
    let mut novel = config();
    novel["model_type"] = "novel".into();
    Hub::start([
        checkpoint("lab/base").downloads(300),
        quantized("fan/base-GGUF", "lab/base").downloads(200),
        checkpoint("lab/novel").file("config.json", novel.to_string()).downloads(100),
    ])
}
