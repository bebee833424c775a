//! The value of a range field, as the points that lie in it.

use super::dates;
use super::form::{NANOS_PER_MILLI, Point, Scale, Span, ZERO, point_of_float};
use super::stored::text_of;
use crate::record::json::{self, Json, Shape};

/// It orders the ranges of one scale by their size.
pub type Width = u128;

/// All that the index may hold for a range, and all that it surely holds.
#[derive(Clone, Copy, PartialEq)]
pub struct StoredRange {
    pub possible: Span,
    pub sure: Span,
}

impl StoredRange {
    /// Leaves to the server each key that the document might match.
    pub const UNKNOWN: Self = Self { possible: Span::ALL, sure: Span::NONE };

    /// `stored` is a network, or an object of bounds. `None` if inlay cannot be sure how it was indexed.
    pub fn read(stored: &str, scale: Scale, formats: Option<&str>) -> Option<Self> {
        match Shape::of(stored) {
            Shape::String => {
                let span = read_network(&json::unquote(stored)?)?;
                Some(Self { possible: span, sure: span })
            }
            Shape::Object => read_bounds(&Json::trusted(stored), scale, formats),
            _ => None,
        }
    }

    /// An open end reaches to its type's first or last value. A range that is not known may be the narrowest.
    pub fn width(self, scale: Scale) -> Width {
        if self == Self::UNKNOWN {
            return 0;
        }
        let ends = match scale {
            Scale::Date { .. } => {
                let reach = NANOS_PER_MILLI << 63;
                Span { first: ZERO - reach, last: ZERO + reach }
            }
            _ => ends_of(scale),
        };
        let first = self.possible.first.max(ends.first);
        let last = self.possible.last.min(ends.last);
        let values = last.saturating_sub(first);
        match (scale.number(first), scale.number(last)) {
            // Floats lie closer together near zero, so their count only decides between equal lengths.
            (Some(from), Some(to)) if from < to => u128::from((to - from).to_bits()) << 64 | values,
            _ => values,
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
    let point = Scale::Ip.point(address)?;
    let hosts = !Point::MAX.unbounded_shl(host_bits);
    Some(Span { first: point & !hosts, last: point | hosts })
}

fn read_bounds(bounds: &Json<'_>, scale: Scale, formats: Option<&str>) -> Option<StoredRange> {
    let mut range = StoredRange { possible: Span::ALL, sure: Span::ALL };
    let mut sides = Vec::new();
    for bound in bounds.children() {
        // Of two bounds on one side, the server may take the value of one and the kind of the other.
        let is_lower = bound.plain_name().starts_with('g');
        (!sides.contains(&is_lower)).then(|| sides.push(is_lower))?;
        if bound.value.shape() == Shape::Null {
            // Some servers take null for the type's first or last value, which these leave out.
            match &*bound.plain_name() {
                "gt" => range.sure.first = ends_of(scale).first + 1,
                "lt" => range.sure.last = ends_of(scale).last - 1,
                _ => {}
            }
            continue;
        }
        let text = text_of(bound.value.original_text())?;
        let Span { first: point, last: latest } = read_bound(&text, scale, formats)?;
        let after = |point: Point| point.checked_add(scale.step());
        let StoredRange { possible, sure } = &mut range;
        match &*bound.plain_name() {
            "gte" => (possible.first, sure.first) = (point, point),
            "gt" => (possible.first, sure.first) = (after(point)?, after(latest)?),
            "lte" => (possible.last, sure.last) = (latest, point),
            "lt" => (possible.last, sure.last) = [point.checked_sub(scale.step())?; 2].into(),
            _ => return None,
        }
    }
    Some(range)
}

/// The first and the last value of a type.
fn ends_of(scale: Scale) -> Span {
    let infinite = |text| scale.point(text).unwrap_or_default();
    match scale {
        Scale::Integer(bits) => {
            let half = 1 << (bits - 1);
            Span { first: ZERO - half, last: ZERO + half - 1 }
        }
        Scale::Float | Scale::Double => Span { first: infinite("-inf"), last: infinite("inf") },
        Scale::Boolean | Scale::Date { .. } | Scale::Ip => Span::ALL,
    }
}

/// Some servers index `gt` and `lte` as the end of the day or second that they name, so a bound is a span.
fn read_bound(text: &str, scale: Scale, formats: Option<&str>) -> Option<Span> {
    match scale {
        // The server steps over both zeros at once.
        Scale::Float | Scale::Double if text.starts_with('-') && text.parse() == Ok(0.0_f32) => {
            None
        }
        Scale::Float => Some(Span::at(point_of_float(text.parse().ok()?))),
        Scale::Date { .. } => {
            let Span { first, last } = dates::read_stored(text, formats)?;
            let whole_millis = |point: Point| point - (point - ZERO) % NANOS_PER_MILLI;
            Some(Span { first: whole_millis(first), last: whole_millis(last) })
        }
        _ => scale.point(text).map(Span::at),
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
