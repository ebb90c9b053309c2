//! Times as counts since 1970, as text and as structs. A count is the wall clock read as if it were UTC.

use super::hints::{Hint, MICROSECOND, MILLISECOND, SECOND};
use super::json;
use super::values::Encoding;
use crate::{Format, Times};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use orcaferry_api::{Time, Type};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub fn read(encoding: &Encoding, ty: Type, hint: Hint, json: &str) -> Option<Time> {
    let unit = match (hint, encoding.times, ty) {
        (Hint::Epoch(unit), ..) => Some(unit),
        (Hint::Bytes | Hint::Decimal { .. } | Hint::Foreign, ..) => return None,
        (_, Times::Adaptive | Times::AdaptiveTimeMicroseconds, ty) => match ty {
            Type::Date | Type::Timestamp { digits: ..=3 } => Some(MILLISECOND),
            Type::Timestamp { digits: ..=6 } => Some(MICROSECOND),
            Type::Timestamp { .. } => Some(1),
            _ => None,
        },
        (_, times, _) => fixed_unit(times),
    };
    let redo = encoding.format == Format::OpenLogReplicatorJson;
    let time = match json::string(json) {
        Some(text) if redo && ty == Type::TimestampTz => with_zone(&text, encoding.times)?,
        Some(text) if redo => instant(&text, encoding.times)?,
        Some(text) => spelled(&text).or_else(|| counted(&text, fixed_unit(encoding.times)?))?,
        None if json.starts_with('{') => structured(json)?,
        // A count does not say what the offset was.
        None if ty == Type::TimestampTz => return None,
        None => counted(json, unit?)?,
    };
    // Producers disagree on whether there is a year 0, so a time BC could be off by a year.
    fitted(time, ty).filter(|time| time.year > 0)
}

/// A fraction that the column cannot hold shows that the unit is wrong.
fn fitted(time: Time, ty: Type) -> Option<Time> {
    let digits = match ty {
        Type::TimestampTz => return time.offset.map(|_| time),
        Type::TimestampLocalTz => return time.offset.and_then(|_| at(time.epoch_nanoseconds(&TimeZone::UTC)?)),
        Type::Timestamp { digits } => u32::from(digits),
        _ => 0,
    };
    let fits = time.nanosecond.is_multiple_of(10u32.pow(9u32.saturating_sub(digits)));
    (fits && time.offset.unwrap_or(0) == 0).then_some(Time { offset: None, ..time })
}

fn fixed_unit(times: Times) -> Option<i64> {
    match times {
        Times::Seconds => Some(SECOND),
        Times::Connect | Times::Milliseconds => Some(MILLISECOND),
        Times::Microseconds => Some(MICROSECOND),
        Times::Nanoseconds => Some(1),
        Times::Adaptive | Times::AdaptiveTimeMicroseconds | Times::IsoString | Times::Structured => None,
    }
}

/// The time in UTC, this many nanoseconds after 1970.
fn at(nanoseconds: i128) -> Option<Time> {
    let seconds = nanoseconds.div_euclid(SECOND.into());
    let since = SignedDuration::new(seconds.try_into().ok()?, nanoseconds.rem_euclid(SECOND.into()) as i32);
    Some(Time { offset: Some(0), ..EPOCH.checked_add(since).ok()?.into() })
}

fn counted(number: &str, unit: i64) -> Option<Time> {
    let (count, divisor) = match number.split_once('.') {
        None => (number.parse::<i128>().ok()?, 1),
        Some((whole, part)) => ([whole, part].concat().parse().ok()?, 10i128.checked_pow(part.len().try_into().ok()?)?),
    };
    let scaled = count.checked_mul(unit.into())?;
    if divisor == 1 { at(scaled) } else { at(scaled / divisor).filter(|_| scaled % divisor == 0) }
}

/// ISO 8601, or GoldenGate's form with a colon after the date.
fn spelled(text: &str) -> Option<Time> {
    match text.as_bytes().split_at_checked(10)? {
        (date, [b':', clock @ ..]) => Time::parse(&[date, b" ", clock].concat()),
        _ => Time::parse(text.as_bytes()),
    }
}

/// Any of OpenLogReplicator's spellings, which all give the same clock, with or without a `Z`.
pub fn instant(text: &str, times: Times) -> Option<Time> {
    let time = spelled(text).or_else(|| counted(text, fixed_unit(times)?))?;
    Some(Time { offset: time.offset.or(Some(0)), ..time })
}

/// OpenLogReplicator writes the time in UTC, and then the offset or region after a comma or a space.
fn with_zone(text: &str, times: Times) -> Option<Time> {
    let Some((utc, zone)) = text.rsplit_once([',', ' ']) else { return spelled(text) };
    let nanoseconds = instant(utc, times)?.epoch_nanoseconds(&TimeZone::UTC)?;
    let east = if zone.starts_with(['+', '-']) {
        i32::from(spelled(&format!("2000-01-01 00:00{zone}"))?.offset?) * 60
    } else {
        // A Timestamp ends a day short of the year 9999's end, and no zone changes its offset on that day.
        let second = i64::try_from(nanoseconds.div_euclid(SECOND.into())).ok()?.min(Timestamp::MAX.as_second());
        let region = TimeZone::get(zone).ok().filter(|region| !region.is_unknown())?;
        region.to_offset(Timestamp::from_second(second).ok()?).seconds()
    };
    Some(Time { offset: Some(minutes(east)?), ..at(nanoseconds + i128::from(east) * i128::from(SECOND))? })
}

fn minutes(seconds: i32) -> Option<i16> {
    (seconds / 60).try_into().ok().filter(|_| seconds % 60 == 0 && seconds.unsigned_abs() < 86_400)
}

fn structured(json: &str) -> Option<Time> {
    let parts: json::Members = json::object(json).ok()?;
    let small = |name| parts.get(name)?.parse().ok();
    let offset = match parts.get("offsetSeconds").or(parts.get("offset_seconds")) {
        None | Some("null") => None,
        Some(seconds) => Some(minutes(seconds.parse().ok()?)?),
    };
    let time = Time {
        year: parts.get("year")?.parse().ok()?,
        month: small("month")?,
        day: small("day")?,
        hour: small("hour")?,
        minute: small("minute")?,
        second: small("second")?,
        nanosecond: parts.get("nanos")?.parse().ok()?,
        offset,
    };
    time.is_valid().then_some(time)
}
