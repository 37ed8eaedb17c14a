//! `init`: looks at a folder, and writes a working evolve.toml.

use evolve_domain::Problem;

#[derive(clap::Args)]
pub struct Args {}

pub async fn init(_args: Args) -> Result<(), Problem> {
    unimplemented!()
}
