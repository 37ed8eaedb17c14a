//! Tests of the real binary, and of the bus and the store on both of their back ends.
//! `tests/run` starts the Postgres that they need.

mod aims;
mod apply;
mod bad_input;
mod budget;
mod built_in;
mod built_in_limits;
mod built_in_servers;
mod bus;
mod cluster;
mod command_agents;
mod crashes;
mod evolving;
mod examples;
mod faults;
mod import;
mod init;
mod measuring;
mod operating;
mod outages;
mod presets;
mod proposals;
mod providers;
mod replay;
mod rich_scoring;
mod runners;
mod scheduling;
mod scope;
mod scorers;
mod sdks;
mod sealed_test;
mod serving;
mod store;
mod support;
mod telemetry;
mod triage;
