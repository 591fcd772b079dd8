//! Memory that is named by raw pointers and addresses, as a C layer names it.
#![expect(unsafe_code, reason = "tests the raw forms")]

use core::ptr::{self, NonNull};

use kernel_rma::layout::{Block, Layout};
use kernel_rma::reduce::{Op, Reduction};
use kernel_rma::rma::{Operation, Sink, Source};
use kernel_rma::{Environment, ErrorKind, Notify, Remote, Rights, Span};
use qemu_tests::Outcome;

use crate::rig::{Rig, cause, rows};

pub(crate) fn raw_memory_may_lie_below_its_origin(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 8, |i| 100 * i as u64)?;
    if rig.is_origin() {
        let (source, mut first, mut second) = ([1u64, 2, 3, 4], [0u64; 3], [0u64; 1]);
        let address = |memory: &mut [u64]| memory.as_mut_ptr().expose_provenance() as i64;
        let mut apart = [Block::new(address(&mut first), 24), Block::new(address(&mut second), 8)];
        let (downwards, sum) = (rows(4, 1, -2), Reduction::of::<u64>(Op::Sum)?);
        let mut whole = [0u64; 8];
        // SAFETY: the arrays and the list are left alone until the flush.
        unsafe {
            let from = Source::from_raw(source.as_ptr().add(3).cast(), rows(4, 1, -1))?;
            let old = Sink::from_raw(ptr::null_mut(), Layout::spans(&mut apart)?)?;
            let to = (far.at(7).cast(), downwards);
            rig.start_raw(Operation::get_accumulate(from, old, to, sum), Notify::NONE)?;
            rig.flush_all()?;
            rig.start_get(Span::from_raw(NonNull::from(&mut whole[..])), far, Notify::NONE)?;
            rig.flush_local_all()?;
            assert_eq!(cause(Source::from_raw(ptr::null(), rows(1, 1, 0))), ErrorKind::OutOfRange);
        }
        assert_eq!((first, second), ([700, 500, 300], [100]));
        assert_eq!(whole, [0, 101, 200, 302, 400, 503, 600, 704]);
    }
    rig.expect(&region, |i| [0, 101, 200, 302, 400, 503, 600, 704][i])?;
    rig.finish()
}

pub(crate) fn absolute_addresses_work_while_they_are_exposed(
    env: &mut impl Environment,
) -> Outcome {
    let rig = Rig::open(env)?;
    let mut on_the_stack = [0u64; 6];
    let address =
        rig.broadcast(rig.owner(), on_the_stack.as_mut_ptr().expose_provenance() as u64)?;
    let far = Remote::absolute(rig.owner(), address);
    // SAFETY: peers name only that array, which is left alone until the space is closed again.
    unsafe { rig.expose_address_space(Rights::FULL) };
    rig.barrier()?;
    if rig.is_origin() {
        let (source, mut found) = (rig.region(env, 2, |i| 1 + i as u64)?, [0u64; 2]);
        rig.put(&source, far)?;
        rig.put_flag(&source, (far.at(2), rows(2, 1, 2)), far.at(5), 9)?;
        assert_eq!(rig.fetch_and_op(far.at(1), Op::Sum, 10)?, 2);
        rig.get(
            &mut found,
            (Remote::absolute(rig.owner(), 0), rows(2, 1, 1).shifted(address as i64)?),
        )?;
        assert_eq!(found, [1, 12]);
        assert_eq!(
            cause(rig.put(&source, Remote::absolute(rig.owner(), 0))),
            ErrorKind::OutOfRange
        );
    }
    rig.barrier()?;
    // SAFETY: no rights open nothing.
    unsafe { rig.expose_address_space(Rights::empty()) };
    rig.barrier()?;
    assert_eq!(cause(rig.put(&[1], far)), ErrorKind::StaleKey);
    assert_eq!(on_the_stack, if rig.is_owner() { [1, 12, 1, 0, 2, 9] } else { [0; 6] });
    rig.finish()
}

pub(crate) fn offsets_past_four_gibibytes_reach_the_right_bytes(
    env: &mut impl Environment,
) -> Outcome {
    // In words: the rows start at 0, past 2 GiB and past 4 GiB.
    const STRIDE: u64 = (1 << 28) + 3;
    let rig = Rig::open(env)?;
    let words = usize::try_from(2 * STRIDE + 2)?;
    let memory = env.arena().bytes(core::alloc::Layout::array::<u64>(words)?)?;
    let memory = NonNull::slice_from_raw_parts(NonNull::from(memory).cast::<u64>(), words);
    // SAFETY: the arena has given the memory up for good. Its pages are zero until they are touched.
    let region = unsafe { rig.node().register_raw(memory, Rights::FULL) }?;
    let (far, wide) = (rig.publish(&region)?, rows(3, 2, STRIDE as i64));
    if rig.is_origin() {
        rig.put(&[1, 2, 3, 4, 5, 6], (far, wide))?;
        rig.put(&[60], far.at(2 * STRIDE + 1))?;
        rig.get_accumulate(&[10; 6], (&region, wide), (far, wide), Op::Sum)?;
        rig.accumulate((&region, wide), (far, wide), Op::Sum)?;
        assert_eq!(rig.compare_and_swap(far.at(2 * STRIDE), 20, 50)?, 20);
        assert_eq!(cause(rig.put(&[1; 6], (far.at(1), wide))), ErrorKind::OutOfRange);
    }
    rig.barrier()?;
    let expected = if rig.is_owner() { [12, 14, 16, 18, 50, 130] } else { [1, 2, 3, 4, 5, 60] };
    for (i, expected) in expected.into_iter().enumerate() {
        assert_eq!(region.load(i / 2 * STRIDE as usize + i % 2)?, expected);
    }
    // Where those offsets would lead if they were cut to 32 bits.
    assert_eq!([region.load(6)?, region.load(7)?], [0, 0]);
    rig.finish()
}
