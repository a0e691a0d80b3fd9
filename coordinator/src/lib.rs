//! Lands JDBC tables as Parquet, reading them from a sidecar over Arrow Flight.
//!
//! A `run` takes each row from `sidecar` through `convert` (on the row path only) and `lake` to
//! `encode`, as `admission` allows, and keeps a `report`.

pub mod admission;
pub mod cli;
pub mod config;
pub mod convert;
pub mod encode;
pub mod lake;
mod pacing;
pub mod proto;
pub mod report;
pub mod run;
pub mod serve;
pub mod sidecar;
pub mod table;
