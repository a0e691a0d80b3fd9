use anyhow::{Result, ensure};

use super::{FileReader, Writer, compute, retype};
use crate::lake::commit::DataFile;
use crate::lake::store::Folder;

/// Gives the writer every row of a landed file, in the writer's columns and types.
pub async fn copy(folder: &Folder, file: &DataFile, writer: &mut Writer) -> Result<()> {
    let mut groups = FileReader::open(folder, file).await?.rows_from(None)?;
    let mut rows = 0;
    while let Some(mut group) = groups.next().await? {
        loop {
            let schema = writer.schema().clone();
            let (rest, batch) = compute(move || {
                let batch = group.next().transpose()?;
                let batch = batch.map(|batch| retype::conform(&batch, &schema));
                Ok((group, batch.transpose()?))
            })
            .await?;
            let Some(batch) = batch else { break };
            rows += batch.num_rows() as u64;
            writer.write(batch).await?;
            group = rest;
        }
    }
    ensure!(
        rows == file.rows,
        "{} holds {rows} rows, but its commit says {}; restore it or reload the table with \
         --full-refresh",
        folder.locate(&file.path),
        file.rows
    );
    Ok(())
}
