//! The reasons why the best join may not be the one that the user means.

use super::joins::Join;
use super::names::Likeness;
use super::print::spell_join;
use super::records::SampledRecords;

/// Another join is a rival from this share of the best one's score.
const CLOSE_SCORE: f64 = 0.6;
const LOW_HIT_RATE: f64 = 0.5;
/// Where the names say nothing, the values convince with this hit rate and so many different keys.
const CONVINCING_HIT_RATE: f64 = 0.8;
const CONVINCING_KEYS: usize = 5;
/// A composite key may miss this share of what its first part finds.
const FEW_LOST_HITS: f64 = 0.1;

/// Each is a clause about `best`.
pub fn doubts(best: &Join, others: &[Join], records: &SampledRecords) -> Vec<String> {
    let findings = &best.findings;
    let mut doubts = Vec::new();
    if let Some(rival) = others.iter().find(|other| is_rival(other, best, records)) {
        let rival = spell_join(rival);
        doubts.push(format!("{rival} is likely too, and does not find the same documents"));
    }
    if best.likeness() < Likeness::Alike && !values_convince(best) {
        doubts.push(
            "the names do not show that it is right, and the values may hit by chance".to_owned(),
        );
    }
    if findings.hit_rate() < LOW_HIT_RATE {
        doubts.push(format!("only {} of {} values hit", findings.hits, findings.values));
    }
    if best.lost_hits > FEW_LOST_HITS {
        doubts
            .push("the first coordinate alone hits more often, but with several documents".into());
    }
    if best.is_ambiguous() {
        doubts.push(format!(
            "{} of the {} keys that hit have several documents, so a coordinate or a `sort` may be missing",
            findings.keys_with_several, findings.keys_that_hit
        ));
    }
    if findings.errors > 0 {
        doubts.push(format!(
            "{} of {} values cannot be looked up, so their records would be rejected",
            findings.errors, findings.values
        ));
    }
    doubts
}

fn is_rival(other: &Join, best: &Join, records: &SampledRecords) -> bool {
    let is_close = other.score(records) >= CLOSE_SCORE * best.score(records);
    let is_better_named = other.likeness() == Likeness::NamesIndex
        && best.pairs.iter().all(|pair| pair.likeness < Likeness::NamesIndex)
        && !other.is_ambiguous();
    (is_close || is_better_named) && !other.agrees_with(best)
}

/// Values say nothing of which part of a composite key goes with which field.
fn values_convince(join: &Join) -> bool {
    matches!(&join.pairs[..], [pair] if !pair.may_hit_by_chance)
        && join.findings.hit_rate() >= CONVINCING_HIT_RATE
        && join.findings.keys_that_hit >= CONVINCING_KEYS
}
