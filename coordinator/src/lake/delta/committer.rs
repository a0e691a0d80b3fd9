use delta_kernel::committer::{CommitMetadata, CommitResponse, Committer, PublishMetadata};
use delta_kernel::engine::arrow_utils::to_json_bytes;
use delta_kernel::{
    Engine, FileMeta, FilteredEngineData, KernelError, KernelResult, KernelResultIterator,
};
use tokio::runtime::Handle;

use super::entries::{self, COMMIT_ID};
use crate::lake::store::Folder;

/// Writes the kernel's actions, but with our own `protocol` and `metaData`. The kernel's
/// transactions cannot change a column's type, refuse names with spaces, and would ask every
/// reader for version 3.
pub struct SchemaCommitter {
    folder: Folder,
    /// Lines of JSON; empty if the table's definition stays as it is.
    redefinition: String,
    commit_id: String,
}

impl SchemaCommitter {
    pub fn new(folder: Folder, redefinition: String, commit_id: String) -> Self {
        Self {
            folder,
            redefinition,
            commit_id,
        }
    }
}

impl Committer for SchemaCommitter {
    fn commit(
        &self,
        _: &dyn Engine,
        actions: KernelResultIterator<'_, FilteredEngineData>,
        metadata: CommitMetadata,
    ) -> KernelResult<CommitResponse> {
        let json = String::from_utf8(to_json_bytes(actions)?).map_err(KernelError::generic)?;
        let defines =
            |line: &str| line.starts_with(r#"{"protocol""#) || line.starts_with(r#"{"metaData""#);
        let mut lines = json.split_inclusive('\n').filter(|line| !defines(line));
        // Readers expect `commitInfo` to stay first.
        let info = serde_json::from_str(lines.next().unwrap_or_default());
        let mut info: serde_json::Value = info.map_err(KernelError::generic)?;
        info["commitInfo"][COMMIT_ID] = self.commit_id.as_str().into();
        let mut content = format!("{info}\n{}", self.redefinition);
        content.extend(lines.map(without_statistics));

        let (version, size) = (metadata.version(), content.len() as u64);
        let path = entries::path_of(version);
        let created = Handle::current().block_on(self.folder.create(&path, content.into()));
        if !created.map_err(|error| KernelError::generic(format!("{error:#}")))? {
            return Ok(CommitResponse::Conflict { version });
        }
        let location = metadata.published_commit_path()?;
        let file_meta = FileMeta::new(location, metadata.in_commit_timestamp(), size);
        Ok(CommitResponse::Committed { file_meta })
    }

    fn is_catalog_committer(&self) -> bool {
        false
    }

    /// Only a catalog has commits to publish.
    fn publish(&self, _: &dyn Engine, _: PublishMetadata) -> KernelResult<()> {
        Ok(())
    }
}

/// No reader needs those of a removed file, and checkpoints would carry its values on for a week.
fn without_statistics(line: &str) -> String {
    let removal = line
        .starts_with(r#"{"remove""#)
        .then(|| serde_json::from_str(line));
    let Some(Ok(mut action)): Option<serde_json::Result<serde_json::Value>> = removal else {
        return line.to_owned();
    };
    action["remove"]
        .as_object_mut()
        .and_then(|fields| fields.remove("stats"));
    format!("{action}\n")
}
