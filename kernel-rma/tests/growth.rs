//! Tables that grow, on nodes with an allocator and a torus unit whose region table has four slots.

use kernel_rma::hal::{Device, Topology};
use kernel_rma::layout::Layout;
use kernel_rma::reduce::Op;
use kernel_rma::window::Window;
use kernel_rma::{
    Arena, Capacity, Environment, ErrorKind, Node, Options, Progress, Rank, Region, Remote, Result,
    Rights, Sizes, World,
};
use kernel_rma_model::Simulator;

fn from_heap(bytes: usize) -> Option<Arena> {
    Some(Arena::new(Box::leak(Box::new_uninit_slice(bytes))))
}

fn open<E: Environment>(env: &mut E) -> Result<&'static World<E::Device>> {
    let node = Node::open(env, Options::new().regions(4))?;
    node.set_allocator(from_heap);
    let context = node.context(0, Sizes::new().handles(1), env.arena())?;
    World::new(context, Capacity::new().windows(1), env.arena())
}

fn pair() -> Simulator {
    Simulator::new(Topology::torus(&[2]).unwrap())
}

fn peer(world: &World<impl Device>) -> Rank {
    Rank(1 - world.rank().0)
}

#[test]
fn regions_beyond_the_devices_table_take_every_transfer_and_go_stale() {
    let report = pair().try_run(|env| -> Result {
        let world = open(env)?;
        let (node, me) = (world.node(), world.rank().0);
        let allocate = |_| node.allocate::<u32>(env.arena(), 300, Rights::FULL);
        let mut regions = (0..200).map(allocate).collect::<Result<Vec<_>>>()?;
        let mut keys = vec![regions[0].key(); 400];
        world.group().allgather(&Vec::from_iter(regions.iter().map(Region::key)), &mut keys)?;
        let remote = |index: usize| Remote::new(peer(world), keys[(1 - me as usize) * 200 + index]);

        // Regions 0 to 3 are the device's, so each side is of either kind in turn.
        for (from, to) in [(0, 1), (2, 100), (101, 3), (102, 199)] {
            let data = Vec::from_iter((0..300).map(|i| 1000 * from as u32 + i + me));
            regions[from].write(0, &data)?;
            let done = [world.handle()?, world.handle()?];
            world.start_put(&regions[from], remote(to), done[0])?;
            world.wait(done[0])?;
            world.context().write(&[data[0] + 7], remote(to))?;
            regions[from].write(0, &[0; 300])?;
            world.start_get(&regions[from], remote(to), done[1])?;
            world.wait(done[1])?;
            assert_eq!(
                [regions[from].load(0)?, regions[from].load(299)?],
                [data[0] + 7, data[299]]
            );
        }

        // Both nodes have a region of this number, and still each refuses the other's key.
        let own_key = Remote::new(peer(world), regions[150].key());
        assert_eq!(world.put(&[1u32], own_key), Err(ErrorKind::StaleKey.at(peer(world))));
        world.group().barrier()?;
        world.context().deregister(&mut regions[150])?;
        let _successor = node.allocate::<u32>(env.arena(), 300, Rights::FULL)?;
        world.group().barrier()?;
        assert_eq!(world.put(&[1u32], remote(150)), Err(ErrorKind::StaleKey.at(peer(world))));
        world.close()
    });
    report.unwrap();
}

#[test]
fn windows_are_made_although_the_members_free_entries_alternate() {
    let report = pair().try_run(|env| -> Result {
        let world = open(env)?;
        let me = world.rank().0 as usize;
        let register = |_| world.node().register::<u8>(&mut [], Rights::READ).unwrap();
        for region in Vec::from_iter((0..20_000).map(register)).iter_mut().skip(me).step_by(2) {
            world.context().deregister(region)?;
        }
        let allocate = |_| Window::<_, u64>::allocate(world.group(), env.arena(), 1);
        let windows = (0..50).map(allocate).collect::<Result<Vec<_>>>()?;
        for (value, mut window) in (1..).zip(windows) {
            let epoch = window.fence()?;
            epoch.store(peer(world), 0, value)?;
            epoch.close()?;
            assert_eq!(window.free()?[0], value);
        }
        world.close()
    });
    // A round for each alternating entry would be a million packets.
    assert!(report.unwrap().statistics.total.packets < 5000);
}

#[test]
fn a_layout_may_cover_many_attached_ranges() {
    let report = pair().try_run(|env| -> Result {
        let world = open(env)?;
        let mut window = Window::dynamic(world.group())?;
        let memory = env.arena().slice(300, |i| i as u32)?;
        let mut bases = [0; 2];
        world.group().allgather(&[memory.as_ptr().addr() as u64], &mut bases)?;
        let base = bases[peer(world).0 as usize] as usize;
        let ranges = memory.chunks_mut(3).map(|three| window.attach(&mut three[..2]).unwrap());
        let ranges = Vec::from_iter(ranges);
        let (epoch, mut old) = (window.fence()?, [0; 200]);
        let pairs = Layout::tile::<u32>(100, 2, 3)?;
        let gaps_too = epoch.put(&[9; 200], peer(world), (base + 4, pairs));
        assert_eq!(gaps_too, Err(ErrorKind::OutOfRange.at(peer(world))));
        epoch.get_accumulate(&[1000; 200], &mut old, peer(world), (base, pairs), Op::Sum)?;
        epoch.close()?;
        assert!(old.into_iter().eq((0..300).filter(|i| i % 3 != 2)));
        for (first, mut range) in (1000..).step_by(3).zip(ranges) {
            assert_eq!(range.detach()?, [first, first + 1]);
        }
        window.free()?;
        world.close()
    });
    report.unwrap();
}
