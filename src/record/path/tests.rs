use proptest::prelude::*;
use serde_json::{Value as Plain, json};

use super::*;
use crate::record::json::tests::{objects, seeded};
use crate::record::json::{Json, Shape};
use crate::record::{Envelope, Headers, Kind, Rejection};

const RECORD: &str = r#"{
    "a": {"b": 1, "k": "v"}, "a b": 2, "@timestamp": "t", "a-b": 3, "a.b": 4, "twice": 1, "twice": 2,
    "list": [10, 11, 12, 13], "none": null, "empty": "", "blank": " \t", "no": [], "yes": true,
    "name": "Zoë van Dijk", "mail": " Ann@Example.com ", "file": "a.tar.gz", "id": 9007199254740993,
    "price": 1.10, "zip": "00042", "shop": {"city": "Oslo", "items": [{"n": 1}, {"n": 2}]},
    "places": [{"type": "work", "zip": "1", "n": 5}, {"type": "home", "zip": "2", "n": 10}, {"zip": "3"}]
}"#;

struct TraceHeader;

impl Headers for TraceHeader {
    fn last(&self, name: &str) -> Option<&[u8]> {
        match name {
            "trace" => Some(b"abc"),
            "binary" => Some(b"\xff"),
            _ => None,
        }
    }
}

const ENVELOPE: Envelope<'static> = Envelope {
    decoded_key: None,
    key_schema: None,
    value_schema: None,
    respelt_key: None,
    respelt_value: None,
    key: Some(br#"{"payload":{"id":7}}"#),
    topic: Some("orders"),
    timestamp: Some(1700),
    headers: Some(&TraceHeader),
    now: Some(1_740_787_201_234),
};

fn parsed(source: &str) -> Result<RecordPath, SyntaxError> {
    RecordPath::parse(source, Context::default())
}

/// The selected values as JSON, with spaces between them.
fn evaluate(path: &RecordPath, record: &str, envelope: Envelope<'_>) -> Result<String, Rejection> {
    let json = Json::parse(record).unwrap();
    let values =
        path.evaluate(&Cursor::root(&json), &Scope::new(envelope, record.len(), usize::MAX))?;
    let text = |value: &Value<'_>| {
        let mut text = String::new();
        value.write_canonical(&mut text).map(|()| text)
    };
    Ok(values.iter().map(text).collect::<Result<Vec<_>, _>>()?.join(" "))
}

/// Each line is a path, `->` and what it gives.
#[track_caller]
fn check(table: &str) {
    for line in table.trim().lines() {
        let (path, expected) = line.rsplit_once("->").unwrap();
        let found = evaluate(&parsed(path.trim()).unwrap(), RECORD, ENVELOPE);
        assert_eq!(
            found.unwrap_or_else(|error| error.kind.name().into()),
            expected.trim(),
            "{path}"
        );
    }
}

#[test]
fn every_step_selects_what_it_names() {
    check(
        r#"
        /a/b -> 1
        /'a b' -> 2
        /@timestamp -> "t"
        /a-b -> 3
        /a['k'] -> "v"
        /a.b -> 4
        /twice -> 2
        /none ->
        /absent/b ->
        /list/b ->
        /a[0] ->
        /list[0] -> 10
        /list[-1] -> 13
        /list[4] ->
        /list[-9223372036854775808] ->
        /list[0, 2] -> 10 12
        /list[1..3] -> 11 12 13
        /list[2..-1] -> 12 13
        /list[2..9223372036854775807] -> 12 13
        /list[*] -> 10 11 12 13
        /a/* -> 1 "v"
        /a/. -> {"b":1,"k":"v"}
        ./a/b -> 1
        /shop/items[0]/../city -> "Oslo"
        /shop/items[*]/n -> 1 2
        ../a ->
    "#,
    );
}

#[test]
fn predicates_compare_numbers_as_numbers_and_never_hold_of_nothing() {
    check(
        r#"
        /places[*][./type = 'home']/zip -> "2"
        /places[*][./type != 'home']/zip -> "1"
        /places[*][./n < 10]/zip -> "1"
        /places[*][./n <= 10]/zip -> "1" "2"
        /places[*][./n > 9.5]/zip -> "2"
        /places[*][./n >= /list[0]]/zip -> "2"
        /places[*][./n > 0][startsWith(./type, 'w')]/zip -> "1"
        /shop/items[*][../city = 'Oslo']/n -> 1 2
        /list[*][. > 11] -> 12 13
        /places[./type = 'home']/zip -> "2"
        /list = 12 -> true
        /id = 9007199254740992 -> false
        /price = 1.1 -> true
        /zip = 42 -> true
        /zip = '42' -> false
        /yes = true -> true
        /name < 'a' -> true
        '2025-03-01T10:00:01Z' < '2025-03-01T10:00:01.5Z' -> true
        /name != 1 -> true
        /none != 1 -> false
    "#,
    );
}

#[test]
fn every_test_is_false_of_a_missing_value_save_the_two_that_ask_for_one() {
    check(
        r#"
        contains(/name, 'van') -> true
        contains(/list, 12) -> true
        contains(/none, '') -> false
        startsWith(/name, 'Zo') -> true
        endsWith(/name, 'Zo') -> false
        containsRegex(/zip, '\d2') -> true
        matchesRegex(/zip, '\d2') -> false
        matchesRegex(/zip, '0|\d+') -> true
        isEmpty(/empty) -> true
        isEmpty(/absent) -> true
        isEmpty(/no) -> true
        isEmpty(/blank) -> false
        isBlank(/blank) -> true
        isBlank(/a) -> false
        not(isEmpty(/name)) -> true
        or(/a/b = 2, /a/b = 1) -> true
        or(/a/b = 2, /none = 1) -> false
    "#,
    );
}

#[test]
fn every_function_computes_what_nifi_does() {
    check(
        r#"
        concat(/a/k, '-', /price) -> "v-1.10"
        join('/', /a/k, /list[0,1], /list) -> "v/10/11/10/11/12/13"
        coalesce(/none, /absent, /a/b, 2) -> 1
        coalesce(/absent, 007) -> 7
        coalesce(/absent, -00.50) -> -0.50
        replaceNull(/none, 'x') -> "x"
        toLowerCase(/name) -> "zoë van dijk"
        toUpperCase(/places[*]/type) -> "WORK" "HOME"
        trim(/mail) -> "Ann@Example.com"
        toString(/id) -> "9007199254740993"
        substring(/name, 2, 5) -> "ë v"
        substring(/name, -5, -1) -> "Dijk"
        substring(/name, 8, 99) -> "Dijk"
        substring(/name, 5, 2) -> ""
        substringBefore(/file, '.') -> "a"
        substringAfter(/file, '.') -> "tar.gz"
        substringBeforeLast(/file, '.') -> "a.tar"
        substringAfterLast(/file, '.') -> "gz"
        substringAfter(/file, '#') -> "a.tar.gz"
        replace(/file, '.', '\'') -> "a'tar'gz"
        replaceRegex(/file, '(\w+)\.(\w+)', '$2_$1\$') -> "tar_a$.gz"
        replaceRegex(/a/k, '(?<all>v)', 'US$ ${all}') -> "US$ v"
        padLeft(/a/b, 3, '0') -> "001"
        padRight(/a/k, 4, 'ab') -> "vaba"
        padRight(/a/k, 2) -> "v_"
        padLeft(/zip, 2, '0') -> "00042"
        hash('abc', 'SHA-256') -> "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        hash('abc', 'MD5') -> "900150983cd24fb0d6963f7d28e17f72"
        base64Encode('Zoë') -> "Wm/Dqw=="
        base64Decode('Wm/Dqw==') -> "Zoë"
        count(/list[*]) -> 4
        count(/absent) -> 0
        kafkaKey() -> "{\"payload\":{\"id\":7}}"
        kafkaKey('/payload/id') -> 7
        kafkaHeader('trace') -> "abc"
        kafkaHeader('absent') ->
        kafkaTopic() -> "orders"
        kafkaTimestamp() -> 1700
    "#,
    );
}

#[test]
fn a_function_of_nothing_is_nothing_and_of_the_wrong_thing_a_bad_key() {
    check(
        r"
        concat('a', /none) ->
        join(',', 'a', /absent) ->
        toString(/none) ->
        padLeft(/name, /absent) ->
        concat(/a) -> bad_key
        concat(/list[*]) -> bad_key
        trim(/list) -> bad_key
        substring(/name, /name, 1) -> bad_key
        base64Decode(/name) -> bad_key
        padLeft(/name, /id) -> bad_key
        kafkaHeader('binary') -> bad_key
    ",
    );
    for function in
        ["kafkaKey()", "kafkaKey('/a')", "kafkaHeader('a')", "kafkaTopic()", "kafkaTimestamp()"]
    {
        assert_eq!(evaluate(&parsed(function).unwrap(), "{}", Envelope::default()).unwrap(), "");
    }
}

#[test]
fn descendants_several_members_and_steps_after_a_call_select_as_in_nifi() {
    check(
        r#"
        //zip -> "00042" "1" "2" "3"
        /shop//n -> 1 2
        /shop//* -> "Oslo" [{"n":1},{"n":2}] 1 2
        //items[1]/n -> 2
        //absent ->
        /a['k', 'absent', "b"] -> "v" 1
        coalesce(/none, /shop)/items[-1]/n -> 2
        coalesce(/places)[./n = /list[0]]/type -> "home"
        unescapeJson('{"a": {"b": [1.10]}}')/a/b[0] -> 1.10
        trim(/name)/a ->
    "#,
    );
}

#[test]
fn numbers_are_whole_until_one_is_not() {
    check(
        r#"
        toNumber(/zip) -> 42
        toNumber(' 1.50 ') -> 1.50
        toNumber('-.5') -> -0.5
        toNumber('12345678901234567.89') -> 12345678901234567.89
        toNumber('1e3') -> 1000.0
        toNumber(/price) -> 1.10
        toNumber(/places[*]/zip) -> 1 2 3
        toNumber(/none) ->
        toNumber('NaN') -> bad_key
        toNumber(/yes) -> bad_key
        add(/id, 1) -> 9007199254740994
        add(/zip, 0.5) -> 42.5
        add(/none, 1) ->
        add(/name, 1) -> bad_key
        add(/list[*], 1) -> bad_key
        subtract(/a/b, 3) -> -2
        subtract(2.5, 0.5) -> 2.0
        multiply(/list[0], -3) -> -30
        multiply(/price, 2) -> 2.20
        multiply(1.00, 3) -> 3.00
        add(0.00, 3) -> 3.00
        multiply('1e3', 2) -> 2000.0
        multiply('1e300', 2) -> 2e300
        multiply(multiply(/id, /id), /id) -> bad_key
        multiply('1e308', 10) -> bad_key
        divide(7, 2) -> 3
        divide(-7, 2) -> -3
        divide(7, 2.0) -> 3.5
        divide(7, subtract(/a/b, 1)) -> bad_key
        divide(2, 3.0) -> 0.666666666666666667
        divide(6.00, 2) -> 3
        divide(divide(7.0, 1), 2) -> 3.5
        /list[*][divide(divide(21.0, 1), 2) > .] -> 10
        round(2.665, 2) -> 2.67
        round(-2.665, 2) -> -2.67
        round(2.665, 2, 'half_even') -> 2.66
        round(3, 2) -> 3.00
        round(1250, -2) -> 1300
        round(/list[0,1], /a/b) -> 10.0 11.0
        round(/none, 2) ->
        round(1, /id) -> bad_key
        12345678901234567.89 > 12345678901234567.88 -> true
    "#,
    );
}

#[test]
fn money_is_divided_rounded_and_summed_exactly() {
    check(
        r#"
        divide(1999, 100, 2) -> 19.99
        divide(2, 3, 2) -> 0.67
        divide(-1, 8, 2) -> -0.13
        divide(6, 2, 2) -> 3.00
        divide(7, 2, 0) -> 4
        divide(2500, 2, -2) -> 1300
        divide(4999999999999999999999, 1000000000000000000000000, 2) -> 0.00
        divide(1, 3, /a/b) -> 0.3
        divide(1, 3, /none) ->
        divide(/none, 0, 2) ->
        divide(1, 0, 2) -> bad_key
        divide(1, 3, /id) -> bad_key
        round(2.5) -> 3
        floor(2.9) -> 2
        floor(-2.1) -> -3
        floor(2.669, 2) -> 2.66
        floor(now(), -3) -> 1740787201000
        ceiling(2.1) -> 3
        ceiling(-0.9) -> 0
        ceiling(0.00001, 2) -> 0.01
        ceiling(2, 1) -> 2.0
        sum(/list) -> 46
        sum(/price, /list[0,1], /zip, /none, /no) -> 64.10
        sum(/places[*]/n) -> 15
        sum(/no) -> 0
        sum(/absent) -> 0
        sum('1e40', 0.01, '-1e40') -> 0.01
        sum(/id, /id) -> 18014398509481986
        sum(/list, /name) -> bad_key
        sum(/places) -> bad_key
        min(/list, /price) -> 1.10
        max(/list, /zip) -> 42
        max('9', '10') -> 10
        max(/id, 9007199254740992) -> 9007199254740993
        min(1.0, 1) -> 1.0
        min(/no, /none) ->
        max(/yes) -> bad_key
        /list[*][. > divide(sum(/list), count(/list[*]), 1)] -> 12 13
    "#,
    );
}

#[test]
fn text_is_split_into_its_parts_or_its_suffixes() {
    check(
        r#"
        split(/file, '.') -> ["a","tar","gz"]
        split(/file, '.')[-1] -> "gz"
        split(',"a",,', ',') -> ["","\"a\"","",""]
        split(/name, 'ë v') -> ["Zo","an Dijk"]
        split(/empty, ',') -> [""]
        split(/price, '.') -> ["1","10"]
        split(/none, ',') ->
        split(/file, /empty) -> bad_key
        split(/list, ',') -> bad_key
        sum(split('1,2.5', ',')) -> 3.5
        suffixes(/file, '.') -> ["a.tar.gz","tar.gz","gz"]
        suffixes('a::b::', '::') -> ["a::b::","b::"]
        suffixes(/name, '.') -> ["Zoë van Dijk"]
        suffixes(/empty, '.') -> []
    "#,
    );
    let record = json!({"host": "a.".repeat(2_000_000)}).to_string();
    for call in ["suffixes(/host, '.')", "split(/host, '.')"] {
        let error = evaluate(&parsed(call).unwrap(), &record, ENVELOPE).unwrap_err();
        assert!(error.message.contains("1 MiB"), "{error}");
    }
}

#[test]
fn bytes_are_read_from_base64_from_an_array_and_from_kafka() {
    check(
        r#"
        toHex('/wAK') -> "ff000a"
        toHex(arrayOf(-1, 0, 10)) -> "ff000a"
        toHex(/empty) -> ""
        toHex(/name) -> bad_key
        toHex(/price) -> bad_key
        toUuid('ABEiM0RVZneImaq7zN3u/w==') -> "00112233-4455-6677-8899-aabbccddeeff"
        toUuid('00112233-4455-6677-8899-AABBCCDDEEFF') -> "00112233-4455-6677-8899-aabbccddeeff"
        toUuid('00112233445566778899aabbccddeeff') -> bad_key
        toUuid(/empty) ->
        toAddress('wAACBw==') -> "192.0.2.7"
        toAddress('IAENuAAAAAAAAAAAAAAAAQ==') -> "2001:db8::1"
        toAddress('AAAAAAAAAAAAAP//wAACBw==') -> "192.0.2.7"
        toAddress('/wAK') -> bad_key
        toAddress(/empty) ->
        toDecimal('BM4=', 2) -> 12.30
        toDecimal('+zI=', 2) -> -12.30
        toDecimal('AA==', 2) -> 0.00
        toDecimal('AQ==', -2) -> 100
        toDecimal('AQ==', /a/b) -> 0.1
        toDecimal('AQ==', /id) -> bad_key
        toDecimal('AQ==', -1000) -> bad_key
        toDecimal(/empty, 2) ->
        toDecimal(/price, 2) -> 1.10
        toDecimal(1999, 2) -> bad_key
        kafkaHeaderBytes('binary') -> "/w=="
        kafkaHeaderBytes('absent') ->
        toDecimal(kafkaHeaderBytes('binary'), 0) -> -1
        toString(kafkaHeaderBytes('binary'), 'ISO-8859-1') -> "ÿ"
        base64Decode(kafkaKeyBytes()) -> "{\"payload\":{\"id\":7}}"
    "#,
    );
    let of_key = |key: &[u8]| {
        let path = parsed("toDecimal(kafkaKeyBytes(), 0)").unwrap();
        evaluate(&path, "{}", Envelope { key: Some(key), ..ENVELOPE })
    };
    for number in [0, 42, -1, i64::MAX, i64::MIN] {
        assert_eq!(of_key(&number.to_be_bytes()).unwrap(), number.to_string());
    }
    assert!(
        of_key(&vec![0x7f; 5_000_000]).unwrap_err().message.contains("digits before the point")
    );
}

/// Working with any of these would take hours, or all memory.
#[test]
fn a_number_with_an_absurd_exponent_or_length_is_refused() {
    let long = format!("0.{}", "1".repeat(5_000_000));
    let exponents =
        ["1e999999999", "1e-999999999", "1e-9223372036854775808", "1e99999999999999999999"];
    for number in exponents.into_iter().chain(["1e9223372036854775807", "0e-999999999", &long]) {
        for call in [
            "add(/n, 1)",
            "divide(1.0, /n)",
            "divide(/n, 3, 2)",
            "multiply(/n, /n)",
            "round(/n, 2)",
            "floor(/n)",
            "sum(1, /n)",
            "max(1, /n)",
        ] {
            let record = format!(r#"{{"n":{number}}}"#);
            let error = evaluate(&parsed(call).unwrap(), &record, ENVELOPE).unwrap_err();
            assert!(error.message.contains("digits before the point"), "{call}: {error}");
        }
    }
}

#[test]
fn an_operator_or_a_number_pattern_points_to_the_function_for_it() {
    for (path, function) in [
        ("/a * 3", "`multiply(a, b)`"),
        ("/a*3", "`multiply(a, b)`"),
        ("toString(/a + 1)", "`add(a, b)`"),
        ("/a[./b > ./c - 1]", "`subtract(a, b)`"),
        ("/a / 2", "`divide(a, b)`"),
        ("format(/a, '#.00')", "`round("),
        ("format(/a, '0.00')", "`round("),
        ("format(/a, '$#,##0.00 USD')", "`round("),
        ("format(/a, \"0.0 'kg'\")", "`round("),
        ("format(/a, '0.0E0')", "`round("),
        ("format(/a, '%05d')", "`round("),
        ("round(/a, 2, 'up')", "'half_even'"),
        ("round(/a, 1.5)", "whole number"),
    ] {
        let error = parsed(path).unwrap_err();
        assert!(error.message.contains(function), "{error}");
    }
    check("format(0, 'yyyy#MM HH:00:00.000') -> \"1970#01 00:00:00.000\"");
}

#[test]
fn a_binary_number_as_the_key_is_refused_with_its_serializer() {
    let with_key = |path: &str, key: &[u8]| {
        evaluate(&parsed(path).unwrap(), "{}", Envelope { key: Some(key), ..ENVELOPE })
    };
    for path in ["kafkaKey()", "kafkaKey('/id')"] {
        for number in [0, 42, -1, 20_000_000_i32] {
            let as_long = with_key(path, &i64::from(number).to_be_bytes()).unwrap_err();
            assert!(as_long.message.contains("LongSerializer"), "{as_long}");
            let as_integer = with_key(path, &number.to_be_bytes()).unwrap_err();
            assert!(as_integer.message.contains("IntegerSerializer"), "{as_integer}");
        }
    }
    assert_eq!(with_key("kafkaKey()", b"12345678").unwrap(), r#""12345678""#);
    assert_eq!(with_key("kafkaKey()", b"a\x01bc").unwrap(), r#""a\u0001bc""#);
}

/// The less obvious values were compared with Java 17's `DateTimeFormatter`.
#[test]
fn dates_are_read_and_written_by_javas_letters() {
    check(
        r#"
        toDate('2025-03-01', 'yyyy-MM-dd') -> 1740787200000
        toDate('01.03.2025 10:00', 'dd.MM.yyyy HH:mm', 'Europe/Berlin') -> 1740819600000
        toDate('1.7.25 9:05', 'd.M.yy H:mm', 'Europe/Berlin') -> 1751353500000
        toDate('20250301100000123', 'yyyyMMddHHmmssSSS', 'GMT+8:00') -> 1740794400123
        toDate('2025-03-01T10:00:00Z', "yyyy-MM-dd'T'HH:mm:ssXXX", 'Asia/Tokyo') -> 1740823200000
        toDate('2025-03-01T10:00:00+01:00', "yyyy-MM-dd'T'HH:mm:ssXXX") -> 1740819600000
        toDate('01/Mar/2025:10:00:00 -0700', 'dd/MMM/yyyy:HH:mm:ss Z') -> 1740848400000
        toDate('Sat, 1 March 2025 12:30 AM', 'EEE, d MMMM yyyy hh:mm a') -> 1740789000000
        toDate('2025-03-01 10:00:00 UTC', 'yyyy-MM-dd HH:mm:ss z', '+05:00') -> 1740823200000
        toDate('2025-060', 'yyyy-DDD') -> 1740787200000
        toDate('2025-03-30 02:30', 'yyyy-MM-dd HH:mm', 'Europe/Berlin') -> 1743298200000
        toDate('10:00', 'HH:mm') -> 36000000
        toDate(/a/b, 'yyyy') -> 1
        toDate(20250301, 'yyyyMMdd') -> 1740787200000
        toDate(1740787200000, 'yyyyMMdd') -> 1740787200000
        toDate(/none, 'yyyy') ->
        toDate('2025-03-01T11:00:00.123456+01:00') -> 1740823200123
        toDate('2025-03-01') -> 1740787200000
        toDate(/a/b) -> 1
        toDate('01.03.2025') -> bad_key
        subtract(now(), toDate('2025-03-01T00:00:00Z')) -> 1234
        toDate('2025-02-30', 'yyyy-MM-dd') -> bad_key
        toDate('2025-03-01 and more', 'yyyy-MM-dd') -> bad_key
        toDate('2025', 'yyyy', /name) -> bad_key
        format(1740819600123, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX") -> "2025-03-01T09:00:00.123Z"
        format(1740819600000, "yy/M/d h:mm a SSS XXX z VV", 'Europe/Berlin') -> "25/3/1 10:00 AM 000 +01:00 CET Europe/Berlin"
        format(-1, "EEEE, MMM d yyyy 'at 100% o''clock' Z") -> "Wednesday, Dec 31 1969 at 100% o'clock +0000"
        format('2025-03-01T23:30:00-02:00', 'yyyy-MM-dd') -> "2025-03-02"
        format(toDate('01.03.2025', 'dd.MM.yyyy'), 'yyyy-MM') -> "2025-03"
        format(/name, 'yyyy') -> bad_key
        format(/id, 'yyyy') -> bad_key
    "#,
    );
}

#[test]
fn json_text_arrays_objects_names_and_ids_are_made_as_in_nifi() {
    check(
        r#"
        escapeJson(/a) -> "{\"b\":1,\"k\":\"v\"}"
        escapeJson(/a/k) -> "\"v\""
        escapeJson(/price) -> "1.10"
        unescapeJson(escapeJson(/shop/items)) -> [{"n":1},{"n":2}]
        unescapeJson(' "x" ', 'true') -> "x"
        unescapeJson('null') ->
        unescapeJson(/name) -> bad_key
        unescapeJson(/a) -> bad_key
        arrayOf(/price, /none, 'x', /list[0..1], /no) -> [1.10,"x",10,11,[]]
        arrayOf(/none) ->
        mapOf('price', /price, /a/k, /none) -> {"price":"1.10","v":null}
        recordOf('price', /price, 'q"', /a) -> {"price":1.10,"q\"":{"b":1,"k":"v"}}
        recordOf(/none, 1) ->
        recordOf('a', /list[*]) -> bad_key
        fieldName(/a/*) -> "b" "k"
        fieldName(/list[0]) -> "list"
        fieldName(/absent) ->
        /shop/*[startsWith(fieldName(.), 'c')] -> "Oslo"
        uuid5('www.example.com', '6ba7b810-9dad-11d1-80b4-00c04fd430c8') -> "2ed6657d-e927-568b-95e1-2665a8aea6a2"
        uuid5('a') -> "35b65f33-a679-5e76-af3c-273ea349ede4"
        uuid5('a', /name) -> bad_key
        toString(arrayOf(90, 111, -61, 171), 'UTF-8') -> "Zoë"
        toString(arrayOf(90, 235), 'ISO-8859-1') -> "Zë"
        toString(arrayOf(0, 90), 'UTF-16') -> "Z"
        toString(/a/b, 'UTF-8') -> "1"
        toString(arrayOf(255), 'UTF-8') -> bad_key
        toString(arrayOf(256), 'UTF-8') -> bad_key
    "#,
    );
}

#[test]
fn a_wrong_literal_in_a_newer_function_is_refused_with_its_column() {
    for (call, text) in [
        ("toDate(/a, 'yyyy-ww')", "`ww` is not supported"),
        ("toDate(/a, /pattern)", "in quotes"),
        ("format(/a, \"'open\")", "not closed"),
        ("format(/a, 'yyyy', 'Europe/Atlantis')", "time zone is unknown"),
        ("add(/a, 'one')", "not a number"),
        ("sum(/a, 'one')", "not a number"),
        ("divide(/a, 3, 999999999)", "from -38 to 38"),
        ("ceiling(/a, -999999999)", "from -38 to 38"),
        ("toDecimal(/a, 999999999)", "from -1000 to 1000"),
        ("split(/a, '')", "the separator is empty"),
        ("mapOf('a', 1, 'b')", "needs a value"),
        ("fieldName('a')", "expected a path"),
        ("uuid5(/a, 'dns')", "not a UUID"),
        ("toString(/a, 'EBCDIC')", "unknown charset"),
        ("outcome('a')", "no earlier lookup"),
    ] {
        let error = parsed(&format!("trim({call})")).unwrap_err();
        assert!(error.column == 6 && error.message.contains(text), "{error}");
    }
}

#[test]
fn work_is_linear_in_the_record_or_the_record_is_refused() {
    let record = json!({"limit": 99_998, "items": (0..100_000).map(|n| json!({"n": n})).collect::<Vec<_>>()}).to_string();
    let run = |path| evaluate(&parsed(path).unwrap(), &record, ENVELOPE);
    // The work allowed is linear, so passing shows that these inner paths were worked out only once.
    assert_eq!(run("count(/items[*][./n < count(/items[*])])").unwrap(), "100000");
    assert_eq!(run("count(/items[*][./n >= count(../items[1..-1])])").unwrap(), "1");

    let explosive = parsed(&"/*/..".repeat(16)).unwrap();
    assert_eq!(evaluate(&explosive, RECORD, ENVELOPE).unwrap_err().kind, Kind::BadKey);
}

#[test]
fn a_literal_that_no_record_could_make_right_is_refused_at_start() {
    for path in [
        "substring(/a, 'x', 2)",
        "padLeft(/a, 1.5)",
        "replaceRegex(/a, '(a)', '$2')",
        "hash(/a, 'CRC')",
    ] {
        assert!(parsed(path).is_err(), "{path}");
    }
}

#[test]
fn no_path_is_deep_enough_to_overflow_the_stack() {
    for piece in ["trim(", "/a[", "/a", "/a[not("] {
        let error = parsed(&piece.repeat(100_000)).unwrap_err();
        assert!(error.message.contains("at most"), "{}", error.message);
    }
}

const PIECES: &[&str] = &[
    "/",
    "/a",
    "/b",
    ".",
    "..",
    "*",
    "[",
    "]",
    "[*]",
    "[0]",
    "[-1]",
    "0",
    "-",
    "1..2",
    "(",
    ")",
    ",",
    "'",
    "'é'",
    "\\",
    " ",
    "=",
    "<",
    "not(",
    "trim(",
    "count(",
    "join('',",
    "padLeft(",
    "substring(",
    "replace(",
    "isEmpty(",
    "kafkaKey(",
    "//",
    "arrayOf(",
    "sum(",
    "split(",
    "toHex(",
    "now()",
    "fieldName(",
    "unescapeJson(",
    "true",
];

/// Steps that a `Value` can take too.
fn simple_steps() -> impl Strategy<Value = Vec<Plain>> {
    let step = prop::sample::select(vec![
        json!("a"),
        json!("b"),
        json!("c"),
        json!("a.b"),
        json!(0),
        json!(1),
    ]);
    (prop::sample::select(&["a", "b"][..]), prop::collection::vec(step, 0..3))
        .prop_map(|(first, rest)| [vec![json!(first)], rest].concat())
}

fn spell(steps: &[Plain]) -> String {
    steps
        .iter()
        .map(|step| step.as_str().map_or(format!("[{step}]"), |name| format!("/{name}")))
        .collect()
}

fn plain_write(node: &mut Plain, steps: &[Plain]) -> Option<()> {
    match steps {
        [] => *node = json!("new"),
        [Plain::String(name), rest @ ..] if node.is_null() || node.is_object() => {
            plain_write(&mut node[name], rest)?
        }
        [index, rest @ ..] => plain_write(node.get_mut(index.as_u64()? as usize)?, rest)?,
    }
    Some(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn no_path_panics_and_an_error_points_inside_it(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..7), record in objects()) {
        let source = pieces.concat();
        match parsed(&source) {
            Ok(path) => prop_assert!(evaluate(&path, &record, ENVELOPE).err().is_none_or(|error| error.kind == Kind::BadKey)),
            Err(error) => prop_assert!(error.column <= source.chars().count() + 1),
        }
    }

    #[test]
    fn any_bytes_are_a_record_or_a_rejection(bytes in prop::collection::vec(prop::sample::select(&b"{}[]\":,\\u0d8 1e\xff\0"[..]), 0..12)) {
        match crate::record::parse(&bytes, usize::MAX) {
            Ok(json) => prop_assert_eq!(json.shape(), Shape::Object),
            Err(error) => prop_assert!(matches!(error.kind, Kind::InvalidJson | Kind::NotAnObject)),
        }
    }

    #[test]
    fn simple_paths_read_what_a_value_holds(steps in simple_steps(), record in objects()) {
        let plain: Plain = serde_json::from_str(&record).unwrap();
        let expected = steps.iter().fold(&plain, |node, step| step.as_str().map_or_else(|| &node[step.as_u64().unwrap() as usize], |name| &node[name]));
        let found = evaluate(&parsed(&spell(&steps)).unwrap(), &record, ENVELOPE).unwrap();
        prop_assert_eq!(&serde_json::from_str::<Plain>(&found).unwrap_or_default(), expected);
    }

    #[test]
    fn simple_paths_write_as_a_value_would(steps in simple_steps(), record in objects()) {
        let mut expected: Plain = serde_json::from_str(&record).unwrap();
        let target = Target::parse(&spell(&steps), Context::default()).unwrap();
        let mut json = Json::parse(&record).unwrap();
        let written = target.write(&mut json, &[], r#""new""#, WriteMode::Replace, Overwrite::Always);
        prop_assert_eq!(written.is_ok(), plain_write(&mut expected, &steps).is_some());
        if written.is_ok() {
            prop_assert_eq!(serde_json::from_str::<Plain>(&json.text()).unwrap().to_string(), expected.to_string());
        }
    }
}
