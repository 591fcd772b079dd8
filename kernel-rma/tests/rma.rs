//! What one-sided operations cost in the model: packets and memory. Their effects are tested by
//! the `rma` suite of `qemu-tests`.

#![cfg(not(target_os = "none"))]
#![expect(unsafe_code, reason = "reads how deep the stack has been")]

use std::hint::black_box;

use kernel_rma::hal::Channel;
use kernel_rma::layout::{Block, Layout};
use kernel_rma::reduce::Op;
use kernel_rma::{Environment, Rank, Region, Remote, Result, Rights, World};
use kernel_rma_model::{PacketKind, Report, SimNode, Simulator};

const PAYLOAD: u64 = 512;
const WORDS: usize = 1 << 16;

struct Job<'a> {
    env: &'a mut SimNode,
    world: &'static World<<SimNode as Environment>::Device>,
    near: Region<u64>,
    far: Remote<u64>,
}

/// Runs `program` on two nodes, each with the other's region as its far memory.
fn on_both<T>(program: impl Fn(&mut Job) -> Result<T>) -> Report<T> {
    let job = |env: &mut SimNode| {
        let world = World::open(env)?;
        let near = world.node().allocate(env.arena(), 16 * WORDS, Rights::FULL)?;
        let (mut keys, peer) = ([near.key(); 2], 1 - world.rank().0);
        world.group().allgather_in_place(&mut keys)?;
        let far = Remote::new(Rank(peer), keys[peer as usize]);
        let outcome = program(&mut Job { env, world, near, far })?;
        world.close().map(|()| outcome)
    };
    Simulator::new("2".parse().unwrap()).try_run(job).unwrap()
}

fn on_the_first(program: impl Fn(&mut Job) -> Result) -> Report<()> {
    on_both(|job| if job.world.rank() == Rank(0) { program(job) } else { Ok(()) })
}

fn packets(report: &Report<()>, kind: PacketKind) -> u64 {
    report.statistics.of(kind).packets - on_both(|_| Ok(())).statistics.of(kind).packets
}

#[test]
fn rows_of_eight_bytes_fill_four_fifths_of_each_packet() {
    let column = Layout::tile::<u64>(WORDS, 1, 4).unwrap();
    let columns_of_planes = Layout::tile3::<u64>([WORDS / 4, 4, 1], [5, 3]).unwrap();
    for layout in [column, columns_of_planes] {
        let report = on_the_first(|job| job.world.put(job.near.slice(..WORDS)?, (job.far, layout)));
        let room = PAYLOAD * packets(&report, PacketKind::Message(Channel::Request));
        assert!((room * 4 / 5..=room).contains(&layout.size()), "{room} bytes of payload");
    }
}

#[test]
fn a_strided_get_asks_ahead_and_comes_back_in_full_packets() {
    let column = Layout::tile::<u64>(WORDS, 1, 4).unwrap();
    let report = on_the_first(|job| job.world.get(job.near.slice(..WORDS)?, (job.far, column)));
    assert_eq!(packets(&report, PacketKind::Message(Channel::Reply)), column.size() / PAYLOAD);
    assert!(report.statistics.peak_in_flight >= 8, "{}", report.statistics.peak_in_flight);
}

#[test]
fn the_device_moves_one_row_or_long_rows_without_a_request() {
    for rows in [1, 64] {
        let report = on_the_first(|Job { world, near, far, .. }| {
            let tile = (*far, Layout::tile::<u64>(rows, WORDS / rows, 2 * WORDS / rows)?);
            world.put(near.slice(..WORDS)?, tile)?;
            world.get(near.slice(..WORDS)?, tile)
        });
        assert_eq!(packets(&report, PacketKind::Message(Channel::Request)), 0);
        let probe = u64::from(rows > 1);
        for kind in [PacketKind::Put, PacketKind::GetData] {
            assert_eq!(report.statistics.of(kind).bytes, 8 * WORDS as u64 + probe);
        }
    }
}

const PAINTED: usize = 64 << 10;

/// Marks the stack below the caller, and gives the lowest address marked.
#[inline(never)]
fn paint() -> usize {
    black_box(&mut [0xa5u8; PAINTED]).as_ptr().expose_provenance()
}

/// How many bytes of stack `call` writes to.
#[inline(never)]
fn stack_of(call: &dyn Fn() -> Result) -> Result<usize> {
    let lowest: *const u8 = std::ptr::with_exposed_provenance(paint());
    black_box(call)()?;
    // SAFETY: the bytes are on this core's stack, which stays mapped.
    let spared = (0..PAINTED).take_while(|&i| unsafe { lowest.add(i).read_volatile() } == 0xa5);
    Ok(PAINTED - spared.count())
}

/// The tables are fixed and there is no allocator, so only the stack could grow.
#[test]
fn ten_times_the_blocks_and_bytes_take_no_more_memory() {
    let stack = |blocks: usize| {
        let report = on_both(|Job { env, world, near, far }| {
            let list = env.arena().slice(blocks, |i| Block::new(24 * (blocks - i) as i64, 16))?;
            let (far, near) = ((*far, Layout::spans(list)?), near.slice(..2 * blocks)?);
            stack_of(&|| {
                world.put(near, far)?;
                world.get(near, far)?;
                world.get_accumulate(near, near, far, Op::Max)?;
                world.accumulate(near, far.0, Op::Sum)
            })
        });
        report.results.into_iter().max().unwrap()
    };
    let (small, large) = (stack(10_000), stack(100_000));
    assert!(small > 0 && large <= small && large < 16 << 10, "{small} and {large} bytes");
}
