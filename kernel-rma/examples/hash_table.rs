//! A distributed hash table, with linear probing in each node's part of a segment.
//!
//! An insert is an active message to the key's owner, whose handlers run one at a time and so need
//! no lock. A lookup is one-sided: it gets slots from the owner until it finds the key or a gap.
#![cfg_attr(target_os = "none", no_std, no_main)]

use kernel_rma::prelude::*;

const SLOTS: usize = 256;
const KEYS_PER_NODE: u64 = 20;
const INSERT: u16 = 0;

plain! {
    /// A slot of the table. It is empty while its key is zero.
    struct Entry { key: u64, value: u64 }
}

kernel_rma_start::main!(run);

fn run(env: &mut impl Environment) -> Result {
    let world = World::open(env)?;
    let (me, nodes) = (u64::from(world.rank().0), u64::from(world.nodes()));
    let owner = |key| Rank((hash(key) / SLOTS as u64 % nodes) as u32);
    let table = Segment::<_, Entry>::allocate(world.group(), env.arena(), SLOTS)?;

    let slots = table.local_part();
    world.on(INSERT, env.arena(), move |_, message| {
        let entry: Entry = message.value()?;
        let (index, _) = probe(entry.key, |index| slots.load(index))?;
        slots.store(index, entry)
    })?;
    let lookup = |key| {
        let get = |index| {
            let mut slot = [Entry { key: 0, value: 0 }];
            world.get(&mut slot, table.at(owner(key), index)?).map(|()| slot[0])
        };
        probe(key, get).map(|(_, entry)| (entry.key == key).then_some(entry.value))
    };

    let keys_of = |node| (1..=KEYS_PER_NODE).map(move |n| node * KEYS_PER_NODE + n);
    for key in keys_of(me) {
        world.send(owner(key), INSERT, &Entry { key, value: key * key })?;
    }
    world.flush_all()?;
    world.group().barrier()?;

    for key in keys_of((me + 1) % nodes) {
        assert_eq!(lookup(key)?, Some(key * key));
    }
    assert_eq!(lookup(u64::MAX)?, None);
    kernel_rma_start::println!(env, "found all {KEYS_PER_NODE} keys of the next node");
    world.close()
}

fn hash(key: u64) -> u64 {
    key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
}

/// The slot that has `key`, or else the empty one where it belongs.
fn probe(key: u64, mut slot: impl FnMut(usize) -> Result<Entry>) -> Result<(usize, Entry)> {
    for index in (0..SLOTS).map(|step| (hash(key) as usize % SLOTS + step) % SLOTS) {
        let entry = slot(index)?;
        if entry.key == key || entry.key == 0 {
            return Ok((index, entry));
        }
    }
    Err(ErrorKind::Rejected.into())
}
