//! Making an earlier state current again, as a new commit with the old watermark.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use chrono::Utc;

use crate::lake::Lake;
use crate::lake::commit::{Commit, DataFile, Lineage, Operation, paths};
use crate::lake::data::{Erasures, Output, Staged, check_sum};
use crate::lake::erase::lock_for_erasure;
use crate::lake::opening::Search;
use crate::lake::store::unique_id;
use crate::table::TableName;

impl Lake {
    /// Gives any warnings. The state that it replaces stays for the retention.
    pub async fn restore(
        &self,
        table: &TableName,
        at: &str,
        current: Option<&Self>,
    ) -> Result<Vec<String>> {
        let log = self.log(table);
        self.refuse_current_table(&log.require(table).await?)?;
        let (mut erasures, mut lock) = (self.erasures(table).await?, None);
        if !erasures.is_empty() {
            // An erasure may have been cut short, or the folder put back from a backup.
            let lock = lock.insert(lock_for_erasure(&log.folder).await?);
            erasures = self.erasures(table).await?;
            self.sweep(table, &erasures, erasures.revision(), lock)
                .await?;
        }
        let output = Output {
            folder: log.folder.clone(),
            run_id: paths::upkeep_run("restore"),
            encoder: self.options.encoder.clone(),
            has_cursor: false,
        };
        let mut staged = output.staged();
        let restored = self
            .commit_again(table, at, &erasures, &output, &mut staged)
            .await;
        staged.delete().await;
        if let Some(lock) = lock {
            lock.release().await?;
        }
        let mut warnings = Vec::from_iter(restored?);
        if let Some(current) = self.its_current(table, current).await? {
            let merged = current.follow_history(self, table).await;
            let merged = merged
                .map_err(|error| error.context("it is restored, but its current table failed"))?;
            warnings.extend(merged.warning);
        }
        Ok(warnings)
    }

    /// A file that is no longer current is copied, as `prune` may have already chosen to delete it.
    async fn commit_again(
        &self,
        table: &TableName,
        at: &str,
        erasures: &Erasures,
        output: &Output,
        staged: &mut Staged,
    ) -> Result<Option<String>> {
        let then = self.commit_at(table, at).await?;
        let mut copies = HashMap::<String, DataFile>::new();
        loop {
            let (log, mirror, now) = self.open_table(table, Search::Quick).await?.landed(table)?;
            ensure!(
                self.erasures(table).await?.revision() == erasures.revision(),
                "records were erased from it meanwhile; try again"
            );
            mirror.admit(&then.shape)?;
            let mut commit = Commit::after(
                Some(&now),
                table,
                &output.run_id,
                Operation::Full,
                then.shape.clone(),
            );
            commit.clear_files();
            let current_files = log.files(&now).await?;
            for file in log.files(&then).await? {
                if current_files.contains(&file) && !copies.contains_key(&file.path) {
                    check_sum(&log.folder, &file).await?;
                } else if !copies.contains_key(&file.path) {
                    copies.insert(
                        file.path.clone(),
                        output.copy(&log.folder, &file, staged).await?,
                    );
                }
                commit.add_files([copies.get(&file.path).cloned().unwrap_or(file)]);
            }
            (commit.increment, commit.progress) = (then.increment.clone(), then.progress.clone());
            commit.loaded_at = then.loaded_at;
            commit.lineage = Lineage {
                history: now.lineage.history,
                life: Some(unique_id()),
                guarded: now.lineage.guarded,
                erasures: now.lineage.erasures,
                restored_at: Some(Utc::now()),
                ..then.lineage.clone()
            };
            staged.confirm().await?;
            if staged.commit(&log, &mut commit).await? {
                return Ok(mirror.follow(&commit).await);
            }
        }
    }
}
