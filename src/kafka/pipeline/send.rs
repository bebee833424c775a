//! Hands enriched records to the producer.

use std::task::{Context, Poll};

use super::Pipeline;
use super::owned::Awaited;
use crate::kafka::input::ConsumedRecord;
use crate::kafka::output::{OutputRouter, PendingAcks, RefusalBisector, SinkState};
use crate::kafka::output::{Routed, Sink, WriteError};
use crate::kafka::overwrites;
use crate::kafka::partitions::Position;
use crate::kafka::window::Lane;
use crate::rules::Route;

/// Records that wait for the brokers take one part in so many of the window. More would only queue.
const SENT_SHARE: usize = 4;

/// Why a record was not sent.
enum Obstacle {
    /// Those before it have to be committed first.
    Uncommitted,
    MissingTopic(Position, String),
    Failed(WriteError),
}

impl Pipeline {
    /// Sends what is ready of the lane's oldest batch. Returns whether more may be.
    pub(super) fn send(&mut self, lane: Lane) -> Result<bool, WriteError> {
        let SinkState::Working(sink) = &mut self.output else { return Ok(false) };
        if self.window.sent_bytes() >= self.max_bytes.div_ceil(SENT_SHARE)
            || sink.is_commit_due()
            || self.bisector.awaits_commit()
        {
            return Ok(false);
        }
        let Some(unsent) = self.window.oldest_unsent(lane) else { return Ok(false) };
        let batch = &mut unsent.batch;
        if batch.chunk_cursor == batch.chunk.records() {
            let Poll::Ready(chunk) =
                batch.enrichment.poll_chunk(&mut Context::from_waker(&self.waker))
            else {
                return Ok(false);
            };
            batch.chunk = chunk.map_err(WriteError::Stop)?;
            batch.chunk_cursor = 0;
        }
        sink.ensure_transaction()?;

        let batch = &unsent.batch;
        let written = self.topics.known();
        let router = OutputRouter::new(&self.settings, written);
        let mut acks = PendingAcks::new(batch.records.opened);
        let mut count = 0;
        let mut obstacle = None;
        for (result, index) in (batch.chunk_cursor..batch.chunk.records()).zip(unsent.remaining()) {
            if let Some(record) = index.map(|index| batch.records.record(index)) {
                let culprit = self.bisector.culprit(record.position);
                let disposition = batch.chunk.disposition(result);
                let (labels, frame) =
                    (batch.chunk.labels(result), batch.chunk.frame_headers(result));
                let routed = overwrites::refuse_dead_letter(&self.settings, written, &record)
                    .and_then(|()| router.route(&record, disposition, labels, frame, culprit));
                let sent = routed.map_err(Obstacle::Failed).and_then(|routed| {
                    send_record(sink, &mut self.bisector, &record, routed, router.now, &mut acks)
                });
                obstacle = sent.err();
                if obstacle.is_some() {
                    break;
                }
            }
            count += 1;
        }
        unsent.batch.note_sent(count);
        let bytes = acks.bytes;
        self.window.mark_sent(lane, count, acks, bytes);
        self.waker.wake_by_ref();
        match obstacle {
            None => Ok(true),
            Some(Obstacle::Uncommitted) => Ok(false),
            Some(Obstacle::Failed(error)) => Err(error),
            Some(Obstacle::MissingTopic(position, topic)) => {
                self.topics.want(&topic);
                self.hold(position, Awaited::Topic(topic));
                Ok(true)
            }
        }
    }
}

/// All that a record becomes is sent under the same `acks`, or none of it.
fn send_record(
    sink: &mut Sink,
    bisector: &mut RefusalBisector,
    record: &ConsumedRecord<'_>,
    routed: Routed<'_>,
    now: i64,
    acks: &mut PendingAcks,
) -> Result<(), Obstacle> {
    let all = match routed {
        Routed::To(all) => all,
        Routed::Awaits(topic) => return Err(Obstacle::MissingTopic(record.position, topic)),
        Routed::Dropped => {
            acks.routed[Route::Dropped as usize] += 1;
            return Ok(());
        }
    };
    let is_doubtful = all.iter().any(|outgoing| outgoing.is_doubtful());
    if !bisector.admits(record.position, all[0].route == Some(Route::DeadLetter), is_doubtful) {
        return Err(Obstacle::Uncommitted);
    }
    for outgoing in &all {
        sink.produce(outgoing, now, acks).map_err(Obstacle::Failed)?;
    }
    Ok(())
}
