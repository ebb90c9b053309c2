use clap::Parser;
use orcaferry::commands::{Cli, exit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Runtime::new().expect("the system refused to start threads");
    let status = runtime.block_on(cli.run());
    // A database call cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    exit(status)
}
