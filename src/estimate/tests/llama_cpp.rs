use super::*;
use crate::device::Device;
use crate::evidence::{Content, ContentId, RepoFile};
use crate::formats::gguf::GgufHeader;
use crate::model::{Model, Reader};
use crate::shape::config::Families;

const SMALL_KEYS: &str = "block_count=1 embedding_length=256 attention.head_count=2 context_length=4096";
const SMALL_TENSORS: &str = "token_embd.weight=256x128 blk.0.ffn_down.weight=384x256";

/// Reads the headers as the files of one repo.
fn repo(files: &[(&str, GgufHeader)]) -> Model {
    let (mut listing, mut contents) = (Vec::new(), Vec::new());
    for (path, header) in files {
        let size = header.tensors.iter().map(|tensor| tensor.bytes).sum();
        listing.push(RepoFile { path: path.to_string(), size, content: Some(ContentId(contents.len() as i64)) });
        contents.push(Content::Gguf(header.clone()));
    }
    let Ok(model) = Reader::default().read(&listing, &contents, Families::builtin(), &[]);
    model
}

fn file(header: GgufHeader) -> Case {
    let variant = repo(&[("m.gguf", header)]).variants.remove(0);
    Case { variant, settings: Settings::new(Engine::LlamaCpp), platform: Platform::Cuda }
}

/// A model of one layer, with these further keys and tensors.
pub(super) fn small(architecture: &str, keys: &str, tensors: &str) -> Case {
    file(header(architecture, &format!("{SMALL_KEYS} {keys}"), &format!("{SMALL_TENSORS} {tensors}")))
}

/// A SigLIP encoder, which Gemma 3 and Qwen3-VL both have.
fn projector(keys: &str) -> Variant {
    let shared = "vision.embedding_length=1152 vision.feed_forward_length=4304 vision.attention.head_count=16";
    repo(&[("mmproj.gguf", header("clip", &format!("{shared} {keys}"), "v.blk.0.attn_q.weight=8x8"))])
        .projectors
        .remove(0)
}

pub(super) fn command_at(case: &Case, context: u64, device: Option<&Device>) -> Result<String, NoCommand> {
    case.launch().unwrap().command(&Invocation { context, source: &here(), checkpoint: None, device })
}

#[test]
fn caches_are_those_of_the_worked_examples() {
    let gemma = llama("gemma-3-27b-it");
    for (case, context, expected) in [
        (llama("Qwen2.5-7B-Instruct"), 8192, 469_762_048),
        (gemma.clone(), 32_768, 4432 * MIB),
        (gemma.with(|options| options.sequences = Some(1)), 32_768, 3184 * MIB),
        (case(Engine::Ollama, "gemma-3-27b-it"), 32_768, 3184 * MIB),
        (gemma.with(|options| options.swa_full = true), 32_768, 15_872 * MIB),
        // llama.cpp has no window for Mistral, and expands MiniCPM3's latent to 40 heads of 96 + 64.
        (llama("mistralai/Mistral-7B-v0.1"), 32_768, 4 * GIB),
        (llama("openbmb/MiniCPM3-4B"), 1024, 62 * 40 * 160 * 2 * 1024),
    ] {
        assert_eq!(case.card(context).kv_cache, expected, "{:?} {:?}", case.variant.record.family, case.settings);
    }
}

#[test]
fn real_cards_hold_what_they_are_known_to() {
    let devices = Devices::builtin();
    let usable = |id| devices.find(id).unwrap().usable();
    let card = |id| Capacity::of_card(usable(id));
    assert_eq!(llama("Qwen2.5-Coder-1.5B-Instruct").estimator().max_context(&card("gtx-1050-ti-4gb")), 32_768);
    let partly = llama("Qwen3.6-35B-A3B:IQ3_XXS").with(|options| options.gpu_layers = Some(15));
    assert!(partly.estimator().check(8192, &card("rtx-2080-ti-11gb")).headroom >= 0);
    // A mixture is sized by all its experts, not by the active ones.
    let mixture = llama("GLM-4.5-Air").on(Platform::Metal);
    assert!(mixture.estimator().at(512).fullest.low > usable("apple-m4-max-48gb"));
}

#[test]
fn lookup_tables_stay_on_the_host_unless_memory_is_unified() {
    let gemma = llama("gemma-4-E4B-it");
    let total = gemma.variant.weights.as_ref().unwrap().total;
    assert_eq!((gemma.card(4096).weights + MIB / 2) / MIB, 2837);
    let on_a_mac = gemma.on(Platform::Metal).allocate(4096).unwrap();
    assert_eq!((on_a_mac.cards[0].weights, on_a_mac.host), (total, Buffers::default()));
}

/// On the mock CUDA runtime, llama.cpp reserves 2,804 MiB on the first card and 21.6 MiB on the second.
#[test]
fn a_card_whose_layers_read_a_quantized_cache_elsewhere_may_stay_almost_empty() {
    let gemma = llama("gemma-4-E4B-it").with(|options| {
        (options.gpus, options.gpu_layers, options.sequences) = (2, Some(19), Some(4));
        (options.cache_type_k, options.cache_type_v) = (Some(CacheType::Q4_0), Some(CacheType::Q4_0));
        options.flash_attention = FlashAttention::On;
    });
    let cards = gemma.allocate(131_072).unwrap().cards;
    assert!(cards[0].compute_range.low > 2700 * MIB && cards[1].compute_range.low <= 21 * MIB, "{cards:?}");
}

#[test]
fn gpu_layers_count_back_from_the_output_layer() {
    let qwen = llama("Qwen2.5-7B-Instruct");
    let weights = qwen.variant.weights.clone().unwrap();
    let with_layers = |layers| qwen.with(|options| options.gpu_layers = Some(layers)).allocate(4096).unwrap();
    for all in [29, 99, 999, u64::MAX] {
        assert_eq!(with_layers(all), qwen.allocate(4096).unwrap());
    }
    assert_eq!((with_layers(1).cards[0].weights, with_layers(1).cards[0].kv_cache), (weights.output, 0));
    assert_eq!((with_layers(0).cards[0].weights, with_layers(0).host.weights), (0, weights.total));
    assert_eq!(with_layers(28).host.kv_cache, 8 * MIB);
}

#[test]
fn auto_turns_flash_attention_off_for_heads_without_a_kernel() {
    let minicpm = llama("openbmb/MiniCPM3-4B");
    let with = |mode| minicpm.with(|options| options.flash_attention = mode);
    assert_eq!(minicpm.card(8192), with(FlashAttention::Off).card(8192));
    assert_eq!(minicpm.on(Platform::Metal).card(8192), with(FlashAttention::On).on(Platform::Metal).card(8192));
}

#[test]
fn grok_never_has_flash_attention() {
    let keys = "block_count=2 embedding_length=256 attention.head_count=2";
    let variant = from_header(&header("grok", keys, "token_embd.weight=256x128 blk.0.ffn_down.weight=384x256"));
    let grok = Case { variant, settings: Settings::new(Engine::LlamaCpp), platform: Platform::Cuda };
    let with = |mode| grok.with(|options| options.flash_attention = mode);
    assert_eq!(with(FlashAttention::On).card(32_768), with(FlashAttention::Off).card(32_768));
    assert!(grok.cached_as(CacheType::Q8_0).allocate(32_768).is_err());
}

#[test]
fn latent_experts_compute_at_their_own_width() {
    // Three layers of Nemotron 3 Super, for which llama.cpp reserves 205,074,944 bytes.
    let keys = "block_count=3 embedding_length=4096 attention.head_count=32 attention.head_count_kv=0,0,2 \
        feed_forward_length=0,2688,0 expert_used_count=22 ssm.conv_kernel=4 ssm.inner_size=8192 ssm.state_size=128 \
        ssm.group_count=8";
    let tensors = "token_embd.weight=4096x131072 blk.1.ffn_up_exps.weight=1024x2688x24 \
        blk.1.ffn_down_exps.weight=2688x1024x24";
    let variant = from_header(&header("nemotron_h_moe", keys, tensors));
    let card = Case { variant, settings: Settings::new(Engine::LlamaCpp), platform: Platform::Cuda }.card(4096);
    assert!(card.compute.abs_diff(205_074_944) < MIB, "{card:?}");
}

#[test]
fn extras_cost_nothing_until_they_are_switched_on() {
    let qwen = llama("Qwen3.6-35B-A3B");
    let (alone, weights) = (qwen.card(8192), qwen.variant.weights.clone().unwrap());
    assert_eq!(alone.weights, weights.total - weights.embedding - weights.mtp);

    // The head has one layer's cache, and three more copies of the state let the model undo a draft.
    let mtp = qwen.with(|options| options.mtp = true).card(8192);
    assert_eq!((mtp.weights, mtp.kv_cache, mtp.state), (alone.weights + weights.mtp, 176 * MIB, 4 * alone.state));

    let small = llama("Qwen2.5-0.5B");
    let drafted = qwen.beside(|settings| &mut settings.draft, small.variant.clone()).card(8192);
    assert_eq!(drafted, alone.plus(small.card(8192)));

    for (model, compute_mib) in [("gemma-3-27b-it", 121), ("Qwen3.6-35B-A3B", 248)] {
        let projector = measured_variant(model, "mmproj-F16").unwrap();
        let seeing = qwen.beside(|settings| &mut settings.projector, projector.clone()).card(8192);
        assert_eq!(seeing.weights - alone.weights, projector.weights.unwrap().total);
        assert!(((seeing.compute - alone.compute) / MIB).abs_diff(compute_mib) <= 2, "{model}");
    }
}

#[test]
fn what_it_would_not_start_is_refused() {
    let qwen = llama("Qwen2.5-7B-Instruct");
    assert_refused([
        (qwen.on(Platform::Metal).with(|options| options.gpu_layers = Some(20)), false, "unified memory"),
        (qwen.cached_as(CacheType::Q8_0).with(|it| it.flash_attention = FlashAttention::Off), false, "needs flash"),
        (qwen.with(|options| options.sequences = Some(257)), false, "at most 256"),
        (qwen.with(|options| options.mtp = true), false, "no multi-token"),
        (qwen.beside(|it| &mut it.draft, qwen.variant.clone()).with(|it| it.mtp = true), false, "not with both"),
        (qwen.with(|options| options.vision = true), false, "no vision tower"),
        (llama("DeepSeek-R1").with(|options| options.cache_type_k = Some(CacheType::Q8_0)), false, "equal K and V"),
        (llama("microsoft/phi-2").cached_as(CacheType::Q8_0), false, "a head of 80"),
    ]);
}

#[test]
fn each_setting_that_was_priced_is_on_the_command_line() {
    let case = published(Engine::LlamaCpp, "q4/a b.gguf")
        .cached_as(CacheType::Fp8)
        .with(|it| (it.sequences, it.gpus, it.ubatch) = (Some(2), 2, Some(4096)));
    let expected = "llama-server -hf o/r -hff 'q4/a b.gguf' --no-mmproj -c 8192 -np 2 -ngl all -ts '1,1' \
                 -ctk f8_e4m3 -ctv f8_e4m3 -ub 4096 -b 4096";
    assert_eq!(command(&case, hub("o/r")).unwrap(), expected);
}

#[test]
fn a_strangers_name_stays_one_word() {
    for (path, word) in
        [("-rf.gguf", Some("./-rf.gguf")), ("a;$(b).gguf", Some("'a;$(b).gguf'")), ("a\n\u{1b}[2J.gguf", None)]
    {
        let expected = word.map(|word| format!("llama-server -m {word} -c 4096 -ngl all"));
        assert_eq!(command(&published(Engine::LlamaCpp, path), here()).ok(), expected);
    }
}

#[test]
fn a_projector_and_a_draft_are_named_by_their_files() {
    let beside = |path| Some(Attachment { variant: published(Engine::LlamaCpp, path).variant, source: here() });
    let mut case = published(Engine::LlamaCpp, "m.gguf");
    (case.settings.draft, case.settings.projector) = (beside("-d.gguf"), beside("p.gguf"));
    let expected =
        "llama-server -m m.gguf --mmproj p.gguf -c 4096 -ngl all -md ./-d.gguf -ngld all --spec-type draft-simple";
    assert_eq!(command(&case, here()).unwrap(), expected);
}

#[test]
fn computed_weights_get_no_command() {
    assert_eq!(command(&llama("Qwen/Qwen3-8B"), hub("Qwen/Qwen3-8B")), Err(NoCommand::NO_FILE));
}

#[test]
fn support_follows_the_registry() {
    let with_type = |id| {
        let mut case = small("llama", "", "");
        case.variant.storage.tensor_types.insert(id);
        case
    };
    let (nvfp4, ternary, routing_table, retired) = (40, 35, 26, 36);
    for (case, expected) in [
        (with_type(nvfp4), Support::Yes),
        (with_type(nvfp4).on(Platform::Metal), Support::No(Lack::Kernels)),
        (with_type(ternary), Support::No(Lack::Kernels)),
        (with_type(ternary).on(Platform::Cpu), Support::Yes),
        (with_type(routing_table), Support::Yes),
        (with_type(retired), Support::No(Lack::TensorType)),
        // llama.cpp has a name for GPT-J, and no code.
        (small("gptj", "", ""), Support::No(Lack::Architecture)),
        (small("mistral3", "", "v.blk.0.attn_q.weight=8x8"), Support::No(Lack::InlineTower)),
        (llama("Qwen/Qwen3-8B"), Support::Yes),
    ] {
        let device = Device::unlisted(case.platform, 8 * GIB);
        assert_eq!(Engine::LlamaCpp.support(&case.variant, Some(&device)), expected, "{:?}", case.variant.storage);
    }
}

#[test]
fn a_computed_variant_is_supported_if_the_converter_takes_its_class() {
    for (class, model_type, decoder_type, expected) in [
        (Some("Qwen3ForCausalLM"), "qwen3", "qwen3", Support::Yes),
        (None, "qwen3", "qwen3", Support::Yes),
        (Some("NewForConditionalGeneration"), "new", "qwen3", Support::Yes),
        (Some("OPTForCausalLM"), "opt", "opt", Support::No(Lack::Architecture)),
        (None, "opt", "opt", Support::No(Lack::Architecture)),
        (Some("NewForConditionalGeneration"), "new", "new_text", Support::Unknown),
        (None, "new", "new", Support::Unknown),
    ] {
        let mut variant = llama("Qwen/Qwen3-8B").variant;
        let names = &mut Arc::make_mut(&mut variant.record).names;
        names.class = class.map(Into::into);
        (names.model_type, names.decoder_type) = (Some(model_type.into()), Some(decoder_type.into()));
        assert_eq!(Engine::LlamaCpp.model_support(&variant), expected, "{class:?}");
    }
}

#[test]
fn past_the_native_context_only_unscaled_rope_gets_a_command() {
    let plain = small("qwen3", "rope.freq_base=1000000", "");
    assert!(!command_at(&plain, 4096, None).unwrap().contains("yarn"));
    let stretched = command_at(&plain, 9000, None).unwrap();
    let flags =
        "--rope-scaling yarn --rope-scale 4 --yarn-orig-ctx 4096 --override-kv 'qwen3.context_length=int:16384'";
    assert!(stretched.contains(flags), "{stretched}");

    for case in [
        small("gpt2", "", ""),
        small("qwen3", "rope.freq_base=1000000 rope.scaling.type=yarn", ""),
        small("llama", "rope.freq_base=500000", "rope_freqs.weight=64"),
        plain.beside(|settings| &mut settings.draft, plain.variant.clone()),
    ] {
        assert!(command_at(&case, 4097, None).unwrap_err().to_string().contains("native context"));
    }
}

#[test]
fn a_projector_and_a_draft_on_the_hub_are_named_exactly() {
    let mut case = published(Engine::LlamaCpp, "m.gguf").with(|options| options.vision = true);
    case.variant.projector = Some(projector("").into());
    case.settings.draft = Some(Attachment { variant: small("llama", "", "").variant, source: hub("o/small") });
    let expected = "llama-server -hf o/r -hff m.gguf --mmproj-url https://huggingface.co/o/r/resolve/main/mmproj.gguf \
        -c 4096 -ngl all -hfd o/small -md m.gguf -ngld all --spec-type draft-simple";
    assert_eq!(command(&case, hub("o/r")).unwrap(), expected);

    Arc::make_mut(case.variant.projector.as_mut().unwrap()).files[0].path = "mmproj?a#b.gguf".into();
    assert!(command(&case, hub("o/r")).is_err());
}

#[test]
fn with_layers_on_the_host_the_command_fixes_the_flash_attention_that_was_priced() {
    let is_fixed = |model, layers| {
        command_at(&llama(model).with(|options| options.gpu_layers = layers), 4096, None).unwrap().contains("-fa on")
    };
    assert!(is_fixed("Llama-3.1-8B", Some(8)));
    assert!(!is_fixed("Llama-3.1-8B", None));
    // Its last layers read a cache that is then on the host, and llama.cpp turns flash attention off.
    assert!(!is_fixed("gemma-4-E4B-it", Some(8)));
}

#[test]
fn an_uneven_split_fixes_the_order_of_the_cards() {
    let mut case = published(Engine::LlamaCpp, "m.gguf").with(|options| options.gpus = 2);
    case.settings.layer_split = vec![25, 10];
    let expected = "env 'CUDA_DEVICE_ORDER=PCI_BUS_ID' llama-server -m m.gguf -c 4096 -ngl all -ts '25,10'";
    assert_eq!(command(&case, here()).unwrap(), expected);
}

#[test]
fn where_the_ram_holds_the_model_the_servers_own_caches_are_limited() {
    let ends_with = |case: &Case, device: Option<&Device>, end: &str| {
        let command = command_at(case, 4096, device).unwrap();
        assert!(command.ends_with(end), "{command}");
    };
    let (dense, hybrid) = (llama("Llama-3.1-8B"), llama("Qwen3.6-35B-A3B"));
    ends_with(&dense, None, "-ngl all");
    ends_with(&dense.on(Platform::Metal), None, "-ngl all --cache-ram 0");
    ends_with(&dense.on(Platform::Cpu), None, "-dev none --cache-ram 0");
    ends_with(&hybrid.with(|options| options.cpu_moe_layers = 9), None, "-ncmoe 9 --cache-ram 0");
    ends_with(&llama("gemma-3-27b-it").on(Platform::VulkanUnified), None, "--cache-ram 0 --ctx-checkpoints 0");

    // One checkpoint of the four slots' state takes 251 MiB.
    let on_a_mac = hybrid.on(Platform::Metal);
    let needed = on_a_mac.estimator().at(4096).fullest.high;
    let mac = |spare| Device::unlisted(Platform::Metal, needed + spare + 8 * GIB).with_reserve(8 * GIB);
    ends_with(&on_a_mac, Some(&mac(600 * MIB)), "--cache-ram 0 --ctx-checkpoints 2");
    ends_with(&on_a_mac, Some(&mac(9 * GIB)), "--cache-ram 0");
}

#[test]
fn a_large_table_is_read_from_disk_where_the_file_is_mapped() {
    let counts_table = |architecture, rows: u64, platform| {
        let case = small(architecture, "", &format!("per_layer_token_embd.weight=256x{rows}")).on(platform);
        let Allocation { cards, host } = case.allocate(512).unwrap();
        cards[0].weights + host.weights > GIB
    };
    let rows_in_4_gib = 4 * GIB / 512;
    for platform in [Platform::Metal, Platform::Cpu, Platform::Cuda] {
        assert!(!counts_table("gemma4", rows_in_4_gib + 1, platform));
        assert!(counts_table("gemma4", rows_in_4_gib, platform));
        assert!(counts_table("gemma3n", rows_in_4_gib + 1, platform));
    }
    assert!(counts_table("gemma4", rows_in_4_gib + 1, Platform::VulkanUnified));
}

#[test]
fn experts_in_ram_are_borrowed_by_the_first_card_alone() {
    let case = llama("Mixtral-8x7B-v0.1").with(|options| (options.gpus, options.cpu_moe_layers) = (2, 20));
    // llama.cpp reserved 314 MiB on the second card, which has four of those layers (llama-cpp-offload.csv).
    let range = case.allocate(131_072).unwrap().cards[1].compute_range;
    assert!((range.low..range.high).contains(&(314 * MIB)), "{range:?}");
}

#[test]
fn vulkan_copies_a_cache_outside_its_buffer_and_only_on_some_cards() {
    // One layer's keys and values at 16 bits are 2 × 8 heads × 128 × 2 bytes for each of 131,072 cells.
    let copy = 512 * MIB;
    let plain = llama("Llama-3.1-8B").on(Platform::Vulkan);
    let quantized = plain.cached_as(CacheType::Q8_0);
    assert_eq!(quantized.card(131_072).compute, plain.card(131_072).compute);
    for card in [plain.card(131_072), quantized.card(131_072)] {
        assert!((copy..copy + 64 * MIB).contains(&(card.compute_range.high - card.compute)), "{card:?}");
    }
}

#[test]
fn an_integrated_gpu_copies_a_tied_embedding() {
    let tied = llama("Llama-3.2-1B-Instruct");
    let weights = tied.variant.weights.clone().unwrap();
    assert_eq!(tied.on(Platform::VulkanUnified).card(512).weights, weights.total + weights.embedding);
    assert_eq!(tied.on(Platform::Cpu).card(512).weights, weights.total);
}

#[test]
fn experts_on_the_cpu_of_a_mac_are_outside_metals_memory() {
    let whole = llama("gpt-oss-20b:MXFP4_MOE").on(Platform::Metal);
    let Allocation { cards, host } = whole.with(|options| options.cpu_moe_layers = 12).allocate(4096).unwrap();
    // Each of 12 layers has 32 experts of three 2,880 × 2,880 matrices at 17 bytes for 32 weights, and their biases.
    assert_eq!(host.weights, 12 * 32 * 3 * (2880 * 2880 * 17 / 32 + 4 * 2880));
    assert_eq!(cards[0].weights + host.weights, whole.card(4096).weights);
}

#[test]
fn without_flash_attention_an_encoder_holds_its_scores() {
    let qwen = projector("projector_type=qwen3vl_merger vision.patch_size=16 vision.image_size=768");
    let gemma = projector("projector_type=gemma3 vision.patch_size=14 vision.image_size=896");
    let text = small("llama", "", "").with(|options| options.flash_attention = FlashAttention::Off);
    // The compute buffers that llama.cpp reserved for them.
    for (projector, measured) in [(&qwen, 4728 * MIB), (&gemma, 1132 * MIB)] {
        let (alone, seeing) = (text.card(512), text.beside(|it| &mut it.projector, projector.clone()).card(512));
        assert!((seeing.compute - alone.compute).abs_diff(measured) < measured / 30, "{seeing:?}");
        let high = seeing.compute_range.high - alone.compute_range.high;
        assert!(measured < high && high < measured * 5 / 4, "{seeing:?}");
    }

    // Qwen3-VL would take images of 4,096 tokens, whose scores are four times as large.
    let mut case = text.clone();
    case.settings.projector = Some(Attachment { variant: qwen, source: here() });
    assert!(command(&case, here()).unwrap().contains("--image-max-tokens 2116"));
    let with_flash = case.with(|options| options.flash_attention = FlashAttention::Auto);
    assert!(!command(&with_flash, here()).unwrap().contains("--image-max-tokens"));
}

#[test]
fn an_encoder_with_no_flash_kernel_holds_its_scores_too() {
    // Llama 4's heads have 88 elements.
    let encoder = projector("vision.embedding_length=1408 vision.patch_size=14 vision.image_size=896");
    let case = small("llama", "", "").beside(|settings| &mut settings.projector, encoder);
    assert!(case.card(512).compute > GIB && case.on(Platform::Metal).card(512).compute < GIB / 4);
}

#[test]
fn a_separate_draft_head_is_priced_and_started_by_its_method() {
    let block = |index| format!("blk.{index}.ffn_down.weight=384x256");
    let own_mtp = format!("{} blk.4.nextn.eh_proj.weight=512x256", block(4));
    let one_layers_cache = 4096 * 2 * 256 * 2;
    let hybrid = llama("Qwen3.6-35B-A3B");
    let alone = hybrid.card(4096);
    for (architecture, keys, tensors, method, cache) in [
        ("dflash", "", format!("{} fc.weight=1280x256", block(0)), "draft-dflash", one_layers_cache),
        ("eagle3", "", format!("{} fc.weight=768x256", block(0)), "draft-eagle3", one_layers_cache),
        ("gemma4-assistant", "nextn_predict_layers=1", block(0), "draft-mtp", 0),
        ("qwen35", "block_count=5 nextn_predict_layers=1", own_mtp, "draft-mtp", one_layers_cache),
    ] {
        let head = file(header(architecture, &format!("{SMALL_KEYS} {keys}"), &tensors));
        assert_eq!(head.allocate(4096), Err(NoEstimate::Unknown), "a head is no model");

        let mut case = hybrid.clone();
        case.settings.draft = Some(Attachment { variant: head.variant.clone(), source: here() });
        let card = case.card(4096);
        assert_eq!(Some(card.weights - alone.weights), head.variant.weight_bytes(), "{architecture}");
        assert_eq!((card.kv_cache - alone.kv_cache, card.state), (cache, 4 * alone.state), "{architecture}");
        assert!(command(&case, here()).unwrap().ends_with(method));
    }
}

#[test]
fn a_head_beside_its_model_is_no_variant() {
    let model = header("llama", SMALL_KEYS, SMALL_TENSORS);
    let head = header("dflash", SMALL_KEYS, "blk.0.ffn_down.weight=384x256");
    assert_eq!(repo(&[("m-F16.gguf", model), ("dflash-BF16.gguf", head)]).variants.len(), 1);
}

#[test]
fn coheres_blocks_keep_the_copy_of_a_quantized_cache_beside_the_feed_forward() {
    let cohere = llama("c4ai-command-r7b-12-2024").cached_as(CacheType::Q8_0);
    // What llama.cpp reserves, in MiB.
    for (context, measured) in [(2048, 144), (4096, 156), (8192, 180)] {
        assert!((cohere.card(context).compute / MIB).abs_diff(measured) <= 8, "{:?}", cohere.card(context));
    }

    // With no window, the copy is of the whole context. llama.cpp reserves 683.5 MiB.
    let keys = "embedding_length=7168 attention.head_count=56 attention.head_count_kv=8";
    let command_r = file(header(
        "command-r",
        &format!("{SMALL_KEYS} {keys}"),
        "token_embd.weight=7168x128 blk.0.ffn_down.weight=22528x7168 \
        blk.0.ffn_up.weight=7168x22528 blk.0.ffn_gate.weight=7168x22528",
    ));
    assert_eq!(command_r.cached_as(CacheType::Q8_0).card(98_304).compute / MIB, 683);
}

#[test]
fn a_cpu_has_one_compute_buffer_and_no_copy_of_a_quantized_cache() {
    // Qwen3-30B-A3B's layers, for which llama.cpp reserves 92 and 153 MiB on a CPU.
    let qwen = llama("Qwen3-30B-A3B").on(Platform::Cpu);
    for (case, context, measured) in [(qwen.clone(), 4096, 92), (qwen.cached_as(CacheType::Q8_0), 65_536, 153)] {
        assert!((case.card(context).compute / MIB).abs_diff(measured) <= 2, "{:?}", case.card(context));
    }
}
