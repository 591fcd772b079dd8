//! Atomics on words, under the lock and by the CPU.

use kernel_rma::*;
use qemu_tests::Outcome;

use crate::rig::*;

const KINDS: [Rights; 2] = [Rights::FULL, Rights::READ.union(Rights::WORD_ATOMICS)];

pub(crate) fn every_atomic_matches_a_plain_loop(env: &mut impl Environment) -> Outcome {
    let mut rig = Rig::new(env, Options::new())?;
    for rights in KINDS {
        macro_rules! check {
            ($($word:ty),*) => {$(
                let (_region, there) = rig.pair::<$word>(env.arena(), 3, rights)?;
                let mut model: $word = 0;
                for (n, x) in [5, <$word>::MAX, 0x0f0f, <$word>::MIN, !2].into_iter().cycle().take(50).enumerate() {
                    let (atomic, new) = match n % 11 {
                        0 => (Atomic::Swap(x), x),
                        1 | 2 => (Atomic::Add(x), model.wrapping_add(x)),
                        3 => (Atomic::And(x), model & x),
                        4 => (Atomic::Xor(x), model ^ x),
                        5 => (Atomic::Min(x), model.min(x)),
                        6 => (Atomic::Max(x), model.max(x)),
                        7 => (Atomic::CompareSwap { expected: model, new: x }, x),
                        8 => (Atomic::CompareSwap { expected: model.rotate_right(1) ^ 1, new: !model }, if model.rotate_right(1) ^ 1 == model { !model } else { model }),
                        9 => (Atomic::Or(x), model | x),
                        _ => (Atomic::Load, model),
                    };
                    assert_eq!(rig.context.fetch(there.at(1), atomic)?, model, "{atomic:?}");
                    model = new;
                }
                let mut words = [1; 3];
                rig.context.read(&mut words, there)?;
                assert_eq!(words, [0, model, 0]);
            )*};
        }
        check!(u32, i32, u64, i64);
    }
    rig.finish()
}

pub(crate) fn each_old_value_of_a_shared_counter_appears_once(
    env: &mut impl Environment,
) -> Outcome {
    const EACH: usize = 200;
    let mut rig = Rig::new(env, Options::new())?;
    let total = EACH * rig.nodes as usize;
    for rights in KINDS {
        let words = rig.node.allocate::<u64>(env.arena(), 1 + total, rights)?;
        // The odd nodes use a second registration of the same memory.
        let alias = rig.node.alias(words.span(), rights)?;
        let keys = [rig.keys(env.arena(), words.key())?[0], rig.keys(env.arena(), alias.key())?[0]];
        let counter = Remote::<u64>::new(Rank(0), keys[rig.me as usize % 2]);
        let handles = [(); 8].map(|()| rig.context.handle().unwrap());
        for _ in 0..EACH / handles.len() {
            for handle in handles {
                rig.context.retry(|port| port.atomic(counter, Atomic::Add(1), handle))?;
            }
            let mut last = None;
            for handle in handles {
                rig.context.wait(handle)?;
                let ticket = rig.context.fetched::<u64>(handle)?;
                assert!(last.replace(ticket) < Some(ticket), "atomics keep their order");
                assert_eq!(rig.context.fetch(counter.at(1 + ticket), Atomic::Add(1))?, 0);
            }
        }
        rig.settle()?;
        assert_eq!(words.load(0)?, if rig.me == 0 { total as u64 } else { 0 });
    }
    rig.finish()
}
