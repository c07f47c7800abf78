//! The core's decisions. The command line, the matrix and the site only call them, so they cannot disagree.
//!
//! - A [`Question`] is about one variant in one engine on one machine. Its [`Answer`] has the memory, the verdict and
//!   the speed, and its [`advice`](Question::advice) says what would fit if it does not.
//! - A [`Request`] is what a person asks, and may leave the variant, the engine and the context open. With a
//!   [`Subject`], which is the model that was asked about, it gives a [`Report`]. Requests, subjects and reports all
//!   serialize.
//! - [`names`] works out which repo a pasted or typed name means.
//! - A [`Resident`] is a second model that a subject keeps on the same card.
//! - [`best`] is the one policy by which a variant and an engine are chosen.
//! - A [`PlanRequest`] asks the reverse: which devices serve a model, and with how many cards.
//! - A [`Ranking`] lists what runs on a machine, and [`lineage`] says which repos are re-uploads of one model.
//! - A [`FootprintId`] says which variants cost the same, and [`drop_unrunnable_variants`] which are worth listing.

mod advice;
mod answer;
mod beside;
pub mod best;
mod footprint;
mod glance;
mod ladder;
mod layer_split;
pub mod lineage;
pub mod names;
mod plan;
mod question;
mod ranking;
mod request;
mod subject;
mod summary;
#[cfg(test)]
mod tests;
mod unrunnable;

pub use advice::{Advice, Change};
pub use answer::{Answer, Card};
pub use beside::{Resident, ResidentReport};
pub use footprint::{FootprintHasher, FootprintId};
pub use glance::Glance;
pub use ladder::{FIRST_RUNG, context_ladder};
pub use plan::{PlanLine, PlanRequest};
pub use question::{CARD_COUNTS, Question, USUAL_CONTEXT, usual_context};
pub use ranking::{ListOptions, ListOrder, Ranking, Runnable};
pub use request::{AdviceReport, Report, Request, RequestError};
pub use subject::{LISTED_QUANTIZATIONS, MOST_QUANTIZATIONS, Subject, Upload, checkpoint_format, worth_reading};
pub use unrunnable::drop_unrunnable_variants;
