//! The runtime inside a kernel that is written in C.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use libtest_mimic::Trial;
use qemu_test_runner::Finished;

use super::{MAIN, Shared, boot, products, sources, succeed, trial};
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

/// The kernel for one target.
#[derive(Clone)]
struct Kernel {
    target: Target,
    /// Where its library is installed.
    prefix: Shared,
}

pub(super) fn prepare(target: &Target) -> Result<()> {
    target.bare_metal.context("the target is not bare metal")?.c_compiler()?;
    MAKE.ensure().map(drop)
}

pub(super) fn trials(target: Target) -> Vec<Trial> {
    let kernel = Kernel { target, prefix: Shared::default() };
    let mut trials = vec![
        kernel.trial("mpi::3", |it| it.passes("--torus 3", 3, "")),
        kernel.trial("mpi::2,non-coherent", |it| it.passes("-n 2 --fault non-coherent", 2, "")),
    ];
    if target.name != MAIN {
        return trials;
    }
    trials.extend([
        kernel.trial("mpi::2x2x2", |it| it.passes("--torus 2x2x2", 8, "")),
        kernel.trial("mpi::3,said_to_be_non-coherent", |it| {
            it.passes("--torus 3", 3, "m->non_coherent = true")
        }),
        kernel.trial("mpi::2,arena_of_1m", |it| it.passes("-n 2", 2, "m->arena_size = 1 << 20")),
        kernel
            .trial("mpi::2,only_the_arena_shared", |it| it.passes("-n 2", 2, "m->shared_size = 0")),
        kernel.trial("a_blocking_call_in_a_reduction_fails", |it| {
            let source = crate::root().join("xtask/src/kernels/blocking_reduction.c");
            let flags = format!("'{}' -Wl,--wrap=MPI_Finalize", source.display());
            it.run("-n 2", "", &flags)?.expect(101, &["a blocking call was made inside a handler"])
        }),
        kernel.trial("a_cache_shows_a_hook_that_does_not_clean", |it| {
            let lazy = "-Wl,--wrap=rma_hook_clean,--defsym=__wrap_rma_hook_clean=rma_hook_relax";
            it.run("-n 2 --fault non-coherent", "", lazy)?.expect(1, &["MPI_Init"])
        }),
    ]);
    trials.extend(MISTAKES.iter().map(|(name, change, cause)| {
        kernel.trial(&format!("is_refused::{name}"), move |it| {
            it.run("-n 1", change, "")?.expect(1, &[cause])
        })
    }));
    trials.extend(LAYOUTS.iter().map(|(name, flags, cause)| {
        let test = move |it: &Kernel| it.run("--sbi", "", flags)?.expect(2, &[cause]);
        kernel.trial(&format!("is_refused_behind_opensbi::{name}"), test)
    }));
    trials
}

impl Kernel {
    fn trial(&self, name: &str, test: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Trial {
        let kernel = self.clone();
        trial(self.target.name, &format!("c::{name}"), move || test(&kernel))
    }

    fn passes(&self, shape: &str, nodes: u32, change: &str) -> Result<()> {
        let sum: u32 = (1..=nodes).sum();
        let line = |rank| {
            format!(
                "[{rank}] got the block of node {}, and the sum {sum}\n",
                (rank + nodes - 1) % nodes
            )
        };
        self.run(shape, change, "")?.expect(0, &(0..nodes).map(line).collect::<Vec<_>>())
    }

    /// Builds a copy of the kernel by its own Makefile, with `change` made to its `rma_machine` and
    /// further `flags` for the compiler.
    fn run(&self, options: &str, change: &str, flags: &str) -> Result<Finished> {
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
        let prefix = self.prefix.get(|| {
            let prefix = products().join("c prefix").join(self.target.name);
            crate::c::for_own_kernel(&self.target, &prefix).map(|()| prefix)
        })?;
        make.current_dir(&copy).arg(format!("TARGET={}", self.target.name));
        make.env("PREFIX", prefix).env("EXTRA", extra);
        succeed(&mut make)?;
        boot(options, &copy.path().join("kernel"))
    }
}
