//! The check before publishing: a night that went wrong must not replace a good one.

use super::manifest::Manifest;
use crate::catalog::store::{CrawlSummary, Stop};
use crate::job::GateJob;

/// A few repos always fail, and on a quiet night they would be most of the crawl.
const LEAST_ATTEMPTS: u64 = 200;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("not published, and the last output stays: {}. If that is intended, build with --accept", .0.join("; "))]
pub struct Refused(pub Vec<String>);

pub fn check(limits: &GateJob, old: Option<&Manifest>, new: &Manifest) -> Result<(), Refused> {
    let mut objections = new.crawl.as_ref().map(|crawl| about_crawl(limits, crawl)).unwrap_or_default();
    if let Some(old) = old {
        objections.extend(lost_rows(limits, old, new));
        objections.extend(lost_exactness(limits, old, new));
        objections.extend(lost_accuracy(limits, old, new));
    }
    if objections.is_empty() { Ok(()) } else { Err(Refused(objections)) }
}

fn about_crawl(limits: &GateJob, crawl: &CrawlSummary) -> Vec<String> {
    let unplanned = crawl.stop.as_ref().filter(|stop| !matches!(stop, Stop::OutOfTime | Stop::ByteCap));
    let attempts = crawl.read + crawl.failed;
    let too_many = 100.0 * crawl.failed as f64 / attempts.max(LEAST_ATTEMPTS) as f64 > limits.max_failed_percent;
    let objections = [
        unplanned.map(|stop| format!("the crawl stopped, as {stop}")),
        crawl.listing_error.as_ref().map(|error| format!("the listing failed ({error})")),
        too_many.then(|| format!("{} of {attempts} reads failed", crawl.failed)),
    ];
    objections.into_iter().flatten().collect()
}

fn lost_rows<'a>(limits: &'a GateJob, old: &'a Manifest, new: &'a Manifest) -> impl Iterator<Item = String> {
    let rows = |manifest: &Manifest, table| manifest.rows.get(table).copied().unwrap_or(0);
    let tables = ["models", "variants", "devices", "fit"].map(|table| (table, rows(old, table), rows(new, table)));
    let counts = tables.into_iter().chain([("priced repos", old.quality.priced_repos, new.quality.priced_repos)]);
    let lost =
        counts.filter(|(_, old, new)| (*new as f64) < *old as f64 * (1.0 - limits.max_rows_lost_percent / 100.0));
    lost.map(|(name, old, new)| format!("{name} fell from {old} rows to {new}"))
}

fn lost_exactness(limits: &GateJob, old: &Manifest, new: &Manifest) -> Option<String> {
    let (old, new) = (old.quality.exact_percent()?, new.quality.exact_percent()?);
    (old - new > limits.max_exact_share_drop_points).then(|| format!("exact shapes fell from {old:.1}% to {new:.1}%"))
}

fn lost_accuracy<'a>(limits: &'a GateJob, old: &'a Manifest, new: &'a Manifest) -> impl Iterator<Item = String> {
    old.quality.median_error_percent.iter().filter_map(|(kind, old)| match new.quality.median_error_percent.get(kind) {
        None => Some(format!("the measurements of {kind} are gone")),
        Some(new) => (new - old > limits.max_error_rise_points)
            .then(|| format!("the error of {kind} rose from {old:.1}% to {new:.1}%")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::publish::Quality;

    fn good_night() -> Manifest {
        Manifest {
            schema_version: 1,
            vramdex_version: String::new(),
            built_at: Default::default(),
            crawl: Some(CrawlSummary { read: 900, failed: 100, ..Default::default() }),
            formats: Vec::new(),
            matrix_id: String::new(),
            shard: None,
            rows: [("models".into(), 1000)].into(),
            quality: Quality {
                priced_repos: 1000,
                matrix_models: 100,
                exact_shapes: 90,
                median_error_percent: [("cache".into(), 1.0)].into(),
            },
            files: Default::default(),
        }
    }

    fn objections(change: impl FnOnce(&mut Manifest, &mut CrawlSummary)) -> Vec<String> {
        let mut new = good_night();
        let mut crawl = new.crawl.take().unwrap();
        change(&mut new, &mut crawl);
        new.crawl = Some(crawl);
        check(&GateJob::default(), Some(&good_night()), &new).err().map_or(Vec::new(), |refused| refused.0)
    }

    #[test]
    fn an_ordinary_night_passes() {
        assert!(objections(|new, _| new.quality.priced_repos = 950).is_empty());
        assert!(objections(|new, _| new.quality.exact_shapes = 87).is_empty());
        assert!(objections(|_, crawl| crawl.stop = Some(Stop::OutOfTime)).is_empty());
        assert!(objections(|_, crawl| (crawl.read, crawl.failed) = (1, 5)).is_empty());
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        assert_eq!(objections(|new, _| new.rows.clear()), ["models fell from 1000 rows to 0"]);
        assert_eq!(objections(|new, _| new.quality.priced_repos = 949), ["priced repos fell from 1000 rows to 949"]);
        assert_eq!(objections(|new, _| new.quality.exact_shapes = 86), ["exact shapes fell from 90.0% to 86.0%"]);
        let worse = |new: &mut Manifest, _: &mut _| new.quality.median_error_percent = [("cache".into(), 1.6)].into();
        assert_eq!(objections(worse), ["the error of cache rose from 1.0% to 1.6%"]);
        assert_eq!(objections(|_, crawl| crawl.failed = 101), ["101 of 1001 reads failed"]);
        assert_eq!(objections(|_, crawl| crawl.listing_error = Some("403".into())), ["the listing failed (403)"]);
        assert!(objections(|_, crawl| crawl.stop = Some(Stop::BadToken))[0].contains("refused the token"));
    }
}
