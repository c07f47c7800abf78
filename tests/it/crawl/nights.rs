//! A store carried from one crawl to the next.

use std::sync::atomic::Ordering;

use vramdex::catalog::store::Stop;

use super::*;
use crate::hub::{Fault, Request};

#[test]
fn an_unchanged_repo_costs_nothing_and_a_readme_edit_one_request() {
    let hub = Hub::start([checkpoint("a/weights"), quantized("b/quants")]);
    let catalog = Catalog::crawled(&options(&hub));
    let beyond_listing = || hub.take_requests().iter().filter(|request| request.is_about_a_repo()).count();
    beyond_listing();
    assert_eq!((catalog.crawl(&options(&hub)).unchanged, beyond_listing()), (2, 0));
    hub.put(quantized("b/quants").file("README.md", "Edited."));
    assert_eq!((catalog.crawl(&options(&hub)).read, beyond_listing()), (1, 1));
}

#[test]
fn a_carried_store_says_what_a_fresh_one_does() {
    for top in [1_000, 6] {
        let names = ["a/changed", "a/deleted", "a/hidden", "a/renamed", "a/disabled", "a/ungated"];
        let tail = (0..9).map(|n| checkpoint(&format!("tail/m{n}")).downloads(10 - n));
        let hub = Hub::start(names.map(|name| unique(name).downloads(99)).into_iter().chain(tail));
        hub.put(hub.remove("a/ungated").gated());
        let options = CrawlOptions { top, ..options(&hub) };
        let catalog = Catalog::crawled(&options);

        hub.put(quantized("a/changed").downloads(99));
        hub.remove("a/deleted");
        hub.put(hub.remove("a/hidden").private());
        hub.rename("a/renamed", "b/Moved");
        hub.put(Repo { disabled: true, ..hub.remove("a/disabled") });
        hub.put(Repo { gated: false, ..hub.remove("a/ungated") });
        let summary = catalog.crawl(&options);

        assert_eq!((summary.gone, summary.renamed, summary.pending), (2, 1, 0));
        assert_eq!(catalog.seen(), Catalog::crawled(&options).seen());
        assert_eq!(catalog.store().redirects().unwrap(), [("a/renamed".into(), "b/Moved".into())]);
        assert_eq!(catalog.repo("A/Renamed").listing.repo, "b/Moved");
    }
}

#[test]
fn renames_chain_and_a_name_can_return() {
    let hub = Hub::start([unique("a/first")]);
    let catalog = Catalog::crawled(&options(&hub));
    let redirects_after = |old, new| {
        hub.rename(old, new);
        catalog.crawl(&options(&hub));
        assert_eq!(catalog.names(), [new]);
        Vec::from_iter(catalog.store().redirects().unwrap().into_iter().map(|(old, new)| format!("{old} {new}")))
    };
    redirects_after("a/first", "a/second");
    assert_eq!(redirects_after("a/second", "a/third"), ["a/first a/third", "a/second a/third"]);
    assert_eq!(redirects_after("a/third", "a/first"), ["a/second a/first", "a/third a/first"]);
}

#[test]
fn a_repo_missing_from_the_listing_is_not_yet_deleted() {
    let hub = Hub::start([checkpoint("a/untagged"), checkpoint("b/unconfirmed")]);
    let catalog = Catalog::crawled(&options(&hub));
    hub.put(Repo { pipeline_tag: None, ..hub.remove("a/untagged") });
    hub.remove("b/unconfirmed");
    hub.fail(|request| request.url.path().ends_with("unconfirmed").then_some(Fault::Status(404)));
    catalog.crawl(&options(&hub));
    assert_eq!(Vec::from_iter(catalog.seen().values().map(|repo| repo.status)), [Status::Ok; 2]);
}

#[test]
fn a_stopped_crawl_keeps_its_work_and_the_next_goes_on() {
    let hub = Hub::start((0..100).map(|n| unique(&format!("a/m{n}"))));
    let summary = Catalog::new().crawl(&options(&hub));
    let clean = Catalog::crawled(&options(&hub)).seen();
    let interrupted = options(&hub);
    let interrupt = interrupted.interrupt.clone();
    let is_last = |request: &Request| request.url.path().contains("/m99/");
    hub.fail(move |request| {
        interrupt.fetch_or(is_last(request), Ordering::Relaxed);
        is_last(request).then_some(Fault::Silence)
    });
    let cases = [
        (interrupted, Stop::Interrupted),
        (CrawlOptions { time_limit: Some(Duration::from_secs(2)), ..options(&hub) }, Stop::OutOfTime),
        (CrawlOptions { max_bytes: Some(summary.downloaded_bytes * 9 / 10), ..options(&hub) }, Stop::ByteCap),
    ];
    let stopped = cases.map(|(options, stop)| {
        let catalog = Catalog::new();
        let summary = catalog.crawl(&options);
        assert_eq!((summary.stop, catalog.repo("a/m99").status), (Some(stop), Status::Pending));
        assert_eq!(summary.read + summary.pending, 100);
        (catalog, summary.pending)
    });
    hub.fail(|_| None);
    for (catalog, pending) in stopped {
        assert_eq!(catalog.crawl(&options(&hub)).read, pending);
        assert_eq!(catalog.seen(), clean);
    }
}
