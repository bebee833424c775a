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
}
