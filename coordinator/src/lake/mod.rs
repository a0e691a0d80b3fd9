//! The destination: tables, their commits, and run reports.
