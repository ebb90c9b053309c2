//! The forms that a route's row keys can take: the usual one, and one for each `fallback_key` at or above it.
//!
//! A fallback key starts with text of its own, its *lead*. A usual key that starts with the lead, or with which the lead
//! starts, is never written: that row falls back too. So a key's first bytes tell its shape, whatever is added to it.

use super::Key;
use super::pattern::{Alphabet, Atom, Pattern};

#[derive(Clone, Debug)]
pub struct Shape {
    pub pattern: Pattern,
    /// Empty for the usual one.
    lead: Vec<u8>,
    /// Each route that has written a piece of it, by its position in the tree, with the number of atoms up to there.
    ends: Vec<(usize, usize)>,
}

/// The usual one first.
#[derive(Clone, Debug)]
pub struct Shapes(Vec<Shape>);

impl Shape {
    /// The number of atoms up to the end of this route's key, if the shape extends that.
    pub fn end_of(&self, route: usize) -> Option<usize> {
        self.ends.iter().find(|(own, _)| *own == route).map(|&(_, atoms)| atoms)
    }

    /// The route whose piece comes first.
    pub fn anchor(&self) -> usize {
        self.ends[0].0
    }
}

impl Shapes {
    /// Those of the route at `index`, given its parent's.
    pub fn of(index: usize, key: &Key, fallback: Option<&Key>, above: Option<&Self>) -> Self {
        let extend = |start: &Shape, key: &Key| {
            let pattern = start.pattern.then(&key.pattern.0);
            Shape { ends: [&start.ends[..], &[(index, pattern.0.len())]].concat(), pattern, lead: start.lead.clone() }
        };
        let start = |lead: &str| Shape { pattern: Pattern::default(), lead: lead.into(), ends: Vec::new() };
        let starts = above.filter(|_| key.template.after_parent).map_or(vec![start("")], |above| above.0.clone());
        let fallback = fallback.map(|key| extend(&start(key.template.lead()), key));
        Self(starts.iter().map(|start| extend(start, key)).chain(fallback).collect())
    }

    /// For a root whose parts may run into each other.
    pub fn loosen(&mut self) {
        let Shape { pattern, ends, .. } = &mut self.0[0];
        *pattern = Pattern::default().then_text(&pattern.literal_from(0)).then(&[Atom::Run(Alphabet::Binary)]);
        ends[0].1 = pattern.0.len();
    }

    pub fn usual(&self) -> &Shape {
        &self.0[0]
    }

    pub fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        self.0.iter().map(|shape| &shape.pattern)
    }

    /// The only one that the key can have.
    pub fn of_key(&self, key: &[u8]) -> &Shape {
        self.0[1..].iter().find(|shape| key.starts_with(&shape.lead)).unwrap_or(self.usual())
    }

    pub fn fit(&self, key: &[u8]) -> bool {
        self.of_key(key).pattern.matches(key)
    }

    /// The start of a key that is an ancestor's key, or the route's own.
    pub fn up_to<'a>(&self, route: usize, key: &'a [u8]) -> Option<&'a [u8]> {
        let shape = self.of_key(key);
        Some(&key[..shape.pattern.take(key, shape.end_of(route)?)?])
    }
}

/// Whether two keys, or their extensions, could start alike.
pub fn confusable(a: &[u8], b: &[u8]) -> bool {
    a.starts_with(b) || b.starts_with(a)
}
