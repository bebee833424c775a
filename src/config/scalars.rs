//! The value types of the configuration. Each also reads from text, as the environment gives it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::Deref;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use secrecy::SecretString;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Gives a type that is read by hand its definition in the JSON Schema.
macro_rules! define_schema {
    ($type:ty, $name:literal, $schema:tt) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(super) use define_schema;

/// A scalar as it was written, without quotes.
pub(super) fn spelling<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(text) => text,
        other => other.to_string(),
    })
}

fn parsed<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let text = spelling(deserializer)?;
    parse(text.trim()).ok_or_else(|| D::Error::custom(format!("`{text}` is not {expected}")))
}

pub(super) fn socket_address<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<SocketAddr, D::Error> {
    parsed(deserializer, "an address such as `0.0.0.0:9464`", |text| {
        text.to_socket_addrs().ok()?.next()
    })
}

/// A record path expression, which YAML may have read as a number or a boolean.
#[derive(Default)]
pub struct ExpressionText(pub String);

impl<'de> Deserialize<'de> for ExpressionText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            scalar @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(scalar.to_string())),
            _ => Err(D::Error::custom(
                "is not an expression; write a path such as `/a`, or text as \"'a'\"",
            )),
        }
    }
}

define_schema!(ExpressionText, "Expression", {"type": ["string", "number", "boolean"]});

#[derive(Clone, Copy, Debug, JsonSchema)]
pub struct Period(#[schemars(with = "String")] pub Duration);

impl Period {
    /// Keeps every sum with a clock reading far from overflow.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

    pub const fn millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| {
            humantime::parse_duration(text).ok().filter(|period| *period <= Self::LONGEST)
        };
        parsed(deserializer, "a duration such as `500ms`, `30s` or `5m`", parse).map(Self)
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub usize);

impl Size {
    pub const fn mib(mib: usize) -> Self {
        Self(mib << 20)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&ByteSize(self.0 as u64).to_string().replace(".0 ", "").replace(' ', ""))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse = |text: &str| {
            let ByteSize(bytes) = text.parse().ok()?;
            usize::try_from(bytes).ok().filter(|_| (1..=1 << 40).contains(&bytes))
        };
        parsed(deserializer, "a size above zero, such as `512KiB` or `64MiB`", parse).map(Self)
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

define_schema!(Size, "Size", {"type": ["string", "integer"]});

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Count(#[schemars(range(min = 1))] pub usize);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parse =
            |text: &str| text.parse().ok().filter(|count| (1..=1_000_000_000).contains(count));
        parsed(deserializer, "a whole number from 1 to a billion", parse).map(Self)
    }
}

#[derive(Clone, Copy, Debug, JsonSchema)]
pub struct Score(#[schemars(range(min = 0))] pub f64);

impl<'de> Deserialize<'de> for Score {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let scores = 0.0..=f64::from(f32::MAX);
        let parse = |text: &str| text.parse().ok().filter(|score| scores.contains(score));
        parsed(deserializer, "a score of zero or more, such as `2.5`", parse).map(Self)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Flag(pub bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parsed(deserializer, "`true` or `false`", |text| text.to_lowercase().parse().ok()).map(Self)
    }
}

const QUOTE_SECRET: &str =
    "YAML does not read this secret as text, and would change it; put it in quotes";

#[derive(Clone, JsonSchema)]
pub struct Secret(#[schemars(with = "String")] pub SecretString);

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text.into())),
            // One that YAML would spell otherwise has been kept as text.
            Value::Number(number) => Ok(Self(number.to_string().into())),
            _ => Err(D::Error::custom(QUOTE_SECRET)),
        }
    }
}

/// Names with values, any of which may be a secret.
#[derive(Clone, Default)]
pub struct Properties(pub BTreeMap<String, SecretString>);

impl Properties {
    pub fn is_secret(name: &str) -> bool {
        let name = name.to_lowercase();
        ["pass", "secret", "key", "token", "auth", "jaas"].iter().any(|word| name.contains(word))
    }
}

impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Value::Object(entries) = Value::deserialize(deserializer)? else {
            return Err(D::Error::custom("write one `name: value` per line"));
        };
        let property = |(name, value): (String, Value)| match value {
            Value::String(text) => Ok((name, text.into())),
            Value::Number(_) | Value::Bool(_) => Ok((name, value.to_string().into())),
            _ => Err(D::Error::custom(format!(
                "`{name}` needs one value; write a dotted name whole, as in `security.protocol: ssl`"
            ))),
        };
        entries.into_iter().map(property).collect::<Result<_, _>>().map(Self)
    }
}

define_schema!(Properties, "Properties", {"type": "object", "additionalProperties": {"type": ["string", "number", "boolean"]}});

/// A list, for which one value will do.
#[derive(Clone)]
pub struct OneOrMany<T>(pub Vec<T>);

impl OneOrMany<String> {
    /// The values, where each may itself be a comma list, as the environment has no other kind.
    pub fn split_at_commas(&self) -> impl Iterator<Item = &str> {
        self.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty())
    }
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

// Visitors and not untagged enums, which would lose the key and the reason of an error.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|one| vec![one])
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(|one| vec![one])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list))
            }
        }

        deserializer.deserialize_any(ListVisitor(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany_{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({"anyOf": [one, {"type": "array", "items": one}]})
    }
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum ShortOrLong<T> {
    Arrow(String),
    Long(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ShortOrLong<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EntryVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for EntryVisitor<T> {
            type Value = ShortOrLong<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("`LEFT => RIGHT` or a map")
            }

            fn visit_str<E: Error>(self, text: &str) -> Result<ShortOrLong<T>, E> {
                Ok(ShortOrLong::Arrow(text.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ShortOrLong<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(ShortOrLong::Long)
            }
        }

        deserializer.deserialize_any(EntryVisitor(PhantomData))
    }
}
