//! The loops that search policies run. One knows nothing of NATS, SQL or HTTP, and waits on nothing but its [`Run`].

mod batches;
mod thrift;
mod triage;

use evolve_domain::run::Stop;
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::search::Run;

/// Both `Ok` and `Err` say why the search stopped; `Err` lets a stage stop it through `?`.
pub type Policy = for<'a> fn(&'a Run) -> BoxFuture<'a, Result<Stop, Stop>>;

/// Runs the loop that `[search]` asks for. Its stages are the [`Run`]'s affair.
pub fn of_the_settings(run: &Run) -> BoxFuture<'_, Result<Stop, Stop>> {
    if run.settings().goes_by_batches() {
        batches::search(run).boxed()
    } else if run.settings().aim.is_score() {
        triage::search(run).boxed()
    } else {
        thrift::search(run).boxed()
    }
}
