//! Values in the order that SQL gives them, with text in binary order.

use jiff::tz::TimeZone;
use orcaferry_api::{Time, Type};
use std::cmp::Ordering;

pub fn compare(ty: Type, zone: &TimeZone, a: &[u8], b: &[u8]) -> Ordering {
    match ty {
        Type::Number => match (a.strip_prefix(b"-"), b.strip_prefix(b"-")) {
            (None, None) => magnitude(a).cmp(&magnitude(b)),
            (Some(a), Some(b)) => magnitude(b).cmp(&magnitude(a)),
            (a, b) => b.is_some().cmp(&a.is_some()),
        },
        Type::BinaryFloat | Type::BinaryDouble => {
            let [a, b] = [a, b].map(|text| String::from_utf8_lossy(text).parse().unwrap_or(f64::NAN));
            a.total_cmp(&b)
        }
        Type::TimestampTz | Type::TimestampLocalTz => {
            let [a, b] = [a, b].map(|text| Time::parse(text)?.epoch_nanoseconds(zone));
            a.cmp(&b)
        }
        Type::Date | Type::Timestamp { .. } => {
            let [a, b] = [a, b].map(|text| (Time::parse(text).map(|time| time.year), text));
            a.cmp(&b)
        }
        _ => a.cmp(b),
    }
}

/// A decimal has one spelling, so of two with as many digits before the point, the greater sorts later.
fn magnitude(digits: &[u8]) -> (usize, &[u8]) {
    (digits.iter().take_while(|&&byte| byte != b'.').count(), digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_in_the_order_of_their_size() {
        let rising = ["-10", "-9.5", "-9", "-0.01", "0", "0.5", "2", "10", "10.25", "10.3"];
        for (at, a) in rising.iter().enumerate() {
            for (other, b) in rising.iter().enumerate() {
                assert_eq!(
                    compare(Type::Number, &TimeZone::UTC, a.as_bytes(), b.as_bytes()),
                    at.cmp(&other),
                    "{a} {b}"
                );
            }
        }
    }
}
