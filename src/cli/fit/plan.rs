//! `vramdex plan`: the devices that serve a model.

use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use clap::Args;
use itertools::Itertools;
use vramdex::catalog::Tables;
use vramdex::device::{Device, Machine};
use vramdex::estimate::speed::Speed;
use vramdex::fit::{PlanLine, PlanRequest};
use vramdex::text::units::{gib, grouped};

use super::breakdown::print_resident;
use super::lookup::Lookup;
use super::run_args::RunArgs;
use crate::cli::args::Common;
use crate::cli::terminal::{paragraph, print_json, print_table, wrapped_command};

const EXAMPLES: &str = "\
Examples:
  vramdex plan Qwen/Qwen3-32B --users 16 --context 32k
  vramdex plan Qwen/Qwen3-32B --users 16 --variant fp8 --cache-type fp8 --min-speed 20
  vramdex plan Qwen/Qwen3-32B --users 16 --quantize --device H100 --device L40S";
/// A terminal shows this many lines, unless `--top` says otherwise.
const USUAL_LINES: usize = 15;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct PlanArgs {
    /// The model, named as for `vramdex fit`
    model: String,
    /// Consider only the devices that match these words. It may be repeated
    #[arg(long, short, value_name = "WORDS")]
    device: Vec<String>,
    /// The tokens per second that each user must get while all are generating
    #[arg(long, value_name = "N")]
    min_speed: Option<f64>,
    /// Allow quantized weights and an 8-bit KV cache where that saves cards
    #[arg(long)]
    quantize: bool,
    /// How many devices to list [default: 15, or all with --json]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print JSON, with sizes in bytes
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &PlanArgs, common: &Common) -> Result<()> {
    ensure!(args.min_speed.is_none_or(|speed| speed > 0.0), "--min-speed must be above zero");
    let tables = common.tables()?;
    let devices = considered_devices(&args.device, &tables)?;
    let mut request = args.run.request(Machine::default(), 1);
    let subject = Lookup::new(&tables, common).subject(&args.model, &args.run, &mut request)?.subject;
    let users = request.options.sequences.unwrap_or(1);

    let plan = PlanRequest { request, min_tokens_per_s: args.min_speed, quantize: args.quantize };
    let mut lines = plan.plan(&subject, &devices, tables.constants())?;
    let found = lines.len();
    lines.truncate(args.top.unwrap_or(if args.json { found } else { USUAL_LINES }));
    if args.json { print_json(&lines) } else { print_plan(&lines, found, users) }
}

fn considered_devices(filters: &[String], tables: &Tables) -> Result<Vec<Device>> {
    if filters.is_empty() {
        return Ok(tables.devices.all().to_vec());
    }
    let mut devices = Vec::new();
    for words in filters {
        match tables.devices.matching(words) {
            matching if matching.is_empty() => devices.push(tables.devices.find(words)?),
            matching => devices.extend(matching),
        }
    }
    Ok(devices.into_iter().unique_by(|device| &device.id).cloned().collect())
}

fn print_plan(lines: &[PlanLine], found: usize, users: u64) -> Result<()> {
    let mut out = stdout();
    let Some(first) = lines.first() else {
        return Ok(writeln!(out, "No device serves this model with these settings, even with 16 cards.")?);
    };
    let (model, context) = (&first.report.model, grouped(first.report.answer.context));
    let whom = if users == 1 { "one user".into() } else { format!("each of {} users", grouped(users)) };
    let title = format!("Devices that serve {model} with {context} tokens for {whom} ({} of {found}):", lines.len());
    writeln!(out, "{}\n", paragraph(&title))?;

    let headings = ["Device", ">GiB", "Runs as", ">Tokens/s", ">In all", ">Prompt s", ">Price"];
    print_table(&headings, lines.iter().map(row))?;

    writeln!(
        out,
        "
The speeds are typical ones with the context full."
    )?;
    if let Some((line, command)) = lines.iter().find_map(|line| Some((line, line.report.command.as_ref()?))) {
        let device = line.report.answer.device.as_deref().unwrap_or_default();
        writeln!(
            out,
            "The command for {} × {device}:

{}
",
            line.cards,
            wrapped_command(command)
        )?;
        print_resident(&line.report)?;
    }
    Ok(writeln!(out, "--json has every line's command, and `vramdex fit --device ID --gpus N` has its details.")?)
}

fn row(line: &PlanLine) -> Vec<String> {
    let answer = &line.report.answer;
    let typical =
        |speed: Option<Speed>, decimals| speed.map(|it| format!("{:.decimals$}", it.typical)).unwrap_or_default();
    let cache = answer.cache_types.map(|[keys, _]| keys).filter(|kind| *kind != Default::default());
    let cache = cache.map(|kind| format!(", {kind} cache")).unwrap_or_default();
    vec![
        format!("{} × {}", line.cards, answer.device.as_deref().unwrap_or_default()),
        gib(line.memory_bytes).trim_end_matches(".00").to_owned(),
        format!("{} {}{cache}", answer.engine, answer.variant),
        typical(answer.tokens_per_s, 0),
        typical(answer.total_tokens_per_s, 0),
        typical(answer.seconds_to_first_token, 1),
        line.price.map(|price| format!("{price:.2}")).unwrap_or_default(),
    ]
}
