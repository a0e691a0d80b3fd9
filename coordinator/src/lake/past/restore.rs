//! Making an earlier state current again, as a new commit with the old watermark.

use anyhow::{Context, Result};

use crate::lake::Lake;
use crate::lake::commit::{Change, Lineage};
use crate::lake::data::{Output, Staged, check_sum};
use crate::lake::opening::{Opened, Search};
use crate::table::TableName;

impl Lake {
    /// The state that it replaces stays for the retention.
    pub async fn restore(&self, table: &TableName, at: &str, current: Option<&Self>) -> Result<()> {
        // Every earlier state then obeys the erasures, even in a folder that came from a backup.
        self.settle_both(table, None).await?;
        let restoring = self.attempt(table, Search::Quick, |opened| async move {
            let output = self.output(&opened, &self.root.work_id("restore"), false);
            let mut staged = output.staged();
            let restored = self.commit_again(&opened, at, &output, &mut staged).await;
            staged.delete().await;
            restored.map(Some)
        });
        restoring.await?;
        self.settle_both(table, None).await?;
        if let Some(current) = self.its_current(table, current).await? {
            let merged = current.follow_history(self, table).await;
            for warning in merged
                .context("it is restored, but its current table failed")?
                .warnings
            {
                tracing::warn!("{table}: {warning}");
            }
        }
        Ok(())
    }

    /// A file that is no longer current is copied, as `prune` may have already chosen to delete it.
    async fn commit_again(
        &self,
        opened: &Opened,
        at: &str,
        output: &Output,
        staged: &mut Staged,
    ) -> Result<()> {
        let (log, now) = (&opened.log, opened.landed()?);
        self.refuse_current_table(now)?;
        let then = self.commit_at(opened, at).await?;
        opened.mirror.admit(&then.shape)?;
        opened.ensure_hint().await?;
        let (current_files, mut files) = (log.files(now).await?, log.files(&then).await?);
        for file in &mut files {
            match current_files.contains(file) {
                true => check_sum(&log.folder, file).await?,
                false => *file = output.copy(&log.folder, file, staged).await?,
            }
        }
        let mut state = then.state.with_files(files);
        state.lineage = Lineage {
            history: now.lineage.history.clone(),
            life: Some(log.folder.unique_id()),
            erasures: now.lineage.erasures.clone(),
            restored_at: Some(log.folder.now()),
            ..state.lineage
        };
        let author = opened.author(&output.run_id);
        staged
            .commit((log, now), &author, &Change::Restore(state))
            .await??;
        Ok(())
    }
}
