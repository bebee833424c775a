//! Numbers, nulls, bytes and keys in every format, and the messages about them.

use std::io::{Seek, Write};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things, k_mapped_as, lines, parse};
use crate::framed::{Framed, subject};
use crate::support::inlay::Inlay;
use crate::support::record::Record;
use crate::support::registry::{framed, record_of};

/// Gives the lines that another program prints for this input.
pub fn run_client(command: &mut Command, input: &str) -> Vec<String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    let output = command.stdin(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

/// Rich in zeros, fives and nines, where rounding goes wrong.
fn random_number(rng: &mut Rng) -> String {
    let mut digits = |most: usize| -> String {
        let (count, alphabet) =
            (rng.usize(1..=most), rng.choice(["0123456789", "05", "9", "0459"]));
        (0..count)
            .map(|_| rng.choice(alphabet.unwrap().as_bytes()).copied().unwrap() as char)
            .collect()
    };
    let (short, long, few, many) = (digits(3), digits(24), digits(3), digits(24));
    let whole = if rng.bool() { short } else { long }.parse::<u128>().unwrap();
    let sign = if whole > 0 && rng.bool() { "-" } else { "" };
    match rng.u8(..4) {
        0 => format!("{sign}{whole}"),
        1 => format!("{sign}{whole}.{few}"),
        2 => format!("{sign}{whole}.{many}"),
        _ => format!("{sign}{whole}.{few}E{}", rng.i8(-30..30)),
    }
}

/// A number without its exponent.
fn written_out(number: &str) -> String {
    match number.split_once('e') {
        Some((digits, zeros)) => digits.to_owned() + &"0".repeat(zeros.parse().unwrap()),
        None => number.to_owned(),
    }
}

/// As JSON. There are at least two.
fn random_arguments(function: &str, rng: &mut Rng) -> Vec<String> {
    let places = rng.i8(-3..=38).to_string();
    let mut numbers = |count| Vec::from_iter((0..count).map(|_| random_number(rng)));
    match function {
        "round" | "round_half_even" | "floor" | "ceiling" => [numbers(1), vec![places]].concat(),
        "divide_to_places" => [numbers(2), vec![places]].concat(),
        "sum" | "min" | "max" => numbers(5),
        "from_bytes" => {
            let bytes = Vec::from_iter((0..rng.usize(1..20)).map(|_| rng.u8(..)));
            vec![json!(BASE64_STANDARD.encode(bytes)).to_string(), places]
        }
        _ => numbers(2),
    }
}

#[test]
fn arithmetic_agrees_with_pythons_decimals() {
    let calls = [
        ("add", "add(/a, /b)"),
        ("subtract", "subtract(/a, /b)"),
        ("multiply", "multiply(/a, /b)"),
        ("divide", "divide(/a, /b)"),
        ("round", "round(/a, /b)"),
        ("round_half_even", "round(/a, /b, 'half_even')"),
        ("floor", "floor(/a, /b)"),
        ("ceiling", "ceiling(/a, /b)"),
        ("divide_to_places", "divide(/a, /b, /rest[0])"),
        ("sum", "sum(/a, /b, /rest)"),
        ("min", "min(/a, /b, /rest)"),
        ("max", "max(/a, /b, /rest[*])"),
        ("from_bytes", "toDecimal(/a, /b)"),
    ];
    let (mut rng, mut questions, mut records) = (Rng::with_seed(1), Vec::new(), Vec::new());
    for (name, _) in calls.iter().cycle().take(2_000 * calls.len()) {
        let arguments = random_arguments(name, &mut rng);
        questions.push(format!("{name} {}", arguments.join(" ")));
        let (a, b, rest) = (&arguments[0], &arguments[1], arguments[2..].join(","));
        records.push(format!(r#"{{"f":"{name}","a":{a},"b":{b},"rest":[{rest}]}}"#));
    }
    let set = calls.map(|(name, call)| json!({"from": format!("toString({call})"), "to": "/r", "when": format!("/f = '{name}'")}));
    let inlay = Inlay::new(json!({"output": {"set": set, "remove": ["/a", "/b", "/rest"]}}));
    let finished = inlay.execute(&["enrich", "--rejects", "rejects"], lines(&records));
    let mut results = Vec::from_iter(finished.stdout.lines().map(|line| parse(line)["r"].clone()));
    for reject in inlay.lines_of("rejects") {
        results.insert(parse(&reject)["line"].as_u64().unwrap() as usize - 1, json!("no result"));
    }

    let mut python = Command::new("dev/python");
    let expected =
        run_client(python.args(["-B", "tests/clients/arithmetic.py"]), &lines(&questions));
    assert_eq!((results.len(), expected.len()), (questions.len(), questions.len()));
    for ((question, result), expected) in questions.iter().zip(&results).zip(&expected) {
        let result = match result.as_str().unwrap() {
            "no result" => "refused".to_owned(),
            number => written_out(number),
        };
        // Where an exponent leaves no places, inlay writes one, so that the result is not taken for whole.
        let may_gain_a_place = question.contains('E') && !expected.contains('.');
        let is_same =
            result == *expected || (may_gain_a_place && result == format!("{expected}.0"));
        assert!(is_same, "{question}: {result}, not {expected}");
    }
}

/// Runs the job twice, and gives the framed output as inlay's own decoder shows it.
fn framed_output_as_json(job: &Framed, inlay: Inlay) -> Vec<String> {
    inlay.run_to_end().exits(0);
    assert!(
        job.rejections().is_empty(),
        "{:?}",
        job.dead_letters()[0].header("inlay.error.message")
    );
    let (kafka, shown) = (&job.pipeline.kafka, job.pipeline.kafka.create("shown", 1));
    let config = json!({"schema_registry": {"url": job.registry.url}, "output": {"format": "json"},
        "kafka": {"brokers": kafka.brokers, "group": kafka.name("shows"), "input": job.pipeline.output.name, "output": shown.name}});
    Inlay::new(config).run_to_end().exits(0);
    kafka.read(&shown).iter().map(|record| record.text().to_owned()).collect()
}

/// Reads the key from bytes in a row that may be null, and calculates with the row's price.
fn change_job(job: &Framed) -> Inlay {
    let third = json!({"from": "divide(/after/price, 3)", "to": "/third", "type": "double"});
    job.inlay()
        .set("lookups/0/coordinates", "toString(/after/k, 'UTF-8') => k")
        .set("lookups/0/copy", json!({"from": "$.v", "to": "/after/v", "default": 0}))
        .set("lookups/0/outcome", "/after/lookup")
        .set(
            "output/set",
            json!([
                third,
                "multiply(/after/price, 3) => /after/price",
                "toString(/after/text, 'UTF-8') => /text"
            ]),
        )
}

const CHANGED_ROW: &str = r#"{"k":"a2V5LTc=","price":59.70,"text":"abcd","v":7,"lookup":"hit"}"#;

#[test]
fn in_avro_bytes_are_decoded_decimals_are_exact_and_a_delete_keeps_its_null() {
    let job = Framed::new();
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let row =
        record_of("Row", &[("k", json!("bytes")), ("price", price), ("text", json!("string"))]);
    let schema = record_of("Change", &[("after", json!(["null", row]))]);
    let id = job.registry.register_avro(&subject(&job.pipeline.input), &schema).id;
    // 19.90 has the digits 0x07c6.
    job.send([framed(id, b"\x02\x0akey-7\x04\x07\xc6\x08abcd"), framed(id, b"\x00")]);
    let expected = [
        format!(r#"{{"after":{CHANGED_ROW},"third":6.633333333333334,"text":"abcd"}}"#),
        r#"{"after":null,"third":null,"text":null}"#.to_owned(),
    ];
    assert_eq!(framed_output_as_json(&job, change_job(&job)), expected);
}

#[test]
fn in_protobuf_bytes_are_decoded_decimals_are_exact_and_a_delete_gains_no_row() {
    let job = Framed::new();
    let schema = r#"syntax = "proto3";
        message Change { Row after = 1; }
        message Row { bytes k = 1; string price = 2; string text = 3; }"#;
    let id = job.registry.register(&subject(&job.pipeline.input), "PROTOBUF", schema);
    job.send([
        framed(id, b"\x00\x0a\x14\x0a\x05key-7\x12\x0519.90\x1a\x04abcd"),
        framed(id, b"\x00"),
    ]);
    let row = CHANGED_ROW.replace("59.70", r#""59.70""#);
    let expected =
        [format!(r#"{{"after":{row},"third":6.633333333333334,"text":"abcd"}}"#), "{}".to_owned()];
    assert_eq!(framed_output_as_json(&job, change_job(&job)), expected);
}

#[test]
fn a_key_from_javas_long_serializer_is_rejected_with_or_without_a_registry() {
    let job = Framed::new();
    let binary = [42, 20_000_000, -1].map(|number: i64| number.to_be_bytes().to_vec());
    let keys = binary.into_iter().chain([b"key-7".to_vec()]);
    job.pipeline.send(keys.map(|key| Record::new("{}").with_key(key)));
    let with_registry = job.inlay().set("lookups/0/coordinates", "kafkaKey() => k");
    with_registry.run_to_end().exits(0);
    let group = job.pipeline.kafka.name("plain");
    with_registry
        .set("schema_registry", Value::Null)
        .set("kafka/group", group)
        .run_to_end()
        .exits(0);

    assert_eq!(job.outputs(), [json!({"v": 7}), json!({"v": 7})]);
    assert_eq!(job.rejections(), ["bad_key"; 6]);
    for letter in job.dead_letters() {
        assert!(letter.header("inlay.error.message").unwrap().contains("LongSerializer"));
    }
}

#[test]
fn a_tombstone_gets_the_new_key_of_the_record_that_it_deletes() {
    let pipeline = Pipeline::new(1);
    let key = r#"{"id":7}"#;
    pipeline.send([Record::new(r#"{"id":7}"#).with_key(key), Record::default().with_key(key)]);
    pipeline.inlay().set("output/key", "coalesce(/id, kafkaKey('/id'))").run_to_end().exits(0);
    let keys = Vec::from_iter(pipeline.outputs().into_iter().map(|record| record.key));
    assert_eq!(keys, [Some(b"7".to_vec()), Some(b"7".to_vec())]);
}

#[test]
fn a_rejection_under_each_names_the_element_and_not_a_maps_key() {
    let things = Things::new();
    let inlay = things
        .inlay()
        .set("lookups/0/each", "/orders/*/items")
        .set("lookups/0/coordinates", "./k => k")
        .set("lookups/0/copy", "$.v => ./v")
        .set("lookups/0/on_miss", "dead_letter");
    inlay
        .enrich(r#"{"orders":{"ann@example.com":{"items":[{"k":"key-1"},{"k":"none"}]}}}"#)
        .exits(3)
        .says("in the element `/orders/(field 1)/items[1]`: no document matches")
        .never_says("ann@");
}

#[test]
fn a_csv_file_gets_one_warning_and_every_line_is_rejected() {
    let csv = format!("\u{feff}id,name\r\n{}", "1,\"Ann\"\r\n".repeat(1000));
    let inlay = Inlay::new(json!({"output": {"remove": "/a"}}));
    for format in ["jsonl", "json"] {
        let finished = inlay.execute(&["enrich", "--format", format], &csv);
        let finished = finished.exits(3).says("CSV").says("1001 rejected");
        assert_eq!(finished.stderr.matches("WARN").count(), 1, "{}", finished.stderr);
    }
    inlay.execute(&["enrich", "--rejects", "rejects"], &csv).exits(3);
    assert_eq!(inlay.lines_of("rejects").len(), 1001);
    inlay.enrich("one, two\n{\"a\":1,\"b\":2}\n").exits(3).prints("{\"b\":2}\n");
}

#[test]
fn text_that_yaml_reads_as_a_number_keeps_its_spelling() {
    let documents = [json!({"k": "a", "zip": "01234"})];
    let things = Things::holding(k_mapped_as(json!({"type": "keyword"})), documents);
    let config = format!(
        "# é\r\nkafka: {{brokers: 'localhost:9092', group: 4e845175, input: 007, output: 1.10, dead_letter: 1e3}}
elasticsearch: {{url: '{}', username: é, password: 4e845175, headers: {{X-Tenant: 007}}}}
lookups:
  - {{name: 0x1F, index: {}, coordinates: /k => k, filter: {{term: {{zip.keyword: 01234}}}}, outcome: /found}}
output:
  set:
    from: 1.10
    to: /rate",
        things.proxy.url(),
        things.search.name("things")
    );
    let inlay = Inlay::new(json!({})).file("own.yaml", config);
    inlay
        .execute(&["enrich", "-c", "own.yaml"], r#"{"k":"a"}"#)
        .exits(0)
        .prints("{\"k\":\"a\",\"found\":\"hit\",\"rate\":1.10}\n")
        .says("0x1F")
        .never_says("YAML");
    let request = things.proxy.requests().pop().unwrap();
    assert_eq!(request.header("x-tenant"), Some("007"));
    // `é:4e845175`
    assert_eq!(request.header("authorization"), Some("Basic w6k6NGU4NDUxNzU="));
}
