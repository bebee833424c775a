//! Rewrites the spellings that NiFi users type into RFC 9535's.

use std::sync::LazyLock;

use regex::Regex;

use crate::record::json;
use crate::record::path::SyntaxError;

/// The library's parser recurses and backtracks on brackets.
const MAX_NESTING: usize = 8;

/// A path in RFC 9535's spelling, with every member name in brackets and double quotes.
#[derive(Default)]
pub struct Standardised {
    pub text: String,
    /// For each byte of `text`, where in the user's path it came from.
    origins: Vec<usize>,
}

impl Standardised {
    pub fn from(path: &str) -> Result<Self, SyntaxError> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let name = r#"[^\s.\[\]()=!<>&|,'"*?]+"#;
            let pattern = format!(
                r#"(?xs) ^\$ | (?<dots>^|\.\.?)(?<name>{name}) | '(?<single>(?:[^'\\]|\\.)*)' | "(?:[^"\\]|\\.)*"
                   | \.\. | \.\[ | [\s\[,(=<>]-?[0-9]+\.[0-9]+ | ."#
            );
            Regex::new(&pattern).expect("a valid pattern")
        });
        let mut standard = Self::default();
        if !path.starts_with('$') {
            standard.push(if path.starts_with('*') { "$." } else { "$" }, 0);
        }
        let mut depth = 0_usize;
        for token in TOKEN.captures_iter(path) {
            let whole = token.get_match();
            let spelling = match (token.name("name"), token.name("single")) {
                (Some(name), _) => {
                    let descent = if &token["dots"] == ".." { ".." } else { "" };
                    format!("{descent}[{}]", json::quote(name.as_str()))
                }
                (_, Some(text)) => in_double_quotes(text.as_str()),
                // The library panics on a path that ends in the middle of an escape.
                _ if matches!(whole.as_str(), "'" | "\"") => {
                    return Err(SyntaxError::new(path, whole.start(), "this quote is not closed"));
                }
                _ if whole.as_str() == ".[" => "[".to_owned(),
                _ => whole.as_str().to_owned(),
            };
            match spelling.as_bytes() {
                [b'(', ..] | b"[" => depth += 1,
                b")" | b"]" => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > MAX_NESTING {
                let message = format!("brackets nest {MAX_NESTING} deep at most");
                return Err(SyntaxError::new(path, whole.start(), message));
            }
            standard.push(&spelling, whole.start());
        }
        standard.origins.push(path.len());
        Ok(standard)
    }

    pub fn parse(&self, source: &str) -> Result<serde_json_path::JsonPath, SyntaxError> {
        const NOT_A_STEP: &str = "this step is not RFC 9535 JsonPath, as `.a`, `[0]`, `[*]`, `[?(@.a == 1)]` and `.length()` are";
        serde_json_path::JsonPath::parse(&self.text).map_err(|error| {
            let message = match error.message() {
                "parser error" => NOT_A_STEP.to_owned(),
                reason => format!("this is not JsonPath: {reason}"),
            };
            let origin = self.origins.get(error.position()).or(self.origins.last());
            SyntaxError::new(source, origin.copied().unwrap_or(0), message)
        })
    }

    fn push(&mut self, text: &str, origin: usize) {
        self.text.push_str(text);
        self.origins.resize(self.text.len(), origin);
    }
}

/// `text` is what stood between single quotes.
fn in_double_quotes(text: &str) -> String {
    let mut quoted = String::from('"');
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted.push_str("\\\""),
            '\\' => match characters.next() {
                Some('\'') => quoted.push('\''),
                escaped => {
                    quoted.push('\\');
                    quoted.extend(escaped);
                }
            },
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
