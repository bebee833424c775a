//! Finds the name that a user probably meant.

/// Returns "; did you mean `x`?" for the nearest candidate, or nothing if none is near.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.to_lowercase();
    let mut nearest: Option<(usize, &str)> = None;
    for name in candidates {
        let lower = name.to_lowercase();
        let slips = strsim::damerau_levenshtein(&typed, &lower);
        let is_cut_short = typed.len().min(lower.len()) >= 4
            && (lower.starts_with(&typed) || typed.starts_with(&lower));
        let is_near = slips <= (typed.chars().count() / 3).clamp(1, 4) || is_cut_short;
        if is_near && nearest.is_none_or(|(fewest, _)| slips < fewest) {
            nearest = Some((slips, name));
        }
    }
    nearest.map_or(String::new(), |(_, name)| format!("; did you mean `{name}`?"))
}

/// As [`did_you_mean`], but `orders.dead` is never a slip for `orders`: that topic has another job.
pub fn nearest_topic<'a>(typed: &str, topics: impl IntoIterator<Item = &'a str>) -> String {
    let extends = |longer: &str, shorter: &str| {
        longer.strip_prefix(shorter).is_some_and(|rest| rest.starts_with(['.', '-', '_']))
    };
    let unrelated = |topic: &&str| !extends(typed, topic) && !extends(topic, typed);
    did_you_mean(typed, topics.into_iter().filter(unrelated))
}

/// For a topic to write to, where a wrong guess would mix two jobs' records. So the names may differ
/// only in case, in separators, and by a slip in one word that no input has, such as `enrichd`.
pub fn nearest_written_topic<'a>(
    typed: &str,
    inputs: &[String],
    topics: impl IntoIterator<Item = &'a str>,
) -> String {
    let words = |name: &str| Vec::from_iter(name.split(['.', '-', '_']).map(str::to_lowercase));
    let of_inputs = Vec::from_iter(inputs.iter().flat_map(|input| words(input)));
    let typed_words = words(typed);
    let is_meant = |topic: &&str| {
        let topic_words = words(topic);
        let differing = typed_words.iter().zip(&topic_words).filter(|(one, other)| one != other);
        typed_words.len() == topic_words.len()
            && match Vec::from_iter(differing)[..] {
                [] => true,
                [(word, other)] => !of_inputs.contains(word) && is_slip(word, other),
                _ => false,
            }
    };
    did_you_mean(typed, topics.into_iter().filter(is_meant))
}

/// A letter is dropped, added or swapped with the next. Another letter or a digit often makes another name.
fn is_slip(word: &str, other: &str) -> bool {
    word.len().max(other.len()) >= 4
        && word.chars().chain(other.chars()).all(char::is_alphabetic)
        && strsim::damerau_levenshtein(word, other) == 1
        && !matches!(strsim::hamming(word, other), Ok(1))
}

/// The reason alone, without the copy of the pattern that the library draws above it.
pub fn regex_mistake(error: &regex::Error) -> String {
    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
}

pub fn unknown_key(typed: &str, known: &[&str]) -> String {
    match did_you_mean(typed, known.iter().copied()) {
        hint if hint.is_empty() => format!("unknown key; the keys here are {}", known.join(", ")),
        hint => format!("unknown key{hint}"),
    }
}

/// As [`did_you_mean`], and also finds the last name at another depth.
pub fn nearest_path(typed: &str, candidates: &[&str]) -> String {
    let last_name = |path: &str| {
        let name = path.trim_end_matches("[*]").rsplit(['/', '.']).next().unwrap_or_default();
        name.replace(['_', '-'], "").to_lowercase()
    };
    let elsewhere =
        candidates.iter().filter(|path| **path != typed && last_name(path) == last_name(typed));
    match elsewhere.min_by_key(|path| strsim::levenshtein(typed, path)) {
        Some(path) => format!("; did you mean `{path}`?"),
        None => did_you_mean(typed, candidates.iter().copied().filter(|path| *path != typed)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_mended_and_another_word_is_not() {
        let keys = ["on_miss", "on_error", "owner", "dead_letter"];
        for (typed, meant) in [("on_mis", "on_miss"), ("onwer", "owner"), ("DEAD", "dead_letter")] {
            assert_eq!(did_you_mean(typed, keys), format!("; did you mean `{meant}`?"));
        }
        assert_eq!(did_you_mean("on_hit", keys), "");
    }

    #[test]
    fn a_topic_is_never_a_slip_for_one_that_it_is_named_after() {
        for (typed, existing) in [("orders.dead", "orders"), ("orders", "orders-out")] {
            assert_eq!(nearest_topic(typed, [existing]), "");
        }
        assert_eq!(nearest_topic("orders.ded", ["orders.dead"]), "; did you mean `orders.dead`?");
    }

    #[test]
    fn a_topic_to_write_is_suggested_for_a_slip_and_never_for_another_job_s_name() {
        let hint = |typed, existing| nearest_written_topic(typed, &["cars".into()], [existing]);
        for typed in ["cars.enrichd", "cars.enrihced", "Cars_enriched", "carss.enriched"] {
            assert_eq!(hint(typed, "cars.enriched"), "; did you mean `cars.enriched`?");
        }
        for (typed, existing) in [
            ("cars.enriched", "carts.enriched"),
            ("cars.dead", "bars.dead"),
            ("cars.dead", "cars"),
            ("job1.out", "job12.out"),
            ("cars.eu", "cars.eur"),
            ("cars.gold", "cars.sold"),
        ] {
            assert_eq!(hint(typed, existing), "", "{typed}");
        }
    }
}
