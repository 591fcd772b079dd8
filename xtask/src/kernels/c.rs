//! The runtime inside a kernel that is written in C.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use libtest_mimic::Trial;
use qemu_test_runner::Finished;

use super::{Shared, TARGET, boot, products, sources, succeed, trial};
use crate::c::MAKE;
use crate::target::Target;

/// A name, what spoils the kernel's description of its machine, and what the library then says.
const MISTAKES: &[(&str, &str, &str)] = &[
    ("no_registers", "m->registers = 0", "rma_hook_machine: `registers` is null"),
    ("no_arena", "m->arena = 0", "`arena` is null"),
    ("tiny_arena", "m->arena_size = 4096", "`arena_size` is under 1 MiB"),
    ("endless_shared", "m->shared_size = SIZE_MAX", "`shared_size` is too large"),
    ("arena_not_shared", "m->shared_size = 4096", "`shared` does not have the arena in it"),
    ("no_unit", "m->registers = (char *)m->arena + m->arena_size / 2", "the right magic number"),
];

/// A name, flags that link the kernel wrongly for `--sbi`, and what the launcher then says.
const LAYOUTS: &[(&str, &str, &str)] = &[
    ("entry_within_the_image", "-Wl,--entry=main", "is not in the 4 GiB from its entry point"),
    (
        "registers_before_data",
        "-Wl,-Ttext=0x80200000,-Tdata=0x84000000,--section-start=.stack=0x81000000",
        "loading it would overwrite .rma.registers or .rma.handoff",
    ),
];

static PREFIX: Shared = Shared::new(|| {
    let prefix = products().join("c prefix");
    crate::c::for_own_kernel(Target::named(TARGET)?, &prefix).map(|()| prefix)
});

pub(super) fn prepare() -> Result<()> {
    Target::named(TARGET)?.prepare()?;
    Target::named(TARGET)?.bare_metal.context("the target is not bare metal")?.c_compiler()?;
    MAKE.ensure().map(drop)
}

pub(super) fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("c::mpi::2x2x2", || passes("--torus 2x2x2", 8, "")),
        trial("c::mpi::3", || passes("--torus 3", 3, "")),
        trial("c::mpi::3,said_to_be_non-coherent", || {
            passes("--torus 3", 3, "m->non_coherent = true")
        }),
        trial("c::mpi::2,arena_of_1m", || passes("-n 2", 2, "m->arena_size = 1 << 20")),
        trial("c::mpi::2,only_the_arena_shared", || passes("-n 2", 2, "m->shared_size = 0")),
    ];
    trials.extend(MISTAKES.iter().map(|(name, change, cause)| {
        trial(&format!("c::is_refused::{name}"), move || run("-n 1", change)?.expect(1, &[cause]))
    }));
    trials.extend(LAYOUTS.iter().map(|(name, flags, cause)| {
        let test = move || run_linked("--sbi", "", flags)?.expect(2, &[cause]);
        trial(&format!("c::is_refused_behind_opensbi::{name}"), test)
    }));
    trials
}

fn passes(shape: &str, nodes: u32, change: &str) -> Result<()> {
    let sum: u32 = (1..=nodes).sum();
    let line = |rank| {
        format!(
            "[{rank}] got the block of node {}, and the sum {sum}\n",
            (rank + nodes - 1) % nodes
        )
    };
    run(shape, change)?.expect(0, &(0..nodes).map(line).collect::<Vec<_>>())
}

fn run(options: &str, change: &str) -> Result<Finished> {
    run_linked(options, change, "")
}

/// Builds a copy of the kernel by its own Makefile, with `change` made to its `rma_machine` and
/// further `flags` for the compiler.
fn run_linked(options: &str, change: &str, flags: &str) -> Result<Finished> {
    let copy = tempfile::tempdir()?;
    crate::c::copy_tree(&sources("c"), copy.path())?;
    let mut extra = String::from(flags);
    if !change.is_empty() {
        let wrapper = format!(
            "#include <kernel_rma_hooks.h>\n\
             void __real_rma_hook_machine(struct rma_machine *m);\n\
             void __wrap_rma_hook_machine(struct rma_machine *m)\n\
             {{ __real_rma_hook_machine(m); {change}; }}\n"
        );
        fs::write(copy.path().join("change.c"), wrapper)?;
        extra += " change.c -Wl,--wrap=rma_hook_machine";
    }
    let mut make = Command::new("make");
    make.current_dir(&copy).arg("--always-make").env("PREFIX", PREFIX.get()?).env("EXTRA", extra);
    succeed(&mut make)?;
    boot(options, &copy.path().join("kernel"))
}
