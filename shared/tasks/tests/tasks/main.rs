//! Tests through `load` and `Lock`, on real files.

mod documents;
mod fields;
mod lock;
mod project;
mod renderings;
mod splits;
mod tables;
mod workbooks;
