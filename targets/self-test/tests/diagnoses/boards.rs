//! Boards that are sound, and broken in each way.

use std::time::Duration;

use kernel_rma_hal::torus::Place;
use kernel_rma_hal::{Device, Environment, Options, Rank};
use kernel_rma_model::Simulator;
use kernel_rma_self_test::{Settings, Step};

use crate::rig::{boards, machine, others_pass, test, with};

#[test]
fn one_sound_board_climbs_every_step() {
    let puts = 4 * 3 + 1088 + 8 * 8 * 64 + 64 * 64;
    boards("1", "")[0].passed(&[
        "step 1, magic and version: ok, node 0 at [0] of 1",
        "step 2, loop-back: ok",
        "step 3, links: none to test",
        &format!("step 4, DMA patterns: puts: ok, {puts} "),
        &format!("inline puts: ok, {} ", 32 * 64),
        &format!("gets: ok, {puts} "),
        "step 5, cache coherence: ok",
        "step 6, interrupt: ok",
        "step 7, bandwidth: puts: ",
    ]);
}

#[test]
fn a_sound_machine_passes_on_each_of_its_links() {
    let runs = boards("2x3m", "");
    others_pass(&runs, &[]);
    let links = runs.iter().map(|run| run.log.matches("and back").count());
    assert_eq!(links.collect::<Vec<_>>(), [3, 4, 3, 3, 4, 3]);
    runs[1].passed(&[
        "link 0+: ok, 0 to 512 bytes to node 4",
        "link 1-: ok, 0 to 512 bytes to node 0",
    ]);
}

#[test]
fn what_a_unit_may_do_is_no_failure() {
    others_pass(&boards("2", "delay 20us; reorder-parts 40us; corrupt 20%; ring-slots 2"), &[]);
    boards("2", "non-coherent")[0].passed(&["ok, with the platform's cleaning"]);
}

#[test]
fn memory_that_will_not_do_is_named() {
    boards("1", "scattered-pages")[0].failed(Step::LoopBack, None, "free RAM in one piece");
    let [too_little, enough, ample] = [30, 34, 112].map(|kibibytes| {
        let simulator = Simulator::new("1".parse().unwrap()).memory(kibibytes << 10);
        let run = simulator.run(|node| test(node, &node.platform(), &Settings::default()));
        run.unwrap().results.remove(0)
    });
    too_little.failed(Step::LoopBack, None, "needs 34 KiB");
    let puts = |long: u32| format!("puts: ok, {} ", long * 3 + 1088 + 8 * 8 * 64 + 64 * 64);
    enough.passed(&[&puts(2)]);
    ample.passed(&[&puts(4)]);
}

#[test]
fn what_is_left_out_is_said() {
    boards("2", "no-get; no-echo")[0]
        .passed(&["gets: SKIPPED", "node 1 answers; the cable is UNTESTED"]);
    boards("2", "no-put; no-get; no-echo")[0].passed(&["links: SKIPPED", "puts: SKIPPED"]);
}

#[test]
fn a_board_with_no_cables_passes_alone() {
    let unplugged = "dead-link 0 0+; dead-link 0 0-";
    with("3", unplugged, &["alone"])[0].passed(&["links: SKIPPED, as asked", "interrupt: ok"]);
}

#[test]
fn a_wrong_magic_number_or_version_fails_the_first_step() {
    let runs = boards("3", "wrong-magic 0; wrong-version 1");
    runs[0].failed(Step::Identity, None, "MAGIC reads 0x524d4154, not 0x54414d52: the bus swaps");
    runs[1].failed(
        Step::Identity,
        None,
        "version 3 of the register map, and this driver knows only 2",
    );
    others_pass(&runs, &[0, 1]);
}

#[test]
fn a_unit_is_told_its_place_or_checked_against_it() {
    let placed = |faults, shape: &str, rank: fn(Rank) -> Option<Rank>| {
        machine("2", faults, |node| {
            let mut settings = Settings::default();
            settings.place = Some(Place::new(shape.parse().unwrap(), rank(node.rank())));
            test(node, &node.platform(), &settings)
        })
        .remove(1)
    };
    placed("no-straps", "2", Some).passed(&["node 1 at [1] of 2"]);
    placed("no-straps", "2", |_| None).failed(
        Step::Identity,
        None,
        "does not know its coordinates",
    );
    placed("no-straps", "2", |_| Some(Rank(0))).failed(
        Step::Identity,
        None,
        "told that it is node 0",
    );
    placed("", "2", |_| Some(Rank(0))).failed(Step::Identity, None, "the unit is node 1, and");
    placed("", "2m", Some).failed(Step::Identity, None, "a torus of 2, and the board's is 2m");
}

#[test]
fn a_unit_that_does_nothing_fails_the_loop_back() {
    boards("1", "frozen-unit 0")[0].failed(
        Step::LoopBack,
        None,
        "RESET_DONE stays at 0x0, and should be 0x1",
    );
}

#[test]
fn swapped_cables_are_named_from_all_three_boards() {
    // Node 4 is the middle one. Node 7 lies up dimension 0 from it, and node 5 up dimension 1.
    let runs = boards("3x3", "swap-cables 4 0+ 1+");
    runs[4].failed(
        Step::Links,
        Some("0+"),
        "leads to port 1- of node 5, and belongs in port 0- of node 7",
    );
    assert!(
        runs[4].log.contains("link 1+: its cable leads to port 0- of node 7"),
        "{}",
        runs[4].log
    );
    runs[7].failed(
        Step::Links,
        Some("0-"),
        "leads to port 1+ of node 4, and belongs in port 0+ of node 4",
    );
    runs[5].failed(Step::Links, Some("1-"), "leads to port 0+ of node 4");
    others_pass(&runs, &[4, 5, 7]);
}

#[test]
fn two_cables_between_the_same_boards_are_told_apart() {
    let runs = boards("2", "swap-cables 1 0+ 0-");
    runs[0].failed(Step::Links, Some("0+"), "leads to port 0+ of node 1, and belongs in port 0-");
    let runs = boards("2", "dead-link 0 0-");
    runs[0].failed(Step::Links, Some("0-"), "no answer from node 1");
    runs[1].failed(Step::Links, Some("0+"), "no answer from node 0");
}

#[test]
fn a_dead_link_is_named_even_if_packets_go_round_it() {
    for faults in ["dead-link 1 0+", "cut 1 2"] {
        let runs = boards("4", faults);
        runs[1].failed(Step::Links, Some("0+"), "no answer from node 2 in 10s");
        runs[2].failed(Step::Links, Some("0-"), "no answer from node 1 in 10s");
        others_pass(&runs, &[1, 2]);
    }
}

#[test]
fn without_echoes_a_neighbour_that_cannot_be_reached_is_named() {
    boards("3", "no-echo; dead-link 0 0-")[0].failed(
        Step::Links,
        Some("0-"),
        "no answer from node 2",
    );
    boards("3", "no-echo; partition 2")[0].failed(Step::Links, Some("0-"), "no path to node 2");
}

#[test]
fn a_stuck_bit_is_named_with_its_path_and_level() {
    let paths = [
        ("packets", Step::LoopBack, None),
        ("0-", Step::Links, Some("0-")),
        ("dma", Step::Dma, None),
    ];
    for (path, step, link) in paths {
        for (bit, level, value) in [(0, "low", 0), (13, "high", 1), (63, "high", 1)] {
            let run = boards("2", &format!("stuck-bit {bit} {level} in 1 {path}")).remove(1);
            let failure =
                run.failed(step, link, &format!("bit {bit} of every 64 is stuck at {value}"));
            assert_eq!(failure.byte().unwrap() % 8, bit / 8, "{failure}");
            // The two values that it shows differ in that bit alone.
            let text = failure.to_string();
            let mut bytes = text.split("0x").skip(1).map(|rest| u8::from_str_radix(&rest[..2], 16));
            let (found, expected) =
                (bytes.next().unwrap().unwrap(), bytes.next().unwrap().unwrap());
            assert_eq!(
                (found ^ expected, found >> (bit % 8) & 1),
                (1 << (bit % 8), value),
                "{text}"
            );
        }
    }
}

#[test]
fn a_bad_link_does_not_spoil_the_verdict_on_the_next() {
    let run = boards("3", "stuck-bit 9 low in 0 0+").remove(0);
    run.failed(Step::Links, Some("0+"), "bit 9 ");
    assert!(run.log.contains("link 0-: ok"), "{}", run.log);
}

#[test]
fn a_write_past_the_end_is_named_with_its_byte() {
    let text = "put of 16383 bytes from alignment 1 to 0: it wrote outside its destination";
    assert_eq!(boards("1", "overrun 0")[0].failed(Step::Dma, None, text).byte(), Some(16383));
}

#[test]
fn a_cache_that_nobody_has_declared_fails_its_step() {
    let failure = boards("1", "undeclared-cache")[0].failed(Step::Cache, None, "did not clean");
    // The first 32 bytes share the descriptor's line, which is cleaned.
    assert_eq!(failure.byte(), Some(32));
}

#[test]
fn a_lost_interrupt_fails_its_step_and_no_earlier_one() {
    let faults = "lost-interrupt 1".parse().unwrap();
    let simulator = Simulator::new("2".parse().unwrap()).faults(faults);
    for simulator in [simulator.clone(), simulator.without_spinning()] {
        let runs = simulator.run(|node| test(node, &node.platform(), &Settings::default()));
        let runs = runs.unwrap().results;
        runs[1].failed(Step::Interrupt, None, "its interrupt does not wake the CPU");
        others_pass(&runs, &[1]);
    }
}

#[test]
fn the_bandwidth_of_a_link_is_the_models() {
    // 2 GB/s, of which a packet of 544 bytes has 512 for data.
    let (log, ideal) = (boards("2", "no-jitter").remove(0).log, 2000 * 512 / 544);
    let (_, rest) = log.split_once("bandwidth: link 0+: ").unwrap();
    let found: u32 = rest.split('.').next().unwrap().parse().unwrap();
    assert!((ideal * 98 / 100..=ideal).contains(&found), "{log}");
    with("1", "", &["bandwidth=1000"])[0].passed(&[]);
    with("1", "delay 50us", &["bandwidth=1000"])[0].failed(
        Step::Bandwidth,
        None,
        "below 1000 MB/s",
    );
}

#[test]
fn it_takes_over_a_running_unit_and_leaves_it_fit_for_a_job() {
    let jobs = machine("1", "", |node| {
        node.open(Options::new().ring_slots(2)).unwrap();
        test(node, &node.platform(), &Settings::default()).passed(&[]);
        node.open(Options::new().ring_slots(2)).unwrap().job()
    });
    assert_eq!(jobs, [3]);
}

#[test]
fn a_bad_argument_is_named_and_changes_nothing() {
    let mut settings = Settings::default();
    for argument in
        ["", "Alone", "alone=1", "patience", "patience=0", "patience=1s", "bandwidth=-1"]
    {
        let error = settings.apply(argument).unwrap_err().to_string();
        assert!(error.starts_with(&format!("bad argument {argument:?}")), "{error}");
    }
    assert_eq!(settings, Settings::default());
    settings.apply("patience=3").unwrap();
    assert_eq!(settings.patience, Duration::from_secs(3));
}
