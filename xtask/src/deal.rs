//! Deals the tests of portable code out among the secondary targets, so that the default run takes no
//! longer with each further processor.

use std::collections::HashMap;

use libtest_mimic::Trial;

/// The suites that test a target's own start-up code, devices and tools. Each target runs them whole.
const PER_TARGET: [&str; 5] = ["boot", "conformance", "board", "debugging", "kernels"];

/// Has `targets` take turns at the tests of each other suite. The tests that are not a target's turn
/// are marked as ignored.
pub(crate) fn among(targets: &[&str], trials: Vec<Trial>) -> Vec<Trial> {
    let mut dealt: HashMap<(usize, String), usize> = HashMap::new();
    let mut is_turn = |name: &str| {
        let (target, rest) = name.split_once("::")?;
        let place = targets.iter().position(|&it| it == target)?;
        let suite = rest.split("::").next().filter(|suite| !PER_TARGET.contains(suite))?;
        let count = dealt.entry((place, suite.into())).or_default();
        *count += 1;
        // Every target runs a suite's first test, so that even the shortest suite runs on all.
        Some(*count == 1 || *count % targets.len() == place)
    };
    let deal = |trial: Trial| match is_turn(trial.name()) {
        Some(false) => trial.with_ignored_flag(true),
        _ => trial,
    };
    trials.into_iter().map(deal).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_case_runs_on_one_target_and_each_suite_on_all() {
        let cases = ["rma::a", "rma::b", "rma::c", "boot::a", "boot::b", "short::a"];
        let names = ["x", "y", "primary"].map(|target| cases.map(|it| format!("{target}::{it}")));
        let trials = names.as_flattened().iter().map(|name| Trial::test(name, || Ok(()))).collect();
        let trials = among(&["x", "y"], trials);
        let left_out: Vec<_> =
            trials.iter().filter(|it| it.has_ignored_flag()).map(Trial::name).collect();
        assert_eq!(left_out, ["x::rma::c", "y::rma::b"]);
    }
}
