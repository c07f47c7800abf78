//! What runs on a device.

use std::io::{Write, stdout};
use std::sync::Arc;

use anyhow::Result;
use hashlink::LinkedHashMap;
use serde::Serialize;
use vramdex::catalog::{Catalog, Lineage, Tables};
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
    #[serde(skip)]
    is_computed: bool,
}

/// The most downloaded models that leave headroom, each with its largest such variant. Exact shapes come first.
pub(super) fn print(asking: &Asking, tables: &Arc<Tables>, common: &Common) -> Result<()> {
    let job = common.job()?;
    let catalog = Catalog::with_tables(&common.catalog, tables.clone(), &job.crawl.repos)?;
    let (mut lineage, mut by_original) = (Lineage::new(&catalog), LinkedHashMap::<_, Runnable>::new());
    for name in catalog.most_downloaded(job.matrix.top)? {
        let Some(entry) = catalog.entry(&name)? else { continue };
        let original = lineage.links(&entry)?.original;
        let listed = by_original.get(&original).map(|row| row.is_computed);
        if listed == Some(false) || (listed.is_none() && by_original.len() == asking.args.top) {
            continue;
        }
        let questions = entry.model.variants.iter().map(|variant| asking.question(variant));
        let best = largest_with_headroom(questions);
        // A re-upload's real file takes the place of its original's computed one.
        if let Some(best) = best.filter(|best| listed.is_none() || !best.variant.is_computed()) {
            by_original.replace(
                original,
                Runnable { model: name, answer: best.answer()?, is_computed: best.variant.is_computed() },
            );
        }
    }
    let mut rows: Vec<_> = by_original.into_iter().map(|(_, row)| row).collect();
    rows.sort_by_key(|row| row.answer.shape_basis);
    if asking.args.json {
        return print_json(&rows);
    }
    writeln!(stdout(), "{}\n", device_line(asking))?;
    if rows.is_empty() {
        return Ok(writeln!(stdout(), "No model in the catalog leaves headroom with these settings.")?);
    }
    let headings = [&["Model", ">Params", "Variant", "Engine"][..], &OUTCOME_HEADINGS].concat();
    let row = |Runnable { model, answer, .. }: Runnable| {
        let about =
            [model, answer.params.map(params).unwrap_or_default(), answer.variant.clone(), answer.engine.to_string()];
        about.into_iter().chain(outcome(&answer)).collect()
    };
    print_table(&headings, rows.into_iter().map(row))
}
