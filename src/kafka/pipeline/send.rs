//! Hands enriched records to the producer.

use std::task::{Context, Poll};

use super::Pipeline;
use crate::enrich::Chunk;
use crate::kafka::input::{Awaited, Record};
use crate::kafka::output::{Addressed, Addresser, Caution, Output, Receipt, Sink, WriteError};
use crate::kafka::window::Lane;
use crate::rules::Route;

/// Records that wait for the brokers take one part in so many of the window. More would only queue.
const SENT_SHARE: usize = 4;

impl Pipeline {
    /// Sends what is ready of the lane's oldest batch. Returns whether there was any.
    pub(super) fn send(&mut self, lane: Lane) -> Result<bool, WriteError> {
        let Output::Working(sink) = &mut self.output else { return Ok(false) };
        if self.window.sent_bytes() >= self.max_bytes.div_ceil(SENT_SHARE)
            || sink.is_commit_due()
            || self.caution.awaits_commit()
        {
            return Ok(false);
        }
        let Some(unsent) = self.window.oldest_unsent(lane) else { return Ok(false) };
        let (chunk, done) = match unsent.batch.chunk.take() {
            Some(begun) => begun,
            None => match unsent.batch.enrichment.poll_chunk(&mut Context::from_waker(&self.waker))
            {
                Poll::Ready(chunk) => (chunk.map_err(WriteError::Stop)?, 0),
                Poll::Pending => return Ok(false),
            },
        };
        sink.ensure_transaction()?;
        let (batch, addresser) = (
            unsent.batch.batch.clone(),
            Addresser::new(&self.connector.settings, self.topics.known()),
        );
        let mut receipt = Receipt::new(batch.opened);
        let (mut count, mut result, mut awaited) = (0, Ok(true), None);
        for (position, index) in (done..chunk.records()).zip(unsent.remaining()) {
            if let Some(index) = index {
                let record = batch.record(index);
                match send_one(
                    sink,
                    &addresser,
                    &mut self.caution,
                    &record,
                    (&chunk, position),
                    &mut receipt,
                ) {
                    Ok(Sending::Done) => {}
                    Ok(Sending::AwaitsCommit) => result = Ok(false),
                    Ok(Sending::AwaitsTopic(topic)) => awaited = Some((record.position, topic)),
                    Err(error) => result = Err(error),
                }
            }
            if awaited.is_some() || !matches!(result, Ok(true)) {
                break;
            }
            count += 1;
        }
        if done + count < chunk.records() {
            unsent.batch.chunk = Some((chunk, done + count));
        }
        let bytes = receipt.bytes;
        self.window.mark_sent(lane, count, receipt, bytes);
        if let Some((position, topic)) = awaited {
            self.topics.want(topic.clone());
            self.positions.hold(
                position,
                Awaited::Topic(topic),
                &mut self.intake,
                &mut self.window,
            );
        }
        self.waker.wake_by_ref();
        result
    }
}

enum Sending {
    Done,
    /// Those before it have to be committed first.
    AwaitsCommit,
    AwaitsTopic(String),
}

/// All that a record becomes is sent under one receipt, or none of it.
fn send_one(
    sink: &mut Sink,
    addresser: &Addresser<'_>,
    caution: &mut Caution,
    record: &Record<'_>,
    (chunk, position): (&Chunk, usize),
    receipt: &mut Receipt,
) -> Result<Sending, WriteError> {
    let culprit = caution.culprit(record.position);
    let all = match addresser.address(
        record,
        chunk.disposition(position),
        chunk.labels(position),
        culprit,
    )? {
        Addressed::To(all) => all,
        Addressed::Awaits(topic) => return Ok(Sending::AwaitsTopic(topic)),
        Addressed::Dropped => {
            receipt.routed[Route::Dropped as usize] += 1;
            return Ok(Sending::Done);
        }
    };
    let is_doubtful = all.iter().any(|outgoing| outgoing.is_doubtful());
    if !caution.admits(record.position, all[0].route == Some(Route::DeadLetter), is_doubtful) {
        return Ok(Sending::AwaitsCommit);
    }
    for outgoing in &all {
        sink.produce(outgoing, addresser.now, receipt)?;
    }
    Ok(Sending::Done)
}
