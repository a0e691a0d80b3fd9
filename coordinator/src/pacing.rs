//! Growing, jittered pauses between attempts. The only module that knows the `backoff` crate.

use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

pub struct Pacing(ExponentialBackoff);

impl Pacing {
    pub fn new(first: Duration, longest: Duration) -> Self {
        let mut builder = ExponentialBackoffBuilder::new();
        builder.with_initial_interval(first).with_multiplier(2.0);
        builder
            .with_max_interval(longest)
            .with_max_elapsed_time(None);
        Self(builder.build())
    }

    pub async fn pause(&mut self) {
        let pause = self.0.next_backoff().unwrap_or(self.0.max_interval);
        tokio::time::sleep(pause).await;
    }
}
