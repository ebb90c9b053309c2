//! orcaferry moves live Oracle tables into HBase and keeps them equal. `docs/architecture.md` tells how.
//!
//! This library exists for the binary and its tests, and is no stable interface.

pub mod commands;
pub mod config;
pub mod halt;
pub mod health;
pub mod job;
pub mod mapping;
pub mod metrics;
pub mod monitor;
pub mod pipeline;
pub mod plan;
pub mod retry;
pub mod sqoop;
pub mod state;
pub mod valve;
pub mod words;
