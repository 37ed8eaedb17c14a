//! Whether a search's stages go together, and have what they need.

use super::{Loop, METHODS, Method, Need, Stage};
use crate::Problem;
use crate::agent_files::HOOKS;
use crate::harness::{Harness, is_script};
use crate::problem::closest;
use crate::router;
use crate::settings::{AGENT, OPTIMIZER, Proposer, Settings};

impl Settings {
    pub(crate) fn check_method(&self) -> Result<(), Problem> {
        let search = &self.search;
        let Some(method) = Method::named(&search.policy) else {
            let hint = match closest(&search.policy, METHODS.iter().map(|method| method.name)) {
                _ if Stage::ALL.iter().any(|stage| stage.name() == search.policy) => {
                    format!("that is a stage: write `stages = [\"{}\"]`", search.policy)
                }
                Some(meant) => format!("did you mean `{meant}`?"),
                None => {
                    "use `triage`, `paper` or another that `harness-evolve methods` lists".into()
                }
            };
            return Err(Problem::new(format!("there is no policy `{}`", search.policy), hint));
        };
        self.check_score_is_the_aim(method)
    }

    /// Only a search asks this, so that a harness can be measured or served without an optimizer.
    pub fn check_stages(&self) -> Result<(), Problem> {
        let search = &self.search;
        if !search.models.is_empty() && !search.uses(Stage::Disagreement) {
            let hint = "set `policy = \"mad-rsi\"`, or remove `models`";
            return Err(Problem::new("only the stage `disagreement` reads `models`", hint));
        }
        if search.models.iter().any(|name| name == AGENT) {
            let hint = "list only the others: the agent's own model always runs";
            return Err(Problem::new("`models` names `agent`", hint));
        }
        let stages = search.all_stages();
        for (at, &stage) in stages.iter().enumerate() {
            let facts = stage.facts();
            for &other in &stages[..at] {
                if let Some(seat) = other.facts().seats.iter().find(|it| facts.seats.contains(it)) {
                    let (other, seat) = (self.name_stage(other), seat.describe());
                    return Err(Problem::new(
                        format!("{other} cannot combine with `{stage}`: each decides {seat}"),
                        "keep one of them; to vary a preset, list its other stages under `policy = \"paper\"`",
                    ));
                }
            }
            if let Some(&need) = facts.needs.iter().find(|&&need| !self.meets(need)) {
                return Err(self.lacks(stage, need.describe(), remedy(need)));
            }
        }
        Ok(())
    }

    fn check_score_is_the_aim(&self, method: &Method) -> Result<(), Problem> {
        let (what, key) = match self.search.stages.first() {
            _ if self.search.aim.is_score() => return Ok(()),
            _ if method.runs == Loop::Batches => (format!("`{}` policy", method.name), "policy"),
            Some(stage) => (format!("stage `{stage}`"), "stages"),
            None => return Ok(()),
        };
        Err(Problem::new(
            format!("the {what} can only raise the score"),
            format!("remove `{key}` to save cost or time, or remove `aim`"),
        ))
    }

    fn meets(&self, need: Need) -> bool {
        match need {
            Need::Batches => self.search.goes_by_batches(),
            Need::Optimizer => self.model(OPTIMIZER).is_some(),
            Need::Writer => self.proposer() != Proposer::Mechanisms,
            Need::SecondModel => !self.search.models.is_empty(),
            Need::Reruns => !self.agent_is_deterministic(),
            Need::BuiltInAgent => self.agent_is_built_in(),
            Need::TaskText => self.search.examples,
        }
    }

    fn lacks(&self, stage: Stage, what: &str, hint: &str) -> Problem {
        Problem::new(format!("{} needs {what}", self.name_stage(stage)), hint)
    }

    /// With the policy that brought it in, if the user did not name it.
    fn name_stage(&self, stage: Stage) -> String {
        match self.search.stages.contains(&stage) {
            true => format!("the stage `{stage}`"),
            false => format!("the stage `{stage}` of the `{}` policy", self.search.policy),
        }
    }
}

fn remedy(need: Need) -> &'static str {
    match need {
        Need::Batches => "set `policy = \"paper\"`, or leave the stage out",
        Need::Optimizer => "add [models.optimizer]",
        Need::Writer => {
            "add [models.optimizer] or a `command` under [proposer], and no other `kind`"
        }
        Need::SecondModel => {
            "name a table under [models] here, as in `models = [\"small\"]` for [models.small]"
        }
        Need::Reruns => "set `temperature` above 0 under [models.agent], or use another method",
        Need::BuiltInAgent => "use another method with a command or a runner",
        Need::TaskText => "remove `examples = false`, or use another method",
    }
}

/// Whether the stages may write the files that they are there to write.
pub fn check_harness(settings: &Settings, harness: &Harness) -> Result<(), Problem> {
    let scope = settings.scope.matcher()?;
    let editable = crate::steer::editable_files(settings, harness);
    if settings.search.uses(Stage::Pool) && harness.files().contains_key(router::ROUTES) {
        let hint = "delete .router/ to start from its best sibling, or use another method";
        return Err(settings
            .lacks(Stage::Pool, "a harness with no router yet", hint)
            .at("[search]"));
    }
    for stage in settings.search.all_stages() {
        let wanted = match stage {
            Stage::Credit if editable.len() < 2 => "two or more text files that may change",
            Stage::Skills if !scope.covers("skills/general/name/SKILL.md") => "to write in skills/",
            Stage::Pool if !scope.covers(router::ROUTES) => "to write in .router/",
            Stage::CodeGrowth
                if !(settings.agent_is_built_in() && scope.covers(HOOKS)
                    || editable.iter().any(|path| is_script(path.as_str()))) =>
            {
                "code that may change"
            }
            _ => continue,
        };
        let hint = "widen the harness, or its `include` and `exclude`, or use another method";
        return Err(settings.lacks(stage, wanted, hint).at("[search]"));
    }
    Ok(())
}
