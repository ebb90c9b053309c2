//! From a source row to its cells, and from a stored cell back to the route that owns it. Nothing here does I/O.

mod cells;
mod condition;
mod encoding;
mod filter;
mod footprint;
mod format;
mod key;
mod order;
mod part;
mod pattern;
pub mod phone;
mod place;
pub mod proof;
mod reach;
mod reason;
mod route;
mod shape;
mod splits;
mod template;
mod tree;

pub use cells::Owned;
pub use condition::Condition;
pub use encoding::Encoding;
pub use footprint::Footprint;
pub use key::Key;
pub use pattern::Pattern;
pub use place::{Parent, Place};
pub use reach::{Period, Reach};
pub use reason::{Cause, Reason};
pub use route::{CellTime, Link, Route, pick};
pub use shape::Shapes;
pub use splits::splits;
pub use template::Template;
pub use tree::{Following, Layout, Subscription, Tree};
