//! Between the ticks of a counter and nanoseconds.

use kernel_rma_hal::Instant;

const SECOND: u64 = 1_000_000_000;

/// The ticks in a second: those of the board's description, or without one `usual`.
#[cfg(target_os = "none")]
#[inline(always)]
pub(crate) const fn rate_or(usual: u32) -> u32 {
    if let Some(described) = crate::node::CLOCK { described } else { usual }
}

/// A 64-bit counter that must be read in halves. The low half may wrap between the reads.
#[cfg(any(target_arch = "riscv32", target_arch = "x86_64", test))]
#[inline(always)]
pub(crate) fn read_halves(low: impl Fn() -> u32, high: impl Fn() -> u32) -> u64 {
    loop {
        let (before, low) = (high(), low());
        if high() == before {
            return u64::from(before) << 32 | u64::from(low);
        }
    }
}

/// The time of tick number `ticks`. At most rates that are constants, this is one multiplication.
#[inline(always)]
pub(crate) fn instant(ticks: u64, rate: u32) -> Instant {
    let rate = u64::from(rate);
    Instant(match SECOND % rate {
        0 => ticks.wrapping_mul(SECOND / rate),
        _ => (ticks / rate).wrapping_mul(SECOND).wrapping_add(ticks % rate * SECOND / rate),
    })
}

/// The first tick that is not before `time`, or the last one.
#[inline(always)]
pub(crate) fn ticks(Instant(time): Instant, rate: u32) -> u64 {
    let rate = u64::from(rate);
    match SECOND % rate {
        0 => time.div_ceil(SECOND / rate),
        _ => (time / SECOND)
            .saturating_mul(rate)
            .saturating_add((time % SECOND * rate).div_ceil(SECOND)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_that_wraps_between_its_halves_is_read_whole() {
        for start in (1 << 32) - 4..1 << 32 {
            let counter = core::cell::Cell::new(start);
            let tick = || counter.replace(counter.get() + 1);
            let value = read_halves(|| tick() as u32, || (tick() >> 32) as u32);
            assert!((start..counter.get()).contains(&value), "{value:#x} from {start:#x}");
        }
    }

    #[test]
    fn both_ways_agree_with_wide_arithmetic() {
        for rate in [1000, 32_768, 10_000_000, 33_333_333, 62_500_000, 4_000_000_000] {
            for count in [0, 1, 999, 1 << 32, (1 << 40) + 12_345] {
                let exact = u128::from(count) * u128::from(SECOND) / u128::from(rate);
                assert_eq!(u128::from(instant(count, rate).0), exact);
            }
            for time in [0, 1, 999_999_999, 1 << 50, u64::MAX] {
                let exact = (u128::from(time) * u128::from(rate)).div_ceil(SECOND.into());
                assert_eq!(ticks(Instant(time), rate), exact.try_into().unwrap_or(u64::MAX));
            }
        }
    }
}
