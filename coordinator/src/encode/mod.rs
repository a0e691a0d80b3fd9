//! Turns Arrow batches into Parquet files on object storage.
