//! One case on every tile: a check of the conformance suite by its name, or a test of the loader.
//!
//! Each check runs in a job of its own, since the rings of all their jobs together would not fit a tile.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(not(target_os = "none"))]
fn main() -> Result<(), &'static str> {
    Err("this program is for a tile: run `cargo xtask qemu-test --target blackhole`")
}

#[cfg(target_os = "none")]
kernel_rma_start::main!(node::run);

#[cfg(target_os = "none")]
mod node {
    use core::hint::black_box;

    use kernel_rma::hal::atomic::AtomicU32;
    use kernel_rma::hal::atomic::Ordering::Relaxed;
    use kernel_rma::hal::conformance::{Failure, checks};
    use kernel_rma::hal::{Device, Environment, Options, Rank, WaitNote};
    use kernel_rma_start::println;

    pub(crate) fn run(env: &mut impl Environment) -> Result<(), Failure> {
        match env.argument(0) {
            Some("echo") => echo(env),
            Some("two_cores") => two_cores(env),
            Some("panic") => panic!("as the test asks"),
            Some("overflow") => _ = recurse(0),
            Some("hang") => hang(env),
            name => {
                let check =
                    checks().find(|check| Some(check.name()) == name).expect("a case's name");
                let verdict = check.run(env)?;
                println!(env, "{verdict:?}");
            }
        }
        Ok(())
    }

    /// Prints its second argument, and its input.
    fn echo(env: &mut impl Environment) {
        let mut input = [0; 64];
        let len = env.read_input(&mut input).expect("input can be read");
        let argument = env.argument(1).unwrap_or_default();
        println!(env, "<{argument}> <{}>", str::from_utf8(&input[..len]).expect("text"));
    }

    /// Both cores add to one word, by compare-and-swap.
    fn two_cores(env: &mut impl Environment) {
        const EACH: u32 = 100;
        static SUM: AtomicU32 = AtomicU32::new(0);
        static STARTED: AtomicU32 = AtomicU32::new(0);
        fn add() {
            STARTED.fetch_add(1, Relaxed);
            while STARTED.load(Relaxed) < 2 {}
            for round in 0..EACH {
                // Of another length each time, so that the cores do not fall into step.
                (0..round % 7).for_each(|step| _ = black_box(step));
                _ = SUM.fetch_update(Relaxed, Relaxed, |sum| Some(sum + 1));
            }
        }
        env.spawn(&add).expect("the second core is free");
        add();
        env.join();
        assert_eq!(SUM.load(Relaxed), 2 * EACH);
    }

    /// Takes a little more stack than the first core has, and comes back.
    fn recurse(depth: u32) -> u32 {
        let mut frame = [core::mem::MaybeUninit::<u32>::uninit(); 256];
        black_box(&mut frame)[0].write(depth);
        if depth < 63 { recurse(depth + 1) + black_box(&frame).len() as u32 } else { 0 }
    }

    fn hang(env: &mut impl Environment) {
        let device = env.open(Options::new().ring_slots(2)).expect("the device opens");
        device.note_wait(&WaitNote::new("the test", Some(Rank(0))));
        loop {
            device.relax();
        }
    }
}
