//! Units and directories that no working node has. Offsets are those of `docs/register-map.md`.

use kernel_rma::inspect::format::{Directory, MAGIC, VERSION};

use super::*;
use crate::memory::Interface;

const DIRECTORY: usize = 0x4000;

/// A unit at address 0 with one context, whose rings of two slots lie at 0x1000, and a directory.
fn node(changes: &[(usize, u32)]) -> Vec<u8> {
    let unit = [(0, 0x5441_4d52), (4, 2), (0x14, 1), (0x1c, 2), (0x40, 1), (0x100, 1)];
    let settings =
        [(0x10c, 1), (0x110, 2), (0x114, 2), (0x118, 0x1000), (0x120, 0x3000), (0x128, 2)];
    let directory = [(0, u32::from_le_bytes(MAGIC)), (4, VERSION), (8, 8), (24, 8)];
    let directory = directory.map(|(offset, value)| (DIRECTORY + offset, value));
    let mut memory = vec![0; DIRECTORY + size_of::<Directory<u32>>()];
    for &(at, value) in [&unit[..], &settings, &directory, changes].concat().iter() {
        memory[at..][..4].copy_from_slice(&value.to_le_bytes());
    }
    memory
}

/// The report with single spaces, and its count of errors.
fn report(mut memory: Vec<u8>) -> (String, usize) {
    let (mut text, memory) = (Text::default(), &mut Interface(&mut memory));
    text.unit(memory, Some(0));
    text.runtime(memory, Some(DIRECTORY as u64), 9);
    (
        text.text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "),
        text.errors,
    )
}

#[test]
fn a_unit_that_does_not_work_shows_what_it_has_left_undone() {
    let transfers = 0x1000 + 3 * 2 * 576;
    let (text, errors) = report(node(&[
        (0x44, 3),
        (0x58, 17),
        (0x5c, 5 << 21 | 1),
        (0x60, 8),
        (0x12c, 7),
        (0x130, 1),
        (0x80, 4),
        (0x84, 7),
        (0x104, 5),
        // Two transfers that wait, across the wrap of the indices.
        (0x20c, 1),
        (0x80c, u32::MAX),
        (0x824, u32::MAX - 2),
        (transfers + 64, 5),
        (transfers + 64 + 4, 9),
        (transfers + 64 + 8, 0x77),
        (transfers + 64 + 16, 0xabc),
        (transfers + 64 + 24, 40),
        (transfers + 64 + 48, 4096),
        (transfers, 2 | 8 << 16),
        // An event that waits, and a ring with more in it than it has slots.
        (0x81c, 1),
        (transfers + 2 * 64 + 3 * 2 * 576 + 4, 4),
        (0x810, 3),
        (0x3020, 3),
        (0x3024, 6),
    ]));
    for line in [
        "FAULT 3 a descriptor is bad",
        "LOSSES 17 nodes 4 to 7, 16 runs on other pages\n",
        "RAISED 8 the interrupt is high\n",
        "RESET 1 the unit has not carried it out\n",
        "COMMAND 1\n SYNC 5 the unit has not carried it out\n",
        "transfers 1 4294967295 2 2 full\n \
         get of 4096 bytes from node 9: key 0xabc, offset 40, token 0x77\n put of 8 bytes to node 0",
        "user in 3 0 3 2 impossible\n",
        "events 1 0 1 2\n Refused(Bounds), token 0x0\n",
        "transfers fetched and not finished: 2\n",
        "slot 1: key 0x0, 0 bytes in 6 extents that are listed at 0x0; rights: get\n",
    ] {
        assert!(text.contains(line), "{line:?} is not in {text}");
    }
    assert_eq!(errors, 0);
}

#[test]
fn a_part_that_cannot_be_read_says_why_and_the_rest_is_shown() {
    for (change, cause) in [
        ((0, u32::MAX), "no unit answers at 0x0: MAGIC is 0xffffffff"),
        ((4, 3), "its version is 3, and this tool knows 1 to 2"),
        ((0x10c, 33), "CONTEXTS is out of range"),
        ((0x110, 0), "PACKET_SLOTS is out of range"),
        ((0x124, 1), "cannot read 64 bytes at 0x100003000"),
        ((DIRECTORY, 0), "the directory at 0x4000 has been overwritten"),
        ((DIRECTORY + 4, 7), "its version is 7, and this tool knows 1"),
        ((DIRECTORY + 40, u32::MAX), "the directory is damaged"),
    ] {
        let (text, errors) = report(node(&[change]));
        assert!(text.contains(&format!("error: {cause}")) && errors == 1, "{text}");
        assert!(text.contains("RANK 0") || text.contains("events\n none"), "{text}");
    }
}

#[test]
fn no_word_of_a_node_s_can_break_the_report() {
    let registers = (0..0x240).chain(0x800..0x840);
    for at in registers.chain(DIRECTORY..DIRECTORY + 72).step_by(4) {
        for value in [1, 0x1b5b_1b0a, u32::MAX] {
            let busy =
                [(0x200, 1), (0x20c, 1), (0x81c, 1), (DIRECTORY + 40, 1), (DIRECTORY + 56, 1)];
            let (text, _) = report(node(&[&busy[..], &[(at, value)]].concat()));
            assert!(text.contains("\nruntime\n") && !text.contains('\x1b'), "{at:#x}: {text}");
        }
    }
}
