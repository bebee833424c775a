//! Shows that the checker can fail: each forgery of a sound history must be named for what it is.

use std::collections::HashMap;

use crate::check::{Entry, Flaw, History, Role, check, number};
use crate::clock;

pub fn assert_forgeries_are_caught(sound: &History<'_>) {
    let is_enriched = |entry: &&Entry| {
        let value = entry.record.value.as_deref().unwrap_or_default();
        value.windows(4).any(|bytes| bytes == br#""v":"#) && number(entry) < sound.may_repeat_from
    };
    let mut first_of_key = HashMap::new();
    let (position, next_of_key) = (sound.outputs.iter().enumerate())
        .filter(|(_, entry)| is_enriched(entry))
        .find_map(|(at, entry)| Some((first_of_key.insert(&entry.record.key, at)?, at)))
        .expect("no key was enriched twice");
    let victim = sound.outputs[position];

    let with_text = |text: String| {
        let mut forged = victim.clone();
        forged.record.value = Some(text.into_bytes());
        forged
    };
    let (unenriched, _) = victim.record.text().split_once(r#","v":"#).unwrap();
    let false_miss = with_text(format!("{unenriched}}}"));
    let anothers_value = with_text(format!(r#"{unenriched},"v":18}}"#));
    let mut aborted = victim.clone();
    aborted.record.headers.clear();
    let dead = Entry { partition: (Role::Dead, 0), ..victim.clone() };

    let expect = |flaw, forged: History<'_>| {
        assert_eq!(check(&forged).map_err(|(flaw, _)| flaw), Err(flaw), "the checker was fooled");
    };
    for wrong in [&false_miss, &anothers_value, &dead] {
        expect(Flaw::Wrong, forge(sound, |history| history.outputs[position] = wrong));
    }
    let mut stale = (*sound
        .outputs
        .iter()
        .rfind(|entry| entry.record.header(clock::HEADER).is_some())
        .unwrap())
    .clone();
    stale.record.headers.last_mut().unwrap().1 = Some(b"0".to_vec());
    expect(Flaw::Stale, forge(sound, |history| history.outputs.insert(0, &stale)));
    expect(Flaw::Invented, forge(sound, |history| history.outputs.push(&aborted)));
    expect(Flaw::Lost, forge(sound, |history| _ = history.outputs.remove(position)));
    let copy = sound.outputs.iter().position(|entry| {
        entry.partition.0 == Role::Alerts && number(entry) < sound.may_repeat_from
    });
    expect(
        Flaw::Lost,
        forge(sound, |history| _ = history.outputs.remove(copy.expect("nothing was copied"))),
    );
    expect(Flaw::Repeated, forge(sound, |history| history.outputs.push(victim)));
    expect(Flaw::Reordered, forge(sound, |history| history.outputs.swap(position, next_of_key)));
    let commit_everything_first = |history: &mut History<'_>| {
        history.samples[0].committed = history.samples.last().unwrap().committed.clone();
    };
    expect(Flaw::CommittedEarly, forge(sound, commit_everything_first));
}

fn forge<'a>(sound: &History<'a>, edit: impl FnOnce(&mut History<'a>)) -> History<'a> {
    let mut history = sound.clone();
    edit(&mut history);
    history
}
