//! Writes each record where its disposition sends it.

use std::fs::File;
use std::io::{self, BufWriter, Stdout, Write};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::reader::FileRecord;
use crate::enrich::Disposition;
use crate::record::{Rejection, json};
use crate::rules::Route;
use crate::telemetry::Metrics;

pub struct Writer {
    output: BufWriter<Stdout>,
    unmatched: Option<BufWriter<SideFile>>,
    rejects: Option<BufWriter<SideFile>>,
    metrics: Arc<Metrics>,
    has_rejected: bool,
}

/// The file of a flag. Unlike a closed stdout, a broken pipe here loses records and is a failure.
struct SideFile {
    flag: &'static str,
    file: File,
}

impl Write for SideFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            _ => io::Error::other(format!("cannot write the file of {}: {error}", self.flag)),
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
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
    pub fn new(unmatched: Option<File>, rejects: Option<File>, metrics: Arc<Metrics>) -> Self {
        Self {
            output: BufWriter::with_capacity(64 << 10, io::stdout()),
            unmatched: unmatched.map(|file| BufWriter::new(SideFile { flag: "--unmatched", file })),
            rejects: rejects.map(|file| BufWriter::new(SideFile { flag: "--rejects", file })),
            metrics,
            has_rejected: false,
        }
    }

    pub fn has_rejected(&self) -> bool {
        self.has_rejected
    }

    pub(super) fn write(
        &mut self,
        record: &FileRecord,
        disposition: Disposition<&[u8]>,
    ) -> io::Result<()> {
        let route = match disposition {
            Disposition::Output(value) => {
                write_line(&mut self.output, record, value)?;
                Route::Output
            }
            Disposition::Unmatched(value) => {
                let out: &mut dyn Write =
                    self.unmatched.as_mut().map_or(&mut self.output, |file| file);
                write_line(out, record, value)?;
                Route::Unmatched
            }
            Disposition::Dropped => Route::Dropped,
            Disposition::Rejected(rejection) => {
                self.has_rejected = true;
                self.metrics.rejected(rejection.kind).inc();
                self.reject(record, &rejection)?;
                Route::DeadLetter
            }
        };
        self.metrics.routed(route).inc();
        Ok(())
    }

    fn reject(&mut self, record: &FileRecord, rejection: &Rejection) -> io::Result<()> {
        let Some(out) = &mut self.rejects else {
            if record.is_explained {
                return Ok(());
            }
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

fn write_line(
    out: &mut dyn Write,
    record: &FileRecord,
    rewritten: Option<&[u8]>,
) -> io::Result<()> {
    let mut bytes = rewritten.unwrap_or(&record.bytes);
    while let Some(rest) = bytes.strip_prefix("\u{feff}".as_bytes()) {
        bytes = rest;
    }
    if memchr::memchr2(b'\n', b'\r', bytes).is_some() {
        return writeln!(out, "{}", json::compact(&String::from_utf8_lossy(bytes)));
    }
    out.write_all(bytes)?;
    out.write_all(b"\n")
}
