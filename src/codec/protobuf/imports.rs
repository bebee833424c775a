//! The files that registries let a schema import without a reference, besides `google/protobuf/*`.

use crate::codec::scalar::Wire;

pub const DECIMAL: &str = "confluent/type/decimal.proto";
pub const META: &str = "confluent/meta.proto";
pub const WRAPPERS: &str = "google/protobuf/wrappers.proto";
pub const TIMESTAMP: &str = "google/protobuf/timestamp.proto";

pub fn text(name: &str) -> Option<String> {
    let types = match name {
        DECIMAL => "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
        // Some of Confluent's clients have it under this name.
        "confluent/types/decimal.proto" => r#"import public "confluent/type/decimal.proto";"#,
        "confluent/type/variant.proto" => {
            "message Variant { bytes metadata = 1; bytes value = 2; }"
        }
        META => {
            r#"import "google/protobuf/descriptor.proto";
            message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
            extend google.protobuf.FileOptions { Meta file_meta = 1088; }
            extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
            extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
            extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
            extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#
        }
        "google/type/date.proto" => {
            "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"
        }
        "google/type/timeofday.proto" => {
            "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }"
        }
        "google/type/money.proto" => {
            "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"
        }
        "google/type/latlng.proto" => {
            "message LatLng { double latitude = 1; double longitude = 2; }"
        }
        "google/type/decimal.proto" => "message Decimal { string value = 1; }",
        "google/type/dayofweek.proto" => {
            "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4; FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }"
        }
        "google/type/month.proto" => {
            "enum Month { MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5; JUNE = 6;
            JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12; }"
        }
        "google/type/calendar_period.proto" => {
            "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; DAY = 1; WEEK = 2; FORTNIGHT = 3; MONTH = 4;
            QUARTER = 5; HALF = 6; YEAR = 7; }"
        }
        "google/type/color.proto" => {
            r#"import "google/protobuf/wrappers.proto";
            message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }"#
        }
        "google/type/datetime.proto" => {
            r#"import "google/protobuf/duration.proto";
            message DateTime { int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5;
            int32 seconds = 6; int32 nanos = 7;
            oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
            message TimeZone { string id = 1; string version = 2; }"#
        }
        "google/type/expr.proto" => {
            "message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }"
        }
        "google/type/fraction.proto" => {
            "message Fraction { int64 numerator = 1; int64 denominator = 2; }"
        }
        "google/type/interval.proto" => {
            r#"import "google/protobuf/timestamp.proto";
            message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }"#
        }
        "google/type/phone_number.proto" => {
            "message PhoneNumber { message ShortCode { string region_code = 1; string number = 2; }
            oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3; }"
        }
        "google/type/postal_address.proto" => {
            "message PostalAddress { int32 revision = 1; string region_code = 2; string language_code = 3;
            string postal_code = 4; string sorting_code = 5; string administrative_area = 6; string locality = 7;
            string sublocality = 8; repeated string address_lines = 9; repeated string recipients = 10;
            string organization = 11; }"
        }
        "google/type/quaternion.proto" => {
            "message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }"
        }
        _ => return None,
    };
    // Each file's package is named after its directory.
    let package = name.rsplit_once('/')?.0.replace("/types", "/type").replace('/', ".");
    Some(format!("syntax = \"proto3\"; package {package}; {types}"))
}

/// The message in [`WRAPPERS`] that holds one such value.
pub fn wrapper_name(wire: Wire) -> Option<&'static str> {
    Some(match wire {
        Wire::Boolean => ".google.protobuf.BoolValue",
        Wire::Int32 => ".google.protobuf.Int32Value",
        Wire::Int64 => ".google.protobuf.Int64Value",
        Wire::Uint32 => ".google.protobuf.UInt32Value",
        Wire::Uint64 => ".google.protobuf.UInt64Value",
        Wire::Float => ".google.protobuf.FloatValue",
        Wire::Double => ".google.protobuf.DoubleValue",
        Wire::Text => ".google.protobuf.StringValue",
        Wire::Bytes => ".google.protobuf.BytesValue",
        _ => return None,
    })
}
