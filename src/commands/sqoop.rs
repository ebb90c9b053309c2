use super::Verdict;
use crate::halt::Result;
use std::path::Path;
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
#[group(id = "sqoop")]
pub struct Flags {}

pub async fn run(_: &Flags, _config: Option<&Path>, _routes: &[String], _stop: CancellationToken) -> Result<Verdict> {
    todo!()
}
