//! Records that come back to a row which they had before, at the same cursor. The window would take
//! that row for landed, though a later one has replaced it.

use std::collections::HashMap;

/// One row in the window.
#[derive(Clone, Copy)]
pub struct Landed {
    pub key: u128,
    /// Its layout's number and its hash; `None` for a tombstone.
    pub row: Option<(usize, u128)>,
}

/// For each key that has several rows among these, the one that landed last.
pub fn last_of_several(mut oldest_first: Vec<Landed>) -> HashMap<u128, Landed> {
    oldest_first.sort_by_key(|landed| landed.key);
    let records = oldest_first.chunk_by(|a, b| a.key == b.key);
    let several = records.filter(|rows| rows.len() > 1);
    several
        .map(|rows| (rows[0].key, rows[rows.len() - 1]))
        .collect()
}
