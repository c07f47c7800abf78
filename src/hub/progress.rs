//! A bar on a terminal, and a plain line now and then in a log.

use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanDuration, ProgressBar, ProgressStyle};

use super::client::Client;

const LOG_EVERY: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    quiet: bool,
    logged: Cell<Instant>,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        bar.set_style(ProgressStyle::with_template("{bar:16} {wide_msg}").expect("the template is valid"));
        Self { bar, quiet, logged: Cell::new(Instant::now()) }
    }

    /// Ends the count of listed repos, and starts that of read ones.
    pub fn start_reading(&self, repos: usize) {
        self.bar.reset();
        self.bar.set_length(repos as u64);
    }

    pub fn advance(&self) {
        self.bar.inc(1);
    }

    pub fn show(&self, client: &Client) {
        let line = self.line(client);
        if self.bar.is_hidden() && self.logged.get().elapsed() >= LOG_EVERY {
            self.logged.set(Instant::now());
            self.say(&line);
        }
        self.bar.set_message(line);
    }

    pub fn warn(&self, message: &str) {
        self.say(&format!("warning: {message}"));
    }

    fn say(&self, line: &str) {
        if !self.quiet {
            // A closed log is no reason to stop a crawl.
            let _ = self.bar.suspend(|| writeln!(std::io::stderr(), "{line}"));
        }
    }

    fn line(&self, client: &Client) -> String {
        let (done, elapsed) = (self.bar.position(), self.bar.elapsed());
        // The mean, since the quotas make the work come in bursts.
        let rate = done as f64 / elapsed.as_secs_f64().max(0.1);
        let mut line = match self.bar.length() {
            None => format!("{done} repos listed"),
            Some(total) => match Duration::try_from_secs_f64(total.saturating_sub(done) as f64 / rate) {
                Ok(left) => format!("{done}/{total} repos, {rate:.1}/s, {:#} to go", HumanDuration(left)),
                Err(_) => format!("{done}/{total} repos"),
            },
        };
        line += &format!(", {}", HumanBytes(client.downloaded.get()));
        if let (Some(api), resolvers) = (client.api.left(), client.resolvers.left()) {
            line += &format!("; quota left: {api} API");
            line.extend(resolvers.map(|left| format!(", {left} resolver")));
        }
        line
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
