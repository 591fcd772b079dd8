//! Layouts against closed forms. Random ones are tested beside the source.

#![cfg(not(target_os = "none"))]

use kernel_rma::layout::{Axis, Block, Cursor, Field, Layout, Level, MAX_DEPTH};
use kernel_rma::{ErrorKind, Result};

/// Each run as offset, block, count and, if it has one, stride.
fn runs(layout: &Layout, position: u64) -> Vec<(i64, u64, u64, i64)> {
    let mut cursor = Cursor::new(layout, position);
    std::iter::from_fn(|| cursor.next_run(u64::MAX))
        .map(|run| (run.offset, run.block, run.count, if run.count > 1 { run.stride } else { 0 }))
        .collect()
}

fn cause<T: std::fmt::Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

#[test]
fn a_tile_is_one_run_and_borrows_nothing() -> Result {
    let tile: Layout<'static> = Layout::tile::<f64>(128, 128, 1024)?;
    assert_eq!(runs(&tile, 0), [(0, 1024, 128, 8192)]);
    assert_eq!(runs(&Layout::tile::<f64>(128, 128, 128)?, 0), [(0, 128 * 1024, 1, 0)]);
    assert_eq!(runs(&Layout::tile3::<u16>([2, 3, 4], [5, 6])?, 0), [(0, 8, 3, 12), (60, 8, 3, 12)]);
    assert_eq!(runs(&Layout::tile3::<u16>([2, 3, 4], [3, 6])?, 0), [(0, 8, 6, 12)]);
    Ok(())
}

#[test]
fn vectors_subarrays_and_even_lists_merge_into_a_value() -> Result {
    let double = Layout::of::<f64>();
    let mut blocks = [Block::new(11, 2), Block::new(99, 0), Block::new(21, 2), Block::new(31, 2)];
    let mut levels = [Level::default(); 2];
    for layout in [
        double.vector(3, 2, 10)?.shifted(88)?,
        double.indexed(&mut blocks)?,
        double.subarray(&[Axis::new(5, 1, 3), Axis::new(10, 1, 2)], &mut levels)?,
    ] {
        assert_eq!(runs(&layout.detached().unwrap(), 0), [(88, 16, 3, 80)]);
    }
    Ok(())
}

#[test]
fn a_structure_is_padded_unless_a_field_was_resized() -> Result {
    let (double, byte) = (Layout::of::<f64>(), Layout::BYTE);
    let mut fields = [Field::new(0, 1, &double), Field::new(8, 1, &byte)];
    let padded = Layout::structure(&mut fields)?;
    assert_eq!((padded.size(), padded.extent(), padded.true_extent()), (9, 16, 9));
    assert_eq!(runs(&padded.repeat(3)?, 0), [(0, 9, 3, 16)]);

    let resized = double.resized(-3, 9)?;
    let mut fields = [Field::new(0, 1, &resized), Field::new(40, 1, &byte)];
    let marked = Layout::structure(&mut fields)?;
    assert_eq!((marked.lower_bound(), marked.extent(), marked.true_extent()), (-3, 9, 41));
    Ok(())
}

#[test]
fn resized_columns_transpose_a_matrix() -> Result {
    let column = Layout::tile::<i32>(2, 1, 3)?.resized(0, 4)?;
    let mut transposed = [0; 6];
    column.repeat(3)?.pack(&[1, 2, 3, 4, 5, 6], 0, &mut transposed)?;
    assert_eq!(transposed, [1, 4, 2, 5, 3, 6]);
    Ok(())
}

#[test]
fn offsets_and_positions_go_past_4_gib() -> Result {
    let layout = Layout::grid(1 << 33, [Level::new(3, -(1 << 34)), Level::new(2, 1 << 40)])?;
    assert_eq!((layout.size(), layout.true_lower_bound()), (6 << 33, -(1 << 35)));
    let fifth = (1 << 40) - (1 << 34);
    assert_eq!(
        runs(&layout, (4 << 33) + 5),
        [(fifth + 5, (1 << 33) - 5, 1, 0), (fifth - (1 << 34), 1 << 33, 1, 0)]
    );
    assert_eq!(layout.span(1 << 35)?, 0..(1 << 35) + (1 << 40) + (1 << 33));
    Ok(())
}

#[test]
fn a_hundred_thousand_descending_blocks_stream_through_a_small_buffer() -> Result {
    let memory: Vec<u32> = (0..500_000).collect();
    let places = || (0..100_000u32).rev().map(|block| (5 * block + block % 2, 1 + block % 3));
    let expected: Vec<u32> = places().flat_map(|(at, count)| at..at + count).collect();
    let mut blocks: Vec<_> = places().map(|(at, n)| Block::new(at.into(), n.into())).collect();
    let word = Layout::of::<u32>();
    let layout = word.indexed(&mut blocks)?;
    let (mut packed, mut buffer) = (Vec::<u32>::new(), [0; 100]);
    while let len @ 1.. = layout.pack(&memory, 4 * packed.len() as u64, &mut buffer)? {
        packed.extend(&buffer[..len / 4]);
    }
    assert_eq!(packed, expected);
    Ok(())
}

#[test]
fn only_levels_that_do_not_merge_count_towards_the_depth() -> Result {
    let keep = |layout| &*Box::leak(Box::new(layout));
    let mut layout = &Layout::BYTE;
    for level in 0..MAX_DEPTH as u32 {
        layout = keep(layout.hvector(2, 1, 2 * 3i64.pow(level))?);
        for _ in 0..10 {
            layout = keep(layout.hindexed(vec![Block::new(0, 1)].leak())?);
        }
    }
    assert_eq!(layout.depth(), MAX_DEPTH);
    let mut cursor = Cursor::new(layout, 0);
    for position in [0, 1, 0x55_5555, layout.size() - 1] {
        cursor.seek(position);
        let bits = (0..MAX_DEPTH as u32).filter(|bit| position >> bit & 1 == 1);
        assert_eq!(cursor.next_run(1).unwrap().offset, bits.map(|bit| 2 * 3i64.pow(bit)).sum());
    }
    assert_eq!(cause(layout.hvector(2, 1, 1)), ErrorKind::TooDeep);
    assert_eq!(
        cause(layout.hindexed(&mut [Block::new(0, 1), Block::new(1, 2)])),
        ErrorKind::TooDeep
    );
    assert_eq!(cause(Layout::strided(1, &[Level::new(2, 5); 9])), ErrorKind::TooDeep);
    Ok(())
}

#[test]
fn every_constructor_reports_overflow() {
    let (word, max) = (Layout::of::<u64>(), i64::MAX);
    let mut levels = [Level::default(); 2];
    for (index, result) in [
        Layout::contiguous(1 << 63),
        Layout::tile::<[u8; 1 << 20]>(usize::MAX, 1, usize::MAX),
        Layout::grid(8, [Level::new(1 << 31, 0), Level::new(1 << 31, 0)]),
        Layout::strided(8, &[Level::new(2, max / 2), Level::new(2, -max)]),
        Layout::spans(&mut [Block::new(-max, 1), Block::new(1, 1)]),
        Layout::spans(&mut [Block::new(0, 1 << 62); 2]),
        Layout::structure(&mut [Field::new(0, 1, &word), Field::new(max - 1, 1, &Layout::BYTE)]),
        word.repeat(1 << 60),
        word.vector(2, 1, max / 4),
        word.hvector(3, 1, max / 2),
        word.indexed(&mut [Block::new(1 << 61, 1)]),
        word.subarray(&[Axis::new(1 << 31, 0, 1); 2], &mut levels),
        word.resized(1, max),
        word.shifted(max),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(result.map(drop), Err(ErrorKind::Overflow.into()), "case {index}");
    }
}

#[test]
fn a_part_outside_its_array_is_refused() {
    let mut levels = [Level::default()];
    assert_eq!(cause(Layout::tile::<u8>(2, 5, 4)), ErrorKind::OutOfRange);
    assert_eq!(
        cause(Layout::BYTE.subarray(&[Axis::new(4, 3, 2)], &mut levels)),
        ErrorKind::OutOfRange
    );
    assert_eq!(
        cause(Layout::BYTE.subarray(&[Axis::new(4, 0, 2); 2], &mut levels)),
        ErrorKind::BadSize
    );
}

#[test]
fn an_unpack_that_leaves_the_memory_changes_nothing() -> Result {
    let (layout, mut memory) = (Layout::tile::<u8>(2, 1, 3)?, [7u8; 4]);
    for (layout, position) in [(layout.shifted(1)?, 0), (layout.shifted(-1)?, 0), (layout, 3)] {
        assert_eq!(cause(layout.unpack(&mut memory, position, &[1, 2])), ErrorKind::OutOfRange);
    }
    assert_eq!(memory, [7; 4]);
    assert_eq!((layout.unpack(&mut memory, 0, &[1, 2, 3])?, memory), (2, [1, 7, 7, 2]));
    Ok(())
}

#[test]
#[expect(unsafe_code, reason = "copies through raw pointers")]
fn a_raw_copy_goes_from_one_layout_to_another() {
    let (source, mut target) = ([1u8, 2, 3, 4, 5, 6], [0u8; 6]);
    let (column, tile) =
        (Layout::tile::<u8>(3, 1, 2).unwrap(), Layout::tile::<u8>(2, 2, 3).unwrap());
    // SAFETY: both layouts lie within their arrays, and have three bytes.
    unsafe { tile.copy_raw(target.as_mut_ptr(), &column, source.as_ptr(), 3) };
    assert_eq!(target, [1, 3, 0, 5, 0, 0]);
}

#[test]
fn borrowed_bounds_bring_their_alignment_to_a_structure() {
    let bytes = Layout::array::<u8>(4).unwrap().bounded_as(&Layout::of::<u32>());
    let mut fields = [Field::new(0, 1, &bytes), Field::new(4, 1, &Layout::BYTE)];
    assert_eq!(Layout::structure(&mut fields).unwrap().extent(), 8);
}
