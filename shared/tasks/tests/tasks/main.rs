//! Tests through `load` and `Lock`, on real files.

mod attachments;
mod conversations;
mod documents;
mod fields;
mod grading;
mod lock;
mod project;
mod renderings;
mod splits;
mod tables;
mod untested;
mod workbooks;
