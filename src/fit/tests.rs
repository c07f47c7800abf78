use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use strum::VariantArray;

use itertools::Itertools;

use super::best::EngineOrder;
use super::*;
use crate::device::{Device, Devices, Machine, Platform};
use crate::estimate::{CacheType, Constants, Engine, ModelSource, Settings, Verdict};
use crate::evidence::Listing;
use crate::formats::Format;
use crate::model::Model;
use crate::model::{Variant, VariantFile};
use crate::shape::config::{self, Families};
use crate::shape::starter;
use crate::shape::{Basis, Reason};

const GIB: u64 = 1 << 30;

fn starter_model(repo: &str) -> Model {
    Model::from_shape(starter::find(repo, Families::builtin()).unwrap().1)
}

fn configured(config: serde_json::Value) -> Variant {
    Model::from_shape(config::read(&config, Families::builtin())).variant("bf16", false).unwrap()
}

fn on<'a>(variant: &'a Variant, engine: Engine, context: u64, device: &'a Device) -> Question<'a> {
    Question { context, device: Some(device), ..Question::new(variant, Settings::new(engine)) }
}

fn cuda(usable: u64) -> Device {
    Device::unlisted(Platform::Cuda, usable).with_reserve(0)
}

#[test]
fn computed_weights_add_3_percent_of_themselves_and_a_guess_15_percent_of_all() {
    let computed = starter_model("Qwen/Qwen2.5-7B-Instruct").variant("bf16", false).unwrap();
    let device = cuda(80 * GIB);
    for (context, reasons) in [(32_768, 1), (65_536, 2)] {
        let answer =
            on(&computed, Engine::Generic, context, &device).with(|it| it.overhead = Some(GIB)).answer().unwrap();
        // 7,615,616,512 parameters of two bytes, and 57,344 bytes of cache a token.
        let low = 15_231_233_024 + 57_344 * context + GIB;
        let margin = if reasons == 1 { 15_231_233_024 * 3_u64 } else { low * 15 }.div_ceil(100);
        let memory = answer.gpus[0].memory;
        assert_eq!((answer.reasons.iter().count(), memory.low, memory.high), (reasons, low, low + margin));
    }
}

#[test]
fn a_guessed_cache_withholds_a_promise_but_refuses_nothing() {
    let half = configured(serde_json::json!({
        "model_type": "never-seen", "num_hidden_layers": 24, "hidden_size": 896, "num_key_value_heads": 2,
        "intermediate_size": 4864, "vocab_size": 151_936,
    }));
    let verdict = |usable| on(&half, Engine::Generic, 131_072, &cuda(usable)).answer().unwrap().verdict.unwrap();
    // The weights are about 1 GiB, and the guess at the cache is 10.5 GiB.
    assert_eq!([GIB / 2, 4 * GIB, 40 * GIB].map(verdict), [Verdict::WontFit, Verdict::Unknown, Verdict::Comfortable]);
}

#[test]
fn what_nothing_bounds_is_neither_refused_nor_zero() {
    let variant = configured(serde_json::json!({"model_type": "llama", "hidden_size": 4096}));
    let answer = on(&variant, Engine::Vllm, 8192, &cuda(GIB)).answer().unwrap();
    assert_eq!((answer.basis, answer.verdict), (Basis::Unknown, Some(Verdict::Unknown)));
    assert!(answer.reasons.contains(Reason::NoLayerCount));
    assert_eq!((answer.params, answer.max_context, answer.headroom, answer.gpus.len()), (None, None, None, 0));
}

#[test]
fn gpt_oss_20b_is_11_to_14_gb_under_every_label_that_is_offered() {
    let variants = starter_model("openai/gpt-oss-20b").variants;
    assert!(
        variants.len() > 1
            && variants.iter().all(|it| (11..14).contains(&(it.weight_bytes().unwrap() / 1_000_000_000)))
    );
}

#[test]
fn two_cards_are_two_checks() {
    let devices = Devices::builtin();
    let variant = starter_model("meta-llama/Llama-3.1-70B-Instruct").variant("Q3_K_M", false).unwrap();
    let question = on(&variant, Engine::LlamaCpp, 2048, devices.find("rtx-4090-24gb").unwrap());
    assert_eq!(question.answer().unwrap().verdict, Some(Verdict::WontFit));
    let split = question.with(|options| options.gpus = 2).answer().unwrap();
    assert_eq!(split.gpus.iter().map(|card| card.usable).collect_vec(), [Some(22 * GIB); 2]);
    assert_eq!(split.headroom, Some((22 * GIB - split.fullest().unwrap().memory.high) as i64));
}

#[test]
fn no_split_is_incomplete() {
    // 28 query heads do not divide by 3.
    let variant = starter_model("Qwen/Qwen2.5-7B-Instruct").variant("bf16", false).unwrap();
    let answer = on(&variant, Engine::Vllm, 8192, &cuda(GIB)).with(|options| options.gpus = 3).answer().unwrap();
    assert_eq!(answer.verdict, Some(Verdict::Incomplete));
}

#[test]
fn settings_past_the_limits_are_refused() {
    let variant = starter_model("Qwen/Qwen3-8B").variant("bf16", false).unwrap();
    let question = Question::new(&variant, Settings::new(Engine::LlamaCpp));
    assert!(question.with(|options| options.sequences = Some(0)).answer().is_err());
    assert!(question.with(|options| options.gpus = u64::MAX).answer().is_err());
    assert!(Question { context: u64::MAX, ..question }.answer().is_err());
}

#[test]
fn where_no_checkpoint_fits_a_gguf_is_advised() {
    let model = starter_model("Qwen/Qwen3-8B");
    let (variant, device) = (model.variant("bf16", false).unwrap(), cuda(7 * GIB));
    let advice = on(&variant, Engine::Vllm, 4096, &device).advice(&model.variants);
    assert_eq!(advice[0].change.arguments(), ["--engine", "llama.cpp", "--variant", "Q5_K_M"]);
}

/// A repo that publishes these variants of a starter model. The others stay computed.
fn upload(name: &str, starter: &str, published: &[&str]) -> Upload {
    let mut model = starter_model(starter);
    for variant in model.variants.iter_mut().filter(|variant| published.contains(&variant.name.as_str())) {
        variant.files = vec![VariantFile { path: variant.name.clone(), bytes: variant.weight_bytes().unwrap() }];
    }
    Upload { name: name.into(), source: ModelSource::Hub { repo: name.into(), revision: Some("abc".into()) }, model }
}

fn request_on(device: &str) -> Request {
    let cards = vec![Devices::builtin().find(device).unwrap().clone()];
    Request { machine: Machine { cards, ..Machine::default() }, ..Request::default() }
}

#[test]
fn the_best_variant_is_what_a_knowledgeable_person_would_run() {
    let alone = Subject::new(upload("lab/base", "Qwen/Qwen3-8B", &["bf16"]));
    let quantizations = vec![
        upload("first/gguf", "Qwen/Qwen3-8B", &["Q4_K_M", "Q6_K"]),
        upload("second/gguf", "Qwen/Qwen3-8B", &["Q4_K_M", "Q8_0"]),
    ];
    let quantized = Subject { quantizations, ..alone.clone() };
    for (subject, device, expected) in [
        // A published file comes before a computed one, even in an engine that suits the card less.
        (&alone, "rtx-5090-32gb", "lab/base bf16 vllm"),
        (&alone, "rtx-3060-12gb", "lab/base Q8_0 llama.cpp"),
        (&quantized, "rtx-5090-32gb", "first/gguf Q6_K llama.cpp"),
        (&quantized, "rtx-4060-8gb", "first/gguf Q4_K_M llama.cpp"),
        (&quantized, "h100-sxm-80gb", "lab/base bf16 vllm"),
        (&quantized, "apple-m4-max-64gb", "lab/base bf16 mlx"),
        // Nothing fits, so the nearest miss is given.
        (&quantized, "gtx-1650-4gb", "lab/base Q3_K_M llama.cpp"),
    ] {
        let report = request_on(device).report(subject, Constants::builtin()).unwrap();
        assert_eq!(format!("{} {} {}", report.files_from, report.answer.variant, report.answer.engine), expected);
    }
}

#[test]
fn naming_an_engine_or_a_folder_asks_about_the_files_that_are_there() {
    let repo = Subject::new(upload("lab/base", "Qwen/Qwen3-8B", &["bf16"]));
    let folder = Subject::new(Upload { source: ModelSource::Folder("models".into()), ..repo.named.clone() });
    let small = request_on("rtx-3060-12gb");
    for (subject, request) in [(&repo, Request { engine: Some(Engine::Vllm), ..small.clone() }), (&folder, small)] {
        let answer = request.report(subject, Constants::builtin()).unwrap().answer;
        assert_eq!((answer.format, answer.verdict), (Format::Bf16, Some(Verdict::WontFit)));
    }
}

#[test]
fn a_request_and_its_subject_survive_serialization() {
    let (request, subject) = (request_on("4090"), Subject::new(upload("lab/base", "Qwen/Qwen3-30B-A3B", &["Q8_0"])));
    let (sent_request, sent_subject): (Request, Subject) =
        serde_json::from_str(&serde_json::to_string(&(&request, &subject)).unwrap()).unwrap();
    assert_eq!(
        sent_request.report(&sent_subject, Constants::builtin()),
        request.report(&subject, Constants::builtin())
    );
}

#[test]
fn a_list_has_each_model_once_in_its_best_upload() {
    let listed = |device| {
        let request = request_on(device);
        let uploads = [("lab/base", "bf16"), ("first/gguf", "Q4_K_M"), ("second/gguf", "Q8_0")];
        let options = ListOptions { with_base_models: true, ..ListOptions::default() };
        let mut ranking = Ranking::new(&request, &options, &[], Constants::builtin());
        for (repo, published) in uploads {
            let listing = Listing { repo: repo.into(), ..Listing::default() };
            ranking.add(&listing, "lab/base", &upload(repo, "Qwen/Qwen3-8B", &[published]).model);
        }
        ranking.finish().unwrap().into_iter().map(|row| row.model).collect_vec()
    };
    assert_eq!([listed("h100-sxm-80gb"), listed("rtx-5090-32gb")], [["lab/base"], ["first/gguf"]]);
}

#[test]
fn unequal_cards_are_each_checked_against_their_own_memory() {
    let subject = Subject::new(upload("o/r", "Qwen/Qwen3-32B", &["Q6_K"]));
    let mut request = Request { variant: Some("Q6_K".into()), ..request_on("rtx-3090-24gb") };
    assert_eq!(request.report(&subject, Constants::builtin()).unwrap().answer.verdict, Some(Verdict::WontFit));
    request.machine.cards.extend(request_on("rtx-3060-12gb").machine.cards);
    let report = request.report(&subject, Constants::builtin()).unwrap();
    assert_eq!(report.answer.gpus.iter().map(|card| card.usable).collect_vec(), [Some(22 * GIB), Some(11 * GIB)]);
    assert!(report.answer.headroom >= Some(0));
    // The 64 blocks and the output layer are all dealt out.
    let words = shlex::split(&report.command.unwrap()).unwrap();
    let split = &words[words.iter().position(|word| word == "-ts").unwrap() + 1];
    assert_eq!(split.split(',').map(|layers| layers.parse::<u64>().unwrap()).sum::<u64>(), 65);
}

#[test]
fn ram_is_checked_like_a_card_and_advice_assumes_32_gb() {
    let model = starter_model("deepseek-ai/DeepSeek-V3");
    let (variant, device) = (model.variant("Q4_K_M", false).unwrap(), cuda(24 * GIB));
    let question = on(&variant, Engine::LlamaCpp, 4096, &device);
    let verdict = |ram| {
        let mut offloaded = question.with(|options| options.cpu_moe_layers = 99);
        offloaded.ram.bytes = ram;
        offloaded.answer().unwrap().verdict == Some(Verdict::WontFit)
    };
    assert_eq!([None, Some(64 * GIB), Some(512 * GIB)].map(verdict), [false, true, false]);
    let offloads =
        |question: &Question| question.advice([]).iter().any(|it| matches!(it.change, Change::CpuMoeLayers(_)));
    let mut roomy = question.clone();
    roomy.ram.bytes = Some(512 * GIB);
    assert_eq!([offloads(&question), offloads(&roomy)], [false, true]);
}

#[test]
fn a_load_that_only_the_displays_reserve_refuses_says_so() {
    let subject = Subject::new(upload("o/r", "Qwen/Qwen3-32B", &["Q5_K_M"]));
    let request = Request { context: Some(4096), ..request_on("rtx-3090-24gb") };
    let answer =
        Request { variant: Some("Q5_K_M".into()), ..request }.report(&subject, Constants::builtin()).unwrap().answer;
    assert_eq!((answer.verdict, answer.verdict_whole_card), (Some(Verdict::WontFit), Some(Verdict::Tight)));
}

#[test]
fn experts_on_a_macs_cpu_leave_metals_limit_but_not_the_pool() {
    let verdict = |model: &str, device: &str, cpu_moe_layers| {
        let mut request = Request { variant: Some("Q4_K_M".into()), ..request_on(device) };
        request.options.cpu_moe_layers = cpu_moe_layers;
        let subject = Subject::new(upload("o/r", model, &["Q4_K_M"]));
        request.report(&subject, Constants::builtin()).unwrap().answer.headroom >= Some(0)
    };
    // 17.3 GiB of weights and their cache are over what Metal may wire of 24 GB, and over all of 16 GB.
    assert!(!verdict("Qwen/Qwen3-30B-A3B", "apple-m4-24gb", 0));
    assert!(verdict("Qwen/Qwen3-30B-A3B", "apple-m4-24gb", 24));
    assert!(!verdict("Qwen/Qwen3-30B-A3B", "apple-m4-16gb", 48));
}

fn plan_for(request: PlanRequest, devices: &[Device]) -> Vec<PlanLine> {
    let subject = Subject::new(upload("o/r", "Qwen/Qwen3-32B", &["bf16"]));
    request.plan(&subject, devices, Constants::builtin()).unwrap()
}

fn serving(users: u64) -> PlanRequest {
    let mut request = Request { context: Some(32_768), ..Request::default() };
    request.options.sequences = Some(users);
    PlanRequest { request, ..PlanRequest::default() }
}

#[test]
fn each_line_of_a_plan_has_the_fewest_cards_and_the_smallest_comes_first() {
    let (devices, subject) = (Devices::builtin(), Subject::new(upload("o/r", "Qwen/Qwen3-32B", &["bf16"])));
    let lines = plan_for(serving(8), devices.all());
    assert!(lines.len() > 20 && lines.is_sorted_by_key(|line| line.memory_bytes));
    for line in lines.iter().step_by(5) {
        let answer = &line.report.answer;
        let mut request =
            Request { variant: Some(answer.variant.clone()), engine: Some(answer.engine), ..serving(8).request };
        request.machine = request_on(answer.device.as_ref().unwrap()).machine;
        for cards in 1..=line.cards {
            request.options.gpus = cards;
            let headroom = request.report(&subject, Constants::builtin()).unwrap().answer.headroom;
            assert_eq!(headroom >= Some(0), cards == line.cards, "{cards} x {}", line.device_name);
        }
    }
}

#[test]
fn a_plan_combines_changes_meets_a_speed_and_ranks_by_price() {
    let h100 = request_on("h100-sxm-80gb").machine.cards;
    let only = |request| plan_for(request, &h100).remove(0);
    // 61 GiB of weights and 8 GiB of cache for each user; or 32 and 4 at 8 bits.
    let (plain, quantized) = (only(serving(8)), only(PlanRequest { quantize: true, ..serving(8) }));
    assert_eq!((plain.cards, quantized.cards), (2, 1));
    assert_eq!(
        (quantized.report.answer.variant.as_str(), quantized.report.answer.cache_types),
        ("int8", Some([CacheType::Fp8; 2]))
    );

    let least = 1.2 * plain.report.answer.tokens_per_s.unwrap().typical;
    let fast = only(PlanRequest { min_tokens_per_s: Some(least), ..serving(8) });
    assert!(fast.cards > 2 && fast.report.answer.tokens_per_s.unwrap().typical >= least);

    let priced = |id: &str, price| Device { price, ..request_on(id).machine.cards.remove(0) };
    let devices = [priced("h200-sxm-141gb", None), priced("h100-sxm-80gb", Some(3.0)), priced("b200-180gb", Some(5.0))];
    assert_eq!(
        plan_for(serving(8), &devices).iter().map(|line| line.price).collect_vec(),
        [Some(5.0), Some(6.0), None]
    );
}

#[test]
fn a_plan_offers_nothing_that_cannot_be_run_as_asked() {
    let cards = |id| request_on(id).machine.cards;
    // The weights alone are 18 GiB at four bits, and no command joins two Macs.
    assert!(plan_for(serving(1), &cards("apple-m4-16gb")).is_empty());

    // One card holds Q3_K_M, but that is below four bits.
    let mut quantizing = PlanRequest { quantize: true, ..PlanRequest::default() };
    quantizing.request.variant = Some("Q5_K_M".into());
    let line = plan_for(quantizing, &[cuda(18 * GIB)]).remove(0);
    assert_eq!(line.cards, 2, "{}", line.report.answer.variant);

    let mut fixed_cache = PlanRequest { quantize: true, ..serving(8) };
    fixed_cache.request.options.cache_type_k = Some(CacheType::F16);
    fixed_cache.request.options.cache_type_v = Some(CacheType::F16);
    let line = plan_for(fixed_cache, &cards("h100-sxm-80gb")).remove(0);
    assert_eq!(line.report.answer.cache_types, Some([CacheType::F16; 2]));

    let mut refused = serving(8);
    (refused.request.engine, refused.request.options.ubatch) = (Some(Engine::Vllm), Some(4));
    let subject = Subject::new(upload("o/r", "Qwen/Qwen3-32B", &["bf16"]));
    assert!(refused.plan(&subject, &cards("h100-sxm-80gb"), Constants::builtin()).is_err());
}

#[test]
fn a_plan_with_a_second_model_judges_each_device_by_itself() {
    let beside = |variant: &str| {
        let mut subject = Subject::new(upload("o/r", "Qwen/Qwen3-8B", &["bf16"]));
        let second = Subject::new(upload("o/s", "Qwen/Qwen3-0.6B", &[variant]));
        subject.beside = Some(Box::new(Resident { subject: second, variant: Some(variant.into()) }));
        subject
    };
    // Only a Mac runs the second model's MLX weights.
    let devices = ["h100-sxm-80gb", "apple-m4-max-64gb"].map(|id| request_on(id).machine.cards.remove(0));
    let lines = PlanRequest::default().plan(&beside("mlx-4bit"), &devices, Constants::builtin()).unwrap();
    assert_eq!(
        lines.iter().map(|line| line.report.answer.device.as_deref()).collect_vec(),
        [Some("apple-m4-max-64gb")]
    );

    // The second model runs in vLLM on the H100, and takes less in transformers on the P40, which has just that room.
    let (subject, mut request) = (beside("bf16"), request_on("p40-24gb"));
    (request.engine, request.variant) = (Some(Engine::LlamaCpp), Some("Q4_K_M".into()));
    let spare = request.report(&subject, Constants::builtin()).unwrap().answer.headroom.unwrap();
    let p40 = request.machine.cards.remove(0);
    let p40 = p40.clone().with_reserve(p40.capacity() - p40.usable() + spare.cast_unsigned());
    let plan = PlanRequest { request, ..PlanRequest::default() };
    let lines = plan.plan(&subject, &[devices[0].clone(), p40], Constants::builtin()).unwrap();
    assert_eq!(lines.iter().map(|line| line.cards).collect_vec(), [1, 1]);
}

#[test]
fn a_list_has_current_chat_models_first_and_can_be_filtered_and_sorted() {
    // By downloads. The mixture fits this card only with experts in RAM, and GPT-2's context is too short.
    let repos = [
        ("Qwen/Qwen2.5-7B-Instruct", "2024-07-18"),
        ("Qwen/Qwen2.5-7B", "2024-07-14"),
        ("openai-community/gpt2", "2022-03-02"),
        ("Qwen/Qwen3-30B-A3B", "2025-04-27"),
        ("google/gemma-3-4b-it", "2025-02-20"),
        ("Qwen/Qwen3-0.6B", "2025-07-27"),
        ("Qwen/Qwen3-32B", "2025-04-27"),
    ];
    let listed = |change: fn(&mut ListOptions)| {
        let mut options = ListOptions::default();
        change(&mut options);
        let ids = repos.map(|(repo, _)| repo.to_owned());
        let mut ranking = Ranking::new(&request_on("rtx-4060-8gb"), &options, &ids, Constants::builtin());
        for (repo, day) in repos {
            let listing =
                Listing { repo: repo.into(), created_at: Some(format!("{day}T00:00:00Z")), ..Listing::default() };
            ranking.add(&listing, repo, &starter_model(if repo.ends_with("7B") { repos[0].0 } else { repo }));
        }
        let rows = ranking.finish().unwrap();
        assert!(
            rows.iter().all(|row| row.answer.headroom >= Some(0) && (row.n_cpu_moe > 0) == row.model.ends_with("A3B"))
        );
        rows.iter().map(|row| row.model.rsplit('-').next().unwrap()).join(" ")
    };
    assert_eq!(listed(|_| {}), "A3B it 0.6B Instruct");
    assert_eq!(listed(|it| (it.with_base_models, it.order) = (true, ListOrder::Downloads)), "Instruct 7B A3B it 0.6B");
    assert_eq!(listed(|it| (it.order, it.top) = (ListOrder::Size, Some(2))), "A3B Instruct");
    assert_eq!(listed(|it| (it.order, it.top) = (ListOrder::Speed, Some(1))), "0.6B");
    assert_eq!(listed(|it| (it.order, it.since) = (ListOrder::Newest, Some("2025-03".into()))), "0.6B A3B");
    assert_eq!(listed(|it| (it.min_params, it.max_params) = (Some(1 << 30), Some(5 << 30))), "it");
    assert_eq!(listed(|it| it.min_tokens_per_s = Some(80.0)), "0.6B");
    assert_eq!(listed(|it| it.only_vision = true), "it");
    assert_eq!(listed(|it| it.name = Some("qwen 30b".into())), "A3B");
}

#[test]
fn the_summary_tells_fits_barely_from_might_fit_and_names_the_ram() {
    let subject = Subject::new(upload("o/r", "Qwen/Qwen3-30B-A3B", &["Q4_K_M"]));
    let report = |usable, cpu_moe_layers| {
        let mut request =
            Request { machine: Machine { cards: vec![cuda(usable)], ..Machine::default() }, ..Request::default() };
        (request.variant, request.options.cpu_moe_layers) = (Some("Q4_K_M".into()), cpu_moe_layers);
        request.report(&subject, Constants::builtin()).unwrap()
    };
    let memory = report(80 * GIB, 0).answer.gpus[0].memory;
    for (usable, opening) in
        [(memory.high, "It fits, barely."), (memory.low, "It might fit."), (memory.low - 1, "It won't fit.")]
    {
        assert!(report(usable, 0).summary.starts_with(opening), "{opening}");
    }
    assert!(report(24 * GIB, 48).summary.starts_with("It fits comfortably, if you have 1"));
}

/// The same change, one step nearer to what was asked.
fn one_step_up<'a>(asked: &Question<'a>, advice: &Advice<'a>, variants: &'a [Variant]) -> Vec<Question<'a>> {
    let advised = &advice.question;
    match advice.change {
        Change::Context(tokens) if Some(tokens) == asked.variant.record.native_context => Vec::new(),
        Change::Context(tokens) => vec![Question { context: tokens + 1, ..advised.clone() }],
        Change::Variant(_) | Change::Engine { .. } => {
            let between = |it: &&Variant| {
                (advised.variant.weight_bytes()..asked.variant.weight_bytes()).contains(&it.weight_bytes())
            };
            let larger =
                variants.iter().filter(between).filter(|it| it.weight_bytes() != advised.variant.weight_bytes());
            larger
                .map(|variant| Question { variant, ..advised.clone() })
                .filter(|it| it.support().lack().is_none())
                .collect()
        }
        Change::CacheType(kind) => {
            let finer = if kind == CacheType::Q4_0 { CacheType::Q8_0 } else { CacheType::F16 };
            vec![advised.with(|it| (it.cache_type_k, it.cache_type_v) = (Some(finer), Some(finer)))]
        }
        Change::CpuMoeLayers(layers) => vec![advised.with(|it| it.cpu_moe_layers = layers - 1)],
        Change::GpuLayers(layers) => vec![advised.with(|it| it.gpu_layers = Some(layers + 1))],
        Change::Gpus(cards) => vec![advised.with(|it| it.gpus = cards.min(9) - 1)],
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn advice_leaves_headroom_and_the_next_step_up_does_not(
        repo in select(starter::names().collect_vec()),
        variant in select(&["bf16", "int4", "Q8_0", "Q4_K_M"][..]),
        platform in select(Platform::VARIANTS),
        usable in 2..48u64,
        context in 2048..=131_072u64,
    ) {
        let model = starter_model(repo);
        let variant = model.variant(variant, false).unwrap();
        let device = Device::unlisted(platform, usable * GIB).with_reserve(0);
        let asked = on(&variant, EngineOrder::for_one_model(Some(&device), None).owner_of(&variant), context, &device);
        let pieces = asked.advice(&model.variants);
        prop_assert!(pieces.is_empty() || !asked.has_headroom() || asked.support().lack().is_some());
        for advice in &pieces {
            prop_assert!(advice.question.answer().unwrap().headroom >= Some(0), "{:?}", advice.change);
            for step in one_step_up(&asked, advice, &model.variants) {
                prop_assert!(!step.has_headroom(), "{:?}", advice.change);
            }
        }
        let answer = asked.answer().unwrap();
        for memory in answer.gpus.iter().map(|card| card.memory) {
            let terms = memory.weights + memory.kv_cache + memory.state + memory.compute + memory.reserve + memory.margin;
            prop_assert!(memory.low <= memory.high && terms == memory.high);
        }
    }
}
