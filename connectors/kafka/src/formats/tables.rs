//! Which followed table an event names.

use super::image::Table;
use super::values::Encoding;
use super::{Read, misshapen, unreadable};
use crate::Decoding;
use orcaferry_api::{Event, Followed, Skipped};

pub const OTHER_TABLE: Event = Event::Skipped(Skipped::OtherTable);
pub const CONTROL: Event = Event::Skipped(Skipped::Control);

pub struct Tables {
    pub all: Vec<Table>,
    pub encoding: Encoding,
}

impl Tables {
    pub fn new(decoding: &Decoding, followed: &[Followed]) -> Self {
        let encoding = Encoding::new(decoding);
        let all = followed.iter().enumerate().map(|(at, followed)| Table::new(at, followed, encoding.clone()));
        Self { all: all.collect(), encoding }
    }

    /// Nothing, if it is another table.
    pub fn find(&self, owner: Option<&str>, name: Option<&str>) -> Read<Option<&Table>> {
        let name = name.ok_or_else(|| misshapen("the event names no table"))?;
        match self.matching(owner, name, |ours, theirs| ours == theirs)? {
            None => self.matching(owner, name, |ours, theirs| folded(ours).eq(folded(theirs))),
            exact => Ok(exact),
        }
    }

    /// As [`find`](Self::find), where the names are parts of a topic's, which has `_` for what Kafka does not allow.
    pub fn find_in_topic(&self, owner: Option<&str>, name: &str) -> Read<Option<&Table>> {
        let legal = |char: char| if char.is_ascii_alphanumeric() || char == '-' { char } else { '_' };
        match self.find(owner, Some(name))? {
            None => self.matching(owner, name, |ours, theirs| folded(ours).map(legal).eq(folded(theirs))),
            found => Ok(found),
        }
    }

    fn matching(&self, owner: Option<&str>, name: &str, same: impl Fn(&str, &str) -> bool) -> Read<Option<&Table>> {
        let mut found = self.all.iter().filter(|table| {
            let ours = &table.schema.table;
            same(&ours.name, name) && ours.owner.as_deref().zip(owner).is_none_or(|(ours, theirs)| same(ours, theirs))
        });
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => {
                Err(unreadable(format!("the event may be of {} or of {}", one.schema.table, other.schema.table)))
            }
            (one, _) => Ok(one),
        }
    }
}

/// The owner and the table in Debezium's own name for a topic, `PREFIX.OWNER.TABLE`. A shorter name has no owner.
pub fn topic_parts(topic: &str) -> (Option<&str>, &str) {
    let (rest, name) = topic.rsplit_once('.').unwrap_or(("", topic));
    (rest.rsplit_once('.').map(|(_, owner)| owner), name)
}

pub fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_uppercase)
}
