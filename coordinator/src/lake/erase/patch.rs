//! Making every record of a table list the files that take the place of others. Each step can be
//! taken twice, so a plan that was stored can be finished after a kill.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::lake::Lake;
use crate::lake::commit::{Commit, DataFile, Log, Manifest, Operation, paths, unless_broken};
use crate::lake::opening::Search;
use crate::lake::store::Lock;
use crate::lake::store::unique_id;
use crate::table::TableName;

/// Every name here and in `Replacement` is part of the stored format.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub format_version: u32,
    pub run_id: String,
    /// The revision of the list of erasures that the table then obeys.
    pub revision: Option<String>,
    /// By the path of the file that goes.
    pub replacements: BTreeMap<String, Replacement>,
}

#[derive(Serialize, Deserialize)]
pub struct Replacement {
    pub file: DataFile,
    /// The places in the old file of the rows that it lacks, in order.
    pub removed: Vec<u64>,
}

struct Patcher<'a> {
    log: &'a Log,
    plan: &'a Plan,
    /// By path: the files that a manifest lists, and the manifest that takes its place.
    manifests: HashMap<String, (Vec<DataFile>, Manifest)>,
}

impl Lake {
    /// Ends with the old files deleted.
    pub(super) async fn carry_out(
        &self,
        table: &TableName,
        plan: &Plan,
        lock: &Lock,
    ) -> Result<()> {
        let log = &self.log(table);
        let manifests = HashMap::new();
        let mut patcher = Patcher {
            log,
            plan,
            manifests,
        };
        // The new commit comes first, so that no later pin or load builds on an old file.
        let mirror = loop {
            let (_, mirror, base) = self.open_table(table, Search::Quick).await?.landed(table)?;
            let shape = base.shape.clone();
            let mut commit =
                Commit::after(Some(&base), table, &plan.run_id, Operation::Full, shape);
            let is_altered = patcher.patch(&mut commit).await? > 0;
            let is_needed = is_altered || base.lineage.erasures != plan.revision;
            if is_altered {
                commit.lineage.life = Some(unique_id());
            }
            (commit.loaded_at, commit.lineage.guarded) = (base.loaded_at, true);
            commit.lineage.erasures = plan.revision.clone();
            lock.check().await?;
            if !is_needed || log.append(&mut commit).await? {
                if let Some(problem) = mirror.follow(if is_needed { &commit } else { &base }).await
                {
                    bail!(problem);
                }
                break mirror;
            }
        };
        if plan.replacements.is_empty() {
            return Ok(());
        }
        patcher.patch_records(lock).await?;
        let replaced = plan.replacements.iter();
        let replaced = replaced.map(|(old, new)| (old.clone(), new.file.clone()));
        mirror.scrub(&replaced.collect(), || lock.check()).await?;
        for old in plan.replacements.keys() {
            lock.check().await?;
            log.folder.delete(old).await?;
        }
        Ok(())
    }
}

impl Patcher<'_> {
    async fn patch_records(&mut self, lock: &Lock) -> Result<()> {
        let log = self.log;
        for mut pinned in log.pins().await? {
            let removed = self.patch(&mut pinned.commit).await?;
            if removed > 0 {
                pinned.erased_rows += removed;
                lock.check().await?;
                log.put_pinned(&pinned).await?;
            }
        }
        for object in log.folder.list().await? {
            if let Some(number) = paths::number_of(&object.path)
                && let Some(Some(mut commit)) =
                    unless_broken(log.read_at(&object.path, number).await)?
                && unless_broken(self.patch(&mut commit).await)? > Some(0)
            {
                lock.check().await?;
                log.overwrite(&object.path, &commit).await?;
            }
        }
        Ok(())
    }

    /// Gives the number of rows that the commit has lost.
    async fn patch(&mut self, commit: &mut Commit) -> Result<u64> {
        let mut files = Vec::new();
        for manifest in &mut commit.manifests {
            let (listed, successor) = self.manifest(manifest).await?;
            files.extend(listed);
            *manifest = successor;
        }
        files.extend(commit.files.iter().cloned());
        commit.files = self.replace(&commit.files);

        let (mut removed, mut start) = (Vec::new(), 0);
        for file in &files {
            let places = self.plan.replacements.get(&file.path).map(|r| &r.removed);
            removed.extend(places.into_iter().flatten().map(|place| start + place));
            start += file.rows;
        }
        if removed.is_empty() {
            return Ok(0);
        }
        commit.rows -= removed.len() as u64;
        commit.bytes = self.replace(&files).iter().map(|file| file.bytes).sum();
        let lineage = &mut commit.lineage;
        let positions = (lineage.repairs.iter_mut().flatten())
            .chain(&mut lineage.recent_reads)
            .chain(&mut lineage.whole_rows);
        for position in positions {
            *position -= removed.partition_point(|gone| gone < position) as u64;
        }
        lineage.erasures = self.plan.revision.clone();
        Ok(removed.len() as u64)
    }

    async fn manifest(&mut self, old: &Manifest) -> Result<(Vec<DataFile>, Manifest)> {
        if !self.manifests.contains_key(&old.path) {
            let listed = self.log.manifest(&old.path).await?;
            let successor = match self.replace(&listed) {
                same if same == listed => old.clone(),
                files => self.log.put_manifest(&self.plan.run_id, files).await?,
            };
            self.manifests.insert(old.path.clone(), (listed, successor));
        }
        Ok(self.manifests[&old.path].clone())
    }

    fn replace(&self, files: &[DataFile]) -> Vec<DataFile> {
        let successor = |file: &DataFile| match self.plan.replacements.get(&file.path) {
            // A file's layout is a number in each commit's own list.
            Some(new) => DataFile {
                layout: file.layout,
                ..new.file.clone()
            },
            None => file.clone(),
        };
        files.iter().map(successor).collect()
    }
}
