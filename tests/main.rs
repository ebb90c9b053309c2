//! Every integration test, in one binary. `tests/run` starts the servers that some of them need.

mod bulk;
mod commands;
mod cutover;
mod endurance;
mod hazards;
mod kafka;
mod operations;
mod plan;
mod reach;
mod real;
mod release;
mod servers;
mod simulation;
mod sqoop;
mod suites;
mod support;
