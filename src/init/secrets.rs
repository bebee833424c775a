//! Tells the fields that look like secrets, which a proposal must not copy into a topic.

use std::sync::LazyLock;

use regex::Regex;

use super::names::words;

/// For a name's words, with spaces between them.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        pass\ ?(word|wd|phrase|code)
        | (secret|token|credential|cookie)s?\b
        | (api|access|private|secret|signing|encryption|licen[cs]e|session|auth|ssh)\ ?keys?\b
        | (recovery|backup|security)\ ?(code|answer)s?\b
        | \b(session\ ?id|card\ ?(number|no)|credit\ ?card|social\ ?security)\b
        | \b(pwd?|salt|pin|t?otp|jwt|bearer|authorization|cvv2?|cvc|ssn)\b
        | ^pass$";
    Regex::new(pattern).expect("the pattern is fixed")
});

static SECRET_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        PRIVATE\ KEY-----
        | ://[^/@\s:]*:[^/@\s]+@                                  # A URL with a password
        | (?i:(password|pwd|secret|token|api_?key)=)              # A query or a connection string
        | ^Bearer\ | ^eyJ[A-Za-z0-9_-]+\.[A-Za-z0-9_-]+\.         # A header, or a JSON Web Token
        | ^\$(2[aby]|argon2[id]*|scrypt|pbkdf2[a-z0-9-]*|[156y])\$  # A password's hash
        | ^([sr]k_(live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA[A-Z0-9]{16})";
    Regex::new(pattern).expect("the pattern is fixed")
});

pub fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(&words(name).join(" "))
}

pub fn is_secret_value(text: &str) -> bool {
    SECRET_VALUE.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_told_from_what_only_resembles_them() {
        for name in ["api_token", "APIKey", "login.passwordHash", "api.key", "PIN", "clientsecret"]
        {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["secretary", "author", "key", "shipping", "passenger", "file_hash", "compass"]
        {
            assert!(!is_secret_name(name), "{name}");
        }
        for value in ["postgres://me:made-up@db/x", "$2b$12$made-up", "eyJhIjoxfQ.e30.x", "a;Pwd=b"]
        {
            assert!(is_secret_value(value), "{value}");
        }
        for value in ["https://example.com:8080/@me", "me@example.com", "$2", "Bearers"] {
            assert!(!is_secret_value(value), "{value}");
        }
    }
}
