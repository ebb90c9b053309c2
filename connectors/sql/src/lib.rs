//! A [`Source`](orcaferry_api::Source), a [`Capture`](orcaferry_api::Capture) and a [`Feed`](orcaferry_api::Feed) for
//! any SQL database. A connector supplies only a [`Database`]: its sessions, its dictionary and its dialect.

mod capture;
pub mod catalog;
mod database;
mod existing;
mod feed;
mod pool;
mod select;
mod source;

pub use capture::{CaptureNames, logged_names};
pub use database::{Database, Dialect, Failure, Session, Statement, Typed};
pub use existing::{Existing, Images, Preset};
pub use feed::note_row;
pub use select::{column_name, enclosed, qualified, quoted};
pub use source::SqlSource;
