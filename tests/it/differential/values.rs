//! What documents and records hold, as JSON text, because its spelling matters.

#[rustfmt::skip]
pub const WORDS: &[&str] = &[
    r#""abc""#, r#""ABC""#, r#""\u0061bc""#, r#""a b""#, r#""a\"b\\""#, r#""a\nb""#, r#""a\/b""#,
    r#""é""#, r#""\u00e9""#, r#""😀""#, r#""\ud83d\ude00""#, r#""😀😀😀""#, r#""\u001f\u007f""#,
    r#""""#, r#""*""#, r#""none""#, r#""longer than eight""#, r#""7""#, r#""007""#, r#""true""#,
    "7", "7.0", "1.50", "1e2", "true", "12345678901234567890", r#""É""#, r#""k""#, r#""\u212a""#,
];
#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "1", "2", "3", "4", "5", "6", "7", "-1", "-7", "100", r#""7""#, r#""007""#, r#""-1""#,
    "7.0", "2.9", "2147483647", "-2147483648",
];
/// Neighbours that a double cannot tell apart, and the ends of the range.
const LONGS: &[&str] =
    &["9007199254740992", "9007199254740993", "9223372036854775807", "-9223372036854775808"];
const FLOATS: &[&str] =
    &["0", "-0.0", "0.1", "0.10000000001", "1", "1.5", r#""1.5""#, "-2.5", "16777217", "1e30"];
const BOOLEANS: &[&str] = &["true", "false", r#""true""#, r#""false""#];
#[rustfmt::skip]
const ADDRESSES: &[&str] = &[
    r#""10.0.0.0""#, r#""10.0.0.1""#, r#""::ffff:10.0.0.1""#, r#""10.0.1.7""#, r#""10.255.255.255""#,
    r#""11.0.0.0""#, r#""0.0.0.0""#, r#""::""#, r#""::1""#, r#""2001:db8::1""#, r#""2001:DB8:0::1""#,
];
#[rustfmt::skip]
const DATES: &[&str] = &[
    r#""2024-03-05""#, r#""2024-03-06""#, r#""2024-03-01""#, r#""2024-03-05T00:00:00Z""#,
    r#""2024-03-05T12:00:00""#, r#""2024-03-05T13:00:00+01:00""#, r#""2024-03-05T12:00:00.001Z""#,
    r#""2024-03-05T12:00:00.000500Z""#, r#""2024-03-05T23:59:59.999Z""#, r#""2024-03-05T12:00""#,
    r#""2024-03-20T08:00:00.25-05:30""#, r#""2025-01-01T00:00:00Z""#, "1709640000000", "1709640000001", "0",
];
#[rustfmt::skip]
const NETWORKS: &[&str] = &[
    r#""10.0.0.0/8""#, r#""10.0.0.0/24""#, r#""10.0.0.1/32""#, r#""10.0.1.9/16""#, r#""2001:db8::/32""#,
    r#""0.0.0.0/0""#, r#"{"gt":"10.0.0.0","lt":"11.0.0.0"}"#, r#"{"gte":"10.0.1.7"}"#, r#"{"lte":"::1"}"#,
    r#"{"gt":null,"lte":"10.0.0.0"}"#, r#"{"gte":null,"lt":null}"#,
];
#[rustfmt::skip]
const NUMBER_RANGES: &[&str] = &[
    r#"{"gte":0,"lte":1}"#, r#"{"gt":0,"lt":5}"#, r#"{"gte":"3"}"#, r#"{"lt":0}"#, r#"{"gt":1,"lte":null}"#,
    r#"{"gte":7,"lte":7}"#, r#"{"gte":-7,"lt":1.5}"#, "{}",
];
#[rustfmt::skip]
const DATE_RANGES: &[&str] = &[
    r#"{"gte":"2024-03-01","lt":"2024-03-06"}"#, r#"{"gt":"2024-03-05"}"#, r#"{"lte":"2024-03-05"}"#,
    r#"{"gte":"2024-03-05T12:00:00Z","lte":"2024-03-05T12:00:00Z"}"#, r#"{"gt":1709640000000}"#,
    r#"{"lte":"2024-03-02||/M"}"#, r#"{"gte":"2024-03-05T12:00:00.001Z","lt":"2025-01-01"}"#,
];
#[rustfmt::skip]
pub const ODD_KEYS: &[&str] = &[
    r#""absent""#, "404", r#""007""#, r#""+7""#, r#"" 7""#, r#""""#, "7.0", "7.5", "-0", "1E2",
    "1e30", "2147483648", "9223372036854775808", "true", "false", "null", "[7]", "{}",
    r#""2024-02-30""#, r#""2024-03""#, r#""010.0.0.1""#, r#""NaN""#,
];

/// What documents hold in a field of this kind, and what records look up in it.
pub fn of_kind(kind: &str) -> (Vec<&'static str>, Vec<&'static str>) {
    let keys = match kind {
        "long" | "long_range" => [NUMBERS, LONGS].concat(),
        "integer" | "integer_range" => NUMBERS.to_vec(),
        "float" | "double" | "float_range" | "double_range" => FLOATS.to_vec(),
        "boolean" => BOOLEANS.to_vec(),
        "ip" | "ip_range" => ADDRESSES.to_vec(),
        "date" | "date_nanos" | "date_range" => DATES.to_vec(),
        _ => WORDS.to_vec(),
    };
    let held = match kind {
        "ip_range" => NETWORKS,
        "date_range" => DATE_RANGES,
        _ if kind.ends_with("_range") => NUMBER_RANGES,
        _ => &keys,
    };
    (held.to_vec(), keys)
}
