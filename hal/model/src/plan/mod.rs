//! Fault plans: what goes wrong with a machine, as `docs/faults.md` specifies their text.

mod defect;
mod parse;

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

pub(crate) use defect::{Defect, DefectKind, Path};
use kernel_rma_hal::{Rank, Topology};

use crate::machine::neighbours;

/// What goes wrong in a job. With a seed, it decides every fault.
///
/// ```
/// use kernel_rma_model::FaultPlan;
///
/// let mut plan = FaultPlan::from_file("version 1\ndelay 5 us  # a slow network\n")?;
/// plan.add("kill any after 10..50 packets")?;
/// assert_eq!(plan.to_string(), "delay 5us; kill any after 10..50 packets");
/// # Ok::<(), kernel_rma_model::PlanError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FaultPlan {
    pub(crate) quirks: Vec<Quirk>,
    /// For each of [`Lag::ALL`], in nanoseconds.
    pub(crate) lags: [u64; Lag::ALL.len()],
    pub(crate) ring_slots: Option<u32>,
    /// How many of a hundred packets are damaged as they cross a link.
    pub(crate) corrupt: f64,
    pub(crate) defects: Vec<Defect>,
    pub(crate) timed_faults: Vec<TimedFault>,
}

/// A way in which the whole machine differs from the usual one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    NoPut,
    NoGet,
    /// No unit has atomics, so this holds with or without the plan.
    NoAtomics,
    NoAcknowledgement,
    NoJitter,
    NonCoherent,
    ScatteredPages,
    NoEcho,
    NoStraps,
    /// As `NonCoherent`, on a platform that calls itself coherent.
    UndeclaredCache,
    /// The runtime starts each put, get and accumulate as late as the rules allow.
    LateBuffers,
}

impl Quirk {
    const ALL: [(Self, &str); 11] = [
        (Self::NoPut, "no-put"),
        (Self::NoGet, "no-get"),
        (Self::NoAtomics, "no-atomics"),
        (Self::NoAcknowledgement, "no-acknowledgement"),
        (Self::NoJitter, "no-jitter"),
        (Self::NonCoherent, "non-coherent"),
        (Self::ScatteredPages, "scattered-pages"),
        (Self::NoEcho, "no-echo"),
        (Self::NoStraps, "no-straps"),
        (Self::UndeclaredCache, "undeclared-cache"),
        (Self::LateBuffers, "late-buffers"),
    ];

    fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// A cache that a node's unit does not see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cache {
    /// The platform says so, and the driver looks after it.
    Declared,
    /// The platform calls itself coherent.
    Undeclared,
}

/// What a delay holds back.
#[derive(Clone, Copy)]
pub(crate) enum Lag {
    /// Each packet, by an amount of its own.
    Packet,
    /// Each injection ring, by one amount for the whole job.
    Queue,
    /// The arrival of each part of a put or get.
    Part,
    /// The start of each put.
    Put,
}

impl Lag {
    const ALL: [(Self, &str); 4] = [
        (Self::Packet, "delay"),
        (Self::Queue, "reorder-queues"),
        (Self::Part, "reorder-parts"),
        (Self::Put, "gets-overtake"),
    ];
}

/// A fault that is injected once. The seed picks a moment from the range.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TimedFault {
    pub(crate) kind: FaultKind,
    pub(crate) clock: Clock,
    pub(crate) moment: RangeInclusive<u64>,
}

/// The seed picks whatever is `None`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum FaultKind {
    Stall(Option<Rank>, Duration),
    Cut(Option<(Rank, Rank)>),
    Partition(Vec<RangeInclusive<u32>>),
    Kill(Option<Rank>),
}

/// What a fault's moment is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Nanoseconds,
    Packets,
}

/// Why a plan cannot be read, or does not fit a machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlanError(String);

impl FaultPlan {
    /// Whether nothing goes wrong.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Checks that a machine of this shape has every node and link that the plan names.
    pub fn check(&self, topology: &Topology) -> Result<(), PlanError> {
        self.defects.iter().try_for_each(|defect| {
            defect.check(topology).map_err(|cause| PlanError(format!("`{defect}`: {cause}")))
        })?;
        self.timed_faults.iter().try_for_each(|fault| {
            let checked = fault.kind.check(topology);
            checked.map_err(|cause| PlanError(format!("`{fault}`: {cause}")))
        })
    }

    /// Checks that the plan asks for nothing that only the simulator's nodes can do.
    pub fn check_real_memory(&self) -> Result<(), PlanError> {
        if self.has(Quirk::LateBuffers) {
            return Err(PlanError("`late-buffers`: only the simulator has this fault".into()));
        }
        let simulated = [Quirk::NonCoherent, Quirk::UndeclaredCache, Quirk::ScatteredPages];
        simulated.into_iter().find(|&quirk| self.has(quirk)).map_or(Ok(()), |quirk| {
            Err(PlanError(format!("`{}`: only the simulator has such memory", quirk.name())))
        })
    }

    /// Takes the cache out of the plan, for a host whose nodes play that themselves.
    pub fn take_cache(&mut self) -> Option<Cache> {
        let kinds =
            [(Quirk::NonCoherent, Cache::Declared), (Quirk::UndeclaredCache, Cache::Undeclared)];
        let cache = kinds.into_iter().find(|kind| self.has(kind.0)).map(|kind| kind.1);
        self.quirks.retain(|&quirk| kinds.iter().all(|kind| kind.0 != quirk));
        cache
    }

    pub(crate) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    pub(crate) fn set(&mut self, quirk: Quirk) {
        if !self.has(quirk) {
            self.quirks.push(quirk);
        }
    }
}

impl FaultKind {
    fn check(&self, topology: &Topology) -> Result<(), String> {
        let nodes = topology.nodes();
        let highest = match self {
            Self::Stall(node, _) | Self::Kill(node) => node.map(|node| node.0),
            Self::Cut(link) => link.map(|(a, b)| a.max(b).0),
            Self::Partition(runs) => runs.iter().map(|run| *run.end()).max(),
        };
        highest.map_or(Ok(()), |rank| check_rank(rank, topology))?;
        match self {
            &Self::Cut(Some((a, b))) if !neighbours(topology, a).any(|next| next == b) => {
                Err(format!("no link of {topology} joins nodes {a} and {b}"))
            }
            Self::Partition(runs)
                if (0..nodes).all(|rank| runs.iter().any(|run| run.contains(&rank))) =>
            {
                Err("no node is left on the other side".into())
            }
            _ => Ok(()),
        }
    }
}

fn check_rank(rank: u32, topology: &Topology) -> Result<(), String> {
    let last = topology.nodes() - 1;
    parse::ensure(
        rank <= last,
        &format!("there is no node {rank}: the last of {topology} is {last}"),
    )
}

/// The faults on one line, which [`add`](FaultPlan::add) reads.
impl fmt::Display for FaultPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut faults: Vec<_> = self.quirks.iter().map(|quirk| quirk.name().to_owned()).collect();
        let lags = Lag::ALL.iter().zip(self.lags).filter(|&(_, lag)| lag > 0);
        faults.extend(lags.map(|((_, name), lag)| format!("{name} {}", time(lag))));
        faults.extend(self.ring_slots.map(|slots| format!("ring-slots {slots}")));
        faults.extend((self.corrupt > 0.0).then(|| format!("corrupt {}%", self.corrupt)));
        faults.extend(self.defects.iter().map(Defect::to_string));
        faults.extend(self.timed_faults.iter().map(TimedFault::to_string));
        f.write_str(&faults.join("; "))
    }
}

impl fmt::Display for TimedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let node = |node: Option<Rank>| node.map_or("any".into(), |node| node.to_string());
        match &self.kind {
            FaultKind::Stall(who, span) => {
                write!(f, "stall {} for {}", node(*who), time(crate::nanoseconds(*span)))
            }
            FaultKind::Cut(Some((a, b))) => write!(f, "cut {a} {b}"),
            FaultKind::Cut(None) => f.write_str("cut any"),
            FaultKind::Partition(runs) => write!(f, "partition {}", nodes(runs)),
            FaultKind::Kill(who) => write!(f, "kill {}", node(*who)),
        }?;
        match self.clock {
            _ if *self.moment.end() == 0 => Ok(()),
            Clock::Nanoseconds => write!(f, " at {}", range(&self.moment, "..", time)),
            Clock::Packets => {
                write!(f, " after {} packets", range(&self.moment, "..", |n| n.to_string()))
            }
        }
    }
}

/// The units of time, largest first.
const UNITS: [(&str, u64); 4] = [("s", 1_000_000_000), ("ms", 1_000_000), ("us", 1000), ("ns", 1)];

fn time(nanoseconds: u64) -> String {
    let fitting = UNITS.into_iter().find(|&(_, size)| nanoseconds.is_multiple_of(size));
    let (unit, size) = fitting.expect("the last unit fits all");
    format!("{}{unit}", nanoseconds / size)
}

fn range<T: Copy + Eq>(range: &RangeInclusive<T>, to: &str, show: impl Fn(T) -> String) -> String {
    let (first, last) = (*range.start(), *range.end());
    if first == last { show(first) } else { [show(first), show(last)].join(to) }
}

/// Runs of ranks, as in `0-3,7`.
pub(crate) fn nodes(runs: &[RangeInclusive<u32>]) -> String {
    runs.iter().map(|run| range(run, "-", |rank| rank.to_string())).collect::<Vec<_>>().join(",")
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for PlanError {}
