//! One account of the memory that records, keys, replies and answers take.
//!
//! Batches stand in line. The oldest may always go on, so that some batch always finishes; the
//! others only while there is room.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

/// An [`Allowance`] draws on the budget in steps of this size, which spares it the lock.
const STEP: usize = 128 << 10;

pub struct Budget {
    limit: usize,
    state: Mutex<State>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    used: usize,
    line: BTreeSet<u64>,
    next_number: u64,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, state: Mutex::default(), freed: Notify::new() })
    }

    /// Counts memory that is in use already, whether or not there is room for it.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        self.state.lock().used += bytes;
        Charge { budget: self.clone(), bytes }
    }

    pub fn ticket(self: &Arc<Self>) -> Ticket {
        let mut state = self.state.lock();
        let number = state.next_number;
        state.next_number += 1;
        state.line.insert(number);
        Ticket { budget: self.clone(), number }
    }

    pub fn is_half_used(&self) -> bool {
        self.state.lock().used > self.limit / 2
    }

    #[cfg(test)]
    pub fn used(&self) -> usize {
        self.state.lock().used
    }
}

/// Bytes that count against the budget until this is dropped.
pub struct Charge {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Charge {
    pub fn set(&mut self, bytes: usize) {
        if bytes == self.bytes {
            return;
        }
        let mut state = self.budget.state.lock();
        state.used = state.used - self.bytes + bytes;
        drop(state);
        if bytes < self.bytes {
            self.budget.freed.notify_waiters();
        }
        self.bytes = bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// A batch's place in line.
pub struct Ticket {
    budget: Arc<Budget>,
    number: u64,
}

impl Ticket {
    /// Returns once this many more bytes fit, or this is the oldest ticket.
    pub async fn wait_for_room(&self, bytes: usize) {
        loop {
            let freed = self.budget.freed.notified();
            if self.has_room(&self.budget.state.lock(), bytes) {
                return;
            }
            freed.await;
        }
    }

    pub fn allowance(&self, limit: usize) -> Allowance<'_> {
        Allowance { ticket: self, charge: self.budget.charge(0), used: 0, limit }
    }

    pub fn charge(&self, bytes: usize) -> Charge {
        self.budget.charge(bytes)
    }

    fn has_room(&self, state: &State, bytes: usize) -> bool {
        state.used.saturating_add(bytes) <= self.budget.limit
            || state.line.first() == Some(&self.number)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.budget.state.lock().line.remove(&self.number);
        self.budget.freed.notify_waiters();
    }
}

/// The memory of one piece of work, which has a limit of its own.
pub struct Allowance<'t> {
    ticket: &'t Ticket,
    charge: Charge,
    used: usize,
    limit: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoRoom {
    /// The work is too large, and has to be made smaller.
    InAllowance,
    /// Other work holds the memory, and will give it back.
    InBudget,
}

impl Allowance<'_> {
    pub fn take(&mut self, bytes: usize) -> Result<(), NoRoom> {
        let wanted = self.used + bytes;
        if wanted > self.limit {
            return Err(NoRoom::InAllowance);
        }
        if wanted > self.charge.bytes {
            let more = (wanted - self.charge.bytes).next_multiple_of(STEP);
            let mut state = self.ticket.budget.state.lock();
            if !self.ticket.has_room(&state, more) {
                return Err(NoRoom::InBudget);
            }
            state.used += more;
            self.charge.bytes += more;
        }
        self.used = wanted;
        Ok(())
    }

    pub fn give_back(&mut self, bytes: usize) {
        self.used -= bytes;
        if self.charge.bytes > self.used + 2 * STEP {
            self.charge.set(self.used + STEP);
        }
    }

    pub fn used(&self) -> usize {
        self.used
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn only_the_oldest_ticket_may_pass_the_limit() {
        let budget = Budget::new(4 * STEP);
        let (older, younger) = (budget.ticket(), budget.ticket());
        let mut late = younger.allowance(usize::MAX);
        assert_eq!(late.take(3 * STEP), Ok(()));
        assert_eq!(late.take(2 * STEP), Err(NoRoom::InBudget));
        assert_eq!(older.allowance(usize::MAX).take(100 * STEP), Ok(()));
        assert_eq!(older.allowance(10).take(11), Err(NoRoom::InAllowance));
        drop(late);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn a_wait_ends_when_memory_is_freed_or_the_older_batch_is_gone() {
        let budget = Budget::new(10);
        let (older, younger) = (budget.ticket(), budget.ticket());
        let charge = budget.charge(10);
        let mut small = Box::pin(younger.wait_for_room(5));
        let mut large = Box::pin(younger.wait_for_room(50));
        assert!((&mut small).now_or_never().is_none());
        drop(charge);
        assert!(small.now_or_never().is_some());
        assert!((&mut large).now_or_never().is_none());
        drop(older);
        assert!(large.now_or_never().is_some());
    }
}
