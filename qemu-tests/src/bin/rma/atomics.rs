//! Accumulates and atomics are atomic for each element, and keep their order.
#![expect(unsafe_code, reason = "adds an element type, as a C layer does")]

use core::fmt::Debug;

use kernel_rma::hal::Device;
use kernel_rma::reduce::{
    Complex, CustomType, Element, Function, Op, PairI16I32, PairI64I64, Reduction,
};
use kernel_rma::rma::Operation;
use kernel_rma::{Atomic, Environment, ErrorKind, Notify, Progress, Rank, Remote, Result, Rights};
use qemu_tests::Outcome;

use crate::rig::{Rig, assert_holds, cause, rows};

pub(crate) fn a_wide_element_is_never_torn(env: &mut impl Environment) -> Outcome {
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 1, |_| Complex::new(0.0, -0.0))?;
    for round in 1..=2000 {
        let value = f64::from(round);
        let op = if rig.is_origin() { Op::NoOp } else { Op::Replace };
        let mine = if round == 2000 { value } else { value + 0.25 * f64::from(rig.rank().0) };
        let old = rig.fetch_and_op(far, op, Complex::new(mine, -mine))?;
        assert_eq!(old.re, -old.im);
    }
    rig.expect(&region, |_| Complex::new(2000.0, -2000.0))?;
    rig.finish()
}

/// The accumulates are far longer than the rings, and do not commute.
pub(crate) fn a_fetch_sees_the_accumulates_queued_before_it(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 20_000;
    let rig = Rig::tight(env, 4)?;
    let (region, far) = rig.expose(env, LEN, |_| 0u64)?;
    let (threes, last) = (rig.region(env, LEN, |_| 3)?, far.at(LEN as u64 - 1));
    let mut value = 0;
    for round in 0..6 {
        value = (value + 3) * 3;
        if rig.is_origin() {
            rig.start_accumulate(&threes, far, Op::Sum, Notify::NONE)?;
            rig.start_accumulate(&threes, far, Op::Product, Notify::NONE)?;
            let seen = match round % 2 {
                0 => rig.fetch_and_op(last, Op::NoOp, 0)?,
                _ => rig.compare_and_swap(last, 0, 1)?,
            };
            assert_eq!(seen, value);
        }
    }
    rig.expect(&region, |_| value)?;
    rig.finish()
}

/// Fetch-and-op, the core's atomic and a compare-and-swap loop all raise the one word.
pub(crate) fn each_old_value_of_a_counter_appears_once(env: &mut impl Environment) -> Outcome {
    const EACH: usize = 300;
    let rig = Rig::open(env)?;
    let (counter, far) = rig.expose(env, 1, |_| 0u64)?;
    let total = EACH * rig.nodes() as usize;
    let (tally, marks) = rig.expose(env, total, |_| 0u8)?;
    for round in 0..EACH {
        let old = match round % 3 {
            0 => rig.fetch_and_op(far, Op::Sum, 1)?,
            1 => rig.context().fetch(far, Atomic::Add(1))?,
            _ => {
                let mut guess = 0;
                loop {
                    match rig.compare_and_swap(far, guess, guess + 1)? {
                        old if old == guess => break old,
                        old => guess = old,
                    }
                }
            }
        };
        rig.accumulate(&[1], marks.at(old), Op::Sum)?;
    }
    rig.expect(&counter, |_| total as u64)?;
    rig.expect(&tally, |_| 1)?;
    rig.finish()
}

/// The long accumulates go on until the others have finished, so starving those would hang.
pub(crate) fn no_update_is_lost_beside_long_accumulates(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 8192;
    const EACH: i64 = 100;
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, LEN, |_| 0i64)?;
    let alias = rig.node().alias(region.slice(5000..5001)?, Rights::ACCUMULATE)?;
    let (word, (_, finished)) = (rig.publish(&alias)?, rig.expose(env, 1, |_| 0u32)?);
    let mut sweeps = 0;
    if rig.is_origin() {
        let ones = env.arena().slice(LEN, |_| 1)?;
        while sweeps < 3 || rig.fetch_and_op(finished, Op::NoOp, 0)? < 2 {
            rig.accumulate(&*ones, far, Op::Sum)?;
            sweeps += 1;
        }
    } else {
        for round in 0..EACH {
            rig.fetch_and_op(if round % 2 == 0 { word } else { far.at(5000) }, Op::Sum, 1)?;
        }
        rig.accumulate(&[1], finished, Op::Sum)?;
    }
    let sweeps = rig.broadcast(Rank(0), sweeps)? as i64;
    rig.expect(&region, |i| if i == 5000 { sweeps + 2 * EACH } else { sweeps })?;
    rig.finish()
}

pub(crate) fn compare_and_swap_works_on_every_width(env: &mut impl Environment) -> Outcome {
    /// The element starts with every bit set, and lies at an odd address.
    fn swap<T: Element + PartialEq + Debug>(
        rig: &Rig<impl Device>,
        far: Remote,
        [ones, other]: [T; 2],
    ) -> Result {
        let at = far.at(1).cast();
        assert_eq!(rig.compare_and_swap(at, other, other)?, ones);
        assert_eq!(rig.compare_and_swap(at, ones, other)?, ones);
        assert_eq!(rig.compare_and_swap(at, ones, ones)?, other);
        assert_eq!(rig.fetch_and_op(at, Op::Replace, ones)?, other);
        Ok(())
    }
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 18, |_| u8::MAX)?;
    if rig.is_origin() {
        swap(&rig, far, [-1i8, 5])?;
        swap(&rig, far, [u16::MAX, 0xff])?;
        swap(&rig, far, [-1i32, i32::MAX])?;
        swap(&rig, far, [u64::MAX, u64::MAX >> 1])?;
        // Its padding is zero here and not there, and must not count.
        swap(&rig, far, [PairI16I32::new(-1, -1), PairI16I32::new(-1, 7)])?;
        swap(&rig, far, [-1, 0].map(|index| PairI64I64::new(-1, index)))?;
    }
    rig.expect(&region, |_| u8::MAX)?;
    rig.finish()
}

/// Three words, whose size divides neither a packet nor a chunk.
fn triple(number: u8) -> Result<CustomType> {
    unsafe fn sum(_: usize, target: *mut u8, source: *const u8, count: usize) {
        for word in 0..3 * count {
            // SAFETY: the contract of a `Function`.
            unsafe {
                let (to, from) = (target.cast::<u64>().add(word), source.cast::<u64>().add(word));
                to.write_unaligned(to.read_unaligned().wrapping_add(from.read_unaligned()));
            }
        }
    }
    // SAFETY: `sum` keeps to its elements, whatever they hold.
    unsafe { CustomType::new(number, 24, 8, |op| (op == Op::Sum).then_some((sum as Function, 0))) }
}

pub(crate) fn an_added_type_accumulates_once_its_target_knows_it(
    env: &mut impl Environment,
) -> Outcome {
    const WORDS: usize = 3 * 2000;
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, WORDS / 3 * 4, |i| i as u64)?;
    let (source, old) = (rig.region(env, WORDS, |_| 5)?, rig.region(env, WORDS, |_| 0)?);
    let how = Reduction::custom(Op::Sum, &triple(15)?)?;
    let add = |far| {
        rig.complete(Operation::get_accumulate(&source, &old, (far, rows(WORDS / 3, 3, 4)), how))
    };
    if rig.is_origin() {
        // An absolute address is never mapped, so the target is asked, and finds no such type.
        assert_eq!(cause(add(Remote::absolute(rig.owner(), 8))), ErrorKind::UndefinedOperation);
    }
    rig.barrier()?;
    (0..16).chain([3]).try_for_each(|number| rig.add_type(triple(number)?))?;
    assert_eq!(cause(rig.add_type(triple(16)?)), ErrorKind::OutOfTypes);
    rig.barrier()?;
    if rig.is_origin() {
        add(far)?;
        assert_holds(&old, |i| (i / 3 * 4 + i % 3) as u64);
    }
    rig.expect(&region, |i| i as u64 + if i % 4 < 3 { 5 } else { 0 })?;
    rig.finish()
}

pub(crate) fn a_flag_follows_its_data(env: &mut impl Environment) -> Outcome {
    const LEN: usize = 5000;
    let rig = Rig::open(env)?;
    let (region, far) = rig.expose(env, 2 * LEN, |_| 0u64)?;
    let ((flag, far_flag), source) = (rig.expose(env, 1, |_| 0u32)?, rig.region(env, LEN, |_| 0)?);
    for round in 1..=10u32 {
        if rig.is_origin() {
            (0..LEN).try_for_each(|i| source.store(i, round.into()))?;
            rig.start_put_flag(&source, (far, rows(LEN, 1, 2)), far_flag, round, Notify::NONE)?;
        } else {
            rig.context().wait_until(|_| flag.load(0) == Ok(round))?;
            assert_eq!(region.load(2 * LEN - 2)?, round.into());
            assert_holds(&region, |i| if i % 2 == 0 { round.into() } else { 0 });
        }
        rig.barrier()?;
    }
    if rig.is_origin() {
        rig.put_flag::<u64, _>(&[], far, far_flag, 77)?;
    }
    rig.expect(&flag, |_| 77)?;
    rig.finish()
}
