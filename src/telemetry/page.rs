//! Renders the status page. `html!` escapes every value that it is given.

use std::time::Duration;

use indexmap::IndexMap;
use indicatif::HumanCount;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::recent::Pace;
use super::status::{DeadLetterStatus, LookupStatus, Status};
use crate::config::Size;

const REFRESH_SECONDS: u32 = 5;

pub fn render(status: &Status<'_>) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="refresh" content=(REFRESH_SECONDS);
                title { "inlay: " (status.instance) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "inlay is " (status.state) }
                p {
                    (status.instance) " in the group " (status.group) ", up for " (period(status.uptime_seconds))
                    ". Version " (status.version) ", configuration " code { (status.config_hash) } "."
                }
                @if let Some(pace) = status.pace { (headline(pace, status)) }
                @for wait in &status.waiting {
                    p.waiting { b { "Waiting for " (wait.subject) } " (" (period(wait.seconds)) "): " (wait.reason) }
                }
                main {
                    section { h2 { "Records" } (counts(&status.records)) }
                    section { h2 { "Partitions and lag" } (partitions(status)) }
                    section { h2 { "Dead letters" } (dead_letters(&status.dead_letters)) }
                    @for lookup in &status.lookups { section { (lookup_section(lookup)) } }
                }
                p { "Counts are since this worker started. " a href="status" { "JSON" } " · " a href="metrics" { "Metrics" } }
            }
        }
    };
    page.into_string()
}

fn period(seconds: u64) -> String {
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}

fn headline(pace: Pace, status: &Status<'_>) -> Markup {
    let verdict = match pace {
        Pace::KeepingUp => "Keeping up",
        Pace::CatchingUp => "Catching up",
        Pace::FallingBehind => "Falling behind",
        Pace::Stalled => "Stalled",
    };
    let rate = match status.records_per_second {
        slow if slow < 100.0 => slow.to_string(),
        fast => HumanCount(fast.round() as u64).to_string(),
    };
    html! {
        p.waiting[pace != Pace::KeepingUp] {
            b { (verdict) } ": " (rate) " records a second, with a lag of " (period(status.lag_seconds))
            " (" (HumanCount(status.lag).to_string()) " records)."
        }
    }
}

fn dead_letters(kinds: &[DeadLetterStatus]) -> Markup {
    html! {
        @if kinds.is_empty() { p { "None so far." } } @else {
            table {
                tr { td {} td { small { "all" } } td { small { "last minute" } } }
                @for letters in kinds {
                    tr {
                        th scope="row" { (letters.kind) }
                        td { (HumanCount(letters.count).to_string()) }
                        td { (HumanCount(letters.last_minute).to_string()) }
                    }
                }
            }
            p { code { "inlay dead-letters" } " shows the reasons." }
        }
    }
}

fn counts(counts: &IndexMap<&str, u64>) -> Markup {
    let total: u64 = counts.values().sum();
    html! {
        @if total == 0 { p { "None so far." } } @else {
            table {
                @for (name, count) in counts {
                    tr {
                        th scope="row" { (name) }
                        td { (HumanCount(*count).to_string()) }
                        td { (format!("{:.1}%", 100.0 * *count as f64 / total as f64)) }
                    }
                }
            }
        }
    }
}

fn partitions(status: &Status<'_>) -> Markup {
    html! {
        @if status.partitions.is_empty() { p { "This worker holds no partition." } } @else {
            table {
                @for held in &status.partitions {
                    tr {
                        th scope="row" { (held.topic) " " (held.partition) }
                        td { (HumanCount(held.lag).to_string()) }
                        td { (period(held.lag_seconds)) }
                    }
                }
            }
        }
    }
}

fn lookup_section(lookup: &LookupStatus<'_>) -> Markup {
    html! {
        h2 { (lookup.name) " " small { "in " (lookup.index) } }
        (counts(&lookup.outcomes))
        @if let Some(cache) = &lookup.cache {
            p { (share("The cache", cache.hits, cache.misses)) }
        }
        @if let Some(copy) = &lookup.copy {
            p {
                (share("The preloaded index", copy.answered, copy.asked))
                (format!(" It takes {}, and is {:.1} s old.", Size(copy.bytes as usize), copy.age_seconds))
                @if copy.changes > 0 { " Changes followed: " (HumanCount(copy.changes).to_string()) "." }
            }
        }
        @if let Some(keys) = lookup.missed_keys.as_ref().filter(|keys| !keys.is_empty()) {
            table {
                caption { "Most missed lookup keys (counts may be too low)" }
                @for missed in keys {
                    tr {
                        th scope="row" { code { (missed.key) } }
                        td { (HumanCount(missed.at_least).to_string()) }
                    }
                }
            }
        }
    }
}

fn share(memory: &str, answered: u64, others: u64) -> String {
    format!(
        "{memory} answered {} of {} lookup keys.",
        HumanCount(answered),
        HumanCount(answered + others)
    )
}
