//! The HAL's conformance suite, from seeds.

use std::time::Duration;

use kernel_rma_hal::conformance::{Verdict, checks};

use crate::model::{Defect, Job, Node, seeds};

const MAPPINGS: &str = "revocation_waits_for_mappings";

/// Runs every check, and names those that the back end does not offer.
fn conform(node: &mut Node) -> Result<Vec<&'static str>, String> {
    let mut not_offered = Vec::new();
    for check in checks() {
        let verdict = check.run(node).map_err(|failure| format!("{}: {failure}", check.name()))?;
        not_offered.extend((verdict != Verdict::Passed).then(|| check.name()));
    }
    Ok(not_offered)
}

#[test]
fn one_tile_conforms() {
    let need_a_peer =
        ["nothing_lands_after_a_revocation", MAPPINGS, "packets_and_room_wake_a_sleeper"];
    assert_eq!(Job::new(1, 1).run(conform).unwrap().results, [need_a_peer]);
}

#[test]
fn several_tiles_conform_while_requests_overtake_one_another() {
    for (nodes, seed) in seeds().flat_map(|seed| [2, 3, 8].map(|nodes| (nodes, seed))) {
        let report = Job::new(nodes, seed).run(conform).unwrap();
        assert_eq!(report.results, vec![[MAPPINGS]; nodes as usize]);
        assert!(report.overtaken > 0);
    }
}

/// So the model would show a wait, a read-back or a fence that the driver left out.
#[test]
fn the_suite_fails_on_a_chip_that_breaks_a_rule_of_order() {
    let job = Job { time_limit: Duration::from_secs(1), ..Job::new(2, 1) };
    job.run(conform).unwrap();
    for defect in [Defect::EarlyAnswers, Defect::NoReadBack, Defect::NoFlush] {
        assert!(Job { defect: Some(defect), ..job }.run(conform).is_err(), "{defect:?}");
    }
}
