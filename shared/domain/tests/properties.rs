//! What holds for any harness, edit, transcript or sum of money.

use std::collections::HashMap;
use std::task::{Context, Poll, Waker};

use evolve_domain::harness::{Blob, File, FilePath, Files, Harness, Manifest, Mode};
use evolve_domain::id::{BlobId, Digest};
use evolve_domain::money::Usd;
use evolve_domain::patch::{self, Edit};
use evolve_domain::task::{Message, Speaker};
use evolve_domain::text;
use evolve_domain::trajectory::{Actor, Ending, Step, Trajectory};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn path(name: &str) -> FilePath {
    name.to_owned().try_into().unwrap()
}

fn files() -> impl Strategy<Value = Files> {
    let file = (prop::collection::vec(any::<u8>(), 0..40), any::<bool>()).prop_map(
        |(bytes, executable)| File {
            bytes: bytes.into(),
            mode: if executable { Mode::Executable } else { Mode::Regular },
        },
    );
    prop::collection::btree_map("([a-c]/){0,2}[x-z]\\.é".prop_map(|name| path(&name)), file, 0..6)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_harness_comes_back_whole_from_its_blobs(files in files()) {
        let harness = Harness::new(files).unwrap();
        let blobs: HashMap<BlobId, Blob> = harness.blobs().into_iter().map(|blob| (blob.id(), blob)).collect();
        let manifest: Manifest = serde_json::from_slice(&blobs[&BlobId(harness.id().0)].0).unwrap();
        let assembled = std::pin::pin!(manifest.assemble(|id| std::future::ready(blobs.get(&id).cloned().ok_or(()))));
        prop_assert_eq!(assembled.poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Ok(harness)));
    }

    #[test]
    fn harnesses_have_one_id_exactly_when_nothing_differs(a in files(), b in files()) {
        let (a, b) = (Harness::new(a).unwrap(), Harness::new(b).unwrap());
        prop_assert_eq!(a.id() == b.id(), patch::changes(&a, &b).is_empty());
    }

    #[test]
    fn a_replacement_changes_only_what_it_names(mut files in files(), head in "[^§]*", tail in "[^§]*", with in "[^\r\n]*") {
        files.insert(path("target"), File { bytes: format!("{head}§{tail}").into(), mode: Mode::Executable });
        let edit = Edit::Replace { path: path("target"), find: "§".into(), with: with.clone() };
        let patched = patch::apply(&Harness::new(files.clone()).unwrap(), &[edit]).unwrap();
        files.get_mut("target").unwrap().bytes = format!("{head}{with}{tail}").into();
        prop_assert_eq!(patched.files(), &files);
    }

    #[test]
    fn no_path_leaves_its_folder(name in "[a./\\\\]{0,8}") {
        if let Ok(path) = FilePath::try_from(name) {
            let mut parts = std::path::Path::new(path.as_str()).components();
            prop_assert!(parts.all(|part| matches!(part, std::path::Component::Normal(_))));
        }
    }

    #[test]
    fn a_transcript_fits_and_keeps_its_focus_and_its_end(
        lengths in prop::collection::vec(0..3_000usize, 1..60),
        focus: prop::sample::Index,
        limit in 1_200..20_000usize,
    ) {
        let step = |&length| Step::instant(Actor::Agent, Message::new(Speaker::Assistant, "é".repeat(length)), 0);
        let steps = lengths.iter().map(step).collect();
        let trajectory = Trajectory { steps, output: String::new(), ending: Ending::Answered, error: None, changed_files: Default::default(), performed: None, dialogue: None, score: None, timing: None };
        let focus = focus.index(lengths.len());
        let transcript = trajectory.transcript(limit, Some(focus));
        prop_assert!(transcript.len() < limit * 5 / 4);
        for number in [focus + 1, lengths.len()] {
            let heading = format!("[step {number}: ");
            prop_assert!(transcript.contains(&heading));
        }
    }

    #[test]
    fn any_text_can_be_read_for_labels_and_json(reply in "[\\[\\]{}\",: aé漢1\n]{0,30}", labels in prop::collection::vec("[(aé漢1) ]{1,3}", 0..4)) {
        prop_assert!(text::labels_chosen(&reply, &labels).iter().all(|chosen| labels.iter().any(|label| label == chosen)));
        if let Ok((value, source)) = text::find_json::<serde_json::Value>(&reply) {
            prop_assert_eq!(value, serde_json::from_str::<serde_json::Value>(source).unwrap());
        }
    }

    #[test]
    fn money_and_ids_survive_a_message(nanos in 0..1_000_000_000_000_000i64, bytes: Vec<u8>) {
        let sent = (Usd::from_nanos(nanos), Digest::of_bytes(&bytes));
        let received: (Usd, Digest) = evolve_domain::message::decode(&evolve_domain::message::encode(&sent)).unwrap();
        prop_assert_eq!(received, sent);
    }
}
