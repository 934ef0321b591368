//! One loop per core.
