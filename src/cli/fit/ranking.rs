//! What runs on a device.

use std::collections::HashSet;
use std::io::{Write, stdout};

use anyhow::Result;
use serde::Serialize;
use vramdex::catalog::{Catalog, Lineage};
use vramdex::estimate::engines::loads;
use vramdex::fit::{Answer, largest_with_headroom};

use super::Asking;
use super::breakdown::{OUTCOME_HEADINGS, device_line, outcome};
use crate::cli::args::Common;
use crate::cli::terminal::{params, print_json, print_table};

#[derive(Serialize)]
struct Runnable {
    model: String,
    #[serde(flatten)]
    answer: Answer,
}

/// The most downloaded models that leave headroom, each with its largest such variant. Exact shapes come first.
pub(super) fn print(asking: &Asking, common: &Common) -> Result<()> {
    let job = common.job()?;
    let catalog = Catalog::open(&common.catalog, &job.crawl.repos)?;
    let (mut lineage, mut listed, mut rows) = (Lineage::new(&catalog), HashSet::new(), Vec::new());
    for name in catalog.most_downloaded(job.matrix.top)? {
        if rows.len() == asking.args.top {
            break;
        }
        let Some(entry) = catalog.entry(&name)? else { continue };
        let questions = entry.model.variants.iter().map(|variant| asking.question(variant));
        let Some(best) = largest_with_headroom(questions.filter(|it| loads(it.settings.engine, it.variant.format)))
        else {
            continue;
        };
        if listed.insert(lineage.links(&entry)?.original) {
            rows.push(Runnable { answer: best.answer()?, model: name });
        }
    }
    rows.sort_by_key(|row| row.answer.shape_basis);
    if asking.args.json {
        return print_json(&rows);
    }
    writeln!(stdout(), "{}\n", device_line(asking))?;
    if rows.is_empty() {
        return Ok(writeln!(stdout(), "No model in the catalog leaves headroom with these settings.")?);
    }
    let headings = [&["Model", ">Params", "Variant", "Engine"][..], &OUTCOME_HEADINGS].concat();
    let row = |Runnable { model, answer }: Runnable| {
        let about =
            [model, answer.params.map(params).unwrap_or_default(), answer.variant.clone(), answer.engine.to_string()];
        about.into_iter().chain(outcome(&answer)).collect()
    };
    print_table(&headings, rows.into_iter().map(row))
}
