//! Tools that look inside a loop.
