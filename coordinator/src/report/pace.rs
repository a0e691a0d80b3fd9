//! How fast a table is being read now, which its average can hide.

use std::collections::VecDeque;

use chrono::{DateTime, TimeDelta, Utc};

const WINDOW: TimeDelta = TimeDelta::seconds(10);
const STEP: TimeDelta = TimeDelta::milliseconds(500);

/// The rows that came in each step of the last ten seconds.
#[derive(Clone, Debug, Default)]
pub struct Pace {
    steps: VecDeque<(DateTime<Utc>, u64)>,
}

impl Pace {
    pub fn add(&mut self, now: DateTime<Utc>, rows: u64) {
        self.steps.retain(|(at, _)| now - *at < WINDOW);
        match self.steps.back_mut() {
            Some((at, sum)) if now - *at < STEP => *sum += rows,
            _ => self.steps.push_back((now, rows)),
        }
    }

    pub fn rows_per_second(&self, started_at: DateTime<Utc>, now: DateTime<Utc>) -> f64 {
        let recent = self.steps.iter().filter(|(at, _)| now - *at < WINDOW);
        let seconds = (now - started_at).clamp(STEP, WINDOW).as_seconds_f64();
        recent.map(|(_, rows)| *rows).sum::<u64>() as f64 / seconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fast_start_is_forgotten() {
        let (start, mut pace) = (Utc::now(), Pace::default());
        let at = |seconds| start + TimeDelta::seconds(seconds);
        pace.add(at(1), 2800);
        assert_eq!(pace.rows_per_second(start, at(2)), 1400.0);
        (2..=20).for_each(|second| pace.add(at(second), 1));
        assert_eq!(pace.rows_per_second(start, at(20)), 1.0);
    }
}
