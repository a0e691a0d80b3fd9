//! The two sides of one table, and how each is read.

use anyhow::Result;
use arrow::datatypes::DataType;

use crate::lake::{Finished, Lake, Live, Load, LoadRequest, NeedsColumns};
use crate::proto::{self, Read};
use crate::run::list_columns;
use crate::run::{Reading, Source, read_for};
use crate::table::{Records, TableSettings};

/// A landed table, and all that it takes to compare it with its source.
#[derive(Clone)]
pub struct Subject {
    pub source: Source,
    pub lake: Lake,
    /// Where it has a current table.
    pub current: Option<Lake>,
    /// For the increment that would come next.
    pub request: LoadRequest,
}

pub struct Pair<'a> {
    pub subject: &'a Subject,
    /// The increment that would come next. It refuses a config that disagrees with the table.
    pub load: Load,
    pub live: Live,
    /// The lowest cursor of that increment's window. `None` means every row.
    pub from: Option<i64>,
    /// Every cell is to be compared.
    pub by_cells: bool,
}

impl<'a> Pair<'a> {
    /// Without `by_key`, a history is taken as rows, whatever its key.
    pub async fn open(subject: &'a Subject, by_key: bool) -> Result<Self> {
        let (lake, mut request) = (&subject.lake, subject.request.clone());
        (request.reread, request.lookback, request.keeps_current) = (false, None, false);
        (request.full_refresh, request.returned) = (false, Default::default());
        let load = match lake.begin(request.clone()).await {
            Err(error) if error.is::<NeedsColumns>() => {
                let asked = [(&request.table, request.settings.query.as_ref())];
                let mut listed = list_columns(&subject.source, asked.into_iter()).await?;
                request.columns = listed.pop().map(|listed| listed.names);
                lake.begin(request).await?
            }
            begun => begun?,
        };
        let mut settings = load.request().settings.clone();
        if !by_key {
            settings.key.clear();
        }
        let live = lake
            .live(&load, &settings, subject.current.as_ref())
            .await?;
        Ok(Self {
            from: load.window_start(),
            by_cells: false,
            subject,
            load,
            live,
        })
    }

    pub fn settings(&self) -> &TableSettings {
        &self.load.request().settings
    }

    pub fn is_history(&self) -> bool {
        self.load.is_increment()
    }

    /// The columns that mark a record of a history as gone.
    pub fn markers(&self) -> &[String] {
        let keying = self.live.keying().filter(|_| self.is_history());
        keying.map_or(&[], |keying| &keying.deleted)
    }

    pub fn is_in_window(&self, cursor: Option<i64>) -> bool {
        self.is_history() && (cursor.is_none() || cursor >= self.from)
    }

    /// Every row that the lake should have. For records, that is what a plain SELECT gives, unless
    /// the config has its own idea of which are gone.
    pub fn whole(&self) -> Read {
        let mut read = self.as_landed();
        if self.is_history() && self.live.keying().is_some() {
            match self.settings().records {
                _ if self.settings().deleted.is_none() => read.set_records(proto::Records::Current),
                Records::AllVariations => read.set_records(proto::Records::WithArchivedAndDeleted),
                _ => {}
            }
        }
        if let Some(cursor) = &mut read.cursor {
            cursor.from = None;
        }
        read
    }

    /// The rows that the next run will read, with the markers that it will see.
    pub fn window(&self) -> Read {
        let mut read = self.as_landed();
        if self.markers().is_empty() {
            read.records = self.whole().records;
        }
        read
    }

    /// All the others; `None` if the window is the whole table.
    pub fn rest(&self) -> Option<Read> {
        let mut read = self.whole();
        if let Some(cursor) = &mut read.cursor {
            cursor.below = Some(self.load.cursor_from()?);
        }
        Some(read)
    }

    /// Those whose cursor is NULL, or from `lowest` to `highest`, and perhaps a few more.
    pub fn between(&self, lowest: i64, highest: i64) -> Read {
        let mut read = self.whole();
        if let Some(cursor) = &mut read.cursor {
            (cursor.from, cursor.below) = self.load.bounds(lowest, highest);
            cursor.below = cursor.below.take().filter(|_| cursor.from.is_some());
        }
        read
    }

    pub async fn read<T, F>(&self, read: &Read, consume: impl Fn(Reading) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let source = self.load.request().source.as_deref().unwrap_or_default();
        self.subject.source.read(read, source, consume).await
    }

    /// Reads rows into a load, which is yet to be committed.
    pub async fn stream_into(&self, load: &Load, read: &Read) -> Result<Finished> {
        let landing = self.read(read, |mut reading| async move {
            let (mut part, mut rows) = (load.part(reading.schema.clone()).await?, 0);
            while let Some(batch) = reading.next().await? {
                rows += batch.num_rows() as u64;
                part.write(batch).await?;
            }
            part.finish(rows).await
        });
        landing.await
    }

    fn as_landed(&self) -> Read {
        let mut read = read_for(&self.load);
        // An increment asks for these by itself. A whole table's text may have come of a fallback.
        let texts = self
            .live
            .columns
            .fields()
            .iter()
            .filter(|f| *f.data_type() == DataType::Utf8);
        for field in texts.filter(|_| !self.is_history()) {
            if !read
                .types
                .keys()
                .any(|name| name.eq_ignore_ascii_case(field.name()))
            {
                read.types.insert(field.name().clone(), "text".to_owned());
            }
        }
        read
    }
}
