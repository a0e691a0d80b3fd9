//! What the page and `landfall status` show: a run, the list of tables, and one table.

mod run;
mod shards;
mod table;
mod tables;

pub use self::run::{RunView, TableState, word};
pub use self::shards::{Round, current_round};
pub use self::table::{Outcome, TableView};
pub use self::tables::{Health, Rhythm, TableLine};
