//! Prints the bytes of RAM that each setting of a world costs for each unit, as `cost NAME BYTES`.
#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
kernel_rma_start::main!(node::run);

#[cfg(not(target_os = "none"))]
fn main() -> Result<(), &'static str> {
    Err("this program is a bare-metal kernel: run `cargo xtask size`")
}

#[cfg(target_os = "none")]
mod node {
    use kernel_rma::{Capacity, Environment, Options, Result, Sizes, World};
    use kernel_rma_start::println;

    /// The RAM of one job with every layer.
    fn ram(env: &mut impl Environment, settings: (Options, Sizes, Capacity)) -> Result<usize> {
        env.arena().align(4096)?;
        let (free, (options, sizes, capacity)) = (env.arena().remaining(), settings);
        let builder = World::builder().windows().tagged();
        builder.options(options).sizes(sizes).capacity(capacity).open(env)?.close()?;
        Ok(free - env.arena().remaining())
    }

    pub(crate) fn run(env: &mut impl Environment) -> Result {
        macro_rules! costs {
            ($($field:tt: $($setting:ident)*;)*) => {$($(
                let [low, high] = [256, 512].map(|value| {
                    let capacity = Capacity::new().group_scratch(64);
                    let mut settings = (Options::new(), Sizes::new(), capacity);
                    settings.$field = settings.$field.$setting(value);
                    ram(env, settings)
                });
                println!(env, "cost {} {}", stringify!($setting), (high? - low?).div_ceil(256));
            )*)*};
        }
        costs! {
            0: ring_slots regions;
            1: operations handles handlers receives posts;
            2: queued groups listed_members collectives collective_buffer early_arrivals lock_waits
                calls procedures unexpected messages windows;
        }
        Ok(())
    }
}
