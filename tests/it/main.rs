//! The one integration-test binary, since each one links polars.

mod crawl;
mod hub;
mod pipeline;
