//! `wait_for`: asks again for keys whose documents may still be on their way.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Enricher;
use super::draft::Draft;
use super::rounds::Inquiry;
use crate::rules::{Answer, Asked};
use crate::search::Question;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// Indices refresh once a second by default, so asking much more often finds nothing sooner.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// For each of the inquiry's keys, until when some record waits for it.
pub fn deadlines(
    wait_for: Duration,
    inquiry: &Inquiry,
    drafts: &[Draft<'_>],
    consumed_at: SystemTime,
) -> Vec<Option<SystemTime>> {
    let mut deadlines = vec![None; inquiry.keys.len()];
    for ask in &inquiry.asks {
        if let Asked::Key(key) = ask.asked {
            let stamped = drafts[ask.record].envelope.timestamp.and_then(|millis| {
                UNIX_EPOCH.checked_add(Duration::from_millis(millis.try_into().ok()?))
            });
            let since = stamped.map_or(consumed_at, |stamped| stamped.min(consumed_at));
            deadlines[key] = deadlines[key].max(Some(since + wait_for));
        }
    }
    deadlines
}

/// Answers the questions. A miss is asked again, past any cache, until once after its deadline.
pub async fn answer(
    enricher: &Enricher,
    questions: &[Question<'_>],
    deadlines: &[Option<SystemTime>],
) -> anyhow::Result<Vec<Arc<Answer>>> {
    let mut asked_at = SystemTime::now();
    let mut answers = enricher.searcher.answer(questions).await?;
    let mut pause = FIRST_PAUSE;
    loop {
        let is_awaited = |position: &usize| {
            deadlines[*position] > Some(asked_at) && *answers[*position] == Answer::Miss
        };
        let awaited: Vec<_> = (0..answers.len()).filter(is_awaited).collect();
        let Some(last_deadline) = awaited.iter().filter_map(|position| deadlines[*position]).max()
        else {
            return Ok(answers);
        };
        tokio::time::sleep(
            last_deadline.duration_since(SystemTime::now()).unwrap_or_default().min(pause),
        )
        .await;
        pause = LONGEST_PAUSE.min(pause * 2);
        asked_at = SystemTime::now();
        let again: Vec<_> = awaited.iter().map(|position| questions[*position]).collect();
        for (position, answer) in
            awaited.into_iter().zip(enricher.searcher.answer_afresh(&again).await?)
        {
            answers[position] = answer;
        }
    }
}
