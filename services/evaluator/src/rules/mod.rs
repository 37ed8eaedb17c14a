//! The scorers that are plain rules.

mod actions;
mod json;
mod number;

use std::borrow::Cow;

use evolve_domain::Problem;
use evolve_domain::score::Score;
use evolve_domain::settings::{ScorerKind, ScorerSettings};
use evolve_domain::task::Task;
use evolve_domain::text::{self, shorten};
use evolve_domain::trajectory::Trajectory;
use regex::{Regex, RegexBuilder};

/// Finds a task that no answer could pass, before anything is spent.
pub fn check_tasks<'a>(
    tasks: impl IntoIterator<Item = &'a Task>,
    scorer: &ScorerSettings,
) -> Result<(), Problem> {
    if scorer.kind == ScorerKind::Judge && scorer.rubric.is_none() {
        let is_bare = |task: &&Task| task.expected.is_none() && task.grading.criteria().is_none();
        return tasks.into_iter().find(is_bare).map_or(Ok(()), |task| {
Err(Problem::new(format!("{} gives the judge nothing to go by", task.place),
"give it an expected answer, a rubric or expectations, name their column under [tasks], or set `rubric` under [scorer]"))
});
    }
    if let Some(pattern) = &scorer.pattern {
        return compile(pattern, scorer)
            .map(drop)
            .map_err(|problem| problem.at("`pattern` under [scorer]"));
    }
    tasks
        .into_iter()
        .filter(|_| scorer.is_rule() && scorer.kind != ScorerKind::Runner)
        .try_for_each(|task| score(task, &crate::answering(task, ""), scorer).map(drop))
}

/// For a task that was not written for this scorer: whether its own answer could pass.
pub fn can_be_passed(task: &Task, scorer: &ScorerSettings) -> bool {
    match task.answer() {
        _ if !scorer.is_rule() => !scorer.reads_files() && check_tasks([task], scorer).is_ok(),
        Some(answer) => score(task, &crate::answering(task, &answer), scorer)
            .is_ok_and(|score| scorer.passes(score.value)),
        None => false,
    }
}

pub fn score(
    task: &Task,
    trajectory: &Trajectory,
    scorer: &ScorerSettings,
) -> Result<Score, Problem> {
    match (scorer.kind, &trajectory.score) {
        (ScorerKind::Runner, Some(score)) => Ok(score.clone()),
        (ScorerKind::Runner, None) => {
            Err(Problem::mixed_versions("a runner's trajectory has no score"))
        }
        // What it did is the answer, whether or not it then said anything.
        (ScorerKind::Actions, _) => {
            actions::score(task, trajectory, scorer).map_err(|problem| problem.at(&task.place))
        }
        _ if trajectory.ending.gave_an_answer() => apply(task, &trajectory.output, scorer),
        _ => Ok(Score::fail(trajectory.ending.describe())),
    }
}

fn apply(task: &Task, output: &str, scorer: &ScorerSettings) -> Result<Score, Problem> {
    let answer = task.answer();
    let expected = answer.as_deref().unwrap_or_default().trim();
    let cased = |text| {
        if scorer.ignore_case { Cow::from(str::to_lowercase(text)) } else { Cow::from(text) }
    };
    let score = match scorer.kind {
        ScorerKind::Exact => Ok(pass_if(
            cased(output.trim()) == cased(expected),
            "the answer is not exactly the expected one",
        )),
        ScorerKind::Contains => Ok(pass_if(
            cased(output).contains(&*cased(expected)),
            "the answer does not contain the expected text",
        )),
        ScorerKind::Number => number::score(expected, output, scorer.tolerance),
        ScorerKind::Choice => choice(expected, output, &scorer.choices),
        ScorerKind::Json => json::score(expected, output, scorer.ignore_case),
        ScorerKind::Regex => {
            let pattern = compile(scorer.pattern.as_deref().unwrap_or(expected), scorer);
            // With a `pattern` and an answer, the pattern picks out what is compared.
            let compares = scorer.pattern.is_some() && answer.is_some();
            pattern.map(|pattern| match text::last_match(&pattern, output.trim()) {
                None => Score::fail("the answer does not match the pattern"),
                Some(found) => pass_if(
                    !compares || cased(found.trim()) == cased(expected),
                    "what the pattern picks out is not the expected answer",
                ),
            })
        }
        ScorerKind::Actions
        | ScorerKind::Checks
        | ScorerKind::Judge
        | ScorerKind::Command
        | ScorerKind::Runner => {
            unreachable!("these are not rules on text")
        }
    };
    score.map_err(|problem| problem.at(&task.place))
}

fn choice(expected: &str, output: &str, choices: &[String]) -> Result<Score, Problem> {
    let folded = text::fold(expected);
    let is_expected = |choice: &str| choice == expected || text::fold(choice) == folded;
    // The plain comparison spares folding every choice for every task.
    if !choices.iter().any(|choice| choice == expected)
        && !choices.iter().any(|choice| is_expected(choice))
    {
        return Err(unusable(
            expected,
            "is not one of the `choices`",
            "add it to `choices` under [scorer]",
        ));
    }
    Ok(match text::labels_chosen(output, choices)[..] {
        [] => Score::fail("the answer names none of the labels"),
        [chosen] => pass_if(is_expected(chosen), "the answer names another label"),
        _ => Score::fail("the answer names several labels"),
    })
}

fn compile(pattern: &str, scorer: &ScorerSettings) -> Result<Regex, Problem> {
    RegexBuilder::new(pattern).case_insensitive(scorer.ignore_case).build().map_err(|error| {
        Problem::new(
            error.to_string(),
            "correct the pattern; look-around and back-references are not supported",
        )
    })
}

fn pass_if(passed: bool, otherwise: &str) -> Score {
    if passed { Score::pass() } else { Score::fail(otherwise) }
}

fn unusable(expected: &str, why: &str, remedy: &str) -> Problem {
    let hint = format!("{remedy}, or set another `kind` under [scorer]");
    Problem::new(format!("the expected answer {:?} {why}", shorten(expected, 80)), hint)
}

#[cfg(test)]
mod tests {
    use evolve_domain::settings::parse_toml;
    use evolve_domain::task::Input;

    use super::*;

    fn scored(scorer: &str, expected: &str, output: &str) -> Result<f64, Problem> {
        let task = Task::new(
            "t.csv line 2".into(),
            Input::from_text("q"),
            Some(expected.into()),
            Default::default(),
        );
        apply(&task, output, &parse_toml("scorer", scorer).unwrap()).map(|score| score.value.get())
    }

    #[track_caller]
    fn check(scorer: &str, cases: &[(&str, &str, f64)]) {
        for &(expected, output, score) in cases {
            assert_eq!(
                scored(scorer, expected, output).unwrap(),
                score,
                "{output:?} for {expected:?}"
            );
        }
    }

    #[test]
    fn exact_and_contains() {
        check("", &[("Paris", " Paris\n", 1.0), ("Paris", "paris", 0.0), ("Paris", "Paris.", 0.0)]);
        check("ignore_case = true", &[("Été", "éTÉ", 1.0)]);
        check("kind = 'contains'", &[("R12", "Answer: R12.", 1.0), ("R12", "r12", 0.0)]);
    }

    #[test]
    fn number() {
        check(
            "kind = 'number'",
            &[
                ("9 * 2 = 18\n#### 18", "She makes $18.00 a day.", 1.0),
                ("1234567", "about 1,234,567", 1.0),
                ("18", "18, or maybe 19", 0.0),
                ("-5", "a loss: −$5", 1.0),
                ("-5", "5", 0.0),
                ("15", "from 10-15", 1.0),
                ("0.5", "so .5", 1.0),
                ("0.75", "3/4", 1.0),
                ("4", "3/4", 0.0),
                ("1500", "1.5e3", 1.0),
                ("12", "It is 12 m2", 1.0),
                ("10000000001", "10000000002", 0.0),
                ("3", "three", 0.0),
            ],
        );
        check("kind = 'number'\ntolerance = 0.01", &[("3.14", "3.15", 1.0), ("3.14", "3.16", 0.0)]);
    }

    #[test]
    fn choice() {
        check(
            "kind = 'choice'\nchoices = ['top_up', 'top_up_failed', 'refund']",
            &[
                ("top_up_failed", "This is a Top-up failed case.", 1.0),
                ("top_up", "top_up_failed", 0.0),
                ("refund", "refund or top_up", 0.0),
                ("Refund", "Not a top_up.\nLabel: refund", 1.0),
            ],
        );
    }

    #[test]
    fn json() {
        check(
            "kind = 'json'",
            &[
                (
                    r#"{"a": 1, "b": {"c": true}}"#,
                    "See [1]: ```json\n{\"b\": {\"c\": true}, \"a\": 1.0, \"z\": 0}\n```",
                    1.0,
                ),
                (r#"{"a": 1, "b": "x"}"#, r#"{"a": 1}"#, 0.5),
                (r#"{"a": [1, 2]}"#, r#"{"a": [1, 2, 3]}"#, 0.0),
                (r#"{"a": null}"#, "{}", 0.0),
                (r#"{"id": 9007199254740993}"#, r#"{"id": 9007199254740992}"#, 0.0),
                ("[1, 2]", "[1, 2]", 1.0),
                (r#"{"a": 1}"#, "a is 1", 0.0),
            ],
        );
    }

    #[test]
    fn regex() {
        check("kind = 'regex'", &[(r"^\d+$", "42\n", 1.0), (r"^\d+$", "x", 0.0)]);
        check(
            "kind = 'regex'\npattern = 'Answer: (\\w+)'",
            &[("B", "Answer: A? No. Answer: B", 1.0), ("B", "B", 0.0)],
        );
    }

    #[test]
    fn an_answer_that_nothing_could_match_is_refused_with_its_place() {
        for (scorer, expected) in [
            ("kind = 'number'", "many"),
            ("kind = 'number'", "1,5"),
            ("kind = 'json'", "{a"),
            ("kind = 'regex'", "("),
            ("kind = 'choice'\nchoices = ['a']", "b"),
        ] {
            let problem = scored(scorer, expected, "").unwrap_err();
            assert!(problem.message.starts_with("t.csv line 2: "), "{problem}");
        }
    }
}
