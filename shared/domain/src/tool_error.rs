//! How a tool call's failure is worded for the model, and read back from a trajectory.

use std::sync::LazyLock;

use regex::Regex;

pub const SEARCH_TOOLS: &str = "search_tools";
const MARK: &str = "Error: ";

static ANY_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*(\{\s*"|<tool_use_)?(?i:error)("\s*:\s*["{]|[:>])"#).unwrap()
});

/// The built-in agent's result for a call that failed. What a script throws has the mark already.
pub fn result(cause: &str) -> String {
    format!("{MARK}{}", cause.trim_start_matches(MARK))
}

/// The reverse of [`result`].
pub fn cause(result: &str) -> Option<&str> {
    result.strip_prefix(MARK)
}

/// Whether it begins as a refusal of the built-in agent, of coding agents or of most tools does.
pub fn is_refusal(result: &str) -> bool {
    ANY_MARK.is_match(result)
}

/// Why the built-in agent did not carry out a call.
pub enum BadCall<'a> {
    /// With what the parser said of the arguments.
    NotAnObject(&'a str),
    /// With the tools that there are.
    NoSuchTool(Vec<&'a str>),
    NotYetFound,
    /// With the argument's name.
    Lacks(&'a str),
}

impl<'a> BadCall<'a> {
    pub fn describe(&self, tool: &str) -> String {
        match self {
            Self::NotAnObject(why) => format!("the arguments must be one JSON object: {why}"),
            Self::NoSuchTool(tools) => {
                format!("there is no tool {tool:?}. The tools are: [{}]", tools.join(", "))
            }
            Self::NotYetFound => format!("{tool} must first be found with {SEARCH_TOOLS}"),
            Self::Lacks(key) => format!("{tool} needs the argument `{key}`"),
        }
    }

    /// From the result of a call of `tool`. It goes by [`Self::describe`], so the two cannot drift.
    pub fn read(tool: &str, result: &'a str) -> Option<Self> {
        const GAP: &str = "\0";
        let cause = cause(result)?;
        let filling = |blank: BadCall<'_>| {
            let form = blank.describe(tool);
            let (before, after) = form.rsplit_once(GAP)?;
            cause.strip_prefix(before)?.strip_suffix(after)
        };
        let listed = |tools: &'a str| Self::NoSuchTool(tools.split_terminator(", ").collect());
        filling(BadCall::NotAnObject(GAP))
            .map(Self::NotAnObject)
            .or_else(|| filling(BadCall::NoSuchTool(vec![GAP])).map(listed))
            .or_else(|| filling(BadCall::Lacks(GAP)).map(Self::Lacks))
            .or_else(|| (cause == Self::NotYetFound.describe(tool)).then_some(Self::NotYetFound))
    }
}
