//! Seeds, failures, tasks and size.

use std::collections::HashSet;
use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kernel_rma_hal::{Channel, Device, Environment, Options, Platform, Rank, Unavailable};
use kernel_rma_model::Cause;

use crate::node::{A_WHILE, Node, simulator};

#[test]
fn a_seed_gives_one_trace_and_other_seeds_give_others() {
    let run = |seed| {
        let report = simulator("3x3").seed(seed).run(|sim| {
            let mut node = Node::open(sim, Options::new());
            node.send(0, Channel::User, 0);
            let senders = if node.rank == 0 { 9 } else { 0 };
            (0..senders).map(|_| node.receive(Channel::User).0).collect::<Vec<_>>()
        });
        report.unwrap()
    };
    let reports: Vec<_> = (0..10).map(run).collect();
    assert_eq!(reports, (0..10).map(run).collect::<Vec<_>>());
    assert_eq!(reports.iter().map(|report| report.trace).collect::<HashSet<_>>().len(), 10);
    assert_eq!(reports.iter().map(|report| &report.results[0]).collect::<HashSet<_>>().len(), 10);
}

#[test]
fn a_hang_names_the_nodes_that_wait() {
    let failure = simulator("4").run(|sim| {
        let mut node = Node::open(sim, Options::new());
        (node.rank % 2 == 1).then(|| node.receive(Channel::User))
    });
    assert_eq!(failure.unwrap_err().cause, Cause::Hang(vec![Rank(1), Rank(3)]));
}

#[test]
fn endless_polling_ends_at_the_time_limit() {
    let failure = simulator("2").time_limit(Duration::from_secs(5)).run(|sim| {
        while sim.rank() == Rank(1) {
            sim.platform().relax();
        }
    });
    let failure = failure.unwrap_err();
    assert_eq!((failure.cause, failure.time.as_secs()), (Cause::TimeLimit(vec![Rank(1)]), 5));
}

#[test]
fn a_panic_names_its_rank_message_and_seed() {
    let failure = simulator("3").seed(41).run(|sim| assert!(sim.rank().0 < 2, "no {}", sim.rank()));
    assert!(failure.unwrap_err().to_string().starts_with("rank 2 panicked: no 2 (seed 41,"));
}

#[test]
fn an_error_ends_the_job_at_once() {
    let failure = simulator("2").try_run(|sim| {
        sim.sleep(A_WHILE * sim.rank().0);
        Err::<(), _>("no luck")
    });
    let failure = failure.unwrap_err();
    assert_eq!(failure.cause, Cause::Error { rank: Rank(0), message: "no luck".into() });
    assert!(failure.time < A_WHILE);
}

#[test]
fn more_memory_than_the_host_can_map_is_a_failure() {
    for bytes in [usize::MAX, usize::MAX / 8] {
        let failure = simulator("4").memory(bytes).run(|_| ()).unwrap_err();
        assert!(matches!(failure.cause, Cause::Memory(_)), "{failure}");
    }
}

#[test]
fn arguments_reach_every_node() {
    let report = simulator("2").args(["a b", ""]).run(|sim| [0, 1, 2].map(|i| sim.argument(i)));
    assert_eq!(report.unwrap().results, [[Some("a b"), Some(""), None]; 2]);
}

#[test]
fn join_waits_for_every_task_and_frees_their_cores() {
    let report = simulator("2").run(|sim| {
        let (platform, done) = (sim.platform(), &*sim.arena().place(AtomicU32::new(0)).unwrap());
        let task = &*sim
            .arena()
            .place(move || {
                (0..100).for_each(|_| platform.relax());
                done.fetch_add(1, Relaxed);
            })
            .unwrap();
        [0, 1].map(|_| {
            (0..7).for_each(|_| sim.spawn(task).unwrap());
            assert_eq!(sim.spawn(task), Err(Unavailable));
            sim.join();
            done.load(Relaxed)
        })
    });
    assert_eq!(report.unwrap().results, [[7, 14]; 2]);
}

#[test]
fn the_timer_fires_once_a_period_until_it_is_stopped() {
    let report = simulator("1").run(|sim| {
        let ticks = &*sim.arena().place(AtomicU32::new(0)).unwrap();
        let task = sim.arena().place(move || _ = ticks.fetch_add(1, Relaxed)).unwrap();
        sim.start_timer(A_WHILE / 10, task).unwrap();
        sim.sleep(A_WHILE);
        sim.stop_timer();
        sim.sleep(A_WHILE);
        ticks.load(Relaxed)
    });
    assert_eq!(report.unwrap().results, [10]);
}

/// Every node sends its rank half way round the job.
fn shift(shape: &str, nodes: u32) {
    let report = simulator(shape).run(|sim| {
        let mut node = Node::open(sim, Options::new());
        let to = (node.rank + nodes / 2 + 1) % node.device.topology().nodes();
        node.send(to, Channel::User, to.into());
        node.receive(Channel::User)
    });
    let expected = (0..nodes).map(|rank| ((rank + nodes / 2 - 1) % nodes, rank.into()));
    assert!(report.unwrap().results.into_iter().eq(expected));
}

#[test]
fn four_thousand_nodes_exchange_packets() {
    shift("16x16x16", 4096);
}

#[test]
fn forty_thousand_stacks_stay_within_the_limit_on_mappings() {
    let report = simulator("200x200").run(|sim| {
        sim.sleep(A_WHILE);
        sim.rank().0
    });
    assert!(report.unwrap().results.into_iter().eq(0..40_000));
}

#[test]
fn a_stack_overflow_names_its_rank() {
    const CHILD: &str = "KERNEL_RMA_OVERFLOW";
    fn descend(depth: u32) -> u32 {
        if depth == 0 { 0 } else { black_box([descend(depth - 1); 256])[0] }
    }
    if std::env::var_os(CHILD).is_some() {
        let no_core_file = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: it reads the limit, and nothing else.
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &no_core_file) };
        simulator("3").run(|sim| descend(sim.rank().0 / 2 * 1000)).unwrap();
        return;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.arg("a_stack_overflow_names_its_rank").env(CHILD, "1").output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("rank 2 has overflowed its stack"));
}
