//! The codec, from an origin's layout to a target's memory.

use std::vec;
use std::vec::Vec;

use proptest::collection::vec as list;
use proptest::prelude::*;

use super::model::{Memory, fetch_add, noise, trees};
use crate::ErrorKind::{self, Malformed, Misaligned, OutOfRange, Overflow, TooLong};
use crate::layout::wire::Form;
use crate::layout::wire::decode::Runs;
use crate::layout::wire::encode::encode;
use crate::layout::{Block, Layout, Level};
use crate::reduce::{Op, PairF64I32, Reduction};

/// What a 512 B payload holds after a request's prefix.
const ROOM: usize = 512 - 48;

/// The packets of a whole transfer, each with the bytes that it stands for. `data` may be empty.
fn packets(
    form: Form,
    layout: &Layout,
    origin: u64,
    data: &[u8],
    (room, limit): (usize, usize),
) -> Vec<(Vec<u8>, usize)> {
    let (mut packets, mut at) = (Vec::new(), 0);
    while (at as u64) < layout.size() {
        let mut packet = vec![0xee; room];
        let encoded = encode(form, layout, origin, at as u64, limit, &mut packet).unwrap();
        packet.truncate(encoded.header);
        packet.extend(data.iter().skip(at).take(encoded.len));
        assert!(packet.len() <= room && encoded.len <= limit);
        packets.push((packet, encoded.len));
        at += encoded.len;
    }
    packets
}

/// The room of a packet, and the limit of its data: one with which lists go as records, or as tables.
fn rooms(least: usize) -> impl Strategy<Value = (usize, usize)> {
    (least..520, prop_oneof![Just(1000), Just(8192)])
}

/// The least data in any packet of a put but the last.
fn least_fill(layout: &Layout, origin: u64) -> usize {
    let packets = packets(Form::PUT, layout, origin, &[], (ROOM, 1000));
    packets[..packets.len() - 1].iter().map(|packet| packet.1).min().unwrap()
}

fn refusal(form: Form, packet: &[u8], region_len: u64) -> ErrorKind {
    Runs::decode(form, packet, region_len).unwrap_err().kind()
}

proptest! {
    #![proptest_config(super::seeded(1500))]

    #[test]
    fn a_put_in_packets_equals_a_plain_loop(tree in trees(1), room in rooms(24)) {
        let mut region = Memory::new(&tree, 1);
        let (data, mut expected) = (noise(region.indices.len(), 2), region.bytes.clone());
        region.indices.iter().zip(&data).for_each(|(&index, &byte)| expected[index] = byte);
        let layout = region.layout.shifted(-77).unwrap();
        for (packet, len) in packets(Form::PUT, &layout, 77, &data, room) {
            let runs = Runs::decode(Form::PUT, &packet, expected.len() as u64).unwrap();
            prop_assert_eq!(runs.len(), len);
            prop_assert_eq!(refusal(Form::PUT, &packet, runs.span().end - 1), OutOfRange);
            prop_assert_eq!(refusal(Form::PUT, &packet[..packet.len() - 1], u64::MAX), Malformed);
            runs.serve(region.bytes.as_mut_slice().into(), None, None);
        }
        prop_assert_eq!(region.bytes, expected);
    }

    #[test]
    fn a_get_in_packets_equals_a_plain_loop(tree in trees(1), room in rooms(24)) {
        let (mut region, mut got) = (Memory::new(&tree, 1), Vec::new());
        for (packet, len) in packets(Form::GET, region.layout, 0, &[], room) {
            let runs = Runs::decode(Form::GET, &packet, region.bytes.len() as u64).unwrap();
            let mut reply = vec![0; len];
            runs.serve(region.bytes.as_mut_slice().into(), None, Some(reply.as_mut_slice().into()));
            got.extend(reply);
        }
        prop_assert_eq!(got, region.packed());
    }

    #[test]
    fn accumulates_in_packets_equal_a_plain_loop(tree in trees(4), room in rooms(28)) {
        let mut region = Memory::new(&tree, 1);
        let data = noise(region.indices.len(), 2);
        let (mut plain, mut expected) = (region.bytes.clone(), region.bytes.clone());
        let expected_old: Vec<u8> = (region.indices.chunks(4).zip(data.chunks(4)))
            .flat_map(|(indices, addend)| fetch_add(&mut expected, indices, addend))
            .collect();
        let sum = Reduction::of::<u32>(Op::Sum).unwrap();
        let mut fetched = Vec::new();
        for (packet, len) in packets(Form::accumulate(&sum), region.layout, 0, &data, room) {
            let runs = Runs::decode(Form::accumulate(&sum), &packet, plain.len() as u64).unwrap();
            let mut old = vec![0; len];
            runs.serve(plain.as_mut_slice().into(), Some(&sum), None);
            runs.serve(region.bytes.as_mut_slice().into(), Some(&sum), Some(old.as_mut_slice().into()));
            fetched.extend(old);
        }
        prop_assert_eq!((&plain, &region.bytes, fetched), (&expected, &expected, expected_old));
    }

    #[test]
    fn rows_of_8_bytes_fill_four_fifths_of_every_full_packet(
        shape in list((2..5u64, 1..9i64), 0..8), origin in 0..1u64 << 40,
    ) {
        let (mut levels, mut extent, mut rows) = (Vec::new(), 8, 1);
        for (count, gap) in shape {
            levels.push(Level::new(count, extent + 8 * gap));
            (extent, rows) = ((extent + 8 * gap) * (count as i64 + gap), rows * count);
        }
        levels.push(Level::new((300 / rows).max(2), extent + 8));
        prop_assert!(least_fill(&Layout::strided(8, &levels).unwrap(), origin) * 5 >= 512 * 4);
    }
}

proptest! {
    #![proptest_config(super::seeded(30_000))]

    #[test]
    fn whatever_arrives_stays_inside_its_span(
        len in 0..24u8, records in list(prop_oneof![4 => 0..4u8, 4 => 0..40u8, 1 => any::<u8>(), 1 => Just(255)], 0..60),
    ) {
        let packet = [&[len, 0, 0][..], &records].concat();
        let mut memory = [0xff; 3 * 64];
        if let Ok(runs) = Runs::decode(Form::PUT, &packet, 64) {
            runs.serve((&mut memory[64..128]).into(), None, None);
            prop_assert!(runs.span().end <= 64);
            memory[64..][runs.span().start as usize..runs.span().end as usize].fill(0xff);
        }
        prop_assert_eq!(memory, [0xff; 3 * 64]);
    }
}

#[test]
fn the_format_is_as_documented_past_4_gib() {
    let layout = Layout::grid(8, [Level::new(3, -16), Level::new(1, 0)]).unwrap();
    let mut packet = [0; 32];
    let encoded = encode(Form::GET, &layout, 1 << 34, 4, 100, &mut packet).unwrap();
    assert_eq!(
        packet[..encoded.header],
        [20, 0, 0, 4, 1, 8, 3, 31, 0x89, 0x80, 0x80, 0x80, 0x80, 1]
    );
    let runs = Runs::decode(Form::GET, &packet, 1 << 35).unwrap();
    assert_eq!((runs.len(), runs.span()), (20, (1 << 34) - 32..(1 << 34) + 8));
}

fn table(len: u8, base: u64, entries: &[(u32, u16)]) -> Vec<u8> {
    let mut packet = vec![len, 0, 0x80, entries.len() as u8, 0];
    packet.extend(base.to_le_bytes());
    for (distance, len) in entries {
        packet.extend(distance.to_le_bytes().into_iter().chain(len.to_le_bytes()));
    }
    packet
}

#[test]
fn a_list_in_a_large_packet_is_a_table_unless_it_spans_4_gib() {
    let described = |last| {
        let mut blocks = [Block::new(40, 8), Block::new(-8, 4), Block::new(last, 16)];
        let layout = Layout::spans(&mut blocks).unwrap();
        let mut packet = [0; 64];
        let encoded = encode(Form::GET, &layout, 1 << 34, 2, 8192, &mut packet).unwrap();
        let span = Runs::decode(Form::GET, &packet, u64::MAX).unwrap().span();
        assert_eq!(span, (1 << 34) - 8..(1 << 34) + last as u64 + 16);
        packet[..encoded.header].to_vec()
    };
    assert_eq!(described(100), table(26, (1 << 34) - 8, &[(50, 6), (0, 4), (108, 16)]));
    assert_eq!(described(1 << 32)[..3], [26, 0, 0]);
}

#[test]
fn a_block_that_is_longer_than_a_tables_entry_can_say_takes_several_packets() {
    let mut blocks = [Block::new(300_000, 200_000), Block::new(0, 4), Block::new(16, 70_000)];
    let layout = Layout::spans(&mut blocks).unwrap();
    let (data, mut region) = (noise(270_004, 1), vec![0; 500_000]);
    let form = Form::accumulate(&Reduction::of::<u32>(Op::Replace).unwrap());
    for (packet, _) in packets(form, &layout, 0, &data, (1 << 20, 1 << 20)) {
        let runs = Runs::decode(form, &packet, 500_000).unwrap();
        runs.serve(region.as_mut_slice().into(), None, None);
    }
    assert!([&region[300_000..], &region[..4], &region[16..70_016]].concat() == data);
}

#[test]
fn each_bad_table_is_refused_with_its_cause() {
    let words = Form::accumulate(&Reduction::of::<u32>(Op::NoOp).unwrap());
    let good = table(8, 56, &[(0, 4), (4, 4)]);
    assert_eq!(Runs::decode(words, &good, 64).unwrap().span(), 56..64);
    for (form, packet, cause) in [
        (Form::GET, good[..good.len() - 1].to_vec(), Malformed),
        (Form::PUT, good, Malformed),
        (Form::GET, table(9, 0, &[(0, 8)]), Malformed),
        (Form::GET, table(7, 0, &[(0, 8)]), Malformed),
        (Form::GET, table(8, 50, &[(7, 8)]), OutOfRange),
        (Form::GET, table(8, u64::MAX, &[(1, 8)]), OutOfRange),
        (words, table(8, 0, &[(0, 6), (8, 2)]), Misaligned),
    ] {
        assert_eq!(refusal(form, &packet, 64), cause, "{packet:?}");
    }
}

#[test]
fn irregular_blocks_of_8_bytes_cost_two_bytes_each() {
    let mut at = 0;
    let mut blocks: Vec<_> = (noise(100_000, 0).into_iter())
        .map(|gap| {
            at += 16 + 24 * i64::from(gap);
            Block::new(at, 8)
        })
        .collect();
    assert!(least_fill(&Layout::spans(&mut blocks).unwrap(), 0) >= (ROOM - 12) / 10 * 8);
}

#[test]
fn the_last_pairs_padding_may_lie_past_the_region() {
    let form = Form::accumulate(&Reduction::of::<PairF64I32>(Op::MinLoc).unwrap());
    let packet =
        &packets(form, &Layout::array::<PairF64I32>(2).unwrap(), 0, &[0; 32], (ROOM, 1000))[0].0;
    assert_eq!(Runs::decode(form, packet, 28).unwrap().span(), 0..28);
    assert_eq!(refusal(form, packet, 27), OutOfRange);
}

#[test]
fn each_bad_packet_is_refused_with_its_cause() {
    let words = Form::accumulate(&Reduction::of::<u32>(Op::NoOp).unwrap());
    let endless = [[8, 0, 0, 0, 0].as_slice(), &[0xff; 9], &[2, 9]].concat();
    for (form, packet, cause) in [
        (Form::GET, &[8, 0][..], Malformed),
        (Form::GET, &[8, 0, 0, 0, 9], Malformed), // a piece before any shape
        (Form::GET, &[8, 0, 0, 0, 0, 0, 9], Malformed), // an empty shape
        (Form::GET, &[8, 0, 0, 8, 0, 8, 9], Malformed), // the whole piece skipped
        (Form::GET, &[9, 0, 0, 0, 0, 8, 9], Malformed), // too few pieces
        (Form::GET, &endless, Malformed),         // a number past 64 bits
        (Form::PUT, &[8, 0, 0, 0, 0, 8, 9, 1], Malformed), // too little data
        (Form::GET, &[8, 0, 0, 0, 0, 8, 10], OutOfRange), // at offset -1
        (Form::GET, &[8, 0, 0, 0, 1, 4, 2, 7, 9], OutOfRange), // a second row at -4
        (words, &[4, 0, 0, 0, 0, 6, 9], Misaligned),
        (words, &[4, 0, 0, 2, 0, 8, 9], Misaligned),
        (words, &[6, 0, 0, 0, 0, 8, 9], Misaligned),
    ] {
        assert_eq!(refusal(form, packet, 64), cause, "{packet:?}");
    }
}

#[test]
fn the_encoder_names_what_it_cannot_send() {
    let words = Form::accumulate(&Reduction::of::<u64>(Op::Sum).unwrap());
    let layout = Layout::contiguous(16).unwrap();
    let cause = |layout: &Layout, origin, position, limit, room| {
        encode(words, layout, origin, position, limit, &mut vec![0; room]).unwrap_err().kind()
    };
    assert_eq!(cause(&layout.shifted(-1).unwrap(), 0, 0, 99, 99), OutOfRange);
    assert_eq!(cause(&layout, 0, 24, 99, 99), OutOfRange);
    assert_eq!(cause(&layout, 1 << 62, 0, 99, 99), Overflow);
    assert_eq!(cause(&layout, 0, 4, 99, 99), Misaligned);
    assert_eq!(cause(&layout, 0, 0, 7, 99), TooLong);
    assert_eq!(cause(&layout, 0, 0, 99, 14), TooLong);
    assert_eq!(cause(&Layout::EMPTY, 0, 0, 99, 2), TooLong);
}
