//! The runtime inside ArceOS.

use anyhow::Result;
use libtest_mimic::Trial;
use qemu_test_runner::Finished;

use super::{Shared, boot, cargo_in, products, sources, succeed, trial};

pub(super) const FOR_X86_64: &str = "--config=.cargo/x86_64.toml";

/// Boots the kernel with these options of the launcher.
type Boot<'a> = &'a dyn Fn(&str) -> Result<Finished>;
type Test = fn(Boot<'_>) -> Result<()>;

const TESTS: [(&str, Test); 4] = [
    ("futures_and_scattered_pages::2x2", |boot| passes(boot, "--torus 2x2", 4)),
    ("futures_and_scattered_pages::3", |boot| passes(boot, "--torus 3", 3)),
    ("scattered_pages_need_dma", |boot| {
        boot("-n 2 --quirk no-get")?.expect(1, &["error: the unit cannot both put and get"])
    }),
    ("a_kernel_that_plays_no_cache_is_refused_one", |boot| {
        boot("--fault non-coherent")?.expect(2, &["`emulated-cache`", "the section .rma.cache"])
    }),
];

pub(super) fn trials(target: &str) -> Vec<Trial> {
    let (triple, config, loader) = match target {
        "riscv64" => ("riscv64gc-unknown-none-elf", None, "--sbi "),
        "x86_64" => ("x86_64-unknown-none", Some(FOR_X86_64), ""),
        _ => return Vec::new(),
    };
    let build = move || {
        succeed(cargo_in(&sources("arceos"), "build")?.args(config))?;
        Ok(products().join(triple).join("debug/rma-on-arceos"))
    };
    let kernel = Shared::default();
    let trials = TESTS.map(|(name, test)| {
        let kernel = kernel.clone();
        trial(target, &format!("arceos::{name}"), move || {
            test(&|options| boot(&format!("{loader}{options}"), kernel.get(build)?))
        })
    });
    trials.into()
}

/// On riscv64 ArceOS ends a panic with status 0, so every node must also have said that it passed.
fn passes(boot: Boot<'_>, shape: &str, nodes: u32) -> Result<()> {
    let lines = (0..nodes).flat_map(|rank| {
        [
            format!("[{rank}] futures: 4 threads and 5 dropped futures counted to {}", 4 * 8 + 5),
            format!("[{rank}] paging: {} bytes in 11 scattered pages", 11 * 4096 - 1000 - 777),
            format!("[{rank}] node {rank} of {nodes} is done"),
        ]
    });
    boot(shape)?.expect(0, &lines.collect::<Vec<_>>())
}
