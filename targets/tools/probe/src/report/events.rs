//! The latest events of the ring that the feature `inspect` keeps.

use std::fmt::Write;

use anyhow::Result;
use kernel_rma::Rank;
use kernel_rma::inspect::format::{Directory, EVENTS, Record, error, what};
use zerocopy::little_endian::U32;

use super::runtime::awaited;
use super::{join, packet, peer};

/// Writes the last `count`, the oldest first.
pub(super) fn write(directory: &Directory<U32>, count: usize, out: &mut String) -> Result<()> {
    let last = directory.recorded.get();
    let record = |number: u32| &directory.events[number as usize % EVENTS];
    // A count that has wrapped is small too, but then the slot after the last has been used.
    let wrapped = record(last.wrapping_add(1)).about != 0;
    let kept = if wrapped { EVENTS } else { EVENTS.min(last as usize) };
    for number in (0..kept.min(count) as u32).rev().map(|back| last.wrapping_sub(back)) {
        let record = record(number);
        if record.number == number {
            let time = join(record.time.map(U32::get));
            let (seconds, micros) = (time / 1_000_000_000, time / 1000 % 1_000_000);
            writeln!(out, "{number:6} {seconds:4}.{micros:06} s  {}", describe(record))?;
        } else {
            writeln!(out, "{number:6}  half written, or damaged")?;
        }
    }
    Ok(())
}

fn describe(record: &Record<U32>) -> String {
    let [what, detail, context, remote_context] = record.about.to_bytes();
    let remote = peer(Rank(record.peer.get()).context(remote_context));
    let (token, value) = (record.token.get(), join(record.value.map(U32::get)));
    let fields = || match token {
        u32::MAX => format!("word {value:#x}"),
        _ => format!("word {value:#x}, token {token:#x}"),
    };
    let text = match (what, detail) {
        (what::OPENED, _) => return format!("opened the region with key {value:#x}"),
        (what::CLOSED, _) => return format!("closed the region with key {value:#x}"),
        (what::STARTED, state) => {
            let awaited = awaited(state).unwrap_or("nothing".into());
            format!("started token {token:#x} with {remote}, to wait for {awaited}")
        }
        (what::ENDED, 0) => format!("ended token {token:#x} with {remote}"),
        (what::ENDED, code) => format!("ended token {token:#x} with {remote}: {:?}", error(code)),
        (what::SENT, kind) => format!("sent {} to {remote}: {}", packet(kind), fields()),
        (what::HANDLED, kind) => format!("handled {} from {remote}: {}", packet(kind), fields()),
        (what::REFUSED, code) => format!("refused a packet from {remote}: {:?}", error(code)),
        _ => return format!("damaged: no event has the code {what}"),
    };
    format!("context {context} {text}")
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    /// A ring to which the events with these numbers have been written, each closing that key.
    fn ring(numbers: impl Iterator<Item = u32>) -> Directory<U32> {
        let mut directory = Directory::<U32>::new_zeroed();
        for number in numbers {
            let record = &mut directory.events[number as usize % EVENTS];
            (record.number, record.value[0]) = (number.into(), number.into());
            (record.about, directory.recorded) = (u32::from(what::CLOSED).into(), number.into());
        }
        directory
    }

    fn lines(directory: &Directory<U32>, count: usize) -> Vec<String> {
        let mut out = String::new();
        write(directory, count, &mut out).unwrap();
        out.lines().map(|line| line.rsplit("  ").next().unwrap().into()).collect()
    }

    #[test]
    fn the_last_events_come_in_order_also_when_the_count_wraps() {
        for total in [0, 1, 255, 256, 257, 1000, (1 << 32) - 1, 1 << 32, (1 << 32) + 5u64] {
            let numbers = |count: u64| (total.saturating_sub(count) + 1..=total).map(|n| n as u32);
            for count in [0, 3, 256, 300] {
                let line = |number| format!("closed the region with key {number:#x}");
                let expected: Vec<_> = numbers(count.min(256)).map(line).collect();
                assert_eq!(lines(&ring(numbers(600)), count as usize), expected, "{total}");
            }
        }
    }

    #[test]
    fn an_event_that_is_not_whole_is_not_believed() {
        let mut directory = ring(1..=3);
        directory.events[2].number = (2 | 1 << 31).into();
        directory.events[3].about = 99.into();
        let expected = [
            "closed the region with key 0x1",
            "half written, or damaged",
            "damaged: no event has the code 99",
        ];
        assert_eq!(lines(&directory, 9), expected);
    }
}
