//! `${VARIABLE}` and `${VARIABLE:-default}` in .mcp.json.

use evolve_domain::Problem;
use evolve_sandbox::Secret;

/// A variable that is not `granted` counts as unset: a patch can edit the file, but not the grants.
pub fn expand(text: &str, granted: &[String]) -> Result<String, Problem> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value =
            granted.iter().find(|own| *own == name).and_then(|name| Secret::from_environment(name));
        let value = value.as_ref().map(Secret::expose).or(default).ok_or_else(|| {
            Problem::new(
                format!("it uses ${{{name}}}, which is not granted or not set"),
                format!("export {name}, and list it in `env` under [agent]"),
            )
        })?;
        expanded.extend([before, value]);
        rest = after;
    }
    Ok(expanded + rest)
}
