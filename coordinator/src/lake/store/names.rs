//! Names that are safe on every store and for every reader.

use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::xxh3_128;

use crate::table::TableName;

const LONGEST: usize = 160;
const CUT_MARK: &str = "@@";

/// The table's folder: its name, after its schema and a dot if it has one. Part of the stored
/// format, so it must never change.
pub fn folder_of(table: &TableName) -> String {
    let mut folder = escape(&table.name);
    if !table.schema.is_empty() {
        folder = format!("{}.{folder}", escape(&table.schema));
    }
    // Spark and Delta skip whatever starts with an underscore, and `_runs` is taken.
    if let Some(rest) = folder.strip_prefix('_') {
        folder = format!("@5F{rest}");
    }
    if folder.len() > LONGEST || table.name.is_empty() {
        let hash = format!("{CUT_MARK}{:032x}", xxh3_128(folder.as_bytes()));
        folder.truncate(LONGEST - hash.len());
        folder += &hash;
    }
    folder
}

/// The table that a folder's name spells, unless the name was cut short.
pub fn table_of(folder: &str) -> Option<TableName> {
    let unescape = |part: &str| {
        let escaped = part.replace('@', "%");
        Some(percent_decode_str(&escaped).decode_utf8().ok()?.into())
    };
    let (schema, name) = folder.split_once('.').unwrap_or(("", folder));
    let table = TableName {
        schema: unescape(schema)?,
        name: unescape(name)?,
    };
    (!folder.contains(CUT_MARK)).then_some(table)
}

fn escape(part: &str) -> String {
    let escape_byte = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' => char::from(byte).to_string(),
        _ => format!("@{byte:02X}"),
    };
    part.bytes().map(escape_byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(schema: &str, name: &str) -> TableName {
        let (schema, name) = (schema.into(), name.into());
        TableName { schema, name }
    }

    #[test]
    fn folder_names_are_plain_where_they_can_be_and_spell_their_table() {
        for (schema, name, folder) in [
            ("", "ln_tdpur401", "ln_tdpur401"),
            ("", "OOLINE", "OOLINE"),
            ("sales", "orders", "sales.orders"),
            ("", "sales.orders", "sales@2Eorders"),
            ("", "sales@2Eorders", "sales@402Eorders"),
            ("", "_runs", "@5Fruns"),
            ("_a", "_b", "@5Fa._b"),
            ("", "../a b", "@2E@2E@2Fa@20b"),
            ("", "x=1*%", "x@3D1@2A@25"),
            ("", "é", "@C3@A9"),
        ] {
            assert_eq!(folder_of(&table(schema, name)), folder);
            assert_eq!(table_of(folder), Some(table(schema, name)));
        }
    }

    #[test]
    fn long_names_are_cut_and_stay_distinct() {
        let folder = |end| folder_of(&table("", &format!("{}{end}", "表".repeat(100))));
        assert_eq!(folder(1).len(), LONGEST);
        assert_ne!(folder(1), folder(2));
        assert_eq!(table_of(&folder(1)), None);
    }
}
