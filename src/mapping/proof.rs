//! The proof that no two source rows can write one cell. Each error is a message for the user.

use super::filter::Loss;
use super::pattern::{Alphabet, Atom};
use super::shape::confusable;
use super::{Key, Link, Pattern, Route};
use jiff::tz::TimeZone;
use orcaferry_api::Schema;
use std::collections::BTreeSet;

/// What the proof learns about a route. The fields are those of [`Route`].
pub struct Proven {
    pub identity: Vec<usize>,
    pub owner: Vec<usize>,
    pub key_identifies: bool,
    pub checked: bool,
}

pub struct Claim<'a> {
    pub schema: &'a Schema,
    pub zone: &'a TimeZone,
    /// The table's usable unique keys, the best first.
    pub unique: &'a [Vec<usize>],
    pub key: &'a Key,
    pub prefix: &'a Key,
    /// With the parent's usable unique keys.
    pub parent: Option<(&'a Link, &'a Route, &'a [Vec<usize>])>,
    pub has_children: bool,
    /// Whether the config asks for the key to be checked.
    pub checked: bool,
    /// Whether its rows are those of a query, where equal ones are one, even if they have NULLs.
    pub is_a_set: bool,
    pub falls_back: bool,
}

/// Shows that the parts of a key with this pattern cannot run into each other. A prefix is followed by a column's name.
pub fn parts_stay_apart(key: &Key, pattern: &Pattern, is_prefix: bool) -> Result<(), String> {
    let name = [Atom::Run(Alphabet::Text)];
    match pattern.then(if is_prefix { &name } else { &[] }).endless_run() {
        None => Ok(()),
        Some(Alphabet::Binary) => {
            Err("a RAW part can hold any separator: put it last, or write it as `{COLUMN|hex}`".into())
        }
        Some(_) => Err(format!(
            "a part of varying length in `{}` could run into what follows it, so two rows could get one {}: \
             put a separator such as `_` after it",
            key.template,
            if is_prefix { "column name" } else { "key" }
        )),
    }
}

fn held_by<'a>(unique: &'a [Vec<usize>], columns: &BTreeSet<usize>) -> Option<&'a Vec<usize>> {
    unique.iter().find(|key| key.iter().all(|at| columns.contains(at)))
}

/// The template, with those columns of a unique key that it lacks.
fn suffixed(key: &Key, schema: &Schema, unique: &[usize], held: &BTreeSet<usize>) -> String {
    let missing = unique.iter().filter(|at| !held.contains(at));
    let suffix: String = missing.map(|&at| format!("_{{{}}}", schema.columns[at].name)).collect();
    format!("key = \"{}{suffix}\"", key.template)
}

/// Shows that the key and the prefix together hold one of the table's unique keys, or else that the key can be checked.
pub fn identifies(claim: &Claim) -> Result<Proven, String> {
    let Claim { schema, zone, unique, key, prefix, parent, has_children, .. } = *claim;
    let table = &schema.table;
    let Some(best) = unique.first() else {
        return Err(format!(
            "{table} has no primary key or unique key, so nothing tells its rows apart: name columns that do with \
             `identity = [...]`, or end the key with _{{ROWID}}"
        ));
    };
    let names_parent = parent.is_some_and(|(_, above, its_unique)| {
        (key.template.after_parent && above.key_identifies)
            || held_by(its_unique, &key.kept_columns(true, zone, Loss::Never).collect()).is_some()
    });
    let link = parent.filter(|_| names_parent).into_iter().flat_map(|(link, ..)| &link.columns);
    let in_key: BTreeSet<usize> = key.kept_columns(false, zone, Loss::Never).chain(link.copied()).collect();
    let in_either: BTreeSet<usize> =
        in_key.iter().copied().chain(prefix.kept_columns(false, zone, Loss::Never)).collect();
    // Many rows can have NULL in a unique key. That is harmless only in the one that is held, where none can be mapped.
    // A declared key is always the identity, since only the identity is checked against the data.
    let fit = |key: &&Vec<usize>| {
        claim.is_a_set || !schema.keys.contains(key) || key.iter().all(|&at| !schema.columns[at].nullable)
    };
    let identity = unique.iter().find(fit);

    let Some(held) = held_by(unique, &in_either).filter(|_| !claim.checked).cloned() else {
        let is_a_phone = key.parts().any(|part| part.country().is_some())
            && key.columns(false).all(|at| Some(at) == key.columns(false).next());
        let is_nearly_unique = held_by(unique, &key.kept_columns(false, zone, Loss::Seldom).collect()).is_some();
        let can_be_checked = parent.is_none() && prefix.parts().next().is_none();
        return match Some(identity.unwrap_or(best).clone()).filter(|_| can_be_checked) {
            Some(identity) if claim.checked || is_a_phone || is_nearly_unique => {
                Ok(Proven { owner: identity.clone(), identity, key_identifies: true, checked: true })
            }
            _ if claim.checked => Err("a checked key needs a route with no parent, and no column in its prefix".into()),
            _ => Err(format!(
                "two rows of {table} could get the same key, and one would overwrite the other: write {}",
                suffixed(key, schema, best, &in_either)
            )),
        };
    };
    let identity = identity.unwrap_or(if claim.falls_back { best } else { &held }).clone();
    let key_identifies = held_by(unique, &in_key);
    // Children's cells cannot be told apart by their parent's prefix, so all rows that share a key are settled together.
    let owner = match key_identifies {
        Some(held) => held.clone(),
        None if !has_children => held,
        None if in_key.is_empty() || (parent.is_some() && !names_parent) => {
            return Err(format!(
                "{table} has children, so its key must tell its rows apart: write {}",
                suffixed(key, schema, best, &in_key)
            ));
        }
        None => in_key.iter().copied().collect(),
    };
    Ok(Proven { identity, owner, key_identifies: key_identifies.is_some(), checked: false })
}

/// Shows that a fallback key tells rows apart, and is told apart from the usual one and from the other `leads` of its tree.
pub fn falls_back<'a>(route: &Route, fallback: &Key, mut leads: impl Iterator<Item = &'a str>) -> Result<(), String> {
    let (lead, schema) = (fallback.template.lead(), &route.schema);
    let held: BTreeSet<usize> = fallback.kept_columns(false, &route.zone, Loss::Never).collect();
    if lead.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("a fallback key must start with text that no phone does, as in \"nophone_{ID}\"".into());
    }
    if route.shapes.usual().pattern.literal_from(0).starts_with(lead.as_bytes())
        || leads.any(|other| confusable(lead.as_bytes(), other.as_bytes()))
    {
        return Err(format!("another key of this tree also starts like `{lead}`: start this one with other text"));
    }
    if !route.identity.iter().all(|at| held.contains(at)) {
        return Err(format!(
            "two rows of {} could get the same fallback key: write fallback_{}",
            schema.table,
            suffixed(fallback, schema, &route.identity, &held)
        ));
    }
    Ok(())
}

/// A column name that both routes could write in one row, if there is one.
pub fn clash(a: &Route, b: &Route) -> Option<String> {
    if a.target != b.target {
        return None;
    }
    let names = |route: &Route| route.schema.names(&route.cells).into_iter().map(str::to_owned).collect::<Vec<_>>();
    let anything = [Atom::Run(Alphabet::Text)];
    let prefixes_differ = !a.prefix.pattern.then(&anything).overlaps(&b.prefix.pattern.then(&anything));
    if prefixes_differ || !a.shapes.patterns().any(|ours| b.shapes.patterns().any(|theirs| ours.overlaps(theirs))) {
        return None;
    }
    let theirs = names(b);
    names(a).into_iter().find(|ours| {
        // Two qualifiers can be equal only if one column's name ends with the other's.
        let mut alike = theirs.iter().filter(|theirs| theirs.ends_with(ours) || ours.ends_with(*theirs));
        let shape = a.prefix.pattern.then_text(ours.as_bytes());
        alike.any(|theirs| shape.overlaps(&b.prefix.pattern.then_text(theirs.as_bytes())))
    })
}
