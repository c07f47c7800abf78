//! `vramdex build`.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};
use clap::Args;
use itertools::Itertools;
use vramdex::catalog::{Catalog, Entry};
use vramdex::device::{Device, Machine};
use vramdex::fit::Request;
use vramdex::job::{Job, OutputFormat};
use vramdex::publish::{Build, Manifest, Parts, Shard, check_output};
use vramdex::text::units::grouped;

use super::args::Common;
use super::terminal::{params, print_table};

/// The closing table shows this many models, on the cards that most people have.
const SAMPLE_MODELS: usize = 10;
const SAMPLE_DEVICES: [&str; 2] = ["rtx-4060-8gb", "rtx-4090-24gb"];

#[derive(Args)]
pub struct BuildArgs {
    /// The folder to publish to. The last output is replaced in one step, and your own files in it are kept
    #[arg(long, value_name = "DIR", default_value = "output")]
    output: PathBuf,
    /// Build only one shard of the matrix, such as 2/4, to be merged later with --join
    #[arg(long, value_name = "I/N", conflicts_with = "join")]
    shard: Option<Shard>,
    /// Merge the output folders of all the shards into one complete output
    #[arg(long, value_name = "DIR", num_args = 1..)]
    join: Vec<PathBuf>,
    /// Publish even if the job's quality gate fails, or most of the last output's repos would be lost
    #[arg(long)]
    accept: bool,
    /// The site's public address, which its sitemap needs [default: the job's site_url]
    #[arg(long, value_name = "URL")]
    site_url: Option<String>,
}

impl BuildArgs {
    pub fn check_output(&self, common: &Common) -> Result<()> {
        check_output(&self.output, &common.catalog, self.shard.is_some())
    }
}

pub fn run(job: &Job, args: &BuildArgs, common: &Common, interrupt: &AtomicBool) -> Result<()> {
    let mut job = job.clone();
    job.publish.site_url = args.site_url.clone().or(job.publish.site_url);
    let catalog = Catalog::open(&common.catalog, &job.crawl.repos)?.listing_starters(job.matrix.starter);
    ensure!(
        job.matrix.starter || !catalog.most_downloaded(1)?.is_empty(),
        "{} has no models, and the job leaves out the starter list; run `vramdex crawl` first",
        common.catalog.display()
    );
    let parts = match args.shard {
        Some(shard) => Parts::Share(shard),
        None if args.join.is_empty() => Parts::All,
        None => Parts::JoinedFrom(args.join.clone()),
    };
    tracing::info!("Building…");
    let manifest =
        Build { catalog: &catalog, job: &job, parts, accept: args.accept, interrupt }.publish(&args.output)?;
    if common.quiet {
        return Ok(());
    }
    if args.shard.is_none() {
        print_sample(&catalog, &job)?;
    }
    print_places(&manifest, &args.output)
}

/// Half of the models are the ones that the job names, where it has so many.
fn print_sample(catalog: &Catalog, job: &Job) -> Result<()> {
    let named = job.crawl.repos.iter().take(SAMPLE_MODELS / 2).cloned();
    let entries: Vec<_> = named
        .chain(catalog.most_downloaded(SAMPLE_MODELS)?)
        .take(2 * SAMPLE_MODELS)
        .map(|name| catalog.entry(&name))
        .try_collect()?;
    let priced = entries.iter().flatten().filter(|entry| entry.model.record.shape.is_some());
    let devices: Vec<_> = SAMPLE_DEVICES.iter().map(|id| catalog.tables.devices.find(id)).try_collect()?;
    let rows = priced.unique_by(|entry| &entry.listing.repo).take(SAMPLE_MODELS).map(|entry| {
        let count = entry.model.record.shape.as_ref().map(|shape| params(shape.params())).unwrap_or_default();
        let about =
            [entry.listing.repo.clone(), entry.source.to_string(), count, entry.model.reasons().basis().to_string()];
        about.into_iter().chain(devices.iter().map(|device| best_on(device, entry, catalog))).collect()
    });
    writeln!(stdout(), "\nThe best variant that fits, and its longest context:\n")?;
    print_table(&["Model", "Source", ">Params", "Basis", SAMPLE_DEVICES[0], SAMPLE_DEVICES[1]], rows)
}

fn best_on(device: &Device, entry: &Entry, catalog: &Catalog) -> String {
    let request =
        Request { machine: Machine { cards: vec![device.clone()], ..Machine::default() }, ..Request::default() };
    let answer = request.best_of(&entry.model, catalog.tables.constants()).and_then(|question| question.answer().ok());
    answer.map_or("none".into(), |it| format!("{}, {}", it.variant, grouped(it.max_context.unwrap_or_default())))
}

fn print_places(manifest: &Manifest, output: &Path) -> Result<()> {
    let mut out = stdout();
    let rows = ["models", "variants", "devices", "fit"]
        .map(|table| Some(format!("{table} {}", grouped(*manifest.rows.get(table)?))));
    writeln!(out, "\nRows: {}.", rows.iter().flatten().join(", "))?;
    let is_whole = manifest.shard.is_none();
    for format in &manifest.formats {
        match format {
            OutputFormat::Parquet => writeln!(out, "Parquet  {}", output.join("parquet").display())?,
            OutputFormat::Csv => writeln!(out, "CSV      {}", output.join("csv").display())?,
            OutputFormat::Json if is_whole => {
                let site = output.join("site");
                writeln!(out, "Site     {0}  (preview: python3 -m http.server -d {0})", site.display())?;
            }
            OutputFormat::Json => {}
        }
    }
    if is_whole {
        writeln!(out, "Report   {}", output.join("report.md").display())?;
    }
    Ok(())
}
