//! The time and peak memory of a command.
//!
//! A child's peak starts at its parent's, and the benchmark holds a whole Hub. So a fresh copy of it runs each command.

use std::process::{Command, Stdio, exit};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use wait4::Wait4;

const FLAG: &str = "--stopwatch";
/// A command that takes less than a second is run this often, and the quickest run counts.
const REPEATS: usize = 5;

#[derive(Serialize, Deserialize)]
pub struct Timing {
    seconds: f64,
    pub cpu_seconds: f64,
    megabytes: u64,
}

impl std::fmt::Display for Timing {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.seconds {
            ..1.0 => write!(out, "{:.0} ms, {} MB", self.seconds * 1e3, self.megabytes),
            _ => write!(out, "{:.1} s, {} MB", self.seconds, self.megabytes),
        }
    }
}

/// Its arguments are the program to time, and that program's own.
pub fn command() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(FLAG);
    command
}

/// `None` if the program is not installed, or fails.
pub fn time_once(command: &mut Command) -> Option<Timing> {
    serde_json::from_slice(&command.output().unwrap().stdout).ok()
}

pub fn time(command: &mut Command) -> Option<Timing> {
    let first = time_once(command)?;
    let more = (1..if first.seconds < 1.0 { REPEATS } else { 1 }).filter_map(|_| time_once(command));
    more.chain([first]).min_by(|a, b| a.seconds.total_cmp(&b.seconds))
}

/// In the fresh copy, this never returns.
pub fn run_if_asked() {
    let mut words = std::env::args().skip_while(|word| word != FLAG).skip(1);
    let Some(program) = words.next() else { return };
    let start = Instant::now();
    let used = Command::new(program).args(words).stdout(Stdio::null()).spawn().unwrap().wait4().unwrap();
    if used.status.success() {
        let timing = Timing {
            seconds: start.elapsed().as_secs_f64(),
            cpu_seconds: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
            megabytes: used.rusage.maxrss / 1_000_000,
        };
        println!("{}", serde_json::to_string(&timing).unwrap());
    }
    exit(0)
}
