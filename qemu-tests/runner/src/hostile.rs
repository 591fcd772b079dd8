//! The examples and the random workload, under every fault that can be survived.

use libtest_mimic::Trial;

use crate::job::Finished;
use crate::suites::Run;
use crate::{Kind, Programs};

const WORKLOAD: &str = "every_layer_agrees_with_the_reference";
const SHAPE: &str = "3x2";
/// The workload's seeds for each plan, in the simulator.
const SEEDS: u64 = 4;

/// A name, and the faults.
const PLANS: &[(&str, &str)] = &[
    ("delay", "delay 20us"),
    ("reorder-queues", "reorder-queues 40us"),
    ("reorder-parts", "reorder-parts 40us"),
    ("gets-overtake", "gets-overtake 40us"),
    ("two-slots", "ring-slots 2"),
    ("stall", "stall any for 1ms after 1..30 packets; stall any for 1ms after 30..3000 packets"),
    ("corrupt", "corrupt 20%"),
    ("cut", "cut any after 1..30 packets; cut any after 30..3000 packets"),
    ("no-put", "no-put"),
    ("no-get", "no-get"),
    ("no-acknowledgement", "no-acknowledgement; gets-overtake 40us"),
    ("non-coherent", "non-coherent"),
    ("scattered-pages", "scattered-pages"),
    ("late-buffers", "late-buffers"),
];

/// The faults that leave a unit its puts and gets, and that QEMU has too.
const TOGETHER: &str = "delay 5us; reorder-queues 10us; reorder-parts 10us; gets-overtake 10us; \
    ring-slots 2; corrupt 5%; stall any for 1ms after 1..300 packets; cut any after 1..300 packets";

/// With these, the runtime's own packets stand in for the unit's gets, atomics and acknowledgements.
const PACKETS_ONLY: (&str, &str) = ("packets-only", "no-get; no-acknowledgement");

/// The random workload under the faults that QEMU has, for a job of several architectures.
pub(crate) fn workload_runs() -> [Run; 2] {
    [("together", TOGETHER), PACKETS_ONLY].map(|(label, plan)| Run {
        name: format!("hostile::workload::{label}"),
        options: format!("--torus {SHAPE} --timeout 300 --seed 1"),
        faults: plan.into(),
        arguments: vec![WORKLOAD.into(), "1".into()],
        ..Run::default()
    })
}

pub(crate) fn trials(programs: &Programs, quick: bool) -> Vec<Trial> {
    let mut plans = vec![("together", TOGETHER)];
    let seeds = match programs.kind {
        Kind::Host => return Vec::new(),
        Kind::Qemu => {
            plans.push(PACKETS_ONLY);
            1
        }
        Kind::Sim => {
            plans.extend(PLANS);
            SEEDS
        }
    };
    let mut trials = Vec::new();
    for &(label, plan) in &plans[..if quick { 1 } else { plans.len() }] {
        let mut add = |name: &str, program, seed: u64, case: Option<&str>| {
            let arguments = case.map(|case| vec![case.to_owned(), seed.to_string()]);
            let options = format!("--torus {SHAPE} --timeout 300 --seed {seed}");
            let mut command =
                programs.faulty(plan, &options, program, &arguments.unwrap_or_default());
            let test = move |_: &Programs| Finished::run(&mut command)?.expect(0, &["rma-run: ok"]);
            trials.push(programs.trial(&format!("hostile::{name}::{label},seed{seed}"), test));
        };
        let workload = &programs.suites["faults"];
        for seed in 1..=seeds {
            add("workload", workload, seed, Some(WORKLOAD));
        }
        if programs.kind == Kind::Sim {
            add("lock-order", workload, 1, Some("locks_are_granted_in_the_order_of_asking"));
            programs.examples.iter().for_each(|(name, example)| add(name, example, 1, None));
        } else {
            add("accumulate", &programs.examples["accumulate"], 1, None);
        }
    }
    trials
}
