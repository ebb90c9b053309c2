//! Where a row's cells go.

use super::filter::epoch_ms;
use super::key::Values;
use super::reason::{Cause, Reason, readable};
use super::shape::confusable;
use super::{CellTime, Route};
use orcaferry_api::{MAX_ROW_KEY_BYTES, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub key: Vec<u8>,
    pub prefix: Vec<u8>,
    /// The business time in milliseconds, for a route that has one.
    pub time: Option<i64>,
}

/// What is known of a row's parent.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub route: &'a Route,
    /// Its row and its place, if it exists.
    pub found: Option<(&'a [Value], &'a Result<Place, Reason>)>,
}

impl Route {
    /// `parent` is for a route that has one. A checked key may yet turn out to be another row's.
    pub fn place(&self, row: &[Value], parent: Option<Parent>) -> Result<Place, Reason> {
        let above = parent.and_then(|parent| parent.found);
        let left_out = above.is_some_and(|(_, place)| place.as_ref().is_err_and(|why| why.cause == Cause::LeftOut));
        if left_out || !self.condition.as_ref().map_or(Ok(true), |condition| condition.holds(row, &self.zone))? {
            return Err(Cause::LeftOut.of(""));
        }
        // Otherwise the key itself needs the identity, or no NULL can be in it.
        if (self.checked || self.fallback.is_some())
            && self.query.is_none()
            && let Some(&at) = self.identity.iter().find(|&&at| row[at] == Value::Null)
        {
            return Err(Cause::NullInKey.of(self.column_name(at)));
        }
        let values = Values { own: row, parent: above.map_or(&[], |(row, _)| row) };
        let key = match (self.usual_key(values, parent), &self.fallback) {
            (Ok(key), Some(fallback)) if !confusable(&key, fallback.template.lead().as_bytes()) => key,
            (Err(why), Some(_))
                if matches!(
                    why.cause,
                    Cause::Unreadable | Cause::Incomplete | Cause::DoesNotFit | Cause::TimeOutOfRange
                ) =>
            {
                return Err(why);
            }
            (_, Some(fallback)) => self.written(fallback, values)?,
            (key, None) => key?,
        };
        if key.len() > MAX_ROW_KEY_BYTES {
            return Err(Cause::KeyTooLong.of(""));
        }
        let prefix = self.written(&self.prefix, values)?;
        let time = match self.time {
            CellTime::Clock => None,
            // An orphan has no time to inherit.
            CellTime::Parent => above.and_then(|(_, place)| place.as_ref().ok()?.time).or(Some(0)),
            CellTime::Column(at) => {
                let name = self.column_name(at);
                let spelled = readable(&row[at], name)?.ok_or_else(|| Cause::NullTime.of(name))?;
                Some(epoch_ms(spelled, &self.zone).ok_or_else(|| Cause::TimeOutOfRange.of(name))?)
            }
        };
        Ok(Place { key, prefix, time })
    }

    fn written(&self, key: &super::Key, values: Values) -> Result<Vec<u8>, Reason> {
        let mut bytes = Vec::new();
        key.write(values, &self.zone, &mut bytes).map(|()| bytes)
    }

    fn usual_key(&self, values: Values, parent: Option<Parent>) -> Result<Vec<u8>, Reason> {
        let mut key = Vec::with_capacity(48);
        let above = match parent {
            Some(Parent { route, found: None }) => return Err(Cause::NoParent.of(&route.id)),
            Some(Parent { route, found: Some((_, Err(why))) }) => {
                let lost_key = matches!(why.cause, Cause::KeyTaken | Cause::ParentKeyTaken);
                return Err(if lost_key { Cause::ParentKeyTaken } else { Cause::ParentUnmappable }.of(&route.id));
            }
            Some(Parent { route, found: Some((_, Ok(place))) }) if !self.is_detached() => Some((route, &place.key)),
            _ => None,
        };
        key.extend(above.iter().flat_map(|(_, key)| *key));
        self.key.write(values, &self.zone, &mut key)?;
        // The parent's last part had no stop until this route's suffix gave it one.
        if above.is_some_and(|(route, start)| key.len() > start.len() && !self.lies_under(&key, route, start)) {
            return Err(Cause::SeparatorInKey.of("the end of its parent's key"));
        }
        Ok(key)
    }

    /// The places outside its parent's key where a child may have cells, whatever has become of its ancestors.
    pub fn outposts(&self, row: &[Value], parent: Option<&[Value]>) -> Vec<Place> {
        let values = Values { own: row, parent: parent.unwrap_or_default() };
        let keys =
            self.fallback.iter().filter(|_| self.parent.is_some()).chain(self.is_detached().then_some(&self.key));
        let place = |key| {
            let [key, prefix] = [key, &self.prefix].map(|key| self.written(key, values).ok());
            Some(Place { key: key.filter(|key| key.len() <= MAX_ROW_KEY_BYTES)?, prefix: prefix?, time: None })
        };
        keys.filter_map(place).collect()
    }

    /// The checked key that a row lays claim to.
    pub fn claim(&self, row: &[Value]) -> Option<Place> {
        self.checked.then(|| self.place(row, None).ok())?.filter(|place| !self.falls_back(&place.key))
    }

    /// Whether this key of the route's is made by its own `fallback_key`.
    pub fn falls_back(&self, key: &[u8]) -> bool {
        self.fallback.as_ref().is_some_and(|fallback| key.starts_with(fallback.template.lead().as_bytes()))
    }

    /// Whether a key of this route extends this very key of an ancestor, or of the route itself.
    pub fn lies_under(&self, key: &[u8], ancestor: &Route, ancestor_key: &[u8]) -> bool {
        key.starts_with(ancestor_key) && self.shapes.up_to(ancestor.index, key) == Some(ancestor_key)
    }
}
