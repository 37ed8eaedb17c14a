//! Our own roles on Responses and on Anthropic Messages.

use crate::support::project::Project;
use crate::support::provider::Provider;
use crate::support::world;

/// A job whose evolve.toml ends with `tables`.
pub fn project(tables: &str) -> Project {
    let project = world::bare_project(&world::agent());
    let config = project.read("evolve.toml");
    project.write("evolve.toml", format!("{}{tables}\n", config.split_once("[models").unwrap().0));
    project
}

#[test]
fn an_overload_is_retried_and_cached_tokens_are_priced_in_both_apis() {
    for source in ["provider = 'anthropic'", "api = 'responses'"] {
        let provider = Provider::start("", "code103700x");
        let project = project(&format!(
            "[models.agent]\n{source}\nbase_url = '{}/v1'\nname = 'mock'\nusd_per_million_input = 100\n\
             usd_per_million_cached_input = 10\nusd_per_million_output = 1000",
            provider.origin
        ));
        let usd = project.run("eval --json").json()["spent"]["usd"].as_f64().unwrap();
        assert_eq!(provider.bodies().len(), world::VALIDATION.len() + 1);
        assert!((usd - 16.0 * (0.004 + 0.0006 + 0.01)).abs() < 1e-9, "{source}: {usd}");
    }
}
