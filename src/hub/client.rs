//! HTTP to the Hub and its CDN: paced, bounded and retried.

use std::cell::Cell;
use std::ops::Range;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::header::{ACCEPT_ENCODING, AUTHORIZATION, RANGE};
use reqwest::{Method, Response, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::failure::{Failure, Sender, TIMED_OUT, text};
use super::pace::Bucket;
use super::{Access, CrawlOptions};
use crate::catalog::store::Stop;

const USER_AGENT: &str = concat!("vramdex/", env!("CARGO_PKG_VERSION"), " (reads configs and headers, never weights)");
const REQUESTS_AT_ONCE: usize = 64;
const RETRIES: usize = 5;
const MAX_REDIRECTS: usize = 5;
const MAX_JSON_BYTES: u64 = 64 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const GREETING_PATIENCE: Duration = Duration::from_secs(4);
const GREETING_RETRIES: usize = 3;
/// A reply that trickles is given up after so many times the patience.
const SLOWEST_REPLY: u32 = 10;

pub struct Client {
    pub access: Access,
    pub api: Bucket,
    pub resolvers: Bucket,
    pub downloaded: Cell<u64>,
    http: reqwest::Client,
    slots: Semaphore,
    backoff: ExponentialBuilder,
    max_bytes: u64,
    patience: Duration,
}

/// What is asked of an address.
#[derive(Clone)]
pub enum Ask {
    Headers,
    Whole,
    Part(Range<u64>),
}

/// A success or a redirect. Dropping it abandons its body.
pub struct Reply<'a> {
    response: Response,
    client: &'a Client,
    _slot: Option<SemaphorePermit<'a>>,
}

impl Client {
    pub fn new(options: &CrawlOptions) -> reqwest::Result<Self> {
        // It fails only where the program has installed a provider already.
        #[allow(deprecated, reason = "ring is the provider that we build; it lacks only post-quantum key exchange")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let http = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(options.patience)
            .timeout(options.patience * SLOWEST_REPLY)
            .build()?;
        Ok(Self {
            access: options.access.clone(),
            api: Bucket::default(),
            resolvers: Bucket::default(),
            downloaded: Cell::new(0),
            http,
            slots: Semaphore::new(REQUESTS_AT_ONCE),
            backoff: ExponentialBuilder::new()
                .with_min_delay(options.first_backoff)
                .with_max_times(RETRIES)
                .with_jitter(),
            max_bytes: options.max_bytes.unwrap_or(u64::MAX),
            patience: options.patience,
        })
    }

    /// Finds out quickly whether anything answers at the Hub's address. Any reply will do.
    pub async fn greet(&self) -> Result<(), Stop> {
        let patience = self.patience.min(GREETING_PATIENCE);
        let greet = || self.http.head(self.access.url(&[])).timeout(patience).send();
        let greeting = greet.retry(self.backoff.with_max_times(GREETING_RETRIES));
        match tokio::time::timeout(patience * 2, greeting).await {
            Ok(reply) => reply.map(drop).map_err(|error| Stop::Unreachable(Failure::of_network(error).to_string())),
            Err(_) => Err(Stop::Unreachable(TIMED_OUT.into())),
        }
    }

    /// An attempt spans the request, its redirects, its body and the checks on that, so they share one budget.
    pub async fn retrying<T, F>(&self, attempt: impl FnMut() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        attempt.retry(self.backoff).when(|failure| matches!(failure, Failure::Transient(_))).await
    }

    /// One page of JSON, and the address of the next.
    pub async fn page<T: DeserializeOwned>(&self, url: &Url) -> Result<(T, Option<Url>), Failure> {
        self.retrying(|| async {
            let reply = self.follow(url, &Ask::Whole).await?;
            let next = reply.header("link").and_then(|links| next_page(url, links));
            let page = serde_json::from_slice(&reply.body(MAX_JSON_BYTES).await?);
            Ok((page.map_err(|_| Failure::Transient("the reply was not the JSON asked for".into()))?, next))
        })
        .await
    }

    pub async fn follow(&self, url: &Url, ask: &Ask) -> Result<Reply<'_>, Failure> {
        self.follow_until(url, ask, |_, _| false).await
    }

    /// Follows redirects to a success, or to one that is `far_enough` given where it leads.
    pub async fn follow_until(
        &self,
        url: &Url,
        ask: &Ask,
        far_enough: impl Fn(&Reply, &Url) -> bool,
    ) -> Result<Reply<'_>, Failure> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.send(url, ask).await?;
            url = reply.target()?;
            if reply.status().is_success() || far_enough(&reply, &url) {
                return Ok(reply);
            }
        }
        Err(Failure::Rejected("too many redirects".into()))
    }

    async fn send(&self, url: Url, ask: &Ask) -> Result<Reply<'_>, Failure> {
        let bucket = self.bucket(&url);
        let authorization = self.access.authorization_for(&url);
        let sender = if bucket.is_some() { Sender::Hub { saw_token: authorization.is_some() } } else { Sender::Cdn };
        // Sizes and offsets are those of the file itself, not of a compressed form.
        let plain = |method, url| self.http.request(method, url).header(ACCEPT_ENCODING, "identity");
        let mut request = match ask {
            Ask::Headers => plain(Method::HEAD, url),
            Ask::Whole => self.http.get(url),
            Ask::Part(range) => {
                plain(Method::GET, url).header(RANGE, format!("bytes={}-{}", range.start, range.end - 1))
            }
        };
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let ticket = futures::future::OptionFuture::from(bucket.map(Bucket::ticket)).await;
        let slot = self.slots.acquire().await.ok();
        let response = request.send().await.map_err(Failure::of_network)?;
        if let Some(ticket) = ticket {
            ticket.observe(response.headers());
        }
        match response.status() {
            status if status.is_success() || status.is_redirection() => {
                Ok(Reply { response, client: self, _slot: slot })
            }
            status => Err(Failure::of_status(status, response.headers(), sender)),
        }
    }

    /// The quota that a request counts against. The CDN has none.
    fn bucket(&self, url: &Url) -> Option<&Bucket> {
        let is_api = url.path().starts_with(self.access.url(&["api/models"]).path());
        self.access.is_hub(url).then_some(if is_api { &self.api } else { &self.resolvers })
    }
}

impl Reply<'_> {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        text(self.response.headers(), name)
    }

    /// Where the content is: the redirect's goal, or the address asked.
    pub fn target(&self) -> Result<Url, Failure> {
        if self.status().is_success() {
            return Ok(self.response.url().clone());
        }
        let target = self.header("location").and_then(|location| self.response.url().join(location).ok());
        target.ok_or_else(|| Failure::Transient("a redirect led nowhere".into()))
    }

    /// Breaks off past `limit` bytes.
    pub async fn body(mut self, limit: u64) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.response.chunk().await.map_err(Failure::of_network)? {
            self.client.downloaded.update(|bytes| bytes + chunk.len() as u64);
            if self.client.downloaded.get() > self.client.max_bytes {
                return Err(Stop::ByteCap.into());
            }
            if (body.len() + chunk.len()) as u64 > limit {
                return Err(Failure::Transient(format!("the reply was longer than {limit} bytes")));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

/// Takes the query alone from `Link: <...>; rel="next"`, as a mirror passes on links that name another host.
fn next_page(url: &Url, links: &str) -> Option<Url> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.contains(r#"rel="next""#))?;
    let mut next = url.clone();
    next.set_query(url.join(target).ok()?.query());
    Some(next)
}
