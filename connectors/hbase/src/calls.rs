//! Packs operations into calls, each for one server.

use crate::regions::Region;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Operations by their positions among all, each with its region.
#[derive(Default)]
pub(crate) struct Call {
    pub regions: Vec<(Region, Vec<usize>)>,
}

impl Call {
    pub fn add(&mut self, region: &Region, at: usize) {
        match self.regions.last_mut() {
            Some((last, members)) if last.name == region.name => members.push(at),
            _ => self.regions.push((region.clone(), vec![at])),
        }
    }

    pub fn server(&self) -> &Arc<str> {
        &self.regions[0].0.server
    }
}

#[derive(Default)]
pub(crate) struct Calls {
    full: Vec<Call>,
    /// By server, with how much of each is taken.
    open: BTreeMap<Arc<str>, (Call, f64)>,
}

impl Calls {
    /// Takes one row's operations, each with its share of a call, where a whole call is 1. Calls have no order, so they
    /// go into the same one unless they alone are more than it holds.
    pub fn add_row(&mut self, region: &Region, operations: &[(usize, f64)]) {
        let mut whole_row = Some(operations.iter().map(|(_, share)| share).sum());
        for &(at, share) in operations {
            let (call, taken) = self.open.entry(region.server.clone()).or_default();
            if *taken + whole_row.take().unwrap_or(share) > 1.0 && !call.regions.is_empty() {
                self.full.push(std::mem::take(call));
                *taken = 0.0;
            }
            call.add(region, at);
            *taken += share;
        }
    }

    pub fn finish(self) -> impl Iterator<Item = Call> {
        self.full.into_iter().chain(self.open.into_values().map(|(call, _)| call))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_cut_only_if_no_call_holds_it() {
        let region = Region { name: "t".into(), start: "".into(), end: "".into(), server: "rs:1".into() };
        let mut calls = Calls::default();
        for row in [&[(0, 0.5)][..], &[(1, 0.4), (2, 0.4)], &[(3, 0.6), (4, 0.6)]] {
            calls.add_row(&region, row);
        }
        let members: Vec<_> = calls.finish().map(|mut call| call.regions.remove(0).1).collect();
        assert_eq!(members, [&[0][..], &[1, 2], &[3], &[4]]);
    }
}
