//! Lands JDBC tables as Parquet, reading them from a sidecar over Arrow Flight.
//!
//! A row travels `sidecar` → `convert` (row path only) → `lake` → `encode`.

pub mod convert;
pub mod encode;
pub mod lake;
pub mod proto;
pub mod table;
