//! `import`: logged conversations as tasks to review.

use evolve_domain::Problem;

#[derive(clap::Args)]
pub struct Args {}

pub fn import(_args: &Args) -> Result<(), Problem> {
    unimplemented!()
}
