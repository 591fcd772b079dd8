//! The steps, in their order.

mod bandwidth;
mod cache;
mod dma;
mod interrupt;
mod links;
mod packets;

use core::fmt;

use kernel_rma_hal::{Arena, Platform, Rank, Topology};

use crate::failure::{Cause, Fault};
use crate::unit::{RegisterPage, Unit};
use crate::{Failure, Settings};

/// A clock that has not moved in so many readings stands still.
const CLOCK_READINGS: u32 = 10_000_000;

/// A part of the test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Step {
    /// The clock runs, and the unit has the right magic number, version and place.
    Identity = 1,
    /// The unit resets, starts a job, and brings its own node packets of every size.
    LoopBack,
    /// Each cable leads where it should, and carries packets of every size.
    Links,
    /// Puts and gets of all alignments and sizes write their bytes, and no others.
    Dma,
    /// The CPU and the unit see each other's writes, as the platform says.
    Cache,
    /// The unit's interrupt ends the CPU's sleep.
    Interrupt,
    /// How fast each link and the DMA engine are.
    Bandwidth,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Identity => "magic and version",
            Self::LoopBack => "loop-back",
            Self::Links => "links",
            Self::Dma => "DMA patterns",
            Self::Cache => "cache coherence",
            Self::Interrupt => "interrupt",
            Self::Bandwidth => "bandwidth",
        };
        write!(f, "step {}, {name}", *self as u8)
    }
}

/// What a step works with.
struct Fixture<'a, P> {
    unit: &'a Unit<'a, P>,
    settings: &'a Settings,
    step: Step,
    print: &'a dyn Fn(fmt::Arguments<'_>),
}

impl<P> Fixture<'_, P> {
    fn say(&self, line: fmt::Arguments<'_>) {
        (self.print)(format_args!("{}: {line}", self.step));
    }
}

pub(crate) fn run_all<P: Platform>(
    platform: &P,
    page: RegisterPage,
    arena: &mut Arena,
    settings: &Settings,
    print: &dyn Fn(fmt::Arguments<'_>),
) -> Result<(), Failure> {
    let failed = |step| move |cause: Cause| Failure { step, fault: cause.into() };
    // Said first, since a wrong address may trap.
    print(format_args!("self-test of the unit at {:#x}", page.address()));
    let (topology, rank) = identify(platform, page, settings).map_err(failed(Step::Identity))?;
    let coordinates = &topology.coordinates(rank)[..topology.lengths().len()];
    print(format_args!("{}: ok, node {rank} at {coordinates:?} of {topology}", Step::Identity));

    let unit = Unit::new(platform, page, (topology, rank), arena, settings.patience);
    let unit = &unit.map_err(failed(Step::LoopBack))?;
    type Check<P> = fn(&Fixture<'_, P>) -> Result<(), Fault>;
    let steps: [(Step, Check<P>); 6] = [
        (Step::LoopBack, packets::loop_back),
        (Step::Links, links::check),
        (Step::Dma, dma::check),
        (Step::Cache, cache::check),
        (Step::Interrupt, interrupt::check),
        (Step::Bandwidth, bandwidth::check),
    ];
    let outcome = steps.into_iter().try_for_each(|(step, check)| {
        check(&Fixture { unit, settings, step, print }).map_err(|fault| Failure { step, fault })
    });
    outcome.and(unit.stop().map_err(failed(Step::Bandwidth)))
}

fn identify(
    platform: &impl Platform,
    page: RegisterPage,
    settings: &Settings,
) -> Result<(Topology, Rank), Cause> {
    let start = platform.now();
    if (0..CLOCK_READINGS).all(|_| platform.now() == start) {
        return Err(Cause::StoppedClock);
    }
    page.identity(platform, settings).map_err(Cause::Place)
}
