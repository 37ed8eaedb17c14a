//! Ratings: finding their turns, and wording them for a judge.

use std::collections::{HashMap, HashSet};

use evolve_domain::text::{fenced, shorten};

use crate::log::{Rating, Remark, Subject};
use crate::report::{PassedOver, Reason};
use crate::turns::Turn;

const LONGEST_QUOTE: usize = 2_000;
const PREAMBLE: &str = "An earlier reply to this conversation got the feedback below. A good reply \
    keeps what the feedback approves of and avoids what it faults. It need not resemble the earlier reply.";

/// A rating of a whole trace or session goes to its last turn.
pub fn attach(turns: &mut [Turn], ratings: Vec<Rating>, passed_over: &mut PassedOver) {
    let mut owners = HashMap::new();
    for (at, turn) in turns.iter_mut().enumerate() {
        let wholes = turn.session.clone().map(Subject::Session).into_iter();
        let wholes = wholes.chain([Subject::Trace(turn.trace.clone())]);
        owners.extend(turn.subjects.drain(..).chain(wholes).map(|subject| (subject, Ok(at))));
        owners.extend(turn.asides.drain(..).map(|subject| (subject, Err(Reason::RatesAside))));
    }
    // Exports overlap, and the same score may be in a trace's row and in a file of scores.
    let mut seen = HashSet::new();
    for Rating { place, subjects, remark } in ratings {
        match subjects.iter().find_map(|subject| owners.get_key_value(subject)) {
            None => passed_over.add(Reason::RatesNothing, &place),
            Some((_, &Err(reason))) => passed_over.add(reason, &place),
            Some((subject, &Ok(at))) if seen.insert((at, remark.clone())) => {
                turns[at].ratings.push((remark, matches!(subject, Subject::Session(_))))
            }
            Some(_) => {}
        }
    }
}

pub fn correction(turn: &Turn) -> Option<&str> {
    turn.ratings.iter().rev().find_map(|(remark, _)| match remark {
        Remark::Correction(text) => Some(text.as_str()),
        _ => None,
    })
}

/// A judge sees no other field, so the rubric quotes the reply that the ratings are about.
pub fn rubric(turn: &Turn) -> Option<String> {
    let lines = turn.ratings.iter().filter_map(|(remark, is_of_session)| {
        let quote = |text: &str| format!("{:?}", shorten(text, LONGEST_QUOTE));
        let said = match remark {
            Remark::Score { name, value, comment: None } => format!("Rated {value} for {name}"),
            Remark::Score { name, value, comment: Some(comment) } => {
                format!("Rated {value} for {name}, with the comment {}", quote(comment))
            }
            Remark::Comment(comment) => format!("The comment {}", quote(comment)),
            Remark::Correction(_) => return None,
        };
        let scope = if *is_of_session { " (about the whole conversation)" } else { "" };
        Some(format!("- {said}{scope}\n"))
    });
    let feedback = Some(lines.collect::<String>()).filter(|lines| !lines.is_empty())?;
    Some(worded(&feedback, &turn.reply))
}

/// The rubric for `feedback`, which is a list with a line for each remark.
pub fn worded(feedback: &str, reply: &str) -> String {
    let reply = fenced(&shorten(reply, LONGEST_QUOTE));
    format!("{PREAMBLE}\n\n{feedback}\nThe earlier reply:\n{reply}")
}
