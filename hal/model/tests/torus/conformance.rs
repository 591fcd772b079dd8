//! The HAL's conformance suite, whose checks choose their own ring sizes, down to two slots.

use kernel_rma_hal::conformance::{Verdict, checks};
use kernel_rma_model::Simulator;

use crate::node::simulator;

/// Runs every check over several shapes and seeds, and names those that a job of two or more nodes
/// was not offered.
fn not_offered(awkward: fn(Simulator) -> Simulator) -> Vec<&'static str> {
    let mut names = Vec::new();
    for (shape, seeds) in [("1", 2), ("2", 8), ("5m", 3), ("2x2x2", 2), ("2x1x1x3mx1x2", 1)] {
        for seed in 0..seeds {
            let report = awkward(simulator(shape).seed(seed)).try_run(|node| {
                let verdicts = checks().map(|check| match check.run(node) {
                    Ok(verdict) => Ok((check.name(), verdict)),
                    Err(failure) => Err(format!("{} on {shape}: {failure}", check.name())),
                });
                verdicts.collect::<Result<Vec<_>, _>>()
            });
            let verdicts = report.unwrap().results.into_iter().flatten();
            let skipped =
                verdicts.filter(|&(_, verdict)| verdict != Verdict::Passed && shape != "1");
            names.extend(skipped.map(|(name, _)| name));
        }
    }
    names.sort_unstable();
    names.dedup();
    names
}

const MAPPINGS: &str = "revocation_waits_for_mappings";
const WITHOUT_TRANSFERS: [&str; 6] = [
    "a_put_wakes_its_target",
    "many_transfers_each_end_once",
    "nothing_lands_after_a_revocation",
    "refused_transfers_change_nothing",
    MAPPINGS,
    "transfers_move_exactly_their_bytes",
];

#[test]
fn the_plain_unit_conforms() {
    assert_eq!(not_offered(|plain| plain), [MAPPINGS]);
}

#[test]
fn it_conforms_with_scattered_pages() {
    assert_eq!(not_offered(Simulator::scattered_pages), [MAPPINGS]);
}

#[test]
fn it_conforms_with_a_non_coherent_cache() {
    assert_eq!(not_offered(Simulator::non_coherent), [MAPPINGS]);
}

#[test]
fn it_conforms_without_get() {
    assert_eq!(not_offered(Simulator::without_get), [MAPPINGS]);
}

#[test]
fn it_conforms_without_put_and_get() {
    assert_eq!(not_offered(|unit| unit.without_put().without_get()), WITHOUT_TRANSFERS);
}
