//! Cuts a file into records, holding no more of any than the size limit.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::record::json::StringTracker;
use crate::record::{Kind, Rejection};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum FileFormat {
    /// One record per line
    Jsonl,
    /// JSON values in any layout; each element of a top-level array is a record
    Json,
}

impl FileFormat {
    pub fn of(path: &Path) -> Self {
        let is_json =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        if is_json { Self::Json } else { Self::Jsonl }
    }
}

pub struct InputFile {
    /// `None` where there is only one file, and so no need to say which.
    pub name: Option<Arc<str>>,
    pub format: FileFormat,
    /// `None` for stdin.
    pub path: Option<PathBuf>,
    /// Whether the job takes records that are arrays.
    pub takes_arrays: bool,
}

pub struct FileRecord {
    pub file: Option<Arc<str>>,
    /// Where it starts, counting from 1.
    pub line: u64,
    /// Empty if the record is too large.
    pub bytes: Vec<u8>,
    pub refusal: Option<Box<Rejection>>,
    /// Whether a warning about its whole file has already said why it is refused.
    pub is_explained: bool,
}

/// Follows a byte-order mark. UTF-8 passes through unchecked, so a rejected record keeps its bytes.
pub fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

impl InputFile {
    pub fn records(
        self,
        max_size: usize,
    ) -> anyhow::Result<impl Iterator<Item = anyhow::Result<FileRecord>>> {
        let bytes: Box<dyn Read> = match &self.path {
            Some(path) => Box::new(
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
            ),
            None => Box::new(io::stdin()),
        };

        let mut reader = RecordSplitter {
            input: BufReader::with_capacity(64 << 10, decoded(bytes)),
            file: self.name,
            line: 0,
            max_size,
            takes_arrays: self.takes_arrays,
            in_array: false,
            has_begun: false,
            is_csv: None,
        };
        Ok(std::iter::from_fn(move || {
            let record = reader.next_record(self.format);
            let name = reader.file.as_deref().unwrap_or("the input");
            record.with_context(|| format!("cannot read {name}")).transpose()
        }))
    }
}

/// What the first line shows if a file does not have one record per line.
fn layout_hint(line: &[u8], takes_arrays: bool) -> Option<&'static str> {
    match line.trim_ascii() {
        [b'[', .., b']'] if takes_arrays => None,
        [b'[', ..] => Some("the input starts with an array"),
        b"{" => Some("the input's first record spans several lines"),
        line if line.windows(3).any(|bytes| bytes == b"}\r{") => {
            Some("the input's lines end in a carriage return without a line feed")
        }
        _ => None,
    }
}

/// Whether the input starts with a line of several columns, and with no JSON.
fn starts_as_csv(start: &[u8]) -> bool {
    let line = start.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let line = line.trim_ascii_end();
    line.iter().any(|byte| b",;\t|".contains(byte))
        && !line.starts_with(b"[")
        && !line.contains(&b'{')
        && !line.windows(2).any(|pair| pair == b"\":")
        && !line.iter().any(is_binary)
}

/// A line that may be a JSON object is still judged by itself, in case the guess was wrong.
fn refuse_as_csv(record: FileRecord) -> FileRecord {
    if record.refusal.is_some() || record.bytes.trim_ascii_start().starts_with(b"{") {
        return record;
    }
    let refusal = Kind::InvalidJson.because("the line is not JSON; the input looks like CSV");
    FileRecord { refusal: Some(refusal.into()), is_explained: true, ..record }
}

struct RecordSplitter<R> {
    input: R,
    file: Option<Arc<str>>,
    /// Line ends passed so far.
    line: u64,
    max_size: usize,
    takes_arrays: bool,
    in_array: bool,
    has_begun: bool,
    /// `None` until the start of the input has been seen.
    is_csv: Option<bool>,
}

impl<R: BufRead> RecordSplitter<R> {
    fn next_record(&mut self, format: FileFormat) -> io::Result<Option<FileRecord>> {
        match (self.is_csv()?, format) {
            (true, _) => Ok(self.next_line()?.map(refuse_as_csv)),
            (false, FileFormat::Jsonl) => self.next_line(),
            (false, FileFormat::Json) => self.next_value(),
        }
    }

    fn is_csv(&mut self) -> io::Result<bool> {
        if let Some(is_csv) = self.is_csv {
            return Ok(is_csv);
        }
        let is_csv = starts_as_csv(self.input.fill_buf()?);
        if is_csv {
            tracing::warn!(
                file = self.file.as_deref(),
                "the input looks like CSV, so its lines are rejected; convert it to one JSON object per line"
            );
        }
        Ok(*self.is_csv.insert(is_csv))
    }

    fn next_line(&mut self) -> io::Result<Option<FileRecord>> {
        let mut bytes = Vec::new();
        let with_line_end = self.max_size + "\r\n".len();
        while bytes.trim_ascii().is_empty() && bytes.len() <= self.max_size {
            bytes.clear();
            if (&mut self.input).take(with_line_end as u64).read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
            self.line += 1;
            if bytes.pop_if(|last| *last == b'\n').is_none() && bytes.len() == with_line_end {
                self.input.skip_until(b'\n')?;
            }
            bytes.pop_if(|last| *last == b'\r');
        }
        if !std::mem::replace(&mut self.has_begun, true)
            && let Some(hint) = layout_hint(&bytes, self.takes_arrays)
        {
            tracing::warn!(file = self.file.as_deref(), "{hint}; read it with `--format json`");
        }
        Ok(Some(self.record(self.line, bytes)))
    }

    /// Finds only where a value ends. Whether it is valid is decided later, for that record alone.
    fn next_value(&mut self) -> io::Result<Option<FileRecord>> {
        if !self.skip_to_value()? {
            let unclosed = std::mem::take(&mut self.in_array).then(|| {
                Kind::InvalidJson
                    .because("the file ends inside its top-level array, so it may be cut short")
            });
            return Ok(unclosed.map(|refusal| FileRecord {
                refusal: Some(refusal.into()),
                ..self.record(self.line + 1, Vec::new())
            }));
        }
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        if is_first && self.takes_arrays && self.in_array && self.peek()? != Some(b'[') {
            tracing::warn!(
                file = self.file.as_deref(),
                "each element of the top-level array is read as a record; for records that are arrays, put each on one line and use `--format jsonl`"
            );
        }
        let first_line = self.line + 1;
        let (mut bytes, mut depth, mut strings) = (Vec::new(), 0_usize, StringTracker::default());
        while let Some(byte) = self.peek()? {
            // No string spans lines, so a lost quote does not swallow the records after it.
            if byte == b'\n' {
                strings = StringTracker::default();
            }
            let is_structure = !strings.is_in_string(byte);
            if is_structure
                && depth == 0
                && !bytes.is_empty()
                && (byte.is_ascii_whitespace() || b",[]{".contains(&byte))
            {
                break;
            }
            self.advance(byte);
            if bytes.len() <= self.max_size {
                bytes.push(byte);
            }
            match byte {
                b'{' | b'[' if is_structure => depth += 1,
                b'}' | b']' if is_structure && depth <= 1 => break,
                b'}' | b']' if is_structure => depth -= 1,
                _ => {}
            }
        }
        Ok(Some(self.record(first_line, bytes)))
    }

    /// Passes white space, commas and the brackets of a top-level array. Returns whether a value follows.
    fn skip_to_value(&mut self) -> io::Result<bool> {
        while let Some(byte) = self.peek()? {
            match byte {
                b'[' if !self.in_array => self.in_array = true,
                b']' if self.in_array => self.in_array = false,
                _ if byte == b',' || byte.is_ascii_whitespace() => {}
                _ => return Ok(true),
            }
            self.advance(byte);
        }
        Ok(false)
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.first().copied())
    }

    fn advance(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\n');
        self.input.consume(1);
    }

    fn record(&self, line: u64, mut bytes: Vec<u8>) -> FileRecord {
        let mut refusal = None;
        if bytes.len() > self.max_size {
            bytes = Vec::new();
            refusal = Some(Rejection::too_large("before", self.max_size).into());
        }
        FileRecord { file: self.file.clone(), line, bytes, refusal, is_explained: false }
    }
}
