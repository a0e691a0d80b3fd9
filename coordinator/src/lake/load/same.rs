//! Whether a whole load has brought just what the table had.

use anyhow::Result;
use futures::TryStreamExt;

use crate::lake::commit::{Commit, DataFile, Log};
use crate::lake::data::{Rows, hash_rows};

/// A larger table is not read again for this, which would take as long as landing it.
const MOST_BYTES_READ: u64 = 16 << 20;

/// False where that is not known.
pub async fn has_same_rows(log: &Log, before: &Commit, after: &Commit) -> bool {
    let compared = async {
        let (old, new) = (log.files(before).await?, log.files(after).await?);
        anyhow::Ok(
            checksums(&old) == checksums(&new)
                || after.bytes <= MOST_BYTES_READ
                    && digest(log, before).await? == digest(log, after).await?,
        )
    };
    before.rows == after.rows
        && before.shape.columns == after.shape.columns
        && compared.await.unwrap_or(false)
}

fn checksums(files: &[DataFile]) -> Vec<&Option<String>> {
    let mut sums = Vec::from_iter(files.iter().map(|file| &file.checksum));
    sums.sort();
    sums
}

/// The same for the same rows in any order.
async fn digest(log: &Log, commit: &Commit) -> Result<u128> {
    let add = |hashes: Vec<u128>| hashes.into_iter().fold(0, u128::wrapping_add);
    let rows = Rows::of(log, commit).await?;
    let sums = rows.scan(&commit.shape.schema(), move |batch| {
        hash_rows(batch.columns()).map(add)
    });
    Ok(add(sums.try_collect().await?))
}
