//! The text of fault plans.

use kernel_rma_model::{Cause, FaultPlan};

use crate::node::simulator;

const EVERY_FAULT: &str = "no-put; no-get; no-atomics; no-acknowledgement; no-jitter; non-coherent; \
    scattered-pages; no-echo; no-straps; undeclared-cache; late-buffers; \
    delay 1500us; reorder-queues 2s; reorder-parts 7ns; gets-overtake 3ms; \
    ring-slots 2; corrupt 0.5%; swap-cables 1 0+ 2-; dead-link 3 1-; stuck-bit 63 high in 2 dma; \
    stuck-bit 0 low in 2 packets; stuck-bit 7 low in 10 0+; overrun 1; lost-interrupt 2; \
    wrong-magic 3; wrong-version 4; frozen-unit 5; stall 3 for 2ms at 10us; cut 0 1; cut any at 0s..1ms; \
    partition 0-3,7 after 9 packets; kill any after 1..20 packets";

#[test]
fn a_plan_prints_as_it_is_read() {
    assert_eq!(EVERY_FAULT.parse::<FaultPlan>().unwrap().to_string(), EVERY_FAULT);
}

#[test]
fn a_file_is_read_however_an_editor_has_saved_it() {
    let expected: FaultPlan = "delay 1500us; partition 0-2,5 after 1 packets".parse().unwrap();
    for text in [
        "version 1\ndelay 1.5ms\npartition 0-2,5 after 1 packet",
        "\u{feff}# A title; and more\r\n\r\nVersion 1\r\n DELAY\t1500 µs \r\npartition 0 - 2, 5 after 1 packets;\r\n",
        "version 1\rdelay 9s\rdelay\u{a0}1500000ns # later ones count\rpartition 0-2,5 after 1..1 packets\r",
    ] {
        assert_eq!(FaultPlan::from_file(text).as_ref(), Ok(&expected), "{text:?}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (text, message) in [
        ("", "a fault plan starts with the line `version 1`"),
        ("\ndelay 1us", "line 2: `delay 1us`: a fault plan starts with"),
        ("version 2\nnew-fault", "line 1: `version 2`: this release reads only plans of version 1"),
        ("version 1\nversion 1", "line 2: `version 1`: only a file has a version"),
        ("version 1\n\nkil 3", "line 3: `kil 3`: there is no such fault; the faults are delay, "),
    ] {
        let error = FaultPlan::from_file(text).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn a_bad_fault_is_refused_and_changes_nothing() {
    let mut plan: FaultPlan = "no-get".parse().unwrap();
    for (fault, cause) in [
        ("delay", "expected a time"),
        ("delay -1us", "expected a time, such as 20us or 1.5ms, and found `-1us`"),
        ("delay 1,5ms", "expected ns, us, ms or s, and found `,5ms`"),
        ("delay 1e3us", "expected ns, us, ms or s"),
        ("delay 5m", "expected ns, us, ms or s"),
        ("delay 3601s", "at most 3600s"),
        ("delay 0.2ns", "at least 1ns"),
        ("no-get please", "expected the end of the fault, and found `please`"),
        ("ring-slots 3", "a power of two"),
        ("corrupt 0.1", "expected `%`"),
        ("corrupt 100%", "at most 90%"),
        ("kill", "expected a node's rank, or `any`"),
        ("kill 4294967296", "expected a node's rank"),
        ("kill 1.5", "expected a node's rank"),
        ("kill 1,2", "expected `at TIME` or `after N packets`, and found `,2`"),
        ("kill 1 after 5us", "expected `packet`"),
        ("kill 1 at 2ms..1ms", "the range ends before it starts"),
        ("stall 1 at 1ms", "expected `for`"),
        ("cut 1", "expected a node's rank"),
        ("dead-link 1", "expected a port, such as 0+ or 1-"),
        ("dead-link 1 0", "expected the port's sign"),
        ("dead-link 1 0+ at 1ms", "expected the end of the fault"),
        ("swap-cables 1 0+ 0+", "two different ports"),
        ("stuck-bit 64 high in 0 dma", "the bits 0 to 63"),
        ("stuck-bit 3 in 0 dma", "expected `high` or `low`"),
        ("stuck-bit 3 low in 0 ram", "expected `packets`, `dma` or a port"),
        ("lost-interrupt any", "expected a node's rank"),
        ("\u{1b}[2J", "`\\u{1b}[2J`: there is no such fault"),
    ] {
        let error = plan.add(&format!("no-put; {fault}")).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(plan.to_string(), "no-get");
    }
}

#[test]
fn a_plan_must_fit_its_machine() {
    for (fault, cause) in [
        ("stall 8 for 1us", "there is no node 8: the last of 2x4m is 7"),
        ("partition 1,6-9", "there is no node 9"),
        ("cut 0 3", "no link of 2x4m joins nodes 0 and 3"),
        ("cut 2 2", "no link"),
        ("lost-interrupt 8", "there is no node 8"),
        ("dead-link 3 1+", "node 3 of 2x4m has no cable at port 1+"),
        ("swap-cables 1 0+ 2+", "no cable at port 2+"),
        ("partition 0-4,3-7", "no node is left on the other side"),
    ] {
        let failure = simulator("2x4m").faults(fault.parse().unwrap()).run(|_| ()).unwrap_err();
        let named = failure.to_string().contains(cause);
        assert!(matches!(failure.cause, Cause::Plan(_)) && named, "{failure}");
    }
}
