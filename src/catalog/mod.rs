//! The catalog folder: the crawl's store and the tables that people edit.

pub mod store;
