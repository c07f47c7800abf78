//! Writes a first input for each target to `corpus/`.

use std::{fs, io};

use vramdex::formats::gguf::{GgmlType, GgufWriter};

const CONFIG: &str = r#"{"model_type": "mixtral", "num_hidden_layers": 2, "hidden_size": 256, "vocab_size": 8,
    "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 512, "sliding_window": 16,
    "num_local_experts": 4, "num_experts_per_tok": 2, "max_position_embeddings": 64}"#;

fn main() -> io::Result<()> {
    let header = GgufWriter::new("llama")
        .integer("llama.block_count", 2)
        .integer("llama.embedding_length", 256)
        .integer("llama.attention.head_count", 4)
        .integers("llama.attention.head_count_kv", &[0, 2])
        .float("llama.rope.freq_base", 1e4)
        .vocabulary(8)
        .tensor("token_embd.weight", &[256, 8], GgmlType::Q4_K)
        .tensor("blk.1.attn_k.weight", &[256, 128], GgmlType::F16);
    for (target, input) in [("gguf", header.finish().header), ("config", CONFIG.into())] {
        let folder = format!("{}/corpus/{target}", env!("CARGO_MANIFEST_DIR"));
        fs::create_dir_all(&folder)?;
        fs::write(format!("{folder}/seed"), input)?;
    }
    Ok(())
}
