//! The dashboard's pages and report.html, from the same templates. Every value is escaped.

mod filters;

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use crate::Report;

pub const STYLE: &str = include_str!("../../assets/style.css");
pub const SCRIPT: &str = include_str!("../../assets/dashboard.js");
pub const ICON: &str = include_str!("../../assets/icon.svg");

const LARGEST_REPORT: usize = 4_500_000;
/// How many items of each list a report shows: the first of these that makes it small enough.
const ITEMS_A_LIST: [usize; 5] = [1_000, 40, 10, 3, 1];

macro_rules! templates {
    ($($name:literal)*) => {
        [$(($name, include_str!(concat!("../../templates/", $name)))),*]
    };
}

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build();
    jinja.set_syntax(syntax.expect("the default delimiters are valid"));
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    filters::install(&mut jinja);
    let all = templates!(
        "parts/text.html" "parts/run.html" "parts/patch.html" "parts/case.html"
        "report.html" "site.html" "run.html" "runs.html" "workers.html" "sign_in.html"
        "problem.html" "overview.html" "lineage.html" "patch.html" "grid.html" "changes.html"
        "clusters.html" "rollout.html" "review.html"
    );
    for (name, source) in all {
        jinja.add_template(name, source).expect("our templates parse");
    }
    jinja
});

/// A page of the dashboard, by its template's name.
pub fn page(name: &str, views: &impl Serialize) -> String {
    render(name, context! { online => true, ..Value::from(Serde(views)) })
}

/// One file that needs no network and runs no script.
pub fn report(report: &Report) -> String {
    let run = Value::from(Serde(&report.overview.summary));
    let whole =
        context! { online => false, style => STYLE, run, report => Value::from(Serde(report)) };
    let mut page = String::new();
    for most in ITEMS_A_LIST {
        page = render("report.html", context! { most, ..whole.clone() });
        if page.len() <= LARGEST_REPORT {
            break;
        }
    }
    page
}

fn render(name: &str, context: Value) -> String {
    let page = TEMPLATES.get_template(name).and_then(|template| template.render(context));
    page.unwrap_or_else(|error| panic!("our templates render: {error:#}"))
}
