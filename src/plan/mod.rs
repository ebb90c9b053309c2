//! From a schema to a proposed config.
