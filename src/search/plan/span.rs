//! The value of a range field, as the points that lie in it.

use serde_json::{Map, Value};

use super::form::{MILLIS_PER_DAY, NANOS_PER_MILLI, Point, Scale, ZERO};

/// Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub first: Point,
    pub last: Point,
}

impl Span {
    pub const ALL: Self = Self { first: 0, last: Point::MAX };
    /// No span meets it but [`Self::ALL`], and joining it changes nothing.
    pub const NONE: Self = Self { first: Point::MAX, last: 0 };

    pub fn at(point: Point) -> Self {
        Self { first: point, last: point }
    }

    pub fn meets(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    pub fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

/// All that the index may hold for a range, and all that it surely holds.
#[derive(Clone, Copy)]
pub struct Range {
    pub possible: Span,
    pub sure: Span,
}

impl Range {
    /// `json` is a network, or an object of bounds.
    pub fn read(json: &str, scale: Scale) -> Option<Self> {
        match serde_json::from_str(json).ok()? {
            Value::String(network) => {
                let span = read_network(&network)?;
                Some(Self { possible: span, sure: span })
            }
            Value::Object(bounds) => read_bounds(&bounds, scale),
            _ => None,
        }
    }

    /// Without `sure` where that is the same.
    pub fn to_bytes(self) -> Vec<u8> {
        let spans = &[self.possible, self.sure][..if self.sure == self.possible { 1 } else { 2 }];
        spans.iter().flat_map(|span| [span.first, span.last]).flat_map(Point::to_be_bytes).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (points, _) = bytes.as_chunks();
        let span = |at: usize| Span {
            first: Point::from_be_bytes(points[at]),
            last: Point::from_be_bytes(points[at + 1]),
        };
        Self { possible: span(0), sure: span(points.len() - 2) }
    }
}

fn read_network(text: &str) -> Option<Span> {
    let (address, prefix) = text.split_once('/')?;
    let width: u32 = if address.contains(':') { 128 } else { 32 };
    let host_bits = width.checked_sub(prefix.parse().ok()?)?;
    let (point, hosts) = (Scale::Ip.point(address)?, !Point::MAX.unbounded_shl(host_bits));
    Some(Span { first: point & !hosts, last: point | hosts })
}

fn read_bounds(bounds: &Map<String, Value>, scale: Scale) -> Option<Range> {
    let mut range = Range { possible: Span::ALL, sure: Span::ALL };
    for (name, bound) in bounds {
        let point = match bound {
            Value::Null => continue,
            Value::String(text) => scale.point(text)?,
            other => scale.point(&other.to_string())?,
        };
        let latest = point + rounding(point, scale);
        let after = |point: Point| point.checked_add(scale.step());
        let Range { possible, sure } = &mut range;
        match name.as_str() {
            "gte" => (possible.first, sure.first) = (point, point),
            "gt" => (possible.first, sure.first) = (after(point)?, after(latest)?),
            "lte" => (possible.last, sure.last) = (latest, point),
            "lt" => (possible.last, sure.last) = [point.checked_sub(scale.step())?; 2].into(),
            _ => return None,
        }
    }
    Some(range)
}

/// Some servers index `gt` and `lte` as the end of the day or second that they name, or with date
/// math of the week, month or year. None says so in a hit.
fn rounding(point: Point, scale: Scale) -> u128 {
    const DAY: u128 = MILLIS_PER_DAY * NANOS_PER_MILLI;
    let nanos = point.wrapping_sub(ZERO) as i128;
    if !matches!(scale, Scale::Date { .. }) || nanos % 1_000_000_000 != 0 {
        return 0;
    }
    let date = jiff::Timestamp::from_nanosecond(nanos)
        .map(|at| jiff::tz::Offset::UTC.to_datetime(at).date());
    match date {
        _ if nanos % DAY as i128 != 0 => DAY,
        Ok(date) if date.day_of_year() == 1 => 366 * DAY,
        Ok(date) if date.day() == 1 => 31 * DAY,
        Ok(date) if date.weekday() == jiff::civil::Weekday::Monday => 7 * DAY,
        _ => DAY,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_spans_its_addresses_whichever_of_them_names_it() {
        for (network, first, last) in [
            ("10.1.2.3/8", "10.0.0.0", "10.255.255.255"),
            ("10.1.2.3/32", "10.1.2.3", "10.1.2.3"),
            ("0.0.0.0/0", "0.0.0.0", "255.255.255.255"),
            ("::/0", "::", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"),
        ] {
            let [first, last] = [first, last].map(|text| Scale::Ip.point(text).unwrap());
            assert_eq!(read_network(network), Some(Span { first, last }));
        }
    }
}
