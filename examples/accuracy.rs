//! Prints the results of docs/accuracy.md, and writes them into that page:
//!
//!     cargo run --no-default-features --example accuracy
//!
//! With `-- --check` it writes nothing, and fails if the page is out of date.

use std::error::Error;
use std::fs;

use itertools::Itertools;
use vramdex::accuracy::{ENGINES, ErrorSummary, Provenance, Score, Term, score, summarize};
use vramdex::device::Devices;
use vramdex::estimate::Constants;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/accuracy.md");
const BEGIN: &str = "<!-- examples/accuracy.rs writes from here -->\n";
const END: &str = "<!-- to here -->\n";
const EXACT_PERCENT: f64 = 1.0;

fn main() -> Result<(), Box<dyn Error>> {
    let results = results(&score(&[], &|_, _| None, &Devices::builtin(), Constants::builtin())?);
    print!("{results}");

    let page = fs::read_to_string(PAGE)?;
    let (before, rest) = page.split_once(BEGIN).ok_or("docs/accuracy.md has lost the mark before its results")?;
    let (old_results, after) = rest.split_once(END).ok_or("docs/accuracy.md has lost the mark after its results")?;
    if old_results == results {
        return Ok(());
    }
    if std::env::args().any(|argument| argument == "--check") {
        return Err("docs/accuracy.md is out of date; run `cargo run --no-default-features --example accuracy`".into());
    }
    Ok(fs::write(PAGE, [before, BEGIN, &results, END, after].concat())?)
}

fn results(scores: &[Score]) -> String {
    let is_independent = |score: &Score| !score.fitted && score.provenance != Provenance::Development;
    let mut text = String::new();
    for (engine, name, unmeasured) in ENGINES {
        text += &format!("\n### {name}\n");
        let of_engine = scores.iter().filter(|score| score.engine == engine);
        let (independent, in_sample): (Vec<_>, Vec<_>) = of_engine.partition(|score| is_independent(score));
        let (real, held_out): (Vec<_>, Vec<_>) =
            independent.into_iter().partition(|score| score.provenance == Provenance::RealDevice);
        let real_and_fitted = in_sample.into_iter().filter(|score| score.provenance == Provenance::RealDevice);

        text += &table("On real devices, with no constant fitted to these rows", real);
        text += &table("Held out, and run without a device", held_out);
        text += &table("On real devices, but constants were fitted to these rows", real_and_fitted);
        text += &format!("\n**Unmeasured:** {unmeasured}.\n");
    }
    text + "\n"
}

/// A table with a caption, or nothing if there are no scores. Outcomes come first, and speeds last.
fn table<'a>(caption: &str, scores: impl IntoIterator<Item = &'a Score>) -> String {
    let mut summaries = summarize(scores);
    summaries.retain(|summary| !is_exact_buffer(summary));
    summaries.sort_by_key(|summary| (summary.term == Term::DecodeSpeed, !summary.set.contains("outcomes")));
    let rows = summaries.iter().map(row).join("\n");
    if rows.is_empty() {
        return rows;
    }
    let heading = "| Set | Term | Runs | Median error | 95th percentile | Worst under-count | Agrees with our range |";
    format!("\n{caption}:\n\n{heading}\n|---|---|--:|--:|--:|--:|--:|\n{rows}\n")
}

/// The page says that such rows are left out.
fn is_exact_buffer(summary: &ErrorSummary) -> bool {
    let is_within = |score: &&Score| score.error_percent.abs() <= EXACT_PERCENT;
    matches!(summary.term, Term::Weights | Term::KvCache | Term::State) && summary.scores.iter().all(is_within)
}

fn row(summary: &ErrorSummary) -> String {
    let ErrorSummary { set, term, scores, median_percent, p95_percent, .. } = summary;
    // An outcome only bounds what the run needed, so it has no error to speak of.
    let (median, p95) = match term.is_outcome() {
        true => Default::default(),
        false => (format!("{median_percent:.2}%"), format!("{p95_percent:.2}%")),
    };
    let under_count = match term {
        // The sum of the buffers has no range of its own, and its parts have their rows.
        Term::Buffers | Term::Ran | Term::LongestContext | Term::Concurrency | Term::DecodeSpeed => String::new(),
        _ => format!("{:.0} MiB", scores.iter().map(|score| under_count_mib(score)).fold(0.0, f64::max)),
    };
    let agreeing = scores.iter().filter(|score| score.inside_range == Some(true)).count();
    let agrees = summary.inside_percent.map_or(String::new(), |_| format!("{agreeing} of {}", scores.len()));
    format!("| `{set}` | {term} | {} | {median} | {p95} | {under_count} | {agrees} |", scores.len())
}

/// How far the measured figure lies above our high end, or above our only figure.
fn under_count_mib(score: &Score) -> f64 {
    (score.measured - score.high.unwrap_or(score.predicted)) / f64::from(1 << 20)
}
