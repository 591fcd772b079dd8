//! Chooses the multi-node tests of the default run, which leaves repeats of the same code to `--full`.
//! A test that it leaves out is listed as ignored.

use std::collections::HashMap;

use libtest_mimic::Trial;

/// The suites that test a target's own start-up code, devices and tools. Each target runs them whole.
const PER_TARGET: [&str; 5] = ["boot", "conformance", "board", "debugging", "kernels"];

/// Tests that take long and add little to one that stays: how their names start, and how they end.
const ONLY_IN_FULL: [(&str, &str); 12] = [
    // Each needs one more build of the C library. The C kernel runs on riscv64 and on cortex-m.
    ("aarch64::kernels::c::", ""),
    ("riscv32::kernels::c::", ""),
    ("x86_64::kernels::c::", ""),
    // `from_packages` builds and runs the same crates.
    ("riscv64::kernels::template::from_git", ""),
    // These wait for the watchdog, as they do with direct access and on two hosts.
    ("host::c::mixed::leaving::", ",no-direct"),
    // It also runs with direct access, and in the simulator without.
    ("host::window::thousands_of_windows_come_and_go::", ",no-direct"),
    // The other examples run on 4,096 nodes, and these on smaller shapes.
    ("sim::examples::bandwidth::", LARGE),
    ("sim::examples::get_accumulate::", LARGE),
    ("sim::examples::hash_table::", LARGE),
    ("sim::examples::matmul::", LARGE),
    ("sim::examples::stencil::", LARGE),
    // It also runs on smaller shapes.
    ("sim::messaging::many_long_messages_share_four_buffers::16x16x16", ""),
];
const LARGE: &str = "::4x4x4x4x4x4";

/// Leaves out the tests that are [`ONLY_IN_FULL`], and has `processors` take turns at each test of
/// portable code, so that a further processor adds little time.
pub(crate) fn among(processors: &[&str], trials: Vec<Trial>) -> Vec<Trial> {
    let names: Vec<_> = trials.iter().map(Trial::name).collect();
    let turns = turns(processors, &names);
    let is_slow = |name: &str| {
        ONLY_IN_FULL.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
    };
    let choose = |(trial, has_turn): (Trial, bool)| match has_turn && !is_slow(trial.name()) {
        true => trial,
        false => trial.with_ignored_flag(true),
    };
    trials.into_iter().zip(turns).map(choose).collect()
}

/// Says of each test whether it runs. Of those whose names differ only in the processor, one does.
fn turns(processors: &[&str], names: &[&str]) -> Vec<bool> {
    // Each test's suite, and its places in `names`. The tests keep their order.
    let (mut tests, mut known) = (Vec::<(&str, Vec<usize>)>::new(), HashMap::new());
    for (place, name) in names.iter().enumerate() {
        if let Some((target, test)) = name.split_once("::")
            && let Some((suite, _)) = test.split_once("::")
            && processors.contains(&target)
            && !PER_TARGET.contains(&suite)
        {
            let index = *known.entry(test).or_insert(tests.len());
            tests.resize(known.len(), (suite, Vec::new()));
            tests[index].1.push(place);
        }
    }
    let (mut turns, mut dealt) = (vec![true; names.len()], HashMap::new());
    for (suite, places) in tests {
        let count: &mut usize = dealt.entry(suite).or_default();
        // Every processor runs a suite's first test, so that even the shortest suite runs on all.
        for (index, &place) in places.iter().enumerate() {
            turns[place] = *count == 0 || index == (*count - 1) % places.len();
        }
        *count += 1;
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::*;

    fn left_out(names: impl IntoIterator<Item = String>) -> Vec<String> {
        let trials = names.into_iter().map(|name| Trial::test(name, || Ok(()))).collect();
        let trials = among(&["x", "y"], trials);
        trials.iter().filter(|it| it.has_ignored_flag()).map(|it| it.name().into()).collect()
    }

    #[test]
    fn each_case_runs_on_one_processor_and_each_suite_on_all() {
        let cases = ["rma::a", "rma::b", "rma::c", "boot::a", "boot::b", "short::a"];
        let names = ["x", "y", "host"].map(|target| cases.map(|it| format!("{target}::{it}")));
        assert_eq!(left_out(names.concat()), ["x::rma::c", "y::rma::b"]);
    }

    #[test]
    fn a_case_that_one_processor_has_runs_there() {
        let names = ["x::rma::a", "x::rma::b", "x::rma::c", "y::rma::a", "y::rma::d", "y::rma::e"];
        assert_eq!(left_out(names.map(String::from)), [""; 0]);
    }

    #[test]
    fn a_slow_test_keeps_its_other_shapes() {
        let names = ["sim::examples::matmul::4x4x4x4x4x4", "sim::examples::matmul::3,seed1"];
        assert_eq!(left_out(names.map(String::from)), names[..1]);
    }
}
