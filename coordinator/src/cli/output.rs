//! Results go to standard output; logs and progress go to standard error.

use std::fmt::Display;
use std::io::{Write, stdout};

use comfy_table::Table;
use comfy_table::presets::NOTHING;

/// Prints a line. A reader that has left, as `head` does, is no error.
pub fn say(line: impl Display) {
    let _ = writeln!(stdout(), "{line}");
}

/// Prints rows in aligned columns.
pub fn say_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = Table::new();
    table.load_style(NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    say(table.trim_fmt());
}
