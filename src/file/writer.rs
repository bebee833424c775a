//! Writes each record where its fate sends it.

use std::fs::File;
use std::io::{self, BufWriter, Stdout, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::reader::Record;
use crate::enrich::Fate;
use crate::record::{Rejection, json};
use crate::rules::Route;
use crate::telemetry::Metrics;

pub struct Writer {
    output: BufWriter<Stdout>,
    unmatched: Option<BufWriter<File>>,
    rejects: Option<BufWriter<File>>,
}

#[derive(Serialize)]
struct RejectLine<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    line: u64,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    lookup: Option<&'a str>,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    record_base64: Option<String>,
}

impl Writer {
    pub fn new(unmatched: Option<File>, rejects: Option<File>) -> Self {
        Self {
            output: BufWriter::with_capacity(64 << 10, io::stdout()),
            unmatched: unmatched.map(BufWriter::new),
            rejects: rejects.map(BufWriter::new),
        }
    }

    pub(super) fn write(
        &mut self,
        record: &Record,
        fate: Fate<&str>,
        metrics: &Metrics,
    ) -> io::Result<()> {
        let route = match fate {
            Fate::Output(value) => {
                write_line(&mut self.output, record, value).and(Ok(Route::Output))?
            }
            Fate::Unmatched(value) => {
                let out: &mut dyn Write =
                    self.unmatched.as_mut().map_or(&mut self.output, |file| file);
                write_line(out, record, value).and(Ok(Route::Unmatched))?
            }
            Fate::Dropped => Route::Dropped,
            Fate::Rejected(rejection) => {
                metrics.rejected(rejection.kind).inc();
                self.reject(record, &rejection).and(Ok(Route::DeadLetter))?
            }
        };
        metrics.routed(route).inc();
        Ok(())
    }

    fn reject(&mut self, record: &Record, rejection: &Rejection) -> io::Result<()> {
        let Some(out) = &mut self.rejects else {
            tracing::warn!(
                file = record.file.as_deref(),
                line = record.line,
                reason = rejection.to_string(),
                "record rejected"
            );
            return Ok(());
        };
        let text = str::from_utf8(&record.bytes);
        let line = RejectLine {
            file: record.file.as_deref(),
            line: record.line,
            kind: rejection.kind.name(),
            lookup: rejection.lookup.as_deref(),
            message: &rejection.message,
            record: text.ok().filter(|text| !text.is_empty()),
            record_base64: text.is_err().then(|| BASE64_STANDARD.encode(&record.bytes)),
        };
        serde_json::to_writer(&mut *out, &line)?;
        out.write_all(b"\n")
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.unmatched.iter_mut().chain(&mut self.rejects).try_for_each(Write::flush)?;
        self.output.flush()
    }
}

fn write_line(out: &mut dyn Write, record: &Record, rewritten: Option<&str>) -> io::Result<()> {
    let text = rewritten.map_or_else(|| String::from_utf8_lossy(&record.bytes), Into::into);
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\n') || text.contains('\r') {
        return writeln!(out, "{}", json::compact(text));
    }
    writeln!(out, "{text}")
}
