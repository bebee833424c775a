//! The ways in which these tests expect a run to end.

use crate::fixture::{Pipeline, enriched, lines, plain};
use crate::support::inlay::Inlay;
use crate::support::process::Finished;

/// The pipeline's one record goes from topic to topic, and its offset is committed.
#[track_caller]
pub fn assert_delivers(inlay: &Inlay, pipeline: &Pipeline) -> Finished {
    let finished = inlay.run_to_end().exits(0);
    pipeline.assert_each_delivered_once(1);
    assert_eq!(pipeline.committed(), 1);
    finished
}

#[track_caller]
pub fn assert_enriches(inlay: &Inlay) -> Finished {
    inlay.enrich(plain(0)).exits(0).prints(&lines([enriched(0)]))
}

/// Exit code 2, and a single error, which is about `key` and holds `fix`.
#[track_caller]
pub fn assert_refused(finished: Finished, key: &str, fix: &str) -> Finished {
    let finished = finished.exits(2);
    let errors: Vec<_> = finished.stderr.lines().filter(|line| line.starts_with("error")).collect();
    let [error] = errors[..] else { panic!("there are {} errors", errors.len()) };
    assert!(error.starts_with(&format!("error: {key}: ")), "the error is not about {key}");
    assert!(error.contains(fix), "the error lacks {fix:?}");
    finished
}
