//! What the engine and the connectors say to each other. Nothing here does I/O.

mod bulk;
mod capture;
pub mod catalog;
mod error;
mod events;
mod mutation;
mod schema;
mod source;
mod store;
mod time;
mod value;

pub use bulk::{Bulk, CellRef, Compression, Encoder, Loaded, StagedFile, Ticket};
pub use capture::{Backlog, Capture, CaptureState, Change, Feed, Logged, Part, Polled, Receipt, Scripts};
pub use error::{Error, Next, Result, System};
pub use events::{
    Delivery, Edit, Event, Followed, Group, Operation, Partition, Record, Skipped, Topic, Topics, Unreadable,
};
pub use mutation::{Kind, MAX_ROW_KEY_BYTES, Mutation, Target};
pub use schema::{Column, Schema, TableName, Type};
pub use source::{Chunk, Facts, Filter, Plan, Rows, Select, Source, Storage};
pub use store::{Admin, Cell, Family, Outcome, Page, Scan, Store, StoredRow, Table, Versioning};
pub use time::Time;
pub use value::{MAX_VALUE_BYTES, Row, Value, row_bytes, spread};
