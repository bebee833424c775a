//! What the names of a path, a field and an index say about whether they belong together.

/// Words in the name of an index or a topic that do not say what it holds.
const FILLERS: [&str; 12] = [
    "index",
    "idx",
    "lookup",
    "table",
    "data",
    "current",
    "latest",
    "prod",
    "production",
    "staging",
    "dev",
    "test",
];
/// Fewer letters start too many words.
const SHORTEST_ABBREVIATION: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// `/shop_id` and `id` in `users`.
    Unrelated,
    /// `/cust_id` and `id` in `customers`.
    Vague,
    /// `/email` and `email`.
    Alike,
    /// The names are alike, and the path names the index: `/user_id` and `id` in `users`.
    NamesIndex,
}

/// What a path or a field stands for.
pub struct NameMeaning {
    /// The stems of what it is, or identifies: `billing` and `country` in `billing_country_code`.
    thing: Vec<String>,
    identifier: Option<Identifier>,
    /// Whether its name is only an identifier at the top, so that `thing` is what its topic or index holds.
    is_own_id: bool,
    /// The stems of all names on the way, and of `thing`.
    stems: Vec<String>,
    /// Its last name, without case or separators.
    letters: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Identifier {
    Id,
    Code,
    Number,
}

/// What an index or a topic holds, by its name. That is `user` for `shop-users-v2`.
pub struct Contents {
    word: Option<String>,
    /// The stems of the words before it.
    qualifiers: Vec<String>,
}

/// How well a path and a field go together by their names.
pub struct NameMatch {
    pub likeness: Likeness,
    pub weight: f64,
}

impl Contents {
    pub fn of(name: &str) -> Self {
        let mut words = words(name);
        words.retain(|word| !FILLERS.contains(&word.as_str()) && !word.contains(char::is_numeric));
        Self { word: words.pop(), qualifiers: words.iter().map(|word| stem(word)).collect() }
    }

    /// Right for most English nouns.
    pub fn singular(&self) -> Option<String> {
        let word = self.word.as_ref()?;
        let endings = [("ies", "y"), ("sses", "ss"), ("ss", "ss"), ("s", "")];
        let replace = |(plural, singular): (&str, &str)| {
            word.strip_suffix(plural).map(|start| format!("{start}{singular}"))
        };
        Some(endings.into_iter().find_map(replace).unwrap_or_else(|| word.clone()))
    }

    fn stem(&self) -> Option<String> {
        self.word.as_deref().map(stem)
    }
}

impl NameMeaning {
    pub fn of_field(field: &str, index: &Contents) -> Self {
        Self::of(&Vec::from_iter(field.split('.').map(String::from)), index)
    }

    /// `names` are the members on the way to the value.
    pub fn of(names: &[String], owner: &Contents) -> Self {
        let stems_of = |name: &String| Vec::from_iter(words(name).iter().map(|word| stem(word)));
        let mut own = names.last().map(|name| words(name)).unwrap_or_default();
        let letters = own.concat();
        let identifier = take_identifier(&mut own);
        let mut thing = Vec::from_iter(own.iter().map(|word| stem(word)));
        let parent = names.iter().rev().nth(1);
        let is_own_id = thing.is_empty() && identifier.is_some() && parent.is_none();
        if is_own_id {
            thing.extend(owner.stem());
        } else if thing.is_empty() {
            thing.extend(parent.into_iter().flat_map(stems_of));
        }
        let stems = names.iter().flat_map(stems_of).chain(thing.clone()).collect();
        Self { thing, identifier, is_own_id, stems, letters }
    }

    pub fn is_own_id(&self) -> bool {
        self.is_own_id
    }

    pub fn is_identifier(&self) -> bool {
        self.identifier.is_some()
    }

    /// Whether it stands for that which the index holds.
    pub fn is_about(&self, index: &Contents) -> bool {
        index.stem().is_some_and(|held| self.thing.last() == Some(&held))
    }

    /// `self` is a path's. Numbers meet by chance, so they need more from their names than text does.
    pub fn compare(&self, field: &Self, index: &Contents, are_numbers: bool) -> NameMatch {
        let likeness = self.likeness(field, index, are_numbers);
        let refers_to_another = self.is_identifier() && !self.is_own_id;
        let weight = match (likeness, are_numbers) {
            (Likeness::NamesIndex, _) => 8.0,
            (Likeness::Alike, _) => 4.0,
            (Likeness::Vague, false) => 3.0,
            (Likeness::Unrelated, false) => 2.0,
            (Likeness::Vague, true) => 1.0,
            (Likeness::Unrelated, true) if refers_to_another && field.is_identifier() => 0.3,
            (Likeness::Unrelated, true) => 0.1,
        };
        // `user_id` comes before `invited_user_id`, and before the record's own id.
        let is_second_choice = likeness >= Likeness::Alike
            && (self.is_own_id || self.thing_within(index) != field.thing_within(index));
        NameMatch { likeness, weight: if is_second_choice { 0.8 * weight } else { weight } }
    }

    fn likeness(&self, field: &Self, index: &Contents, are_numbers: bool) -> Likeness {
        if self.is_same_thing(field) {
            // An account's number is not its id, and two counts of one name are no key.
            let may_be_chance = match (self.identifier, field.identifier) {
                (Some(one), Some(other)) => one != other,
                (one, other) => one.or(other).is_none(),
            };
            return match index.stem() {
                _ if are_numbers && may_be_chance => Likeness::Vague,
                Some(held) if self.stems.contains(&held) => Likeness::NamesIndex,
                _ => Likeness::Alike,
            };
        }
        if self.is_about(index) {
            return if are_numbers { Likeness::Vague } else { Likeness::Alike };
        }
        let hints_at_index = self.thing.last().is_some_and(|last| {
            let abbreviates = |held: String| held.starts_with(last.as_str());
            index.qualifiers.contains(last)
                || (last.len() >= SHORTEST_ABBREVIATION && index.stem().is_some_and(abbreviates))
        });
        if hints_at_index && field.is_own_id { Likeness::Vague } else { Likeness::Unrelated }
    }

    fn is_same_thing(&self, other: &Self) -> bool {
        if self.thing.is_empty() || other.thing.is_empty() {
            return false;
        }
        self.thing.ends_with(&other.thing)
            || other.thing.ends_with(&self.thing)
            || (self.letters == other.letters && !(self.is_identifier() && other.is_identifier()))
    }

    /// In `users`, `user_name` says the same as `name`.
    fn thing_within(&self, index: &Contents) -> String {
        let starts_with_index = self.thing.first() == index.stem().as_ref();
        self.thing.iter().skip(usize::from(starts_with_index)).map(String::as_str).collect()
    }
}

/// In lower case. Any separator ends a word, and so does a capital after a small letter.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// The same for a noun and its plural: `countri` for `country` and for `countries`.
fn stem(word: &str) -> String {
    match word.trim_end_matches(['s', 'e']) {
        "" => word.to_owned(),
        start => start.strip_suffix('y').map_or(start.to_owned(), |start| format!("{start}i")),
    }
}

/// Takes the `id` from `user_id`, `id_user` and `userid`.
fn take_identifier(words: &mut Vec<String>) -> Option<Identifier> {
    let last = words.last()?.clone();
    let identifier = match last.strip_suffix('s').unwrap_or(&last) {
        "id" | "key" | "ref" | "uuid" | "guid" | "uid" | "pk" | "fk" => Identifier::Id,
        "code" | "cd" => Identifier::Code,
        "number" | "num" | "no" | "nr" => Identifier::Number,
        _ if words[0] == "id" => {
            words.remove(0);
            return Some(Identifier::Id);
        }
        // The start of `paid` or `valid` is too short to be a word.
        glued => {
            let start = glued.strip_suffix("id").filter(|start| start.len() > 3)?;
            *words.last_mut()? = start.to_owned();
            return Some(Identifier::Id);
        }
    };
    words.pop();
    Some(identifier)
}

#[cfg(test)]
mod tests {
    use super::Likeness::{Alike, NamesIndex, Unrelated, Vague};
    use super::*;

    #[test]
    fn numbers_need_names_that_agree() {
        for (path, field, index, expected) in [
            ("user_id", "id", "shop-users-v2", NamesIndex),
            ("USERID", "_id", "users", NamesIndex),
            ("id_country", "id", "countries-prod", NamesIndex),
            ("address/id", "addressId", "addresses", NamesIndex),
            ("statusIDs", "id", "statuses", NamesIndex),
            ("id", "order_id", "refunds", Alike),
            ("shop_id", "id", "shop-users", Vague),
            ("cust_id", "id", "customers", Vague),
            ("user_no", "id", "users", Vague),
            ("year", "year", "planes", Vague),
            ("shop_id", "id", "users", Unrelated),
            ("shop/id", "id", "users", Unrelated),
            ("id", "id", "users", Unrelated),
            ("#", "_id", "2024", Unrelated),
        ] {
            let names = Vec::from_iter(path.split('/').map(String::from));
            let index = Contents::of(index);
            let field = NameMeaning::of_field(field, &index);
            let found =
                NameMeaning::of(&names, &Contents::of("db.orders")).compare(&field, &index, true);
            assert_eq!(found.likeness, expected, "{path}");
        }
    }
}
