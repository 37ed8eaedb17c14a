//! What people are shown of a run. The coordinator fills in these views; the API serves them as
//! JSON, and the dashboard and the reports draw them. There is no I/O here.

mod case;
mod diff;
mod excerpt;
pub mod html;
pub mod markdown;
mod page;
mod patches;
mod report;
mod run;
mod tasks;
mod transcript;
mod unseen;
pub mod wording;

pub use self::case::{Case, Side, TaskBrief};
pub use self::diff::Diff;
pub use self::excerpt::Excerpt;
pub use self::page::Page;
pub use self::patches::{
    Cluster, ClusterState, Dossier, Fate, Patch, PatchDetail, PatchName, Review, Target, lineage,
};
pub use self::report::Report;
pub use self::run::{Overview, Phase, RunQueue, RunSummary};
pub use self::tasks::{Cell, Change, Column, Comparison, Grid, Row, Shifts};
pub use self::transcript::{Inspection, Sibling, Transcript, whole_text};
pub use self::unseen::reveal;
