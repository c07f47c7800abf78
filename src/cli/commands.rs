//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use super::args::Common;
use super::build::BuildArgs;
use super::crawl::CrawlArgs;
use super::fit::FitArgs;
use super::fit::plan::PlanArgs;

const EXAMPLES: &str = "\
Examples:
  vramdex run                                     crawl a few models and publish to ./output
  vramdex run --job jobs/nightly.toml             crawl and publish the whole Hub
  vramdex fit Qwen/Qwen3-8B --device 4090 -c 32k  estimate one model on one card
  vramdex fit --device 'RTX 4060 Ti 16GB'         list the models that run on a card
  vramdex plan Qwen/Qwen3-32B --users 16          find hardware that serves 16 users
  vramdex diff old-output output                  compare two outputs

Environment: HF_TOKEN, HF_ENDPOINT, HF_HOME and HF_HUB_OFFLINE work as in huggingface_hub.
RUST_LOG sets the log level, and NO_COLOR turns colour off.

Exit codes: 0 done, 1 error, 2 wrong arguments, 3 Hub failed or out of reach, 4 bad token,
5 download allowance spent, 6 store in use, 7 refused by the gate, 8 named repo not found, 130 interrupted.";

/// Does this model fit on this GPU, at what context, how fast?
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Crawl the Hugging Face Hub, then build the tables and the site
    Run {
        #[command(flatten)]
        crawl: CrawlArgs,
        #[command(flatten)]
        build: BuildArgs,
    },
    /// Read configs, file sizes and GGUF headers from the Hub into the catalog
    #[command(after_help = "Examples:\n  vramdex crawl openai-community/gpt2\n  vramdex crawl --top 2000 --minutes 30")]
    Crawl(CrawlArgs),
    /// Publish Parquet, CSV and the site from the catalog, without using the network
    #[command(
        after_help = "Examples:\n  vramdex build\n  vramdex build --shard 1/2 --output shard-1\n  vramdex build --join shard-1 shard-2"
    )]
    Build(BuildArgs),
    /// Estimate a model's memory and speed, or list the models that run on a device
    Fit(Box<FitArgs>),
    /// List the devices that can serve a model to your users, and how many cards each takes
    Plan(Box<PlanArgs>),
    /// Download a published catalog, so that `fit` and `plan` know its models from any folder
    Download {
        /// The GitHub repository that runs the nightly job, as OWNER/REPO, or the address of a store.sqlite.gz
        source: String,
    },
    /// List the models and verdicts that differ between two output folders
    Diff {
        /// The earlier output folder
        old: PathBuf,
        /// The later output folder
        new: PathBuf,
        /// Print JSON instead of Markdown
        #[arg(long)]
        json: bool,
        /// Also write every change to this file, as a Parquet table
        #[arg(long, value_name = "FILE")]
        parquet: Option<PathBuf>,
    },
    /// List the known devices
    Devices {
        /// List only the devices that match these words
        words: Vec<String>,
    },
    /// Copy the crawled data for publishing, without private repos or the contents of gated files
    Export {
        /// The SQLite file to write
        file: PathBuf,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Spells llama.cpp's short options out. They have several letters, which clap's short options cannot.
pub fn with_long_options(argument: OsString) -> OsString {
    match argument.to_str() {
        Some("-ngl") => "--gpu-layers".into(),
        Some("-ncmoe") => "--n-cpu-moe".into(),
        Some("-ctk") => "--cache-type-k".into(),
        Some("-ctv") => "--cache-type-v".into(),
        Some("-fa") => "--flash-attn".into(),
        Some("-np") => "--sequences".into(),
        Some("-ub") => "--ubatch-size".into(),
        _ => argument,
    }
}
