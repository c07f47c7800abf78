//! Prints the table in docs/accuracy.md:
//!
//!     cargo run --no-default-features --example accuracy

use std::error::Error;

use vramdex::accuracy::{Summary, score, summarize};
use vramdex::device::Devices;
use vramdex::estimate::Constants;

fn main() -> Result<(), Box<dyn Error>> {
    let rows = score(&[], &|_, _| None, &Devices::builtin(), Constants::builtin())?;
    println!("| Set | Term | Rows | Median error | 95th percentile | Inside our range |\n|---|---|--:|--:|--:|--:|");
    for Summary { set, term, rows, median_percent, p95_percent, inside_percent } in summarize(&rows) {
        let inside = inside_percent.map_or(String::new(), |percent| format!("{percent:.0}%"));
        println!("| `{set}` | {term} | {rows} | {median_percent:.2}% | {p95_percent:.2}% | {inside} |");
    }
    Ok(())
}
