//! Scattered regions, and revocation on the near side.

use std::ptr::NonNull;

use kernel_rma_hal::{
    Device, Environment, Key, Options, Platform, Queue, Refusal, RegisterError, Rights, Stage,
};

use crate::node::{A_WHILE, KEY, Node, at, contents, pattern, simulator};

#[test]
fn transfers_follow_scattered_pages_on_both_sides() {
    const LEN: usize = 100_000;
    let report = simulator("2").scattered_pages().run(|sim| {
        let mut node = Node::open(sim, Options::new());
        let memory = node.expose(&pattern(node.rank, LEN));
        assert!(node.sim.platform().translate(memory.addr().get(), LEN).unwrap().1 <= 4096);
        if node.rank == 0 {
            node.queue.put(at(1, 3), KEY, 1001, 40_000, false).unwrap();
            node.queue.get(at(1, 50_001), KEY, 60_000, 40_000).unwrap();
        }
        node.sim.sleep(A_WHILE);
        contents(memory)
    });
    let (mut near, mut far) = (pattern(0, LEN), pattern(1, LEN));
    far[3..40_003].copy_from_slice(&near[1001..41_001]);
    near[60_000..].copy_from_slice(&far[50_001..90_001]);
    assert!(report.unwrap().results == [near, far]);
}

#[test]
fn a_full_list_of_extents_refuses_a_region_until_another_is_revoked() {
    let report = simulator("1").memory(1 << 20).scattered_pages().run(|sim| {
        let mut node = Node::open(sim, Options::new().regions(4));
        let (device, key) = (node.device, |slot| Key::new(slot, 0, 1));
        let memory = NonNull::from(node.sim.arena().slice(1_000_000, |_| 0u8).unwrap());
        // SAFETY: only this pointer covers the memory, and nobody accesses it.
        let register = |slot, memory| unsafe { device.register(key(slot), memory, Rights::FULL) };
        let first = [0, 1, 2].map(|slot| register(slot, memory));
        // SAFETY: the key is registered.
        node.until(|_| unsafe { device.revoke(key(0)) }.then_some(()));
        (first, register(2, memory), register(3, NonNull::from(&[0u8; 8][..])))
    });
    let first = [Ok(()), Ok(()), Err(RegisterError::TooScattered)];
    assert_eq!(report.unwrap().results, [(first, Ok(()), Err(RegisterError::Untranslatable))]);
}

#[test]
fn a_revoked_region_is_neither_read_by_its_put_nor_written_by_its_get() {
    const LEN: usize = 1 << 20;
    for get in [false, true] {
        let report = simulator("2").run(|sim| {
            let mut node = Node::open(sim, Options::new());
            let memory = node.expose(&vec![node.rank as u8; LEN]);
            if node.rank == 0 {
                let (far, queue) = (at(1, 0), &mut node.queue);
                if get { queue.get(far, KEY, 0, LEN) } else { queue.put(far, KEY, 0, LEN, true) }
                    .unwrap();
                node.sim.sleep(A_WHILE / 100);
                // SAFETY: the key is registered. Once it is revoked, the memory is ours again.
                unsafe {
                    node.until(|node| node.device.revoke(KEY).then_some(()));
                    memory.cast::<u8>().write_bytes(2, LEN);
                }
                assert_eq!(node.event().stage, Stage::Refused(Refusal::Key));
            }
            node.sim.sleep(A_WHILE);
            let bytes = contents(memory);
            [0, 1, 2].map(|value| bytes.contains(&value))
        });
        assert_eq!(report.unwrap().results, [[false, false, true], [!get, true, false]]);
    }
}

#[test]
fn a_non_coherent_cache_holds_writes_until_their_line_is_cleaned() {
    let report = simulator("1").non_coherent().run(|sim| {
        let (platform, bytes) = (sim.platform(), sim.arena().slice(128, |_| 1u8).unwrap());
        let memory = NonNull::from(bytes);
        platform.clean(memory.addr().get() + 70, 1);
        // SAFETY: losing the other line is the point.
        unsafe { platform.invalidate(memory.addr().get(), 128) };
        contents(memory)
    });
    assert_eq!(report.unwrap().results, [[[0; 64], [1; 64]].concat()]);
}
