//! `vramdex fit`: reads the arguments into a request, finds the model, and prints what the core answers.

mod args;
mod breakdown;
mod cells;
mod lookup;
pub mod machine;
pub mod plan;
mod ranking;
mod run_args;

use anyhow::Result;

pub use self::args::FitArgs;
use self::lookup::{Located, Lookup};
use super::args::Common;
use super::terminal::print_json;

pub fn run(args: &FitArgs, common: &Common) -> Result<()> {
    let tables = common.tables()?;
    let mut request = args.request(&tables.devices)?;
    let Some(name) = &args.model else {
        anyhow::ensure!(!request.machine.cards.is_empty(), "a list in JSON needs a device, such as --device auto");
        return ranking::print(&request, &args.list, args.json, &tables, common);
    };

    let Located { subject, shape_origin } = Lookup::new(&tables, common).subject(name, &args.run, &mut request)?;
    for warning in tables.corrections.warnings(&subject.named.name, Some(&subject.named.model)) {
        common.note(warning);
    }
    let report = request.report(&subject, tables.constants())?;
    if args.json {
        return print_json(&report);
    }
    let comparison = request.comparison(&subject, &report, tables.constants());
    let engine_version = tables.constants().version(report.answer.engine);
    breakdown::Breakdown { request: &request, report: &report, comparison, shape_origin, engine_version }.print()
}
