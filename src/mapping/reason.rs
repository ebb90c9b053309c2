use orcaferry_api::{Row, Value};
use serde::{Deserialize, Serialize};
use std::fmt;

/// Why a row is a dead letter. Its words name a column, never a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reason {
    pub cause: Cause,
    /// The column, or what HBase said.
    pub detail: String,
    /// The identity of the row that has taken its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Row>,
    /// The row key and the prefix at which an orphan's cells are kept, until it has a place again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_at: Option<Box<[Value; 2]>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Cause {
    NullInKey,
    SeparatorInKey,
    KeyTooLong,
    NullTime,
    TimeOutOfRange,
    Unreadable,
    TooLarge,
    NoParent,
    ParentUnmappable,
    SharedIdentity,
    Rejected,
    AppendOnlyUpdated,
    AppendOnlyDeleted,
    Incomplete,
    UnreadableEvent,
    NotAPhone,
    DoesNotFit,
    KeyTaken,
    ParentKeyTaken,
    /// It only ever takes the place of another letter.
    Purged,
    /// By `where`. It is the one cause that makes no dead letter.
    #[value(hide = true)]
    LeftOut,
}

impl Cause {
    pub fn of(self, detail: impl Into<String>) -> Reason {
        Reason { cause: self, detail: detail.into(), owner: None, kept_at: None }
    }

    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).expect("none is skipped").get_name().to_owned()
    }

    /// Whether it may be only that a purge has begun with the parents, which makes orphans of rows that are stored.
    pub fn is_orphanhood(self) -> bool {
        matches!(self, Self::NoParent | Self::ParentUnmappable)
    }

    /// Whether the letter stays when its row can be mapped, because HBase still holds what the row once was.
    pub fn is_lasting(self) -> bool {
        matches!(self, Self::AppendOnlyUpdated | Self::AppendOnlyDeleted)
    }
}

impl Reason {
    pub fn is_letter(&self) -> bool {
        self.cause != Cause::LeftOut
    }
}

/// A value's bytes, or `None` for NULL.
pub(super) fn readable<'a>(value: &'a Value, column: &str) -> Result<Option<&'a [u8]>, Reason> {
    match value {
        Value::Null => Ok(None),
        Value::Present(bytes) => Ok(Some(bytes)),
        Value::Unreadable(_) => Err(Cause::Unreadable.of(column)),
        Value::Unknown => Err(Cause::Incomplete.of("")),
        Value::TooLarge => Err(Cause::TooLarge.of(column)),
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = &self.detail;
        match self.cause {
            Cause::NullInKey => write!(f, "{detail} is NULL or blank, and the key needs it"),
            Cause::SeparatorInKey => write!(f, "{detail} holds the separator that follows it in the key"),
            Cause::KeyTooLong => write!(f, "the row key is longer than 32,767 bytes"),
            Cause::NotAPhone => write!(f, "{detail} is no phone number"),
            Cause::DoesNotFit => write!(f, "{detail}"),
            Cause::KeyTaken => write!(f, "a row with a lower {detail} has the same key"),
            Cause::ParentKeyTaken => write!(f, "its parent in {detail} has lost its key to another row"),
            Cause::Purged => write!(f, "it was deleted while it was a dead letter, so it may not have been kept"),
            Cause::LeftOut => write!(f, "`where` leaves it out"),
            Cause::NullTime => write!(f, "the business time {detail} is NULL"),
            Cause::TimeOutOfRange => write!(f, "the time {detail} is before 1970, or beyond what HBase can hold"),
            Cause::Unreadable => write!(f, "{detail} holds something that is no value of its type"),
            Cause::TooLarge => write!(f, "{detail} is larger than 64 MiB"),
            Cause::NoParent => write!(f, "it has no parent in {detail}"),
            Cause::ParentUnmappable => write!(f, "its parent in {detail} has no key or business time"),
            Cause::SharedIdentity => write!(f, "another row has the same identity ({detail})"),
            Cause::Incomplete => write!(f, "no event has given all its columns"),
            Cause::UnreadableEvent => write!(f, "an event cannot be read: {detail}"),
            Cause::Rejected => write!(f, "HBase rejected it: {detail}"),
            Cause::AppendOnlyUpdated => write!(f, "it was updated, and the route is append_only"),
            Cause::AppendOnlyDeleted => write!(f, "it was deleted, and the route is append_only"),
        }
    }
}
