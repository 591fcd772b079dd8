//! The machine as a launcher hosts it: nodes are threads that really run beside it.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, fence};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use kernel_rma_hal::torus::{REGISTER_BYTES, Torus};
use kernel_rma_hal::{
    Arena, Channel, ContextSet, Device, DeviceAddress, Instant, Options, Platform, Queue, Rank,
};
use kernel_rma_model::Machine;

const RAM: DeviceAddress = DeviceAddress(0x8000_0000);

struct Guest {
    rank: Rank,
    base: usize,
    doorbells: Sender<Option<Rank>>,
    line: &'static (Mutex<()>, Condvar),
}

// SAFETY: the addresses are those that `attach` is given, and the barriers are fences.
unsafe impl Platform for Guest {
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        Some((DeviceAddress(RAM.0 + (address - self.base) as u64), len))
    }
    fn release_barrier(&self) {
        fence(Ordering::Release);
    }
    fn acquire_barrier(&self) {
        fence(Ordering::Acquire);
    }
    fn full_barrier(&self) {
        fence(Ordering::SeqCst);
    }
    fn doorbell(&self) {
        self.doorbells.send(Some(self.rank)).unwrap();
    }
    fn now(&self) -> Instant {
        Instant(0)
    }
    fn spins(&self) -> u32 {
        0
    }
    fn idle(&self, _: Instant, still_idle: &dyn Fn() -> bool) {
        let masked = self.line.0.lock().unwrap();
        if still_idle() {
            let (_masked, wait) =
                self.line.1.wait_timeout(masked, Duration::from_secs(60)).unwrap();
            assert!(!wait.timed_out(), "rank {} has lost an interrupt", self.rank);
        }
    }
    fn wake(&self) {
        interrupt(self.line);
    }
}

fn interrupt(line: &(Mutex<()>, Condvar)) {
    drop(line.0.lock());
    line.1.notify_all();
}

/// Sends `count` numbers to the same context of the other node, and sums what comes from there.
fn exchange(device: &'static Torus<Guest>, context: u8, count: u64) -> u64 {
    let (mut queue, contexts) = (device.take_queue(context).unwrap(), ContextSet::only(context));
    let to = Rank(1 - device.rank().0).context(context);
    let (mut sent, mut received, mut sum) = (0, 0, 0);
    while sent < count || received < count {
        let watch = device.watch(contexts);
        if sent < count && queue.send(to, Channel::User, 0, |_| ([sent, 0], 0)).is_ok() {
            sent += 1;
        } else if let Some(packet) = queue.peek(Channel::User) {
            queue.release(Channel::User);
            (received, sum) = (received + 1, sum + packet.header[0]);
        } else {
            device.idle(contexts, watch, Instant::NEVER);
        }
    }
    sum
}

#[test]
fn two_cores_a_node_sleep_at_once_and_lose_no_interrupt() {
    const COUNT: u64 = 20_000;
    static LINES: [(Mutex<()>, Condvar); 2] = [const { (Mutex::new(()), Condvar::new()) }; 2];
    let mut machine = Machine::new("2".parse().unwrap());
    let (doorbells, rung) = channel();
    let nodes = [Rank(0), Rank(1)].map(|rank| {
        let mut all = Arena::new(vec![MaybeUninit::new(0); 1 << 17].leak());
        let ram = NonNull::from(
            all.bytes(std::alloc::Layout::from_size_align(1 << 16, 64).unwrap()).unwrap(),
        );
        let base = ram.cast::<u8>();
        // SAFETY: the memory is leaked. Its first page is the registers, and the rest the arena.
        let mut arena = unsafe {
            machine.attach(rank, NonNull::slice_from_raw_parts(base, ram.len()), RAM, RAM);
            Arena::new(&mut (&mut *ram.as_ptr())[REGISTER_BYTES..])
        };
        let (base, doorbells) = (base.as_ptr().expose_provenance(), doorbells.clone());
        std::thread::spawn(move || {
            let guest =
                Guest { rank, base, doorbells: doorbells.clone(), line: &LINES[rank.0 as usize] };
            let registers = NonNull::new(std::ptr::with_exposed_provenance_mut(base)).unwrap();
            let options = Options::new().contexts(2).ring_slots(2);
            // SAFETY: these are the node's registers.
            let device = unsafe { Torus::open(guest, registers, &mut arena, options) }.unwrap();
            let device = &*arena.place(device).unwrap();
            let cores =
                [0, 1].map(|core| std::thread::spawn(move || exchange(device, core, COUNT)));
            let sums = cores.map(|core| core.join().ok());
            doorbells.send(None).unwrap();
            sums
        })
    });
    let mut running = nodes.len();
    while running > 0 {
        match rung.recv_timeout(Duration::from_secs(120)).unwrap() {
            Some(rank) => machine.doorbell(rank),
            None => running -= 1,
        }
        while machine.run(|rank| interrupt(&LINES[rank.0 as usize])) {}
    }
    assert_eq!(nodes.map(|node| node.join().unwrap()), [[Some(COUNT * (COUNT - 1) / 2); 2]; 2]);
    assert_eq!(machine.statistics().total.packets, 4 * COUNT);
}
