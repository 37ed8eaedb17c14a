//! One suite for both stores.

use evolve_domain::harness::{File, Harness};
use evolve_domain::id::{Digest, JobKey, RolloutKey, RunId, TaskId};
use evolve_domain::message::{Reserve, Scored, Ticket};
use evolve_domain::money::{Usage, Usd};
use evolve_domain::rollout::{Purpose, Rollout};
use evolve_domain::run::{Status, Submission};
use evolve_domain::score::Score;
use evolve_domain::settings::{Settings, parse_toml};
use evolve_domain::task::{Input, Split, Splits, Task};
use evolve_domain::trajectory::{Ending, Trajectory};
use evolve_store::{Error, RolloutState, Store, StoredTrajectory, TrainStore};

use crate::support::servers::Database;
use crate::support::world;

/// The scripted job, with `agent` as the `[models.agent]` table.
pub fn submission(agent: &str) -> Submission {
    let task = |ticket| {
        Task::new(
            format!("nul\0 {ticket}"),
            Input::from_text(world::question(ticket)),
            Some(world::answer(ticket).into()),
            Default::default(),
        )
    };
    let files = [
        ("AGENTS.md", world::INSTRUCTIONS.to_owned()),
        ("big/é.txt", "x\0".repeat(400_000)),
        ("empty", String::new()),
    ];
    let files =
        files.map(|(path, text)| (path.to_owned().try_into().unwrap(), File::from_text(text)));
    let settings: Settings =
        parse_toml("settings", &format!("{agent}\n[scorer]\n[proposer]\n[search]\n[budget]\n"))
            .unwrap();
    Submission {
        run: RunId::random(),
        settings,
        harness: Harness::new(files.into()).unwrap(),
        tasks: Splits { train: world::TRAIN, validation: world::VALIDATION, test: world::TEST }
            .map(|tickets| tickets.clone().map(task).collect()),
        attachments: Vec::new(),
        goal: evolve_domain::goal::Goal::Evolve,
        openings: Default::default(),
    }
}

async fn suite(store: Store) {
    store.migrate().await.unwrap();
    store.migrate().await.unwrap();
    store.prepare_to_spend().unwrap();
    let submission = submission("[models.agent]\nlocal = 'm'");
    let status = Status::of_new(&submission, 0);
    for _ in 0..2 {
        store.create_run(&submission, &status).await.unwrap();
    }
    assert!(
        matches!(&store.statuses_from(None, 9).await.unwrap()[..], [(_, only)] if *only == status)
    );
    assert_eq!(*store.settings(status.settings).await.unwrap(), submission.settings);
    assert!(*store.harness(status.original).await.unwrap() == submission.harness);
    assert_eq!(
        store.tasks(&status.run, Split::Test, usize::MAX).await.unwrap(),
        submission.tasks.test
    );

    leases_fence_out_the_last_owner(&store, &status).await;
    the_first_trajectory_stays_and_only_train_is_shown(&store, &submission).await;
    each_of_many_lookups_gets_its_own_row(&store, &submission).await;

    let input = submission.tasks.test[0].input.id();
    let raise = async |times| store.raise_openings(&[(input, times)].into()).await.unwrap();
    tokio::join!(raise(2), raise(1));
    raise(1).await;
    assert_eq!(store.openings().await.unwrap(), [(input, 2)].into());
}

async fn leases_fence_out_the_last_owner(store: &Store, status: &Status) {
    let run = &status.run;
    assert_eq!(store.orphans().await.unwrap(), std::slice::from_ref(run));
    let old = store.take_run(run, false).await.unwrap().unwrap();
    assert!(store.take_run(run, false).await.unwrap().is_none());
    let call = |nanos| Reserve {
        ticket: Ticket::random(),
        account: "agent".into(),
        worst: Usd::from_nanos(nanos),
    };
    let (settled, unknown) = (call(5_000_000_000), call(700));
    for call in [&settled, &settled, &unknown] {
        store.reserve(&old, call).await.unwrap();
    }
    store.write_journal(&old, 0, &["a", "b\0", "c"]).await.unwrap();

    let new = store.take_run(run, true).await.unwrap().unwrap();
    let (late, usage) =
        (call(1), Usage { input_tokens: 9, usd: Usd::from_nanos(30), ..Usage::default() });
    let (stale, fresh) =
        tokio::join!(store.reserve(&old, &late), store.settle(&new, &settled, usage));
    assert!(matches!((stale, fresh), (Err(Error::Fenced), Ok(()))));
    assert!(matches!(store.write_journal(&old, 0, &["x"]).await, Err(Error::Fenced)));
    assert!(matches!(store.save_status(&old, status).await, Err(Error::Fenced)));
    store.write_journal(&new, 2, &["d", "e"]).await.unwrap();
    assert_eq!(store.journal::<String>(run).await.unwrap(), ["a", "b\0", "d", "e"]);

    let books = store.books(run).await.unwrap();
    let agent = books.accounts["agent"];
    assert_eq!((agent.calls, agent.input_tokens, agent.usd.nanos()), (2, 9, 730));
    assert_eq!(
        books.unsettled.iter().map(|call| call.ticket).collect::<Vec<_>>(),
        [unknown.ticket]
    );
}

async fn the_first_trajectory_stays_and_only_train_is_shown(
    store: &Store,
    submission: &Submission,
) {
    let Submission { run, settings, harness, tasks, .. } = submission;
    let train = TrainStore::new(store.clone());
    assert_eq!(train.train(run).await.unwrap().tasks, tasks.train);
    for (split, tasks) in tasks.iter() {
        let rollout = Rollout::new(harness.id(), tasks[0].id, Purpose::Search, 0);
        let key = rollout.key(settings);
        let score_key = key.score_key(run, settings);
        let stored = |output: &str| {
            let (steps, changed_files) = Default::default();
            let trajectory = Trajectory {
                steps,
                output: output.into(),
                ending: Ending::Answered,
                error: None,
                performed: None,
                dialogue: None,
                score: None,
                timing: None,
                changed_files,
            };
            StoredTrajectory { payer: run.clone(), rollout: rollout.clone(), trajectory }
        };
        let scored = Scored {
            has_acted: false,
            score: Score::pass(),
            ending: Ending::Answered,
            usd: Usd::ZERO,
            expense: None,
            payer: run.clone(),
        };
        assert!(matches!(
            store.rollout_state(key, score_key).await.unwrap(),
            RolloutState::Missing
        ));
        store.put_trajectory(key, &stored("first\0"), None).await.unwrap();
        store.put_trajectory(key, &stored("second"), Some((score_key, &scored))).await.unwrap();
        assert!(matches!(
            store.rollout_state(key, score_key).await.unwrap(),
            RolloutState::Unscored
        ));
        store.put_score(key, score_key, &scored).await.unwrap();
        assert_eq!(store.trajectory(key).await.unwrap().trajectory.output, "first\0");
        assert_eq!(train.rollout(run, settings, key).await.is_ok(), split == Split::Train);
    }
    let key = JobKey(Digest::of("job"));
    for result in [1, 2] {
        store.put_result(run, key, &result).await.unwrap();
    }
    assert_eq!(store.result(key).await.unwrap(), Some(1));
}

async fn each_of_many_lookups_gets_its_own_row(store: &Store, submission: &Submission) {
    let Submission { run, tasks, .. } = submission;
    let look_up = async |task: &Task| {
        let nothing = Digest::of(&task.id);
        let (found, missing, state) = tokio::join!(
            store.task(run, task.id),
            store.task(run, TaskId(nothing)),
            store.rollout_state(RolloutKey(nothing), JobKey(nothing)),
        );
        assert_eq!(found.unwrap(), *task);
        assert!(matches!((missing, state), (Err(Error::Missing(_)), Ok(RolloutState::Missing))));
    };
    futures::future::join_all(tasks.iter().flat_map(|(_, tasks)| tasks).map(look_up)).await;
}

#[tokio::test]
async fn sqlite() {
    let folder = tempfile::Builder::new().prefix("odd ?#% name").tempdir().unwrap();
    suite(Store::sqlite(folder.path()).await.unwrap()).await;
    assert!(folder.path().join("state.db").exists());
}

#[tokio::test]
async fn postgres() {
    suite(Store::postgres(&Database::create().await.url("evolve")).await.unwrap()).await;
}
