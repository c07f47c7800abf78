//! Embedders and rerankers in each engine, and a second model on the card.

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::device::Machine;
use crate::fit::{Report, Request, Resident, Subject, Upload};
use crate::model::Model;
use crate::shape::config::{self, Families};
use crate::shape::{ModelKind, Pooling, Reason, starter};

/// tools/probes/encoders.py measures these in transformers.
const PASSES: &str = include_str!("../../../tests/data/encoder-passes.jsonl");

#[derive(Deserialize)]
struct Pass {
    config: Value,
    tokens: u64,
    sequences: u64,
    params: u64,
    peak_bytes: u64,
}

fn model(config: &Value) -> Model {
    let mut model = Model::from_shape(config::read(config, Families::builtin()));
    if let Some(first) = model.variants.first_mut() {
        first.files = vec![VariantFile { path: "model.safetensors".into(), bytes: 1 }];
    }
    model
}

fn checkpoint(engine: Engine, config: &Value) -> Case {
    Case { variant: model(config).variants.remove(0), settings: Settings::new(engine), platform: Platform::Cuda }
}

fn config_of(model_type: &str, class: &str) -> Value {
    json!({"model_type": model_type, "architectures": [class], "hidden_size": 1024, "num_hidden_layers": 24,
        "num_attention_heads": 16, "num_key_value_heads": 16, "intermediate_size": 4096, "max_position_embeddings": 8194})
}

/// The layers of all-MiniLM-L6-v2.
fn minilm(architecture: &str, keys: &str, head: &str) -> Case {
    let keys = format!("block_count=6 embedding_length=384 attention.head_count=12 context_length=8192 {keys}");
    let mut tensors = format!("token_embd.weight=384x30522 {head}");
    for block in 0..6 {
        tensors += &format!(" blk.{block}.ffn_up.weight=384x1536 blk.{block}.ffn_down.weight=1536x384");
    }
    let mut variant = from_header(&header(architecture, &keys, &tensors));
    variant.files = vec![VariantFile { path: "m.gguf".into(), bytes: 1 }];
    Case { variant, settings: Settings::new(Engine::LlamaCpp), platform: Platform::Cuda }
}

#[test]
fn parameters_and_peaks_are_those_of_transformers() {
    for line in PASSES.lines() {
        let Pass { config, tokens, sequences, params, peak_bytes } = serde_json::from_str(line).unwrap();
        let case = checkpoint(Engine::Transformers, &config).with(|options| options.sequences = Some(sequences));
        let record = &case.variant.record;
        assert_eq!((record.shape.as_ref().unwrap().params(), record.reasons.iter().count()), (params, 0), "{line}");
        assert_eq!(Engine::Transformers.model_support(&case.variant), Support::Yes, "{line}");
        let card = case.card(tokens);
        assert_eq!(card.kv_cache == 0, config["model_type"] != "qwen3", "{line}");
        let ours = card.kv_cache + card.compute;
        assert!(ours.abs_diff(peak_bytes) < peak_bytes / 25, "{ours} for {line}");
    }
}

#[test]
fn the_class_tells_the_kind() {
    use ModelKind::*;
    for (model_type, class, labels, kind) in [
        ("bert", "BertForMaskedLM", 2, Embedder),
        ("bert", "BertForSequenceClassification", 1, Reranker),
        ("bert", "BertForTokenClassification", 9, Classifier),
        ("bert", "BertForSequenceClassification", 0, Classifier),
        ("qwen3", "Qwen3Model", 2, Embedder),
        ("gemma3_text", "Gemma3TextModel", 2, Embedder),
        ("qwen3", "Qwen3ForSequenceClassification", 1, Reranker),
        ("qwen3", "Qwen3ForCausalLM", 1, Generative),
        ("gpt2", "GPT2LMHeadModel", 2, Generative),
        ("chatglm", "ChatGLMModel", 2, Generative),
    ] {
        let mut config = config_of(model_type, class);
        config["num_labels"] = json!(labels);
        assert_eq!(config::read(&config, Families::builtin()).kind, kind, "{class}");
    }
}

#[test]
fn a_decoder_without_its_head_has_no_output_matrix() {
    let params = |class| {
        let mut config = config_of("qwen3", class);
        (config["vocab_size"], config["tie_word_embeddings"]) = (json!(1000), json!(false));
        config::read(&config, Families::builtin()).shape.unwrap().params()
    };
    assert_eq!(params("Qwen3ForCausalLM") - params("Qwen3Model"), 1000 * 1024);
}

#[test]
fn an_encoder_with_layers_of_its_own_is_never_exact() {
    let mut jina = config_of("bert", "JinaBertForMaskedLM");
    (jina["auto_map"], jina["position_embedding_type"]) = (json!({"AutoModel": "modeling.Model"}), json!("alibi"));
    assert!(model(&jina).record.reasons.contains(Reason::UnknownFamily));
    let mut mixture = config_of("nomic_bert", "NomicBertModel");
    mixture["moe_every_n_layers"] = json!(2);
    assert!(model(&mixture).record.reasons.contains(Reason::NotADecoder));
}

#[test]
fn a_task_tag_tells_what_a_causal_lm_is_for() {
    let tagged = |config: &Value, tag| {
        let mut model = model(config);
        model.apply_pipeline_tag(tag);
        assert_eq!(model.record, model.variants[0].record);
        (model.record.kind, model.record.pooling)
    };
    let mut config = config_of("qwen3", "Qwen3ForCausalLM");
    assert_eq!(tagged(&config, "feature-extraction"), (ModelKind::Embedder, Some(Pooling::Unstated)));
    assert_eq!(tagged(&config, "text-ranking"), (ModelKind::Reranker, None));
    assert_eq!(tagged(&config_of("bert", "BertModel"), "text-ranking").0, ModelKind::Embedder);
    config["auto_map"] = json!({"AutoModel": "modeling.Model"});
    assert_eq!(tagged(&config, "feature-extraction"), (ModelKind::Generative, None));

    let mut converted = Model::from_shape((*minilm("qwen3", "", "").variant.record).clone());
    converted.apply_pipeline_tag("feature-extraction");
    assert_eq!(converted.record.kind, ModelKind::Generative);
    converted.apply_pipeline_tag("sentence-similarity");
    let mut case = minilm("qwen3", "", "");
    case.variant.record = converted.record;
    assert!(command(&case, here()).unwrap().contains("--embeddings --pooling last"));
}

/// The compute buffers that llama-server logged on a CPU for all-MiniLM-L6-v2, in KiB.
#[test]
fn llama_cpp_holds_no_cache_and_the_logged_buffer() {
    use FlashAttention::{Off, On};
    for (ubatch, flash_attention, logged) in [(512, On, 7301), (2048, On, 41_523), (2048, Off, 231_475)] {
        let case = minilm("bert", "attention.causal=0 pooling_type=1", "").on(Platform::Cpu);
        let case = case.with(|it| (it.ubatch, it.flash_attention) = (Some(ubatch), flash_attention));
        let Buffers { kv_cache, compute_range: ByteRange { low, high }, .. } = case.card(512);
        assert!(kv_cache == 0 && (low..high.min(3 * low)).contains(&(logged << 10)), "{ubatch}: {low} to {high}");
    }
    // A longer input raises the micro-batch by itself, and the embedding stays on the host.
    let case = minilm("bert", "", "");
    assert_eq!(case.card(2048), case.with(|options| options.ubatch = Some(2048)).card(2048));
    assert_eq!(case.card(2048).weights, 6 * 2 * 2 * 384 * 1536);
}

#[test]
fn llama_server_gets_the_endpoint_and_a_batch_for_a_whole_input() {
    for (architecture, keys, head, flags, batch) in [
        ("bert", "pooling_type=2", "", "--embeddings -c", 4096),
        ("bert", "", "", "--embeddings --pooling mean -c", 4096),
        ("bert", "", "cls.weight=384x384 cls.output.weight=384", "--reranking -c", 4096),
        ("bert", "", "cls.weight=384x384", "--reranking -c", 4096),
        ("qwen3", "pooling_type=1", "", "--embeddings -c", 4096),
        ("qwen3", "pooling_type=3", "", "--embeddings -c", 512),
        ("qwen3", "pooling_type=4", "cls.output.weight=384x2", "--reranking -c", 512),
    ] {
        let line = command(&minilm(architecture, keys, head), here()).unwrap();
        assert!(line.contains(flags) && line.contains(&format!("-ub {batch} -b {batch}")), "{line}");
    }
    let crowded = minilm("qwen3", "pooling_type=3", "").with(|it| (it.ubatch, it.sequences) = (Some(32), Some(64)));
    assert!(command(&crowded, here()).unwrap().contains("-ub 64 -b 64"));
    assert!(command(&minilm("bert", "", "cls.output.weight=384x3"), here()).is_err());
    assert_refused([(minilm("bert", "", "").cached_as(CacheType::Q8_0), false, "no cache to quantize")]);
}

#[test]
fn vllm_pools_and_prices_the_batch_that_it_is_given() {
    let encoder = checkpoint(Engine::Vllm, &config_of("xlm-roberta", "XLMRobertaModel"));
    let decoder = checkpoint(Engine::Vllm, &config_of("qwen3", "Qwen3Model"));
    for (case, batch, has_cache) in [(encoder, 8 * 4096, false), (decoder, 4096, true)] {
        assert_eq!(Engine::Vllm.model_support(&case.variant), Support::Yes);
        let case = case.with(|options| options.sequences = Some(8));
        let line = command(&case, hub("a/b")).unwrap();
        assert!(line.contains("--runner pooling") && line.contains(&format!("-batched-tokens {batch}")), "{line}");
        let chosen = command(&case.with(|options| options.ubatch = Some(8192)), hub("a/b")).unwrap();
        assert!(chosen.contains("-batched-tokens 8192"), "{chosen}");
        assert_eq!(case.card(4096).kv_cache > 0, has_cache);
        assert_eq!(case.card(4096).compute, case.with(|options| options.ubatch = Some(batch)).card(4096).compute);
    }
    let mpnet = checkpoint(Engine::Vllm, &config_of("mpnet", "MPNetForMaskedLM")).variant;
    assert_eq!(Engine::Vllm.model_support(&mpnet), Support::No(Lack::Architecture));
}

#[test]
fn two_vllm_servers_share_one_card() {
    let subject = |name: &str, model| Subject::new(Upload { name: name.into(), source: hub(name), model });
    let mut chat = Model::from_shape(starter::find("Qwen/Qwen3-8B", Families::builtin()).unwrap().1);
    chat.variants[0].files = vec![VariantFile { path: "model.safetensors".into(), bytes: 1 }];
    let (mut chat, embedder) = (subject("a/chat", chat), subject("a/b", model(&config_of("bert", "BertModel"))));

    let card = Devices::builtin().find("4090").unwrap().clone();
    let machine = Machine { cards: vec![card.clone()], ..Machine::default() };
    let request = Request { engine: Some(Engine::Vllm), machine, ..Request::default() };
    let report = |subject: &Subject| -> Report { request.report(subject, Constants::builtin()).unwrap() };
    let (alone, embedder_alone) = (report(&chat), report(&embedder).answer);
    assert_eq!((embedder_alone.tokens_per_s, embedder_alone.pool_tokens), (None, None));
    chat.beside = Some(Box::new(Resident { subject: embedder, variant: None }));
    let both = report(&chat);
    let second = both.beside.unwrap();
    assert_eq!(both.answer.headroom, alone.answer.headroom.map(|bytes| bytes - second.memory.high as i64));

    let share = |command: &str| {
        let value = command.split(' ').skip_while(|word| *word != "--gpu-memory-utilization").nth(1);
        (value.unwrap().parse::<f64>().unwrap() * card.driver_limit().unwrap_or(card.capacity() / 100 * 98) as f64)
            as u64
    };
    let (first_command, second_command) = (both.command.unwrap(), second.command.unwrap());
    // Each process has its runtime context outside its share.
    let taken = share(&first_command) + share(&second_command) + 2 * second.memory.reserve;
    assert!(taken <= card.usable() + MIB, "{first_command} and {second_command}");
    assert!(share(&second_command) + second.memory.reserve + 16 * MIB >= second.memory.high, "{second_command}");
    assert!(second_command.contains("--port 8081") && !first_command.contains("--port"));
    // The share is printed with four decimals, so it may be rounded by a ten-thousandth of the card.
    assert!(second.memory.high >= embedder_alone.gpus[0].memory.high + card.capacity() / 10_000);

    let cards = vec![card, Devices::builtin().find("3060 12").unwrap().clone()];
    let unequal = Request { machine: Machine { cards, ..Machine::default() }, ..Request::default() };
    let second = unequal.report(&chat, Constants::builtin()).unwrap().beside.unwrap();
    assert!(second.command.unwrap().starts_with("env CUDA_DEVICE_ORDER=PCI_BUS_ID "));
}
