//! The range of row keys in which a reader finds one phone's rows.

use super::filter::Filter;
use super::key::Segment;
use super::part::Part;
use super::{CellTime, Pattern, Route, Tree};
use jiff::civil::DateTime;
use orcaferry_api::{Scan, Time, Type, Value};

/// In the job's zone. It has its start, and not its end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    pub from: Option<DateTime>,
    pub to: Option<DateTime>,
}

impl Period {
    fn has(&self, time: DateTime) -> bool {
        self.from.is_none_or(|from| from <= time) && self.to.is_none_or(|to| time < to)
    }
}

pub struct Reach<'a> {
    route: &'a Route,
    pub scan: Scan,
    /// The number of atoms, and of bytes, up to the phone's end. A longer phone can start with the same bytes.
    phone_end: (usize, usize),
    pattern: Pattern,
    /// What the cells' timestamps must lie in.
    period: Option<Period>,
}

impl<'a> Reach<'a> {
    /// Whether a route's own key starts with a column that could be a phone, and not only with its salt.
    pub fn is_possible(route: &Route) -> bool {
        let Some(first) = route.key.parts().next().filter(|part| !part.column.ty.is_time()) else { return false };
        let mut leading = route.key.parts().take_while(|part| (part.at, part.of_parent) == (first.at, first.of_parent));
        leading.any(|part| !part.filters.iter().any(|filter| matches!(filter, Filter::Salt(_))))
    }

    /// The first column of a route's key is taken for the phone. `None` if it cannot hold this one.
    pub fn of(tree: &'a Tree, route: &'a Route, phone: &str, period: Period) -> Option<Self> {
        let above = |route: &&Route| Some(&tree.routes[route.parent.as_ref().filter(|_| !route.is_detached())?.route]);
        let mut line: Vec<&Route> = std::iter::successors(Some(route), above).collect();
        line.reverse();
        let (first, zone) = (line[0].key.parts().next().filter(|_| Self::is_possible(line[0]))?, &route.zone);
        let is_number = first.column.ty == Type::Number && first.country().is_none();
        let value = if is_number { Value::decimal(phone) } else { Value::string(phone) };

        let (mut bytes, mut phone_end, mut time) = (Vec::new(), (0, 0), None);
        for (writer, segment) in line.iter().flat_map(|route| route.key.segments.iter().map(move |it| (route, it))) {
            match segment {
                Segment::Literal(text) => bytes.extend(text),
                Segment::Part(part)
                    if writer.index == line[0].index && (part.at, part.of_parent) == (first.at, first.of_parent) =>
                {
                    part.write(&value, zone, &mut bytes).ok()?;
                    phone_end = (part.atoms.end, bytes.len());
                }
                Segment::Part(part) => {
                    time = Some((writer.index, part));
                    break;
                }
            }
        }
        let narrowed = time.and_then(|(_, part)| narrow(route, &bytes, part, period));
        // A key may have less of a time than the timestamps have.
        let dater = std::iter::successors(Some(route), |route| Some(&tree.routes[route.parent.as_ref()?.route]))
            .find(|route| route.time != CellTime::Parent)?;
        let same_time = time.is_some_and(|(writer, part)| {
            (writer, CellTime::Column(part.at), part.of_parent) == (dater.index, dater.time, false)
        });
        Some(Self {
            route,
            period: (route.time != CellTime::Clock && (narrowed.is_none() || same_time)).then_some(period),
            scan: narrowed.unwrap_or_else(|| Scan::prefix(&bytes)),
            phone_end,
            pattern: line.iter().fold(Pattern::default(), |start, route| start.then(&route.key.pattern.0)),
        })
    }

    /// Whether a cell that the scan has found is the phone's, and in the period.
    pub fn has(&self, key: &[u8], timestamp: i64) -> bool {
        let at = || jiff::Timestamp::from_millisecond(timestamp).map(|at| self.route.zone.to_datetime(at));
        self.pattern.take(key, self.phone_end.0) == Some(self.phone_end.1)
            && self.period.is_none_or(|period| period.has(at().unwrap_or(DateTime::MAX)))
    }
}

/// The keys that go on from `start` with a time in the period, if the part sorts by time.
fn narrow(route: &Route, start: &[u8], part: &Part, period: Period) -> Option<Scan> {
    let (first, rest) = part.filters.split_first()?;
    let sorts = matches!(first, Filter::Format(format) if format.sorts()) || *first == Filter::EpochMs;
    if !sorts || !matches!(rest, [] | [Filter::Desc]) {
        return None;
    }
    let last = period.to.map(|to| to.saturating_sub(jiff::SignedDuration::from_nanos(1)));
    // No key has a time that the part cannot write, so all times are on one side of it.
    let bound = |end: Option<DateTime>, is_start: bool| {
        let mut key = start.to_vec();
        match end.map(|end| (end, part.write(&Value::time(Time::from(end)), &route.zone, &mut key))) {
            Some((end, Err(_))) if (end.year() > 2000) == is_start => None,
            Some((_, Ok(()))) => Some(key),
            _ => Some(start.to_vec()),
        }
    };
    let Some((from, to)) = bound(period.from, true).zip(bound(last, false)) else {
        return Some(Scan::prefix(&[start, b"-"].concat()));
    };
    let (low, high) = if rest.is_empty() { (from, to) } else { (to, from) };
    Some(Scan { start: low, ..Scan::prefix(&high) })
}
