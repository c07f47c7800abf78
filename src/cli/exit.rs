//! Exit codes and signals.

use std::io;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use console::style;
use itertools::Itertools;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use vramdex::catalog::store::{Problem, Stop, StoreError};
use vramdex::hub::CrawlError;
use vramdex::publish::Interrupted;
use vramdex::publish::gate::Refused;

use super::crawl::HubTrouble;
use super::terminal::printable;

const INTERRUPTED: u8 = 130;

/// The first Ctrl-C sets the flag, so that work stops cleanly. A second ends the process at once.
pub fn catch_interrupt() -> io::Result<Arc<AtomicBool>> {
    let interrupt = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, INTERRUPTED.into(), interrupt.clone())?;
        flag::register(signal, interrupt.clone())?;
    }
    Ok(interrupt)
}

pub fn report(error: anyhow::Error) -> ExitCode {
    // The reader, such as `head`, has what it wanted.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = format!("{error:#}").lines().map(printable).join("\n");
    eprintln!("{} {message}", style("error:").red().bold().for_stderr());
    code(&error).into()
}

fn code(error: &anyhow::Error) -> u8 {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Stop::BadToken), _) => 4,
        (Some(Stop::AllowanceSpent), _) => 5,
        (Some(Stop::Interrupted), _) => INTERRUPTED,
        (_, Some(CrawlError::Store(StoreError { problem: Problem::Locked, .. }))) => 6,
        _ if error.is::<HubTrouble>() => 3,
        _ if error.is::<Refused>() => 7,
        _ if error.is::<Interrupted>() => INTERRUPTED,
        _ => 1,
    }
}
