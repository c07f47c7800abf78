use std::collections::HashSet;

use super::*;

fn score_with(csv: &str) -> Result<Vec<Score>, AccuracyError> {
    let catalog = |repo: &str, name: &str| (repo == "me/model").then(|| models::variant("Llama-3.1-8B", name))?;
    score_set(&MeasurementSet::of_user("mine.csv", csv.as_bytes()), &catalog, &Devices::builtin(), Constants::builtin())
}

#[test]
fn the_estimator_stays_within_its_error_bounds() {
    let rows = score(&[], &|_, _| None, &Devices::builtin(), Constants::builtin()).unwrap();
    let summaries = summarize(&rows);
    // The most error at the median and at the 95th percentile, and the least share inside our range, in percent.
    // Held-out sets have no bound here, since meeting one would fit the estimator to them.
    for (set, term, median, p95, inside) in [
        ("llama-cpp-one-card.csv", "weights", 0.01, 0.02, None),
        ("llama-cpp-one-card.csv", "kv_cache", 0.001, 0.01, None),
        ("llama-cpp-one-card.csv", "state", 0.01, 0.1, None),
        ("llama-cpp-one-card.csv", "compute", 0.5, 15.0, Some(95.0)),
        ("llama-cpp-one-card.csv", "buffers", 0.1, 0.5, None),
        ("llama-cpp-placement.csv", "weights", 0.01, 0.02, None),
        ("llama-cpp-placement.csv", "kv_cache", 0.001, 0.01, None),
        ("llama-cpp-placement.csv", "compute", 3.0, 25.0, Some(95.0)),
        ("llama-cpp-placement.csv", "buffers", 0.5, 6.0, None),
        ("llama-cpp-loads.csv", "peak_buffers", 1.0, 5.0, Some(98.0)),
        ("llama-cpp-offload.csv", "compute", 10.0, 60.0, Some(93.0)),
        ("llama-cpp-retries.csv", "least_compute", 15.0, 40.0, Some(95.0)),
        ("mlx-caches.csv", "cache_and_state", 0.01, 0.5, None),
        ("transformers-peaks.csv", "peak_over_weights", 2.0, 15.0, Some(90.0)),
        ("vllm-outcomes.csv", "ran", 0.0, 0.0, Some(100.0)),
        ("vllm-outcomes.csv", "longest_context", 10.0, 15.0, None),
        ("mlx-outcomes.csv", "ran", 0.0, 0.0, Some(100.0)),
        ("llama-cpp-outcomes.csv", "compute", 5.0, 10.0, Some(100.0)),
        ("llama-cpp-outcomes.csv", "ran", 0.0, 0.0, Some(100.0)),
        ("vllm-logs.csv", "weights", 1.0, 2.0, None),
        ("vllm-logs.csv", "concurrency", 0.1, 1.0, None),
        ("vllm-logs.csv", "compute", 12.0, 100.0, Some(78.0)),
        ("decode-bench.csv", "decode_speed", 12.0, 100.0, Some(80.0)),
        ("decode-other.csv", "decode_speed", 15.0, 40.0, Some(80.0)),
    ] {
        let found = summaries.iter().find(|summary| summary.set == set && summary.term.to_string() == term).unwrap();
        let errors = (found.median_percent, found.p95_percent, found.inside_percent);
        assert!(found.median_percent <= median && found.p95_percent <= p95, "{term} in {set}: {errors:?}");
        assert!(found.inside_percent >= inside, "{term} in {set}: {errors:?}");
    }
    // A promise that crashes is the worse fault, so no load may peak above our range.
    let development = || rows.iter().filter(|row| row.provenance == Provenance::Development);
    assert!(development().filter(|row| row.term == Term::PeakBuffers).all(|row| Some(row.measured) <= row.high));
    let is_llama_cpp = |row: &&Score| row.engine == Engine::LlamaCpp;
    assert_eq!(development().filter(is_llama_cpp).find(|row| row.high.is_some_and(|high| row.measured > high)), None);
    // The percentiles above would hide a rule that is wrong for one architecture.
    let is_exact = |row: &&Score| [Term::Weights, Term::KvCache].contains(&row.term);
    assert_eq!(development().filter(is_exact).find(|row| row.error_percent.abs() > 0.1), None);
}

#[test]
fn a_users_row_is_scored_on_each_term_that_it_has() {
    let csv =
        "model;variant;device;context;kv_cache_mib;peak_mib;tokens_per_s\nme/model;Q4_K_M;4090;8192;2048;5900,5;135";
    let rows = score_with(csv).unwrap();
    let found: Vec<_> = rows.iter().map(|row| (row.term, row.term.unit(), row.inside_range, row.fitted)).collect();
    let expected = [
        (Term::KvCache, "bytes", None, false),
        (Term::Peak, "bytes", Some(true), false),
        (Term::DecodeSpeed, "tokens_per_s", Some(true), false),
    ];
    assert_eq!(found, expected);
    assert_eq!((rows[0].predicted, rows[0].error_percent, rows[0].line), (1024.0 * 1024.0 * 1024.0, -50.0, 2));
}

#[test]
fn a_row_that_cannot_be_scored_names_its_file_line_and_cause() {
    for (row, cause) in [
        ("me/other,Q4_K_M,,4096,1,,,", "me/other has no variant Q4_K_M"),
        ("me/model,,,4096,1,,,", "names no variant"),
        ("me/model,Q4_K_M,,4096,,,,", "no measured figure"),
        ("me/model,Q4_K_M,,4096,-1,,,", "negative"),
        ("me/model,Q4_K_M,,4096,,50,,", "needs a device"),
        ("me/model,Q4_K_M,,4096,1,,0,", "number of GPUs"),
        ("me/model,Q4_K_M,,4096,1,,2,2", "no card 2"),
    ] {
        let csv = format!("model,variant,device,context,kv_cache_mib,tokens_per_s,gpus,card\n{row}");
        let error = score_with(&csv).unwrap_err().to_string();
        assert!(error.starts_with("mine.csv: line 2: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn an_outcome_disagrees_when_we_refuse_what_ran_or_promise_what_failed() {
    // The weights take 4.6 GiB and the cache 128 KiB per token, so a 24 GiB card holds 8,192 tokens and a 12 GiB card
    // does not hold 131,072.
    let csv = "model,variant,device,context,outcome,weight_bytes,reserve_mib
        me/model,Q4_K_M,rtx-4090-24gb,8192,ran,,
        me/model,Q4_K_M,rtx-4090-24gb,8192,out_of_memory,,
        me/model,Q4_K_M,rtx-4070-12gb,131072,ran,,
        me/model,Q4_K_M,rtx-4070-12gb,131072,out_of_memory,,
        me/model,Q4_K_M,rtx-4090-24gb,8192,out_of_memory,30000000000,
        me/model,Q4_K_M,rtx-4090-24gb,8192,out_of_memory,,20000";
    let rows = score_with(csv).unwrap();
    let agrees: Vec<_> = rows.iter().map(|row| row.inside_range.unwrap()).collect();
    assert_eq!(agrees, [true, false, false, true, true, true]);
    assert!(rows[0].error_percent == 0.0 && rows[1].error_percent < 0.0 && rows[2].error_percent > 0.0);
}

#[test]
fn a_gibibyte_more_of_reserve_shortens_the_longest_context_by_its_tokens() {
    let csv = "model,variant,device,context,reserve_mib,longest_context
        me/model,Q4_K_M,rtx-4070-12gb,8192,1024,1
        me/model,Q4_K_M,rtx-4070-12gb,8192,2048,1";
    let rows = score_with(csv).unwrap();
    // A GiB is 8,192 tokens of cache. Each token also has a little compute, and the search goes in steps of 256.
    assert!((7680.0..=8192.0).contains(&(rows[0].predicted - rows[1].predicted)));
}

#[test]
fn held_out_models_are_in_no_development_set_of_their_engine() {
    let rows = score(&[], &|_, _| None, &Devices::builtin(), Constants::builtin()).unwrap();
    let models = |provenance| {
        // llama.cpp is also held out on five known models with a q8_0 cache; only its new models are Q8_0 files.
        let is_new = |row: &&Score| provenance != Provenance::HeldOut || row.variant.as_deref() != Some("Q4_K_M");
        let of_provenance = rows.iter().filter(|row| row.provenance == provenance).filter(is_new);
        of_provenance.map(|row| (row.engine, &row.model)).collect::<HashSet<_>>()
    };
    let (held_out, development) = (models(Provenance::HeldOut), models(Provenance::Development));
    assert!(!held_out.is_empty() && held_out.is_disjoint(&development));
}
