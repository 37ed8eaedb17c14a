//! Search policies. One knows nothing of NATS, SQL or HTTP, and waits on nothing but its [`Run`].

mod paper;
mod thrift;
mod triage;

use evolve_domain::Problem;
use evolve_domain::run::Stop;
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::search::Run;

/// Both `Ok` and `Err` say why the search stopped; `Err` lets a stage stop it through `?`.
pub type Policy = for<'a> fn(&'a Run) -> BoxFuture<'a, Result<Stop, Stop>>;

/// The policies that `[search] policy` can name.
pub struct Policies(pub Vec<(&'static str, Policy)>);

impl Default for Policies {
    fn default() -> Self {
        Self(vec![
            ("triage", |run| match run.settings().aim.is_score() {
                true => triage::search(run).boxed(),
                false => thrift::search(run).boxed(),
            }),
            ("paper", |run| paper::search(run).boxed()),
        ])
    }
}

impl Policies {
    pub fn find(&self, name: &str) -> Result<Policy, Problem> {
        self.0.iter().find(|(known, _)| *known == name).map(|(_, policy)| *policy).ok_or_else(
            || {
                let known: Vec<_> = self.0.iter().map(|(known, _)| *known).collect();
                Problem::new(
                    format!("[search]: there is no policy `{name}`"),
                    format!("use `{}`", known.join("` or `")),
                )
            },
        )
    }
}
