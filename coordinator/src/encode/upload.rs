//! Sends a file's bytes to the store: in one request if it is small, otherwise in parts.

use std::io;
use std::mem::{replace, take};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStore, ObjectStoreExt, PutPayload, PutPayloadMut};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tracing::warn;
use xxhash_rust::xxh3::Xxh3Default;

use super::uplink::Uplink;

/// The least that S3 takes. Some stores also want every part but the last to be the same size.
pub(super) const PART_BYTES: usize = 5 * 1024 * 1024;

/// A store that has stopped answering must not hold up a table that has already failed.
pub const ABORT_PATIENCE: Duration = Duration::from_secs(10);

/// Parts are made of blocks the size of a page, so that each can reuse the other's memory.
const BLOCK_BYTES: usize = 32 * 1024;

/// Cuts what is written to it into parts.
pub(super) struct Parts {
    pub full: Vec<PutPayload>,
    pub tail: PutPayloadMut,
    /// While it is set, what is written waits here, so that it can be corrected.
    pub held: Option<Vec<u8>>,
    /// Of all that was written, taken while it is in the processor's cache.
    pub hash: Xxh3Default,
}

impl Default for Parts {
    fn default() -> Self {
        Self {
            full: Vec::new(),
            tail: empty_part(),
            held: None,
            hash: Xxh3Default::new(),
        }
    }
}

fn empty_part() -> PutPayloadMut {
    PutPayloadMut::new().with_block_size(BLOCK_BYTES)
}

impl io::Write for Parts {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(held) = &mut self.held {
            return held.write(bytes);
        }
        let room = PART_BYTES - self.tail.content_length();
        let taken = bytes.len().min(room);
        self.tail.extend_from_slice(&bytes[..taken]);
        self.hash.update(&bytes[..taken]);
        if taken == room {
            let full = replace(&mut self.tail, empty_part());
            self.full.push(full.freeze());
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct Upload {
    store: Arc<dyn ObjectStore>,
    path: Path,
    uplink: Arc<Uplink>,
    multipart: Option<Box<dyn MultipartUpload>>,
    sending: Sending,
    /// The request that makes the file visible has been started.
    may_exist: bool,
    busy: Duration,
    busy_until: Instant,
}

/// Each task gives the times at which its request started and ended.
type Sending = JoinSet<object_store::Result<(Instant, Instant)>>;

impl Upload {
    pub fn new(store: Arc<dyn ObjectStore>, path: Path, uplink: Arc<Uplink>) -> Self {
        Self {
            store,
            path,
            uplink,
            multipart: None,
            sending: JoinSet::new(),
            may_exist: false,
            busy: Duration::ZERO,
            busy_until: Instant::now(),
        }
    }

    pub fn memory(&self) -> u64 {
        (self.sending.len() * PART_BYTES) as u64
    }

    /// Starts sending parts, once those of the last call have arrived.
    pub async fn send(&mut self, parts: Vec<PutPayload>) -> Result<()> {
        while let Some(sent) = self.sending.try_join_next() {
            self.count(sent??);
        }
        while !parts.is_empty() && self.wait_for_part().await? {}
        for part in parts {
            self.start_part(part).await?;
        }
        Ok(())
    }

    /// Waits for one part to arrive; false if none is on its way.
    pub async fn wait_for_part(&mut self) -> Result<bool> {
        let Some(sent) = self.sending.join_next().await else {
            return Ok(false);
        };
        self.count(sent??);
        Ok(true)
    }

    /// Sends the last bytes, makes the file visible, and tells how long the store was busy.
    pub async fn complete(&mut self, tail: PutPayload) -> Result<Duration> {
        if self.multipart.is_some() && tail.content_length() > 0 {
            self.start_part(tail.clone()).await?;
        }
        while self.wait_for_part().await? {}
        let (store, uplink, path) = (self.store.clone(), self.uplink.clone(), self.path.clone());
        let (multipart, start) = (self.multipart.take(), Instant::now());
        self.may_exist = true;
        self.sending.spawn(async move {
            match multipart {
                None => {
                    let bytes = tail.content_length();
                    uplink.carry(bytes, store.put(&path, tail)).await?;
                }
                Some(mut multipart) => {
                    if let Err(error) = multipart.complete().await {
                        abort(multipart, Sending::new(), path).await;
                        return Err(error);
                    }
                }
            }
            Ok((start, Instant::now()))
        });
        self.wait_for_part().await?;
        Ok(self.busy)
    }

    pub fn may_exist(&self) -> bool {
        self.may_exist
    }

    pub async fn abort(&mut self) {
        let mut sending = take(&mut self.sending);
        if let Some(multipart) = self.multipart.take() {
            return abort(multipart, sending, self.path.clone()).await;
        }
        // The last request cannot be called back, and a deletion must not overtake it.
        sending.join_next().await;
    }

    async fn start_part(&mut self, part: PutPayload) -> Result<()> {
        let start = Instant::now();
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => none.insert(self.store.put_multipart(&self.path).await?),
        };
        let (bytes, uplink) = (part.content_length(), self.uplink.clone());
        let request = multipart.put_part(part);
        self.sending.spawn(async move {
            uplink.carry(bytes, request).await?;
            Ok((start, Instant::now()))
        });
        Ok(())
    }

    /// Time in which several requests were under way counts once.
    fn count(&mut self, (start, end): (Instant, Instant)) {
        self.busy += end.saturating_duration_since(start.max(self.busy_until));
        self.busy_until = self.busy_until.max(end);
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(multipart), Ok(runtime)) = (self.multipart.take(), Handle::try_current()) {
            runtime.spawn(abort(multipart, take(&mut self.sending), self.path.clone()));
        }
    }
}

async fn abort(mut multipart: Box<dyn MultipartUpload>, mut sending: Sending, path: Path) {
    sending.shutdown().await;
    let cause = match tokio::time::timeout(ABORT_PATIENCE, multipart.abort()).await {
        Ok(Ok(())) => return,
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    warn!("the store may keep parts of {path}, because its upload could not be aborted: {cause}");
}
