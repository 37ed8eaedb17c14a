//! Sends many rows in one statement, since a trip to the database costs more than a row does.

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, AssertSqlSafe};

use crate::statement::Statement;

/// Stands after `VALUES` in a statement whose arguments make up one row. Such a statement may be
/// sent as one with others of the same text.
const ROWS: &str = "{rows}";
const MOST_ROWS: usize = 64;
const MOST_BYTES: usize = 1 << 20;

/// Queries that carry out each list of statements in its order. The lists have none between them.
pub(crate) fn merge<'a>(
    lists: impl IntoIterator<Item = &'a [Statement]>,
) -> Vec<Query<'a, Any, AnyArguments>> {
    let groups = group(lists);
    groups.iter().flat_map(|group| portions(group)).map(query).collect()
}

fn group<'a>(lists: impl IntoIterator<Item = &'a [Statement]>) -> Vec<Vec<&'a Statement>> {
    let mut groups: Vec<Vec<&Statement>> = Vec::new();
    for list in lists {
        let mut at = 0;
        for statement in list {
            let takes_it = |group: &Vec<&Statement>| {
                group[0].sql == statement.sql && statement.sql.contains(ROWS)
            };
            at += groups[at..].iter().position(takes_it).unwrap_or(groups.len() - at);
            match groups.get_mut(at) {
                Some(group) => group.push(statement),
                None => groups.push(vec![statement]),
            }
        }
    }
    groups
}

/// Each has a power of two of rows, so that a connection has few statements to prepare.
fn portions<'g, 'a>(mut rest: &'g [&'a Statement]) -> impl Iterator<Item = &'g [&'a Statement]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |statement: &&&Statement| {
            bytes += statement.size();
            bytes <= MOST_BYTES
        };
        let rows = rest.iter().take(MOST_ROWS).take_while(fits).count().max(1);
        rest.split_off(..1 << rows.ilog2())
    })
}

fn query<'a>(portion: &[&'a Statement]) -> Query<'a, Any, AnyArguments> {
    let Some((before, after)) = portion[0].sql.split_once(ROWS) else {
        return portion[0].query();
    };
    let width = portion[0].width();
    let row = |row: usize| {
        let places: Vec<_> = (1..=width).map(|at| format!("${}", row * width + at)).collect();
        format!("({})", places.join(", "))
    };
    let rows: Vec<_> = (0..portion.len()).map(row).collect();
    // Only placeholders are added to the text.
    let query = sqlx::query(AssertSqlSafe(format!("{before}{}{after}", rows.join(", "))));
    portion.iter().fold(query, |query, statement| statement.bind_to(query))
}

#[cfg(test)]
mod tests {
    use sqlx::Execute;

    use super::*;
    use crate::statement::sql;

    /// Each list is the statements' texts. All have one argument of `bytes`.
    fn check(lists: &[&[&'static str]], bytes: usize, expected: &[&str]) {
        let statement = |text: &&'static str| sql(text).bytes(&vec![0; bytes]);
        let lists: Vec<Vec<_>> =
            lists.iter().map(|list| list.iter().map(statement).collect()).collect();
        let queries = merge(lists.iter().map(Vec::as_slice));
        let sent: Vec<_> =
            queries.into_iter().map(|query| query.sql().as_str().to_owned()).collect();
        assert_eq!(sent, expected);
    }

    #[test]
    fn rows_merge_within_and_between_lists() {
        let list = ["a {rows}", "b {rows}"];
        check(&[&list, &list], 1, &["a ($1), ($2)", "b ($1), ($2)"]);
        check(&[&["a {rows}"; 3]], 1, &["a ($1), ($2)", "a ($1)"]);
    }

    #[test]
    fn a_list_keeps_its_order() {
        let list = ["cut $1", "a {rows}"];
        check(&[&list, &list], 1, &["cut $1", "a ($1)", "cut $1", "a ($1)"]);
        check(&[&["b {rows}"], &["a {rows}", "b {rows}"]], 1, &["b ($1)", "a ($1)", "b ($1)"]);
    }

    #[test]
    fn large_rows_go_alone() {
        check(&[&["a {rows}"; 2]], MOST_BYTES + 1, &["a ($1)", "a ($1)"]);
    }
}
