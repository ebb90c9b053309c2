//! From a command line of Sqoop 1.4.7's to a config that writes the same cells.

mod cluster;
mod columns;
mod flags;
mod import;
mod password;
mod properties;
mod route;
mod settings;
mod words;

pub use flags::{Flags, usage};
pub use import::{Import, Rows};
pub use route::{Purpose, Route};
pub use settings::Settings;

use crate::halt::{Halt, Result};

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Halt::Usage(message.into()))
}
