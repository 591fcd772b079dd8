//! C programs in the simulator: what takes several runs, several files, or a program that is refused.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::CPrograms;
use super::tools::{Test, shell};
use crate::job::Finished;
use crate::{Kind, Programs};

pub(super) const TESTS: &[Test] = &[
    ("a_seed_and_a_plan_replay_exactly_with_mpi", replay),
    ("objects_libraries_and_cxx_have_statics_of_their_own_with_mpi", separate_parts),
    ("what_cannot_be_simulated_is_refused_with_mpi", refusals),
];

fn run(c: &CPrograms, directory: &Path, options: &str, words: &[&str]) -> Result<Finished> {
    let launcher = Programs::installed("sim", Kind::Host, c.prefix.join("bin/rma-run"));
    let options = format!("--timeout 120 {options}");
    let mut command = launcher.command(&options, words[0].as_ref(), &words[1..]);
    Finished::run(command.current_dir(directory))
}

fn replay(c: &CPrograms, directory: &Path) -> Result<()> {
    let mut compile = c.compiler("sim");
    compile.arg("-I").arg(&c.sources).arg(c.sources.join("sim/ranks.c"));
    super::succeed(compile.arg("-o").arg(directory.join("ranks")))?;
    fs::write(directory.join("plan"), "version 1\ndelay 5us\n")?;
    // What the ranks print, without the addresses, and the digest of the schedule.
    let outcome = |options: &str| {
        let run = run(c, directory, &format!("--sim -n 8 {options}"), &["./ranks", "replay"])?;
        run.expect(0, &["[1] ", " spins until ", "[0] from 7", "(trace "])?;
        let digest = run.stderr.split(['(', ')']).find(|part| part.starts_with("trace "));
        let lines = run.stdout.lines().map(|line| line.split(", at ").next().unwrap_or_default());
        anyhow::Ok((lines.collect::<Vec<_>>().join("\n"), digest.map(str::to_owned)))
    };
    let first = outcome("--seed 1 --fault-plan plan")?;
    let again = outcome("--seed 1 --fault-plan plan --trace trace.json --links links.svg")?;
    ensure!(first == again, "one seed has given {first:?} and {again:?}");
    for other in ["--seed 2 --fault-plan plan", "--seed 1"] {
        let (output, digest) = outcome(other)?;
        ensure!(output != first.0 && digest != first.1, "{other} has changed nothing");
    }
    let [trace, links] =
        ["trace.json", "links.svg"].map(|it| fs::read_to_string(directory.join(it)));
    ensure!(trace?.contains("MPI_Barrier") && links?.contains("<svg"), "the pictures are empty");
    Ok(())
}

fn separate_parts(c: &CPrograms, directory: &Path) -> Result<()> {
    let library = "int add(int term) { static int sum; return sum += term; }";
    let program = r#"#include <iostream>
        #include <string>
        #include <mpi.h>
        extern "C" int add(int);
        static std::string text = "sum ";
        int main() {
            int rank;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            try { throw add(rank + 10); } catch (int) { MPI_Barrier(MPI_COMM_WORLD); }
            std::cout << (text += std::to_string(add(0))) << std::endl;
            return MPI_Finalize();
        }"#;
    fs::write(directory.join("add.c"), library)?;
    fs::write(directory.join("main.cpp"), program)?;
    let script = r#"
        export PATH="$PREFIX/bin:$PATH" RMA_TARGET=sim
        cc -shared -fPIC add.c -o libadd.so
        rma-c++ -c main.cpp
        rma-c++ main.o ./libadd.so -o main
        ./main | grep -x 'sum 10'"#;
    shell(c, directory, script)?;
    run(c, directory, "--sim -n 3", &["./main"])?.expect(0, &["[0] sum 10\n", "[2] sum 12\n"])
}

fn refusals(c: &CPrograms, directory: &Path) -> Result<()> {
    let program = r#"#include <mpi.h>
        #include <pthread.h>
        #include <stdio.h>
        int main(void) {
            puts("ran");
        #ifdef THREADS
            pthread_create(&(pthread_t){0}, NULL, (void *(*)(void *))main, NULL);
        #endif
            return MPI_Init(0, 0) + MPI_Finalize();
        }"#;
    fs::write(directory.join("b.c"), program)?;
    let script = r#"
        PATH="$PREFIX/bin:$PATH"
        rma-cc b.c -o linux
        RMA_CC=clang rma-cc --target sim b.c -o sim
        rma-cc --target sim -DTHREADS -pthread -s b.c -o threads
        rma-cc --target sim -static b.c 2>&1 | grep 'leave out -static'"#;
    shell(c, directory, script)?;
    for (options, words, advice) in [
        ("--sim -n 2", &["./linux"][..], "build it with `rma-cc --target sim`"),
        ("--sim -n 2", &["env", "./linux"], "build it with `rma-cc --target sim`"),
        ("--sim -n 2", &["./threads"], "starts threads, with pthread_create"),
        ("--sim -n 2000", &["prlimit", "--nproc=1000", "./sim"], "each of 2000 ranks is a process"),
        ("-n 2", &["./sim"], "is built for the simulator: add --sim"),
        ("-n 2", &["env", "./sim"], "start it with rma-run --sim"),
    ] {
        let run = run(c, directory, options, words)?;
        run.expect(2, &[advice])?;
        ensure!(run.stdout.is_empty(), "{}", run.transcript);
    }
    run(c, directory, "--sim -n 2", &["env", "./sim"])?.expect(0, &["[0] ran", "[1] ran"])
}
