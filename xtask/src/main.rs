//! Builds, runs, tests and measures the workspace.

fn main() {}
