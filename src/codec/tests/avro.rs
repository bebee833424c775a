use serde_json::{Value, json};

use super::*;
use crate::record::Kind;

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Value =
        fields.iter().map(|(name, field)| json!({"name": name, "type": field})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn avro(fields: &[(&str, Value)]) -> SchemaDocument {
    document(Format::Avro, record("R", fields))
}

fn parsed(document: &SchemaDocument) -> Value {
    serde_json::from_str(&document.text).unwrap()
}

#[test]
fn untouched_values_keep_spellings_that_no_writer_of_ours_would_choose() {
    let element = record("E", &[("n", json!(["long", "int"])), ("gone", json!("string"))]);
    let input = avro(&[
        ("map", json!({"type": "map", "values": "long"})),
        ("items", json!({"type": "array", "items": element})),
    ]);
    // A block with its size, a number with a needless byte, and the union's second branch.
    let map = [1, 8, 2, b'k', 0x82, 0, 0];
    let items = [4, 2, 2, 2, b'a', 2, 0x84, 0, 2, b'b', 0];
    let job =
        Job::new(&input, json!({"remove": ["/items[0]", "/items[*]/gone"], "set": "true => /ok"}));
    assert_eq!(
        job.run(&[&map[..], &items].concat()).unwrap(),
        [&map[..], &[2, 2, 0x84, 0, 0], &[2, 1]].concat()
    );
}

#[test]
fn the_derived_schema_keeps_attributes_and_moves_a_definition_that_a_removed_field_held() {
    let money = json!({"type": "fixed", "name": "Money", "size": 1, "connect.name": "x"});
    let written = json!({"type": "record", "name": "R", "namespace": "shop", "doc": "d", "fields": [
        {"name": "card", "type": money},
        {"name": "price", "type": "Money", "aliases": ["cost"]},
        {"name": "note", "type": "string", "default": "none"},
    ]});
    let output = json!({"remove": ["/card", "/note[. = 'x']"], "set": {"from": "/price", "to": "/at/when", "type": "timestamp"}});
    let when = json!({"name": "when", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}], "default": null});
    let expected = json!({"type": "record", "name": "R", "namespace": "shop", "doc": "d", "fields": [
        {"name": "price", "type": money, "aliases": ["cost"]},
        {"name": "note", "type": ["string", "null"], "default": "none"},
        {"name": "at", "type": ["null", {"type": "record", "name": "R_at", "fields": [when]}], "default": null},
    ]});
    assert_eq!(parsed(&Job::new(&document(Format::Avro, written), output).derived), expected);
}

#[test]
fn a_field_of_a_shared_type_becomes_optional_and_is_null_only_where_it_is_removed() {
    let row = record("Row", &[("card", json!("string"))]);
    let input = referring(avro(&[("before", json!("Row")), ("after", json!("Row"))]), "Row", row);
    let job = Job::new(&input, json!({"remove": "/after/card", "set": "1 => /after/n"}));
    assert_eq!(
        job.output_view(b"\x02a\x02b"),
        r#"{"before":{"card":"a","n":null},"after":{"card":null,"n":1}}"#
    );
}

#[test]
fn a_registered_type_is_kept_unless_the_user_gives_another() {
    let input = avro(&[("k", json!("long"))]);
    let earlier = Job::new(&input, json!({"set": "'1' => /v"})).derived;
    let type_after = |entry| {
        parsed(&Job::after(&input, json!({"set": entry}), Some(&earlier)).unwrap().derived)["fields"][1]["type"][1].clone()
    };
    assert_eq!(type_after(json!("1 => /v")), "string");
    assert_eq!(type_after(json!({"from": 1, "to": "/v", "type": "double"})), "double");
}

#[test]
fn a_field_without_a_type_or_a_valid_name_is_refused_unless_it_is_removed() {
    let input = avro(&[("k", json!("string"))]);
    for (set, removal, expected) in [
        ("toNumber(/k) => /v", "/v", "`type: string`"),
        ("1 => /'@t'", "/'@t'", "cannot name a field"),
    ] {
        let message = Job::after(&input, json!({"set": set}), None).err().unwrap();
        assert!(message.starts_with("output.set[0]") && message.contains(expected), "{message}");
        assert_eq!(*Job::new(&input, json!({"set": set, "remove": removal})).derived, input);
    }
}

#[test]
fn a_schema_of_the_user_s_takes_defaults_and_refuses_what_has_no_place() {
    let written = json!({"type": "record", "name": "R", "fields": [
        {"name": "id", "type": "long"},
        {"name": "note", "type": ["string", "null"], "default": "none"},
        {"name": "raw", "type": "bytes", "default": "\u{ff}"},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-micros"}, "default": 1},
    ]});
    let schema = document(Format::Avro, written);
    assert_eq!(encode(&schema, r#"{"id":1}"#).unwrap(), b"\x02\0\x08none\x02\xff\x02");
    assert_eq!(encode(&schema, r#"{"note":null,"id":1}"#).unwrap(), b"\x02\x02\x02\xff\x02");
    for (record, expected) in
        [("{}", "`/id` cannot be written"), (r#"{"id":1,"x":2}"#, "has no field \"x\"")]
    {
        let rejection = encode(&schema, record).unwrap_err();
        assert!(
            rejection.kind == Kind::WrongType && rejection.message.contains(expected),
            "{rejection}"
        );
    }
}

#[test]
fn no_count_length_or_nesting_takes_more_than_the_bounds() {
    let huge = [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 9});
    let mut doubling = record("D0", &[]);
    for n in 1..30 {
        doubling =
            record(&format!("D{n}"), &[("a", doubling), ("b", json!(format!("D{}", n - 1)))]);
    }
    for (field, bytes, kind) in [
        (json!({"type": "array", "items": "null"}), huge.to_vec(), Kind::TooLarge),
        (doubling, Vec::new(), Kind::TooLarge),
        (json!("string"), huge.to_vec(), Kind::InvalidRecord),
        (json!("string"), vec![1], Kind::InvalidRecord),
        (json!("long"), vec![0xff; 11], Kind::InvalidRecord),
        (json!("long"), vec![0, 0], Kind::InvalidRecord),
        (decimal, [vec![0xd0, 0x0f], vec![1; 1000]].concat(), Kind::InvalidRecord),
        (json!(["null", "R"]), vec![2; 100_000], Kind::TooDeep),
        (json!("R"), Vec::new(), Kind::TooDeep),
    ] {
        assert_eq!(view(&avro(&[("v", field)]), &bytes).unwrap_err().kind, kind);
    }
}

#[test]
fn a_set_from_a_field_that_this_version_lacks_adds_nothing() {
    let output = json!({"set": ["/nick => /display", "coalesce(/nick, /k) => /name"]});
    let job = Job::new(&avro(&[("k", json!("long"))]), output);
    assert_eq!(job.output_view(&[2]), r#"{"k":1,"name":1}"#);
}

#[test]
fn a_type_that_is_defined_twice_is_one_type_or_refused() {
    let address = |field| record("Address", &[(field, json!("long"))]);
    let job =
        Job::new(&avro(&[("a", address("n")), ("b", address("n"))]), json!({"set": "2 => /a/v"}));
    assert_eq!(job.output_view(&[2, 2]), r#"{"a":{"n":1,"v":2},"b":{"n":1,"v":null}}"#);
    let reason =
        Parsed::new(avro(&[("a", address("n")), ("b", address("m"))]).into()).err().unwrap();
    assert!(reason.contains("two different definitions"), "{reason}");
}

#[test]
fn a_member_without_a_field_is_its_write_s_error_unless_a_removal_may_take_it() {
    let input = avro(&[("card", json!("long")), ("firm", record("Firm", &[]))]);
    for (removal, is_accepted) in [("/card", false), ("/firm/extra", true), ("//extra", true)] {
        let job = Job::new(&input, json!({"set": "/card => /firm", "remove": removal}));
        assert_eq!(
            job.encoder.check(0, &"", r#"{"extra":1}"#, BOUNDS).is_ok(),
            is_accepted,
            "{removal}"
        );
    }
}

#[test]
fn names_that_repeat_a_long_one_are_refused() {
    let (long, names) = ("n".repeat(100_000), Vec::from_iter((0..1000).map(|n| format!("N{n}"))));
    let types = Vec::from_iter(names.iter().map(|name| (name.as_str(), record(name, &[]))));
    let json_schema = json!({"properties": {&long: {"required": names}}});
    for document in [
        document(Format::Avro, record(&format!("{long}.R"), &types)),
        document(Format::JsonSchema, json_schema),
    ] {
        assert_eq!(Parsed::new(document.into()).err().unwrap(), "its names are too long");
    }
}

#[test]
fn a_new_record_is_not_given_the_name_of_an_enum() {
    let state = json!({"type": "enum", "name": "R_user", "symbols": ["A", "B"]});
    let schema = json!({"type": "record", "name": "R", "fields": [{"name": "s", "type": state}]});
    let job = Job::after(&document(Format::Avro, schema), json!({"set": "1 => /user/id"}), None);
    let refusal = job.err().expect("the record would be declared as the enum");
    assert!(refusal.contains("a new record would be named `R_user`"), "{refusal}");
}

#[test]
fn a_new_field_has_neither_the_default_nor_the_column_of_the_connect_field_that_it_copies() {
    let column = json!({"type": "int", "connect.default": 5, "connect.parameters": {
        "__debezium.source.column.type": "INT4", "__debezium.source.column.name": "a",
    }});
    let written =
        json!({"type": "record", "name": "Row", "fields": [{"name": "a", "type": column}]});
    let job = Job::new(&document(Format::Avro, written), json!({"set": "/a => /b"}));
    let derived: Value = serde_json::from_str(&job.derived.text).unwrap();
    let copy =
        json!({"type": "int", "connect.parameters": {"__debezium.source.column.type": "INT4"}});
    assert_eq!(derived["fields"][0]["type"], column);
    assert_eq!(derived["fields"][1]["type"], json!(["null", copy]));
}

#[test]
fn a_named_type_that_a_new_field_shares_names_no_column() {
    let parts = [("scale", json!("int")), ("value", json!("bytes"))];
    let mut decimal = record("io.debezium.data.VariableScaleDecimal", &parts);
    decimal["connect.parameters"] = json!({"__debezium.source.column.name": "a"});
    let input = avro(&[("a", decimal), ("n", json!("int"))]);
    let names_column =
        |set: &str| Job::new(&input, json!({"set": set})).derived.text.contains("column.name");
    assert_eq!(["/a => /b", "/n => /b"].map(names_column), [false, true]);
}
