//! What runs on a machine.

use std::io::{Write, stdout};
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use vramdex::catalog::{Catalog, Lineage, Tables};
use vramdex::fit::{ListOptions, ListOrder, Ranking, Request, Runnable};
use vramdex::shape::Basis;
use vramdex::text::units::{grouped, parse_date, parse_params};

use super::cells::machine_line;
use super::run_args::one_of;
use crate::cli::args::Common;
use crate::cli::download::store_folder;
use crate::cli::terminal::{paragraph, params, print_json, print_table};

#[derive(Args)]
#[group(conflicts_with = "model")]
#[command(next_help_heading = "Listing what runs")]
pub struct ListArgs {
    /// How many models to list
    #[arg(long, value_name = "N", default_value_t = 30)]
    top: usize,
    /// The order of the list. `current` puts the past year's models first, by downloads
    #[arg(long, value_parser = one_of::<ListOrder>(), ignore_case = true, default_value_t)]
    sort: ListOrder,
    /// List only models with at least this many parameters, such as 7B
    #[arg(long, value_name = "N", value_parser = parse_params)]
    min_params: Option<u64>,
    /// List only models with at most this many parameters
    #[arg(long, value_name = "N", value_parser = parse_params)]
    max_params: Option<u64>,
    /// List only models that typically generate at least this many tokens per second
    #[arg(long, value_name = "N")]
    min_speed: Option<f64>,
    /// List only models created since this date, such as 2026 or 2026-06
    #[arg(long, value_name = "DATE", value_parser = parse_date)]
    since: Option<String>,
    /// List only models that accept images
    #[arg(long)]
    vision: bool,
    /// List only models whose id contains these words
    #[arg(long, value_name = "WORDS")]
    name: Option<String>,
    /// Also list base models, which are not tuned for chat
    #[arg(long)]
    base_models: bool,
}

pub fn print(request: &Request, args: &ListArgs, json: bool, tables: &Arc<Tables>, common: &Common) -> Result<()> {
    let options = ListOptions {
        top: Some(args.top),
        order: args.sort,
        min_params: args.min_params,
        max_params: args.max_params,
        min_tokens_per_s: args.min_speed,
        since: args.since.clone(),
        only_vision: args.vision,
        name: args.name.clone(),
        with_base_models: args.base_models,
    };
    let job = common.job()?;
    let catalog = Catalog::with_tables(&store_folder(common), tables.clone(), &job.crawl.repos)?;
    let catalog = catalog.listing_starters(job.matrix.starter);
    let repos = catalog.most_downloaded(job.matrix.top)?;
    let (mut lineage, mut ranking) =
        (Lineage::new(&catalog), Ranking::new(request, &options, &repos, tables.constants()));
    for repo in &repos {
        if let Some(entry) = catalog.entry(repo)? {
            ranking.add(&entry.listing, &lineage.links(&entry)?.original, &entry.model);
        }
    }
    let rows = ranking.finish()?;
    if json { print_json(&rows) } else { print_rows(&rows, request) }
}

fn print_rows(rows: &[Runnable], request: &Request) -> Result<()> {
    let mut out = stdout();
    writeln!(out, "{}", paragraph(&machine_line(request)))?;
    let Some(first) = rows.first() else {
        return Ok(writeln!(out, "No model in the catalog leaves headroom with these settings.")?);
    };
    writeln!(out, "These models leave headroom at {} tokens:\n", grouped(first.answer.context))?;
    let headings = ["Model", "Created", ">Params", "Runs as", ">Max context", ">Tokens/s"];
    print_table(&headings, rows.iter().map(row))?;

    let mut legend = Vec::new();
    if rows.iter().any(|row| row.answer.basis != Basis::Exact) {
        legend.push("~ is rough: no published file backs it, or its shape is a guess.");
    }
    if rows.iter().any(|row| row.n_cpu_moe > 0) {
        legend.push("+RAM keeps some experts in RAM.");
    }
    legend.push("`vramdex fit MODEL` gives the command.");
    Ok(writeln!(out, "\n{}", paragraph(&legend.join(" ")))?)
}

fn row(runnable: &Runnable) -> Vec<String> {
    let answer = &runnable.answer;
    let rough = if answer.basis == Basis::Exact { "" } else { "~" };
    let offload = if runnable.n_cpu_moe > 0 { " +RAM" } else { "" };
    let month = runnable.created_on.as_deref().and_then(|day| day.get(.."YYYY-MM".len()));
    vec![
        runnable.model.clone(),
        month.unwrap_or_default().into(),
        answer.params.map(params).unwrap_or_default(),
        format!("{} {rough}{}{offload}", answer.engine, answer.variant),
        answer.max_context.map(grouped).unwrap_or_default(),
        answer.tokens_per_s.map(|speed| format!("{:.0}", speed.typical)).unwrap_or_default(),
    ]
}
