//! Arguments in, data on stdout, progress on stderr.
//!
//! `commands` declares the grammar, and this file hands each command to its module: `crawl`, `build` or `fit`. Those
//! share `args`, `terminal` and `logging`. `exit` turns an error into a message and an exit code.

mod args;
mod build;
mod commands;
mod crawl;
mod download;
mod exit;
mod fit;
mod logging;
mod terminal;

use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use vramdex::catalog::Tables;
use vramdex::catalog::store::Store;
use vramdex::publish::diff::Diff;
use vramdex::text::units::{gib, grouped};

use self::args::Common;
use self::build::BuildArgs;
use self::commands::{Cli, Command};
use self::crawl::{CrawlArgs, Shortfall};
use self::terminal::{print_json, print_table};

pub fn main() -> ExitCode {
    let Cli { command, common } = Cli::parse_from(std::env::args_os().map(commands::with_long_options));
    logging::start(common.verbose, common.quiet);
    dispatch(command, &common).map_or_else(exit::report, |()| ExitCode::SUCCESS)
}

fn dispatch(command: Command, common: &Common) -> Result<()> {
    match command {
        Command::Run { crawl, build } => crawl_and_build(&crawl, &build, common),
        Command::Crawl(args) => match crawl::run(&args.job(common)?, &args, common, &exit::catch_interrupt()?)? {
            Some(shortfall) => Err(shortfall.into()),
            None => Ok(()),
        },
        Command::Build(build) => build::run(&common.job()?, &build, common, &*exit::catch_interrupt()?),
        Command::Fit(fit) => fit::run(&fit, common),
        Command::Download { source } => download::run(&source, common),
        Command::Plan(plan) => fit::plan::run(&plan, common),
        Command::Diff { old, new, json, parquet } => {
            let diff = Diff::between(&old, &new)?;
            if let Some(file) = parquet {
                diff.write_parquet(&file)?;
            }
            if json { print_json(&diff) } else { Ok(write!(stdout(), "{}", diff.markdown())?) }
        }
        Command::Devices { words } => list_devices(&words.join(" "), common),
        Command::Export { file } => {
            let store = Store::open_read(&common.catalog)?;
            let store = store.with_context(|| format!("{}: has not been crawled", common.catalog.display()))?;
            Ok(store.export_public(&file)?)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vramdex", &mut script);
            Ok(stdout().write_all(&script)?)
        }
    }
}

fn crawl_and_build(crawl_args: &CrawlArgs, build_args: &BuildArgs, common: &Common) -> Result<()> {
    let (job, interrupt) = (crawl_args.job(common)?, exit::catch_interrupt()?);
    // A slip in the job, a table or the output should show now, not after hours of crawling.
    job.matrix.axes(&Tables::load(&common.catalog)?.devices)?;
    build_args.check_output(common)?;

    let shortfall = crawl::run(&job, crawl_args, common, &interrupt)?;
    if let Some(shortfall) = &shortfall {
        tracing::warn!("{shortfall}. Building from what the catalog has.");
    }
    build::run(&job, build_args, common, &interrupt)?;
    // A Hub that is out of reach does not fail the run, and the built-in job works with any mirror.
    match shortfall {
        Some(error @ (Shortfall::NotFound(_) | Shortfall::Implausible(_))) if !crawl_args.is_builtin_job(common) => {
            Err(error.into())
        }
        _ => Ok(()),
    }
}

fn list_devices(words: &str, common: &Common) -> Result<()> {
    let devices = &common.tables()?.devices;
    let mut matching = devices.matching(words);
    if matching.is_empty() {
        matching.push(devices.find(words)?);
    }
    let rows = matching.into_iter().map(|device| {
        let bandwidth = device.bandwidth().map(|gb_s| grouped(gb_s.round() as u64)).unwrap_or_default();
        vec![device.id.clone(), device.label(), device.platform.to_string(), gib(device.usable()), bandwidth]
    });
    print_table(&["Id", "Name", "Platform", ">Usable GiB", ">GB/s"], rows)
}
