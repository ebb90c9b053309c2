use super::Route;
use super::filter::{Filter, salt_digits};
use std::collections::BTreeSet;

/// Where to split a new table into about `regions` regions for each kind of key in it. The last digits of a phone or a
/// serial number are spread evenly, and so is a salt, so a key that starts with one can be split without seeing any data.
/// Nothing is known of any other key, and HBase splits its table as it grows.
pub fn splits<'a>(anchors: impl Iterator<Item = &'a Route>, regions: u32) -> Vec<Vec<u8>> {
    let width = (regions - 1).max(1).ilog10() + if regions == 10u32.pow(regions.ilog10()) { 1 } else { 2 };
    let mut splits = BTreeSet::new();
    for (key, first) in anchors.filter_map(|route| Some((&route.key, route.key.parts().next()?))) {
        let (values, width) = match first.filters.last() {
            Some(Filter::Salt(buckets)) => (u64::from(*buckets), salt_digits(*buckets)),
            _ if first.is_reversed_number() => (10u64.pow(width), width as usize),
            _ => continue,
        };
        let starts = (1..regions).map(|region| u64::from(region) * values / u64::from(regions));
        splits.extend(starts.filter(|&start| start > 0).map(|start| format!("{}{start:0width$}", key.template.lead())));
    }
    splits.into_iter().map(String::into_bytes).collect()
}
