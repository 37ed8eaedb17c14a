//! What the user asked and the agent answered in one trace.

use std::collections::{BTreeMap, HashMap, HashSet};

use evolve_domain::task::{Message, Speaker};

use crate::log::{Kind, Place, Remark, Step, Steps, Subject, WHOLE_TRACE};
use crate::payload;
use crate::report::{PassedOver, Reason};

/// Also ends a cycle of parents.
const DEEPEST_STEP: usize = 200;

pub struct Turn {
    pub place: Place,
    pub trace: String,
    pub start: String,
    pub session: Option<String>,
    pub group: String,
    /// Ends with the user's message.
    pub messages: Vec<Message>,
    pub reply: String,
    /// The steps and responses whose ratings are ratings of this reply.
    pub subjects: Vec<Subject>,
    /// The steps whose ratings are about something else.
    pub asides: Vec<Subject>,
    /// Each with whether it is about the whole conversation.
    pub ratings: Vec<(Remark, bool)>,
}

/// A step that was asked something and answered it.
struct Exchange<'a> {
    id: &'a str,
    step: &'a Step,
    messages: Vec<Message>,
    reply: String,
}

/// The outermost steps tell best what the user saw. Failing those, the calls to the model do.
pub fn of(trace: &str, steps: &Steps, passed_over: &mut PassedOver) -> Vec<Turn> {
    let is_aside = |id: &str| lineage(steps, id).any(|(_, step)| step.kind == Kind::Aside);
    let (mut outer, mut calls, mut failure) = (BTreeMap::new(), Vec::new(), Reason::NoContent);
    for (id, step) in steps.iter().filter(|(id, _)| !is_aside(id)) {
        if step.kind == Kind::Other && step.parent.is_some() {
            continue;
        }
        let read = payload::question(&step.input).and_then(|messages| {
            Ok(Exchange { id, step, messages, reply: payload::reply(&step.output)? })
        });
        match read {
            Ok(call) if step.kind == Kind::ModelCall => calls.push(call),
            Ok(exchange) => _ = outer.insert(id.as_str(), exchange),
            Err(reason) => failure = failure.max(reason),
        }
    }
    calls.sort_by_key(|call| &call.step.start);
    let owners: HashMap<&str, &str> = steps
        .keys()
        .filter_map(|id| {
            let owner = lineage(steps, id).filter(|(id, _)| outer.contains_key(id)).last()?;
            Some((id.as_str(), owner.0))
        })
        .collect();
    outer.retain(|id, _| owners[id] == *id);
    for call in &calls {
        if let Some(exchange) = owners.get(call.id).and_then(|owner| outer.get_mut(owner)) {
            borrow_history(exchange, call);
        }
    }
    let exchanges =
        if outer.is_empty() { main_thread(calls) } else { outer.into_values().collect() };

    let session = steps.values().find_map(|step| step.session.as_ref());
    let positions: HashMap<_, _> =
        exchanges.iter().map(|exchange| exchange.id).zip(0_usize..).collect();
    let turn = |Exchange { step, messages, reply, .. }: Exchange| Turn {
        place: step.place.clone(),
        trace: trace.to_owned(),
        start: step.start.clone(),
        session: step.session.as_ref().or(session).cloned(),
        group: String::new(),
        messages,
        reply,
        subjects: Vec::new(),
        asides: Vec::new(),
        ratings: Vec::new(),
    };
    let mut turns: Vec<_> = exchanges.into_iter().map(turn).collect();
    for (id, step) in steps {
        let owner = positions.get(owners.get(id.as_str()).unwrap_or(&id.as_str()));
        let responses = step.response_id.clone().map(Subject::Response);
        let subjects = [Subject::Step(id.clone())].into_iter().chain(responses);
        let last = turns.len().checked_sub(1);
        match owner.copied().or(last) {
            Some(at) if is_aside(id) => turns[at].asides.extend(subjects),
            Some(at) if owner.is_some() || last == Some(0) => turns[at].subjects.extend(subjects),
            _ => {}
        }
    }
    if let Some(step) = steps.values().next().filter(|_| turns.is_empty()) {
        passed_over.add(failure, &step.place);
    }
    turns
}

/// A step and those around it, from the inside out.
fn lineage<'a>(steps: &'a Steps, id: &str) -> impl Iterator<Item = (&'a str, &'a Step)> + use<'a> {
    let outward = |&(id, step): &(&String, &Step)| {
        let parent = step.parent.as_ref().and_then(|parent| steps.get_key_value(parent));
        parent.or_else(|| steps.get_key_value(WHOLE_TRACE)).filter(|_| id != WHOLE_TRACE)
    };
    let all = std::iter::successors(steps.get_key_value(id), outward);
    all.take(DEEPEST_STEP).map(|(id, step)| (id.as_str(), step))
}

/// An application often logs only the newest message, while its model was sent the earlier ones.
fn borrow_history(exchange: &mut Exchange, call: &Exchange) {
    if let ([asked], [history @ .., sent]) = (&exchange.messages[..], &call.messages[..])
        && sent.text().contains(&asked.text())
    {
        exchange.messages.splice(..0, history.iter().cloned());
    }
}

/// The call with the longest conversation, after those that gave the replies in it. Other calls,
/// such as one that routes a request or makes up a title, are the agent's own business.
fn main_thread(mut calls: Vec<Exchange>) -> Vec<Exchange> {
    let longest = (0..calls.len()).max_by_key(|&at| calls[at].messages.len());
    let Some(last) = longest.map(|at| calls.remove(at)) else { return Vec::new() };
    let replies = last.messages.iter().filter(|message| message.speaker == Speaker::Assistant);
    let replies: HashSet<_> = replies.map(Message::text).collect();
    calls.retain(|call| last.messages.starts_with(&call.messages) && replies.contains(&call.reply));
    calls.push(last);
    calls
}
