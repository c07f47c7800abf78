//! Which model a repo derives from. A link needs the uploader's tag and an equal layout; a name is never enough.

use std::sync::Arc;

use anyhow::Result;
use hashlink::LruCache;

use super::{Catalog, Entry};
use crate::shape::ShapeRecord;

/// Longer than any real chain of re-uploads, and it ends a loop of them.
const MOST_LINKS: usize = 8;
const REMEMBERED: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Links {
    pub base: Option<String>,
    /// The repo itself or, for a quantized re-upload, the model that its links lead to.
    pub original: String,
}

struct Node {
    repo: String,
    record: Arc<ShapeRecord>,
    claimed_base: Option<String>,
    is_quantized: bool,
}

pub struct Lineage<'a> {
    catalog: &'a Catalog,
    bases: LruCache<String, Option<Arc<Node>>>,
}

impl<'a> Lineage<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self { catalog, bases: LruCache::new(REMEMBERED) }
    }

    pub fn links(&mut self, entry: &Entry) -> Result<Links> {
        let mut node = Arc::new(Node::of(entry));
        let base = self.base_of(&node)?.map(|base| base.repo.clone());
        for _ in 0..MOST_LINKS {
            match self.base_of(&node)?.filter(|_| node.is_quantized) {
                Some(base) => node = base,
                None => return Ok(Links { base, original: node.repo.clone() }),
            }
        }
        Ok(Links { base, original: entry.listing.repo.clone() })
    }

    fn base_of(&mut self, node: &Node) -> Result<Option<Arc<Node>>> {
        let (Some(claimed), Some(shape)) = (&node.claimed_base, &node.record.shape) else { return Ok(None) };
        if !self.bases.contains_key(claimed) {
            let base = self.catalog.entry(claimed)?.map(|entry| Arc::new(Node::of(&entry)));
            self.bases.insert(claimed.clone(), base);
        }
        let is_twin = |base: &Arc<Node>| base.record.shape.as_ref().is_some_and(|other| shape.same_layout(other));
        Ok(self.bases.get(claimed).cloned().flatten().filter(|base| base.repo != node.repo && is_twin(base)))
    }
}

impl Node {
    fn of(entry: &Entry) -> Self {
        Self {
            repo: entry.listing.repo.clone(),
            record: entry.model.record.clone(),
            claimed_base: entry.listing.base_model.clone(),
            is_quantized: entry.listing.base_relation.as_deref() == Some("quantized"),
        }
    }
}
