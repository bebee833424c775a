//! `wait_for`: asks again for keys whose documents may still be on their way.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use crate::budget::Allowance;
use crate::rules::Answer;
use crate::search::{Answers, Halt, KeyList, fill_by_either_spelling};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// Indices refresh once a second by default, so asking much more often finds nothing sooner.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Fills the lists. A miss stands only if it was asked for after its key's deadline.
pub async fn fill(
    answers: &dyn Answers,
    lists: &mut [KeyList<'_>],
    deadlines: &[Vec<Option<Instant>>],
    is_waiting: &AtomicBool,
    allowance: &mut Allowance<'_>,
) -> Result<(), Halt> {
    let mut pause = FIRST_PAUSE;
    loop {
        let asked_at = Instant::now();
        for (list, deadlines) in lists.iter_mut().zip(deadlines) {
            list.oldest_miss = deadlines.iter().flatten().max().map(|last| asked_at.min(*last));
        }
        fill_by_either_spelling(answers, lists, allowance).await?;

        let mut last_deadline = None;
        for (list, deadlines) in lists.iter_mut().zip(deadlines) {
            for (entry, deadline) in list.entries.iter_mut().zip(deadlines) {
                if *deadline > Some(asked_at) && entry.answer.as_ref().is_some_and(Answer::is_miss)
                {
                    entry.answer = None;
                    last_deadline = last_deadline.max(*deadline);
                }
            }
        }
        is_waiting.store(last_deadline.is_some(), Ordering::Relaxed);
        let Some(last_deadline) = last_deadline else { return Ok(()) };
        tokio::time::sleep_until(last_deadline.min(Instant::now() + pause)).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
