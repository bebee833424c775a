//! Reads points and shapes from a record. They are built anew or checked, and never passed on as text.

use serde_json::{Value, json};

use crate::record::json::MAX_DEPTH;
use crate::record::{Kind, Rejection};
use crate::rules::Part;

/// As `{lat, lon}`.
pub fn point(part: Part<'_>) -> Result<Value, Rejection> {
    let (lat, lon) = read_point(part).ok_or_else(|| {
        Kind::BadKey.because(
            "a point is {lat, lon}, \"lat,lon\", [lon, lat], a WKT POINT or a GeoJSON Point",
        )
    })?;
    if !(-90.0..=90.0).contains(&lat) || !(-180.0..=180.0).contains(&lon) {
        return Err(Kind::BadKey
            .because("the point is not on the earth; are its latitude and longitude swapped?"));
    }
    Ok(json!({"lat": lat, "lon": lon}))
}

/// WKT as a string or GeoJSON as an object. The server recurses on both, so depth is bounded here.
pub fn shape(part: Part<'_>) -> Result<Value, Rejection> {
    if let Some((lat, lon)) = read_point(part) {
        return Ok(json!({"type": "Point", "coordinates": [lon, lat]}));
    }
    let too_deep = || Kind::TooDeep.because(format!("the shape nests past {MAX_DEPTH} levels"));
    match part {
        Part::Json(text) if text.starts_with('{') => serde_json::from_str(text).map_err(|error| {
            if error.to_string().contains("recursion limit") {
                too_deep()
            } else {
                Kind::BadKey.because(format!("the shape cannot be read: {error}"))
            }
        }),
        Part::Text(text) => {
            let mut depth = 0_usize;
            for byte in text.bytes() {
                match byte {
                    b'(' if depth == MAX_DEPTH => return Err(too_deep()),
                    b'(' => depth += 1,
                    b')' => depth = depth.saturating_sub(1),
                    _ => {}
                }
            }
            Ok(json!(text))
        }
        _ => Err(Kind::BadKey.because("a shape is a point, WKT text or a GeoJSON object")),
    }
}

/// Gives latitude and longitude.
fn read_point(part: Part<'_>) -> Option<(f64, f64)> {
    /// No spelling of a point is longer, and a shape may be far longer.
    const MAX_SIZE: usize = 1024;
    let parse = |text: &str| text.trim().parse().ok().filter(|number: &f64| number.is_finite());
    let number = |value: &Value| value.as_f64().or_else(|| parse(value.as_str()?));
    let lon_first = |list: &Value| match &list.as_array()?[..] {
        [lon, lat] | [lon, lat, _] => number(lat).zip(number(lon)),
        _ => None,
    };
    match part {
        _ if part.text().len() > MAX_SIZE => None,
        Part::Json(text) => {
            let value: Value = serde_json::from_str(text).ok()?;
            match value["type"].as_str() {
                _ if value.is_array() => lon_first(&value),
                Some(kind)
                    if kind.eq_ignore_ascii_case("point") && value["coordinates"].is_array() =>
                {
                    lon_first(&value["coordinates"])
                }
                _ => number(&value["lat"]).zip(number(&value["lon"])),
            }
        }
        Part::Text(text) => match text.trim().to_ascii_uppercase().strip_prefix("POINT") {
            Some(rest) => {
                let mut numbers =
                    rest.trim().strip_prefix('(')?.strip_suffix(')')?.split_whitespace();
                let lon = parse(numbers.next()?);
                parse(numbers.next()?).zip(lon)
            }
            None => text.split_once(',').and_then(|(lat, lon)| parse(lat).zip(parse(lon))),
        },
        Part::Number(_) | Part::Boolean(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_point_gives_the_same() {
        for part in [
            Part::Json(r#"{"lon":13.4,"lat":"52.5"}"#),
            Part::Json("[13.4,52.5]"),
            Part::Json(r#"{"type":"Point","coordinates":[13.4,52.5,30]}"#),
            Part::Text("52.5, 13.4"),
            Part::Text("point (13.4 52.5)"),
        ] {
            assert_eq!(point(part), Ok(json!({"lat": 52.5, "lon": 13.4})), "{part:?}");
        }
        for part in [
            Part::Text("NaN,1"),
            Part::Text("91,0"),
            Part::Text("u33d"),
            Part::Json("[1]"),
            Part::Number("1"),
        ] {
            assert_eq!(point(part).unwrap_err().kind, Kind::BadKey, "{part:?}");
        }
    }
}
