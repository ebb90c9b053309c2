//! Which table refers to which: by foreign keys, and by names where a column has none.

use super::spelling::{can_be_named, unfit};
use super::table::Table;
use super::vocabulary::Phrase;
use orcaferry_api::TableName;
use orcaferry_api::catalog::ForeignKey;
use std::collections::HashMap;

/// The last word of a column that refers to a table.
const REFERRING: [&str; 7] = ["ID", "NO", "NUM", "NUMBER", "CODE", "KEY", "BH"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Given,
    ForeignKey,
    Guessed,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub parent: usize,
    pub columns: Vec<usize>,
    pub parent_columns: Vec<usize>,
    pub origin: Origin,
}

impl Link {
    /// Why a config could not have it as a `parent`.
    pub fn fault(&self, child: &Table, parent: &Table) -> Option<&'static str> {
        let pairs = self.columns.iter().zip(&self.parent_columns);
        let mut pairs = pairs.map(|(&ours, &theirs)| [child.column(ours), parent.column(theirs)]);
        let repeats = |columns: &[usize]| (1..columns.len()).any(|at| columns[..at].contains(&columns[at]));
        if !pairs.clone().all(|[ours, theirs]| ours.ty.compares_with(theirs.ty) && theirs.ty.is_exact()) {
            Some("the columns' types differ")
        } else if !parent.is_unique(&self.parent_columns) {
            Some("the parent's columns are no enforced unique key")
        } else if repeats(&self.columns)
            || pairs.any(|pair| pair.iter().any(|it| !can_be_named(it) || unfit(it).is_some()))
        {
            Some("a config cannot name its columns")
        } else {
            None
        }
    }
}

/// A table, and its key's column.
type Meant = (usize, usize);

/// For each owner and word that a column may use, the best rank and its table, or `None` if two fit alike.
#[derive(Default)]
struct Meanings(HashMap<(Option<String>, String), (usize, Option<Meant>)>);

impl Meanings {
    /// A lower rank is better.
    fn offer(&mut self, owner: &Option<String>, word: String, rank: usize, meant: Meant) {
        let best = self.0.entry((owner.clone(), word)).or_insert((rank, Some(meant)));
        if rank < best.0 {
            *best = (rank, Some(meant));
        } else if rank == best.0 && best.1 != Some(meant) {
            best.1 = None;
        }
    }

    /// TRADE_ID can mean the table T_TRADE, PAY_TRADE or TRADES, or else the one table whose key has that name.
    fn of(tables: &[Table]) -> Self {
        let mut meanings = Self::default();
        for (at, table) in tables.iter().enumerate() {
            let (owner, stem) = (&table.schema().table.owner, table.words.stem());
            for (place, key) in table.keys.iter().enumerate().filter(|(_, key)| key.len() == 1) {
                let words = Phrase::new(&table.column(key[0]).name).stem();
                let last = words.last().and_then(|last| REFERRING.into_iter().find(|word| last.ends_with(word)));
                for dropped in 0..stem.len() {
                    let start = stem[dropped..].concat();
                    let is_own = words.len() == 1 || words.concat().starts_with(&start) || place == 0;
                    for ending in last.into_iter().chain((place == 0).then_some("ID")).filter(|_| is_own) {
                        let is_named_so = words.concat() == format!("{start}{ending}");
                        let rank = 4 * dropped + 2 * usize::from(!is_named_so) + usize::from(place > 0);
                        meanings.offer(owner, format!("{start}{ending}"), rank, (at, key[0]));
                    }
                }
                if place == 0 && last.is_some_and(|last| words.concat() != last) {
                    meanings.offer(owner, words.concat(), 100, (at, key[0]));
                }
            }
        }
        meanings
    }

    /// BUYER_USER_ID is tried whole, and then as USER_ID.
    fn guess(&self, table: &Table, column: usize) -> Option<Link> {
        let name = &table.column(column).name;
        let upper = name.to_ascii_uppercase();
        REFERRING.iter().any(|word| upper.ends_with(word)).then_some(())?;
        let words = Phrase::new(name).stem();
        let meaning = |dropped: usize| self.0.get(&(table.schema().table.owner.clone(), words[dropped..].concat()));
        let (parent, key) = (0..words.len()).find_map(meaning)?.1?;
        Some(Link { parent, columns: vec![column], parent_columns: vec![key], origin: Origin::Guessed })
    }
}

pub fn find(tables: &mut [Table]) {
    let folded = |name: &TableName| (name.owner.clone(), name.name.to_ascii_uppercase());
    let names = || tables.iter().enumerate().map(|(at, table)| (&table.schema().table, at));
    let exact: HashMap<_, _> = names().collect();
    let alike: HashMap<_, _> = names().map(|(name, at)| (folded(name), at)).collect();
    let declared = |table: &Table, key: &ForeignKey| {
        let parent = *exact.get(&key.parent).or_else(|| alike.get(&folded(&key.parent)))?;
        let positions = |table: &Table, names: &[String]| names.iter().map(|name| table.find(name)).collect();
        let (above, columns): (&Table, Option<Vec<usize>>) = (&tables[parent], positions(table, &key.columns));
        let parent_columns = match key.parent_columns.is_empty() {
            true => above.schema().keys.first().filter(|_| above.schema().has_primary_key).cloned(),
            false => positions(above, &key.parent_columns),
        };
        let link = Link { parent, columns: columns?, parent_columns: parent_columns?, origin: Origin::ForeignKey };
        (link.columns.len() == link.parent_columns.len()).then_some(link)
    };
    let meanings = Meanings::of(tables);
    let links = |(at, table): (usize, &Table)| {
        let keys = &table.described.foreign_keys;
        let mut links: Vec<Link> = keys.iter().filter_map(|key| declared(table, key)).collect();
        let spoken_for: Vec<usize> = keys.iter().flat_map(|key| &key.columns).filter_map(|it| table.find(it)).collect();
        let free = (0..table.schema().columns.len()).filter(|column| !spoken_for.contains(column));
        let guesses = free.filter_map(|column| meanings.guess(table, column));
        links.extend(guesses.filter(|link| link.parent != at && link.fault(table, &tables[link.parent]).is_none()));
        links.sort();
        links.dedup();
        links
    };
    let found: Vec<Vec<Link>> = tables.iter().enumerate().map(links).collect();
    tables.iter_mut().zip(found).for_each(|(table, links)| table.links = links);
}
