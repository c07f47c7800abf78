//! Which model a repo derives from. A link needs the uploader's tag and an equal layout; a name is never enough.

use std::sync::Arc;

use crate::evidence::Listing;
use crate::shape::ShapeRecord;

/// Longer than any real chain of re-uploads, and it ends a loop of them.
const MOST_LINKS: usize = 8;

/// What is known of a repo's descent.
#[derive(Debug, Clone)]
pub struct Descent {
    repo: String,
    record: Arc<ShapeRecord>,
    claimed_base: Option<String>,
    is_quantized: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Links {
    pub base: Option<String>,
    /// The repo itself or, for a quantized re-upload, the model that its links lead to.
    pub original: String,
}

impl Descent {
    pub fn new(listing: &Listing, record: &Arc<ShapeRecord>) -> Self {
        Self {
            repo: listing.repo.clone(),
            record: record.clone(),
            claimed_base: listing.base_model.clone(),
            is_quantized: listing.claims_to_be_quantized(),
        }
    }

    /// `find` looks another repo up by its id.
    pub fn links<E>(&self, mut find: impl FnMut(&str) -> Result<Option<Arc<Self>>, E>) -> Result<Links, E> {
        let Some(base) = self.base(&mut find)? else { return Ok(Links { base: None, original: self.repo.clone() }) };
        let mut links = Links { base: Some(base.repo.clone()), original: self.repo.clone() };
        if !self.is_quantized {
            return Ok(links);
        }
        let mut ancestor = base;
        for _ in 1..MOST_LINKS {
            match ancestor.base(&mut find)?.filter(|_| ancestor.is_quantized) {
                Some(next) => ancestor = next,
                None => {
                    links.original = ancestor.repo.clone();
                    break;
                }
            }
        }
        Ok(links)
    }

    /// The claimed base, if its layout bears the claim out.
    fn base<E>(&self, find: &mut impl FnMut(&str) -> Result<Option<Arc<Self>>, E>) -> Result<Option<Arc<Self>>, E> {
        let (Some(claimed), Some(shape)) = (&self.claimed_base, &self.record.shape) else { return Ok(None) };
        let has_same_layout = |base: &Self| base.record.shape.as_ref().is_some_and(|other| shape.same_layout(other));
        Ok(find(claimed)?.filter(|base| base.repo != self.repo && has_same_layout(base)))
    }
}
