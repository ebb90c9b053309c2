//! From a Sqoop command line to a config.
