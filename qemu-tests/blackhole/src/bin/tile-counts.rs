//! Counts a core's instructions for puts, beside hand-written NIU writes, and for a round trip, a
//! barrier and a broadcast. It needs two tiles or more.
//!
//! The counts are ticks of the tile's clock, of which ttsim has one for each instruction. Its NoC takes
//! no time, so they say nothing of the network.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(not(target_os = "none"))]
fn main() -> Result<(), &'static str> {
    Err("this program is for a tile: run `cargo xtask run tile-counts --target blackhole`")
}

#[cfg(target_os = "none")]
kernel_rma_start::main!(node::run);

#[cfg(target_os = "none")]
#[expect(unsafe_code, reason = "drives the NIU by hand, as the peer to compare with")]
mod node {
    use core::hint::black_box;
    use core::ptr::with_exposed_provenance_mut;

    use kernel_rma::hal::atomic::AtomicU32;
    use kernel_rma::hal::atomic::Ordering::Relaxed;
    use kernel_rma::reduce::Op;
    use kernel_rma::{
        Action, Context, Environment, Handle, Key, Node, Notify, Options, Progress, Rank, Remote,
        Result, Rights, Sizes, Span, World,
    };
    use kernel_rma_boot::tile::WALL_CLOCK;
    use kernel_rma_start::println;

    const ROUNDS: usize = 9;
    const LONG: usize = 64 << 10;
    /// The last request initiator, which neither of the two cores uses.
    const INITIATOR: u32 = 0xffb2_1800;
    /// The tiles of ranks 0 and 1.
    const TILES: [u32; 2] = [1 | 2 << 6, 1 | 3 << 6];

    fn load(address: u32) -> u32 {
        // SAFETY: each caller names a register, or a word of this program's buffers.
        unsafe { with_exposed_provenance_mut::<u32>(address as usize).read_volatile() }
    }

    fn store(address: u32, value: u32) {
        // SAFETY: as in `load`. The writes that this starts go to the same buffers on rank 1.
        unsafe { with_exposed_provenance_mut::<u32>(address as usize).write_volatile(value) }
    }

    /// Reads back the last store to a source, as the manual asks before a request.
    #[inline(always)]
    fn settle(address: u32) {
        load(address);
        core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
    }

    /// An acknowledged write, with nothing checked.
    #[inline(always)]
    fn write_by_hand(from: u32, tile: u32, to: u32, len: u32) {
        while load(INITIATOR + 0x40) != 0 {}
        for (register, value) in [
            (0, from),
            (8, TILES[0]),
            (0xc, to),
            (0x14, tile),
            (0x1c, 0x12),
            (0x20, len),
            (0x40, 1),
        ] {
            store(INITIATOR + register, value);
        }
    }

    /// The median count of `call`, after which `then` runs uncounted.
    #[inline(never)]
    fn count<S>(
        state: &mut S,
        call: fn(&mut S) -> Result,
        then: fn(&mut S) -> Result,
    ) -> Result<u32> {
        let ticks = |state: &mut S, call: fn(&mut S) -> Result| {
            let (call, before) = (black_box(call), load(WALL_CLOCK));
            call(state).map(|()| load(WALL_CLOCK).wrapping_sub(before))
        };
        let mut counts = [0; ROUNDS];
        for count in &mut counts {
            *count = ticks(state, call)? - ticks(state, |_| Ok(()))?;
            then(state)?;
        }
        counts.sort_unstable();
        Ok(counts[ROUNDS / 2])
    }

    pub(crate) fn run(env: &mut impl Environment) -> Result {
        let (rank, counts) = in_a_context(env)?;
        for (size, [by_hand, put, counted]) in ["8 B", "64 KiB"].into_iter().zip(counts) {
            if rank != Rank(0) {
                break;
            }
            let ratio = |count: u32| f64::from(count) / f64::from(by_hand);
            println!(
                env,
                "put of {size}: {by_hand} by hand, {put} from a context ({:.2}x), {counted} with a handle ({:.2}x)",
                ratio(put),
                ratio(counted)
            );
        }
        collectives(env)
    }

    /// The counts of a short and a long write by hand, from `address` to the same address on rank 1.
    fn by_hand(address: u32) -> Result<[u32; 2]> {
        let mut plain = (address, TILES[1], address, 7u64);
        let short_by_hand = |&mut (from, tile, to, value): &mut (u32, u32, u32, u64)| {
            store(from, value as u32);
            store(from + 4, (value >> 32) as u32);
            settle(from + 4);
            write_by_hand(from, tile, to, 8);
            Ok(())
        };
        let long_by_hand = |&mut (from, tile, to, _): &mut (u32, u32, u32, u64)| {
            settle(from);
            for done in (0..black_box(LONG as u32)).step_by(16 << 10) {
                write_by_hand(from + done, tile, to + done, 16 << 10);
            }
            Ok(())
        };
        Ok([
            count(&mut plain, short_by_hand, |_| Ok(()))?,
            count(&mut plain, long_by_hand, |_| Ok(()))?,
        ])
    }

    /// The counts of a short and a long put: by hand, from a context, and with a handle. It also prints
    /// that of a round trip.
    fn in_a_context<E: Environment>(env: &mut E) -> Result<(Rank, [[u32; 3]; 2])> {
        static HEARD: AtomicU32 = AtomicU32::new(0);
        const KEY: u16 = 0;
        const PING: u16 = 1;
        const PONG: u16 = 2;

        let node = Node::open(env, Options::new())?;
        let mut context = node.context(0, Sizes::new(), env.arena())?;
        let key = node.allocate::<Key>(env.arena(), 1, Rights::empty())?;
        assert!(node.nodes() > 1, "it needs two tiles or more");
        env.arena().align(16)?;
        // Every tile has it at the same address.
        let plain = env.arena().slice(LONG, |_| 0u8)?.as_mut_ptr().expose_provenance() as u32;
        let region = node.allocate::<u64>(env.arena(), LONG / 8, Rights::FULL)?;
        let inbox = key.span();
        context.on(KEY, env.arena(), move |_, _| kernel_rma::Receive::copy(inbox).into())?;
        context.on(PING, env.arena(), |port, _| {
            port.send_immediate(Rank(0), PONG, &[], &[7u64], Notify::NONE)
                .map_or(Action::Again, |()| Action::Done)
        })?;
        context.on(PONG, env.arena(), |_, _| {
            HEARD.store(1, Relaxed);
            Action::Done
        })?;

        let mut counts = [[0; 3]; 2];
        if node.rank() == Rank(1) {
            context.deliver(Rank(0), KEY, &[], &[region.key()])?;
        } else if node.rank() == Rank(0) {
            context.wait_until(|_| key.load(0) != Ok(Key::NONE))?;
            let to = Remote::<u64>::new(Rank(1), key.load(0)?);
            let [short_by_hand, long_by_hand] = by_hand(plain)?;
            let handle = context.handle()?;
            let mut state = (&mut context, to, region.span(), 7u64, handle);
            type State<'a, D> = (&'a mut Context<D>, Remote<u64>, Span<u64>, u64, Handle);
            let mut count_put = |put: fn(&mut State<'_, E::Device>) -> Result| {
                count(&mut state, put, |(context, ..)| context.fence_all())
            };
            counts = [
                [
                    short_by_hand,
                    count_put(|(context, to, _, value, _)| {
                        context.put_immediate(&[*value], *to, Notify::NONE)
                    })?,
                    count_put(|(context, to, _, value, handle)| {
                        context.put_immediate(&[*value], *to, *handle)
                    })?,
                ],
                [
                    long_by_hand,
                    count_put(|(context, to, span, ..)| context.put(*span, *to, Notify::NONE))?,
                    count_put(|(context, to, span, _, handle)| context.put(*span, *to, *handle))?,
                ],
            ];
            let round_trip = count(
                &mut context,
                |context| {
                    HEARD.store(0, Relaxed);
                    context.send_immediate(Rank(1), PING, &[], &[7u64], Notify::NONE)?;
                    context.wait_until(|_| HEARD.load(Relaxed) != 0)
                },
                |_| Ok(()),
            )?;
            println!(env, "round trip of an 8 B message: {round_trip}");
        }
        context.barrier()?;
        node.shutdown([&mut context]).map(|()| (node.rank(), counts))
    }

    /// Prints the counts of a barrier, of a broadcast with the barrier that shows its end, and of a sum.
    fn collectives(env: &mut impl Environment) -> Result {
        let world = World::open(env)?;
        let mut group = world.group();
        let barrier = count(&mut group, |group| group.barrier(), |_| Ok(()))?;
        let broadcast = count(
            &mut group,
            |group| {
                let mut word = [u64::from(group.rank() == Rank(0))];
                group.broadcast(Rank(0), &mut word)?;
                assert_eq!(word, [1]);
                group.barrier()
            },
            |_| Ok(()),
        )?;
        let sum = count(&mut group, |group| group.allreduce(&mut [1u64], Op::Sum), |_| Ok(()))?;
        if world.rank() == Rank(0) {
            let tiles = world.nodes();
            println!(
                env,
                "on {tiles} tiles: barrier {barrier}, broadcast of 8 B and a barrier {broadcast}, sum of 8 B {sum}"
            );
        }
        world.close()
    }
}
