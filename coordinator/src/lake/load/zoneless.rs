//! Landing times that have no zone as if they were in UTC, for readers that know only instants.
//!
//! The numbers stay as they are, and only their type changes. Drift and the cursor go by the
//! source's own types, so columns are fitted by those and changed last of all.

use super::Load;
use super::drift::{Fit, changed};
use crate::lake::commit::Shape;
use crate::table::ColumnType::{Timestamp, Timestamptz};

impl Load {
    /// Unless the setting is given, a table goes on as it was landed.
    pub(super) fn lands_zoneless_as_utc(&self) -> bool {
        let mut landed = self.current.iter().flat_map(|commit| &commit.shape.columns);
        (self.lake.options.zoneless_as_utc).unwrap_or_else(|| landed.any(|column| column.zoneless))
    }
}

impl Shape {
    /// With the types that the source has for its times.
    pub(super) fn as_read(&self) -> Self {
        let mut shape = self.clone();
        for column in &mut shape.columns {
            column.column_type = column.type_as_read();
            column.zoneless = false;
        }
        shape
    }
}

impl Fit {
    pub(super) fn land_zoneless(&mut self, as_utc: bool, landed: Option<&Shape>) {
        for column in &mut self.shape.columns {
            if as_utc && column.column_type == Timestamp {
                (column.column_type, column.zoneless) = (Timestamptz, true);
            }
        }
        self.schema = self.shape.schema();
        let landed = landed.into_iter().flat_map(|shape| &shape.columns);
        for (before, now) in landed.zip(&self.shape.columns) {
            if before.column_type != now.column_type && !self.retyped.contains(&now.name) {
                self.retyped.push(now.name.clone());
                self.drift.push(changed(before, now.column_type));
            }
        }
    }
}
