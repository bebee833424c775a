//! The functions from text to text, or to its parts.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use regex::{Captures, Regex};
use uuid::Uuid;

use super::bytes::hex;
use crate::record::{Kind, Rejection, json};

/// The most that one call may add to a value, so that no record can exhaust memory.
const MAX_GROWTH: usize = 1 << 20;
/// Replacing all matches is quadratic at worst. No term in an index is longer than this.
const MAX_REPLACE_REGEX_INPUT: usize = 32 << 10;

/// In Java's spelling of a replacement `$1_x` is group 1 and then `_x`, and a backslash escapes.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:([0-9]+)|\{(\w+)\})|\\(.)|\$").expect("a valid pattern"));

const DIGESTS: [(&str, Nid); 6] = [
    ("MD5", Nid::MD5),
    ("SHA-1", Nid::SHA1),
    ("SHA-224", Nid::SHA224),
    ("SHA-256", Nid::SHA256),
    ("SHA-384", Nid::SHA384),
    ("SHA-512", Nid::SHA512),
];

#[derive(Debug)]
pub enum Transform {
    Lower,
    Upper,
    Trim,
    Substring,
    Before,
    After,
    BeforeLast,
    AfterLast,
    Replace,
    ReplaceRegex(Regex),
    PadLeft,
    PadRight,
    Hash(Nid),
    Base64Encode,
    Base64Decode,
    Uuid5,
}

impl Transform {
    pub fn hash(algorithm: &str) -> Result<Self, String> {
        let known = DIGESTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(algorithm));
        known.map(|(_, nid)| Self::Hash(*nid)).ok_or_else(|| {
            format!(
                "unknown algorithm `{algorithm}`; use one of {}",
                DIGESTS.map(|(name, _)| name).join(", ")
            )
        })
    }

    /// `replacement` is given if it is known at start.
    pub fn replace_regex(regex: Regex, replacement: Option<&str>) -> Result<Self, String> {
        let exists = |group: &str| {
            group.parse().map_or_else(
                |_| regex.capture_names().any(|name| name == Some(group)),
                |number: usize| number < regex.captures_len(),
            )
        };
        let mut groups = REFERENCE
            .captures_iter(replacement.unwrap_or_default())
            .filter_map(|found| found.get(1).or(found.get(2)));
        match groups.find(|group| !exists(group.as_str())) {
            Some(group) => Err(format!(
                "the pattern has no group `{}`; for a dollar sign write `\\$`",
                group.as_str()
            )),
            None => Ok(Self::ReplaceRegex(regex)),
        }
    }

    /// `parameters` are the arguments after the first; their number was checked when parsing.
    pub fn apply(&self, text: &str, parameters: &[String]) -> Result<String, Rejection> {
        let mark = parameters.first().map(String::as_str).filter(|mark| !mark.is_empty());
        let around_first = || mark.and_then(|mark| text.split_once(mark)).unwrap_or((text, text));
        let around_last = || mark.and_then(|mark| text.rsplit_once(mark)).unwrap_or((text, text));
        Ok(match self {
            Self::Lower => text.to_lowercase(),
            Self::Upper => text.to_uppercase(),
            Self::Trim => text.trim().to_owned(),
            Self::Substring => substring(text, integer(&parameters[0])?, integer(&parameters[1])?),
            Self::Before => around_first().0.to_owned(),
            Self::After => around_first().1.to_owned(),
            Self::BeforeLast => around_last().0.to_owned(),
            Self::AfterLast => around_last().1.to_owned(),
            Self::Replace => {
                check_growth(
                    text.matches(&parameters[0]).count().saturating_mul(parameters[1].len()),
                )?;
                text.replace(&parameters[0], &parameters[1])
            }
            Self::ReplaceRegex(regex) => replace_regex(text, regex, &parameters[1])?,
            Self::PadLeft => padding(text, parameters)? + text,
            Self::PadRight => text.to_owned() + &padding(text, parameters)?,
            Self::Hash(nid) => hex_digest(text, *nid)
                .ok_or_else(|| Kind::BadKey.because("OpenSSL refuses this hash algorithm"))?,
            Self::Uuid5 => {
                let namespace =
                    parameters.first().map_or(Ok(Uuid::nil()), |text| namespace(text))?;
                Uuid::new_v5(&namespace, text.as_bytes()).to_string()
            }
            Self::Base64Encode => BASE64_STANDARD.encode(text),
            Self::Base64Decode => {
                let decoded = BASE64_STANDARD
                    .decode(text)
                    .ok()
                    .and_then(|bytes| String::from_utf8(bytes).ok());
                decoded
                    .ok_or_else(|| Kind::BadKey.because("the value is not Base64 of UTF-8 text"))?
            }
        })
    }
}

pub fn check_growth(bytes: usize) -> Result<(), Rejection> {
    if bytes > MAX_GROWTH {
        return Err(Kind::BadKey.because("a function would add over 1 MiB to the value"));
    }
    Ok(())
}

/// As a JSON array. Empty parts are kept, so that each part has its position.
pub fn split(text: &str, separator: &str) -> Result<String, Rejection> {
    check_separator(separator)?;
    json_array(text.split(separator), text.len())
}

/// As a JSON array: the text, and what follows each separator in it, unless that is empty.
pub fn suffixes(text: &str, separator: &str) -> Result<String, Rejection> {
    check_separator(separator)?;
    let shorter = text.match_indices(separator).map(|(at, _)| &text[at + separator.len()..]);
    json_array([text].into_iter().chain(shorter).filter(|suffix| !suffix.is_empty()), text.len())
}

pub fn check_separator(separator: &str) -> Result<(), Rejection> {
    if separator.is_empty() { Err(Kind::BadKey.because("the separator is empty")) } else { Ok(()) }
}

/// The array's growth is counted from `source_size`.
fn json_array<'t>(
    parts: impl Iterator<Item = &'t str>,
    source_size: usize,
) -> Result<String, Rejection> {
    let mut array = String::from("[");
    for part in parts {
        if array.len() > 1 {
            array.push(',');
        }
        json::push_quoted(&mut array, part);
        check_growth(array.len().saturating_sub(source_size))?;
    }
    Ok(array + "]")
}

pub fn namespace(text: &str) -> Result<Uuid, Rejection> {
    text.parse().map_err(|_| Kind::BadKey.because("the namespace is not a UUID"))
}

fn integer(text: &str) -> Result<i64, Rejection> {
    text.parse().map_err(|_| Kind::BadKey.because("a position or length is not a whole number"))
}

/// As in NiFi, position -1 is the end of the text.
fn substring(text: &str, start: i64, end: i64) -> String {
    let length = text.chars().count() as i64;
    let place = |index: i64| if index < 0 { (length + 1 + index).max(0) } else { index } as usize;
    text.chars().take(place(end)).skip(place(start)).collect()
}

fn padding(text: &str, parameters: &[String]) -> Result<String, Rejection> {
    let wanted = usize::try_from(integer(&parameters[0])?).unwrap_or(0);
    let missing = wanted.saturating_sub(text.chars().count());
    check_growth(missing)?;
    Ok(parameters.get(1).map_or("_", String::as_str).chars().cycle().take(missing).collect())
}

fn replace_regex(text: &str, regex: &Regex, replacement: &str) -> Result<String, Rejection> {
    if text.len().max(replacement.len()) > MAX_REPLACE_REGEX_INPUT {
        return Err(Kind::BadKey.because("replaceRegex reads values of up to 32 KiB"));
    }

    let template = REFERENCE.replace_all(replacement, |found: &Captures<'_>| {
        match found.get(1).or(found.get(2)) {
            Some(group) => format!("${{{}}}", group.as_str()),
            None => found.get(3).map_or("$", |escaped| escaped.as_str()).replace('$', "$$"),
        }
    });
    let (mut result, mut copied_to) = (String::new(), 0);
    for captures in regex.captures_iter(text) {
        let found = captures.get_match();
        check_growth(result.len() + found.len() * template.matches('$').count())?;
        result.push_str(&text[copied_to..found.start()]);
        captures.expand(&template, &mut result);
        copied_to = found.end();
    }
    Ok(result + &text[copied_to..])
}

fn hex_digest(text: &str, nid: Nid) -> Option<String> {
    let digest = openssl::hash::hash(MessageDigest::from_nid(nid)?, text.as_bytes()).ok()?;
    Some(hex(&digest))
}
