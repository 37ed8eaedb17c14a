//! `checks`: has a check written for each cluster of train failures, and keeps those that the
//! user's anchors bear out. The agent's score has no say in that.

mod selection;
mod trial;

use evolve_domain::Problem;
use evolve_domain::checks::{Anchors, Case, ChosenChecks, WrittenCheck};
use evolve_domain::diagnosis::{Cluster, Failure};
use evolve_domain::goal::{Measurement, Sample};
use evolve_domain::id::{HarnessId, RolloutKey};
use evolve_domain::message::{Checked, ClusterFailures, Diagnose, Interruption, RunChecks};
use evolve_domain::rollout::{Purpose, Rollout};
use evolve_domain::run::Submission;
use evolve_domain::settings::OPTIMIZER;
use evolve_domain::task::Split;
use futures::future::join_all;

use self::trial::Trial;
use crate::search::futility;
use crate::session::Session;

/// The heaviest get a check.
const MOST_CLUSTERS: usize = 12;

/// A train rollout that gave an answer.
struct Output {
    rollout: RolloutKey,
    case: Case,
}

/// Refuses, before anything is spent, a run that could choose no checks.
pub fn admit(submission: &Submission, sample: &Sample, anchors: HarnessId) -> Result<(), Problem> {
    if submission.settings.model(OPTIMIZER).is_none() {
        return Err(Problem::new(
            "checks are written by the optimizer model, and there is none",
            "add [models.optimizer] to evolve.toml",
        ));
    }
    if sample.split != Split::Train {
        return Err(Problem::new("checks are written from train tasks only", "ask for that split"));
    }
    Anchors::from_attachment(submission.attachments.iter().find(|it| it.id() == anchors)).map(drop)
}

pub async fn write(
    session: &Session,
    sample: Sample,
    anchors: HarnessId,
) -> Result<Measurement, Interruption> {
    let attachment = session.store.harness(anchors).await?;
    let anchors = Anchors::from_attachment(Some(&*attachment))?;
    let (choosing, held_out) = selection::hold_out(&anchors, session.settings.search.seed);
    // A host that cannot confine a check is found before anything is paid for.
    let _ = run(session, &[], Vec::new()).await?;

    let (passes, failures) = train_outputs(session, sample).await?;
    let clusters = cluster(session, &failures).await?;
    session.begin_stage("writing checks");
    let trial = Trial { session, passes: &passes, failures: &failures, anchors: &choosing };
    let mut admitted = Vec::new();
    let tried = join_all(clusters.iter().map(|cluster| trial.admit(cluster))).await;
    for (cluster, tried) in clusters.iter().zip(tried.into_iter().collect::<Result<Vec<_>, _>>()?) {
        session.log(match &tried {
            Ok(it) => format!("Admitted {}, for: {}", it.check.name, cluster.cause),
            Err(why) => format!("No check is admitted for: {} ({why})", cluster.cause),
        });
        admitted.extend(tried.ok());
    }

    session.begin_stage("choosing checks");
    let chosen = selection::choose(&admitted);
    let on_held_out_anchors = match held_out.is_empty() {
        true => None,
        false => Some(selection::agreement(session, &chosen, &held_out).await?),
    };
    Ok(Measurement::Checks(ChosenChecks {
        clusters: clusters.len(),
        admitted: admitted.len(),
        on_choosing_anchors: selection::agreement(session, &chosen, &choosing).await?,
        on_held_out_anchors,
        chosen,
    }))
}

/// Those that pass, and those that fail. They are a search's own rollouts, so stored ones are free.
async fn train_outputs(
    session: &Session,
    sample: Sample,
) -> Result<(Vec<Output>, Vec<Output>), Interruption> {
    let plan = super::plan(session, sample, session.original(), 1).await?;
    session.begin_stage("running the train tasks");
    let rollouts: Vec<_> = plan
        .tasks
        .iter()
        .map(|&task| Rollout::new(plan.finalist, task, Purpose::Search, 0))
        .collect();
    let outcomes = session.rollouts(&rollouts, 0).await?;
    if futility::are_mute(&outcomes) {
        return Err(session.void_mute(&outcomes).await?.into());
    }
    let (mut passes, mut failures) = (Vec::new(), Vec::new());
    for (task, outcome) in plan.tasks.iter().zip(&outcomes) {
        if outcome.ending.gave_an_answer() {
            let output = session.store.trajectory(outcome.rollout).await?.trajectory.output;
            let case = Case { input: session.tasks[task].input.text(), output };
            let has_passed = session.settings.scorer.passes(outcome.score);
            let outputs = if has_passed { &mut passes } else { &mut failures };
            outputs.push(Output { rollout: outcome.rollout, case });
        }
    }
    Ok((passes, failures))
}

async fn cluster(session: &Session, failures: &[Output]) -> Result<Vec<Cluster>, Interruption> {
    session.begin_stage("diagnosing");
    let job = |it: &Output| Diagnose {
        failure: Failure { rollout: it.rollout, reference: None },
        peers: Vec::new(),
    };
    let jobs: Vec<_> = failures.iter().map(job).collect();
    let diagnoses = join_all(jobs.iter().map(|job| session.ask(job))).await;
    let diagnoses = diagnoses.into_iter().collect::<Result<_, _>>()?;
    let mut clusters = session.ask(&ClusterFailures { diagnoses }).await?;
    clusters.truncate(MOST_CLUSTERS);
    Ok(clusters)
}

async fn run(
    session: &Session,
    checks: &[WrittenCheck],
    cases: Vec<Case>,
) -> Result<Checked, Interruption> {
    session.ask(&RunChecks { checks: checks.to_vec(), cases }).await
}
