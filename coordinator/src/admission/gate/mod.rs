//! The admission rule as a pure state machine: events and the time go in, decisions come out.

mod rate;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use self::rate::RateWindow;
use crate::proto::{Request, Right};

/// The right to submit one query under the rate limit.
const QUOTA: Right = Right::Turn;

/// A first-come, first-served readers-writer lock over sidecars numbered from zero.
pub struct Gate {
    drain_timeout: Duration,
    /// Sidecars whose holds are not known yet. Nothing is granted while there are any.
    awaited: BTreeSet<usize>,
    /// Requests for leases and permits, oldest first.
    queue: VecDeque<Claim>,
    quota_queue: VecDeque<Claim>,
    holds: Vec<Claim>,
    rate: RateWindow,
    /// When the lease at the head of the queue runs out of patience with the permits held.
    drain_deadline: Option<Instant>,
}

pub enum Event {
    /// The sidecar is attached. These holds replace whatever was presumed of it.
    Attached {
        holds: Vec<Request>,
        /// The account's rate limit; zero means none.
        queries_per_minute: u32,
        recent_queries: Vec<Instant>,
    },
    /// The sidecar did not answer in time, and is taken to hold nothing.
    Absent,
    Requested(Request),
    Released(u64),
    /// The link is gone. What the sidecar held is presumed held until these times.
    Lost {
        permits_end: Instant,
        lease_ends: Instant,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub sidecar: usize,
    pub id: u64,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Grant,
    Refuse,
    Revoke,
}

struct Claim {
    sidecar: usize,
    request: Request,
    /// Set on a hold whose release can no longer arrive.
    expires: Option<Instant>,
}

impl Gate {
    pub fn new(sidecars: usize, drain_timeout: Duration) -> Self {
        Self {
            drain_timeout,
            awaited: (0..sidecars).collect(),
            queue: VecDeque::new(),
            quota_queue: VecDeque::new(),
            holds: Vec::new(),
            rate: RateWindow::default(),
            drain_deadline: None,
        }
    }

    /// Call [`Self::decide`] afterwards.
    pub fn handle(&mut self, now: Instant, sidecar: usize, event: Event) {
        let claim = |request| Claim {
            sidecar,
            request,
            expires: None,
        };
        match event {
            Event::Attached {
                holds,
                queries_per_minute,
                recent_queries,
            } => {
                self.awaited.remove(&sidecar);
                self.holds.retain(|hold| hold.sidecar != sidecar);
                self.holds.extend(holds.into_iter().map(claim));
                self.rate.learn(sidecar, queries_per_minute, recent_queries);
            }
            Event::Absent => {
                self.awaited.remove(&sidecar);
            }
            Event::Requested(request) if request.right() == QUOTA => {
                self.quota_queue.push_back(claim(request));
            }
            Event::Requested(request) => self.queue.push_back(claim(request)),
            Event::Released(id) => {
                let is_it = |claim: &Claim| claim.sidecar == sidecar && claim.request.id == id;
                self.withdraw(is_it);
                self.end_holds(now, is_it);
            }
            Event::Lost {
                permits_end,
                lease_ends,
            } => {
                self.withdraw(|claim| claim.sidecar == sidecar);
                for hold in self.holds.iter_mut().filter(|hold| hold.sidecar == sidecar) {
                    let is_lease = hold.is(Right::Lease);
                    hold.expires = Some(if is_lease { lease_ends } else { permits_end });
                }
            }
        }
    }

    /// Everything that can be decided now. Call it again at [`Self::next_deadline`].
    pub fn decide(&mut self, now: Instant) -> Vec<Decision> {
        self.end_holds(now, |hold| hold.expires.is_some_and(|end| end <= now));
        self.rate.forget_old(now);
        let mut decisions = Vec::new();
        if !self.awaited.is_empty() {
            return decisions;
        }
        self.grant_quotas(&mut decisions);
        self.grant_in_order(now, &mut decisions);
        if self.drain_deadline.is_some_and(|deadline| deadline <= now) {
            self.give_up_draining(&mut decisions);
            self.grant_in_order(now, &mut decisions);
        }
        decisions
    }

    /// A login is waiting for the streams to end.
    pub fn is_draining(&self) -> bool {
        self.drain_deadline.is_some()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        let expiries = self.holds.iter().filter_map(|hold| hold.expires);
        let next_quota = self.quota_queue.front().and(self.rate.next_opening());
        expiries.chain(next_quota).chain(self.drain_deadline).min()
    }

    fn grant_quotas(&mut self, decisions: &mut Vec<Decision>) {
        while self.rate.has_room(self.held(QUOTA))
            && let Some(claim) = self.quota_queue.pop_front()
        {
            decisions.push(claim.decision(Verdict::Grant));
            self.holds.push(claim);
        }
    }

    fn grant_in_order(&mut self, now: Instant, decisions: &mut Vec<Decision>) {
        while self.held(Right::Lease) == 0
            && let Some(claim) = self.queue.pop_front()
        {
            if claim.is(Right::Lease) && self.held(Right::Permit) > 0 {
                self.queue.push_front(claim);
                self.drain_deadline.get_or_insert(now + self.drain_timeout);
                return;
            }
            self.drain_deadline = None;
            decisions.push(claim.decision(Verdict::Grant));
            self.holds.push(claim);
        }
        self.drain_deadline = None;
    }

    /// Logins that can be done without are refused. For the others, outside streams make way.
    fn give_up_draining(&mut self, decisions: &mut Vec<Decision>) {
        self.drain_deadline = None;
        self.queue.retain(|claim| {
            let dispensable = claim.is(Right::Lease) && !claim.request.essential;
            if dispensable {
                decisions.push(claim.decision(Verdict::Refuse));
            }
            !dispensable
        });
        if self.queue.iter().any(|claim| claim.is(Right::Lease)) {
            let outside = |hold: &&Claim| hold.is(Right::Permit) && hold.request.outside;
            let revoked = self.holds.iter().filter(outside);
            decisions.extend(revoked.map(|hold| hold.decision(Verdict::Revoke)));
        }
    }

    fn withdraw(&mut self, is_over: impl Fn(&Claim) -> bool) {
        self.queue.retain(|claim| !is_over(claim));
        self.quota_queue.retain(|claim| !is_over(claim));
    }

    fn end_holds(&mut self, now: Instant, is_over: impl Fn(&Claim) -> bool) {
        for hold in self.holds.extract_if(.., |hold| is_over(hold)) {
            if hold.is(QUOTA) {
                self.rate.record(hold.sidecar, now);
            }
        }
    }

    fn held(&self, right: Right) -> usize {
        self.holds.iter().filter(|hold| hold.is(right)).count()
    }
}

impl Claim {
    fn is(&self, right: Right) -> bool {
        self.request.right() == right
    }

    fn decision(&self, verdict: Verdict) -> Decision {
        Decision {
            sidecar: self.sidecar,
            id: self.request.id,
            verdict,
        }
    }
}
