//! A key such as `42.0` that misses as it is spelt is asked again as `42`.

use super::{Answers, Halt, KeyList};
use crate::budget::Allowance;
use crate::rules::{Answer, KeyBuf};

/// The same as [`Answers::fill`], with that second try.
pub async fn fill_by_either_spelling(
    answers: &dyn Answers,
    lists: &mut [KeyList<'_>],
    allowance: &mut Allowance<'_>,
) -> Result<(), Halt> {
    let unanswered: Vec<Vec<usize>> = lists.iter().map(KeyList::unanswered).collect();
    answers.fill(lists, allowance).await?;
    for (list, positions) in lists.iter_mut().zip(unanswered) {
        let mut respelt: Vec<(usize, KeyBuf)> = Vec::new();
        for position in positions {
            let entry = &list.entries[position];
            debug_assert!(entry.answer.is_some(), "`fill` answers every key");
            if entry.answer.as_ref().is_some_and(Answer::is_miss)
                && let Some(plain) = list.lookup.with_plain_numbers(entry.key)
            {
                respelt.push((position, plain));
            }
        }
        if respelt.is_empty() {
            continue;
        }
        let keys: Vec<_> = respelt.iter().map(|(_, plain)| plain.as_key()).collect();
        let mut again = KeyList::new(list.lookup, keys.into_iter());
        again.oldest_miss = list.oldest_miss;
        answers.fill(std::slice::from_mut(&mut again), allowance).await?;
        for ((position, _), entry) in respelt.iter().zip(again.entries) {
            list.entries[*position].answer = entry.answer;
        }
    }
    Ok(())
}
