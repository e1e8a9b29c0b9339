//! Items that are handled together, each with an outcome of its own.
