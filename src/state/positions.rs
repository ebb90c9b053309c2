//! How far each partition has been applied. This, and not the consumer group's offset, is what a reader starts from:
//! a broker forgets an idle group, and knows nothing of a topic that was made again.

use super::{State, Stored};
use crate::halt::Result;
use crate::mapping::Tree;
use orcaferry_api::Partition;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub partition: Partition,
    pub topic_id: Option<String>,
    /// How many partitions the topic had when this one was first seen.
    pub partitions: usize,
    /// An event before this offset may be older than one that lies before the start of another partition.
    pub doubtful_until: i64,
    /// HBase has acknowledged all that the records before it caused.
    pub offset: i64,
    /// The offset and the timestamp of the last of those records, by which a reader knows that the log is still the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<(i64, i64)>,
    /// Whether any event of the partition has been read, which shows that the format is right.
    pub proven: bool,
    /// How many unreadable events have come since the last batch with a readable one.
    pub unreadable: usize,
    /// When the source made the last change before the offset, and the producer's last heartbeat there.
    pub changed: Option<i64>,
    pub heartbeat: Option<i64>,
    /// When the first offset was recorded.
    pub recorded: i64,
    /// Drawn anew for each reader and each rewind, so that an earlier reader can no longer move the offset.
    pub fence: u64,
}

pub type Positions = BTreeMap<Partition, Stored<Position>>;

impl State<'_> {
    fn position_key(&self, tree: &Tree, partition: &Partition) -> Vec<u8> {
        self.key("position", &[&tree.root().id, &partition.topic, &partition.number.to_string()])
    }

    pub async fn positions(&self, tree: &Tree) -> Result<Positions> {
        let mut positions = Positions::new();
        let keep = |_: &[u8], stored: Stored<Position>| drop(positions.insert(stored.record.partition.clone(), stored));
        self.each(&self.key("position", &[&tree.root().id, ""]), keep).await?;
        Ok(positions)
    }

    /// Changes a position unless someone else has, and gives whichever stands afterwards.
    pub async fn set_position(
        &self,
        tree: &Tree,
        from: Option<&Stored<Position>>,
        to: Position,
    ) -> Result<Stored<Position>> {
        self.swap(&self.position_key(tree, &to.partition), from, to).await
    }

    /// Has whoever reads the partition now read it again from `to`, or from where it stands if that is earlier.
    pub async fn rewind(&self, tree: &Tree, from: &Stored<Position>, to: &Position) -> Result<Stored<Position>> {
        let mut stands = from.clone();
        loop {
            let earlier = if stands.record.offset < to.offset { &stands.record } else { to };
            let wanted = Position { fence: fastrand::u64(..), ..earlier.clone() };
            stands = self.set_position(tree, Some(&stands), wanted.clone()).await?;
            if stands.record == wanted {
                return Ok(stands);
            }
        }
    }
}
