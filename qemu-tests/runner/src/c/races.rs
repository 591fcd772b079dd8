//! The race checker: planted races and their fixes, and correct programs that must raise no alarm.
//!
//! A program of planted races takes a case's name, and runs it with its fix if `fixed` follows. A
//! comment `CASE name: text` begins a case, whose report must have that text. Each line that the
//! report must name ends in the comment `RACE`. A case that `SHARES MEMORY` is for Linux alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use libtest_mimic::Trial;

use super::tools::shell;
use super::{Build, CPrograms, entries, succeed};
use crate::job::Finished;
use crate::{Kind, Programs};

/// The directory of the planted races in C.
pub(super) const GROUP: &str = "races";

/// A program with no race, the launcher's options, and the program's arguments.
type Correct = (&'static str, &'static str, &'static [&'static str]);

const CORRECT_ON_LINUX: [Correct; 2] =
    [("races/linux/own_malloc", "-n 2", &[]), ("races/linux/threads", "-n 2", &[])];
const CORRECT: [Correct; 13] = [
    ("a1/addresses", "-n 3 --symmetric", &["everything"]),
    ("a1/synchronisation", "-n 3", &[]),
    ("armci/pointers", "-n 2", &[]),
    ("armci/sums_and_mutexes", "-n 3", &[]),
    ("mixed/armci_and_mpi", "-n 3", &[]),
    ("mpi/collectives", "-n 3", &[]),
    ("mpi/communicators", "-n 5", &[]),
    ("mpi/messages", "-n 3", &[]),
    ("mpi/one_sided", "-n 3", &[]),
    ("mpi/windows", "-n 2", &[]),
    ("pami/collectives", "-n 3", &[]),
    ("pami/messages", "-n 3", &[]),
    ("pami/transfers", "-n 2", &[]),
];

/// A planted race.
struct Case {
    name: String,
    /// What its report must say.
    texts: Vec<String>,
    shares_memory: bool,
}

fn cases(source: &Path) -> Result<Vec<Case>> {
    let (file, mut cases) = (source.file_name().unwrap_or_default().display(), Vec::new());
    for (number, line) in (1..).zip(fs::read_to_string(source)?.lines()) {
        if let Some((name, text)) = line.strip_prefix("// CASE ").and_then(|it| it.split_once(": "))
        {
            let texts = vec![text.into(), ", 1 race,".into()];
            cases.push(Case { name: name.into(), texts, shares_memory: false });
        } else if line == "// SHARES MEMORY" {
            cases.last_mut().context("there is no case yet")?.shares_memory = true;
        } else if line.ends_with("// RACE") {
            let case: &mut Case = cases.last_mut().context("a race is outside every case")?;
            case.texts.push(format!("{file}:{number}"));
        }
    }
    ensure!(!cases.is_empty(), "{} has no case", source.display());
    Ok(cases)
}

fn check(
    programs: &Programs,
    options: &str,
    program: &Build,
    arguments: &[&str],
) -> Result<Finished> {
    let program = (***program).as_ref().map_err(|error| anyhow!("{error:#}"))?;
    let options = format!("--check --timeout 120 {options}");
    Finished::run(&mut programs.command(&options, program, arguments))
}

impl CPrograms {
    /// The race checker's tests for `target`. `example` is the Rust program of planted races.
    pub fn race_trials(
        &self,
        target: &'static str,
        kind: Kind,
        example: &Path,
    ) -> Result<Vec<Trial>> {
        let launcher = self.prefix.join("bin/rma-run");
        let (programs, mut trials) = (Programs::installed(target, kind, launcher), Vec::new());
        let (example, source) = (example.to_owned(), self.sources.join("../../examples/races.rs"));
        let mut planted: Vec<(String, PathBuf, Build)> =
            vec![("rust".into(), source, Arc::new(LazyLock::new(Box::new(|| Ok(example)))))];
        let compilers: &[_] = match kind {
            Kind::Host => &[("cc", "-O2"), ("clang", "-O2")],
            _ => &[("cc", "-O0")],
        };
        let sources = entries(&self.sources.join(GROUP))?;
        let is_program = |it: &&PathBuf| it.extension().is_some_and(|it| it == "c" || it == "cpp");
        for source in sources.iter().filter(is_program) {
            let interface = source.file_stem().unwrap_or_default().to_string_lossy();
            for &(compiler, level) in compilers {
                let name = format!("{interface},{compiler}");
                planted.push((
                    name.clone(),
                    source.clone(),
                    self.checked(target, (compiler, level), source, &name),
                ));
            }
        }
        for (label, source, build) in planted {
            for Case { name, texts, shares_memory } in cases(&source)? {
                let (build, test) = (build.clone(), format!("races::{label}::{name}"));
                if shares_memory && kind == Kind::Sim {
                    trials.push(programs.ignored(&test, "the nodes of a torus share no memory"));
                    continue;
                }
                trials.push(self.unless_absent(&programs, &source, &test, move |programs| {
                    check(programs, "-n 3", &build, &[&name])?.expect(1, &texts)?;
                    check(programs, "-n 3", &build, &[&name, "fixed"])?.expect(0, &[", 0 races,"])
                })?);
            }
        }
        let on_linux = CORRECT_ON_LINUX.into_iter().filter(|_| kind == Kind::Host);
        for (name, options, arguments) in CORRECT.into_iter().chain(on_linux) {
            let source = self.sources.join(name).with_extension("c");
            let build = self.checked(target, ("cc", "-O1"), &source, &name.replace('/', "-"));
            let test = format!("races::no_alarm::{}", name.replace('/', "::"));
            trials.push(self.unless_absent(&programs, &source, &test, move |programs| {
                check(programs, options, &build, arguments)?.expect(0, &[", 0 races,"])
            })?);
        }
        if kind == Kind::Host {
            let (c, source) = (self.clone(), self.sources.join("mpi/smallest.c"));
            trials.push(self.unless_absent(
                &programs,
                &source,
                "races::separate_steps_and_refusals",
                move |_| c.refusals(),
            )?);
            for compiler in ["cc", "clang"] {
                let (c, name) = (self.clone(), format!("races::ways_to_build::{compiler}"));
                let test = move |_: &Programs| c.ways_to_build(compiler);
                trials.push(self.unless_absent(&programs, &source, &name, test)?);
            }
        }
        Ok(trials)
    }

    /// A test of `source`, which is ignored if the library lacks one of its interfaces.
    fn unless_absent(
        &self,
        programs: &Programs,
        source: &Path,
        name: &str,
        test: impl FnOnce(&Programs) -> Result<()> + Send + 'static,
    ) -> Result<Trial> {
        let text = fs::read_to_string(source)?;
        let folder = source.parent().and_then(Path::file_name).unwrap_or_default();
        Ok(
            match self
                .absent
                .iter()
                .find(|it| folder == **it || text.contains(&format!("<{it}.h>")))
            {
                Some(lacking) => {
                    programs.ignored(name, &format!("the library was built without {lacking}"))
                }
                None => programs.trial(name, test),
            },
        )
    }

    fn checked(
        &self,
        target: &str,
        (compiler, level): (&str, &str),
        source: &Path,
        name: &str,
    ) -> Build {
        let program = self.output.join(target).join(GROUP).join(name);
        let mut command: Command = self.compiler(target);
        let cxx = if compiler == "clang" { "clang++" } else { "c++" };
        command
            .env("RMA_CC", compiler)
            .env("RMA_CXX", cxx)
            .args(["--check", level, "-I"])
            .arg(&self.sources);
        command.arg(source).arg("-o").arg(&program).args(["-lm", "-pthread"]);
        Arc::new(LazyLock::new(Box::new(move || {
            program.parent().map_or(Ok(()), fs::create_dir_all)?;
            succeed(&mut command).map(|_| program)
        })))
    }

    /// However a file is built, its sum is right and its race is reported with its line.
    fn ways_to_build(&self, compiler: &str) -> Result<()> {
        let directory = tempfile::tempdir_in(&self.output)?;
        for file in ["races/builds/kernel.c", "races/builds/main.c", "check.h"] {
            let name = Path::new(file).file_name().unwrap_or_default();
            fs::copy(self.sources.join(file), directory.path().join(name))?;
        }
        let script = r#"
            PATH="$PREFIX/bin:$PATH"
            build() { rma-cc --check -Wall -Wextra -Werror "$@"; }
            finds() {
                rma-run --check -n 1 ./a.out "$@" > report 2>&1 || true
                cat report
                grep 'the sum is 10000$' report
                grep 'with a load at kernel.c:9$' report
                grep ', 1 race,' report
            }
            build -O2 -c main.c
            ways="-O0 -O3 -pipe -fno-plt -fPIC -ffunction-sections -save-temps -MD @options"
            if [ "$(uname -m)" = x86_64 ]; then
                ways="$ways -march=native -mcmodel=large"
                build -O2 -DINTEL -masm=intel kernel.c main.o
                finds
                build -O2 -c kernel.c
                objdump -dr kernel.o > code
                grep rma_check_local_slots code
                test -z "$(grep 'call.*<__tsan_read8>\|R_X86.*__tsan_read8' code)"
            fi
            echo -pipe > options
            for way in $ways; do
                build -O2 $way kernel.c main.o
                finds
            done
            build -O2 -S kernel.c
            printf '#define NOTE .note.GNU-stack\n.section NOTE,"",%%progbits\n' > other.S
            build -pipe kernel.s other.S main.o
            finds
            build -E kernel.c > preprocessed.i
            test -z "$(grep rma_check preprocessed.i)"
            build -O2 -shared -fPIC kernel.c -o libkernel.so
            build main.o -Wl,--no-as-needed ./libkernel.so
            finds
            build main.o -ldl
            finds ./libkernel.so"#;
        shell(self, directory.path(), &format!("export RMA_CC={compiler}\n{script}"))
    }

    fn refusals(&self) -> Result<()> {
        let directory = tempfile::tempdir_in(&self.output)?;
        fs::copy(self.sources.join("mpi/smallest.c"), directory.path().join("a.c"))?;
        let script = r#"
            PATH="$PREFIX/bin:$PATH"
            rma-cc --check -c a.c
            rma-cc --check a.o -o checked
            rma-run --check -n 2 ./checked 2>&1 | grep 'ok: .* 0 races'
            rma-run -n 2 ./checked
            rma-cc a.c -o plain
            rma-run --check -n 2 ./plain 2>&1 | grep 'does not: build it with `rma-cc --check`'
            printf '#!/bin/sh\nexec ./plain\n' > wrapper
            chmod +x wrapper
            rma-run --check -n 2 ./wrapper 2>&1 | grep '0 of 2 ranks'
            rma-cc --check --static-rma a.c 2>&1 | grep 'leave out -static'
            rma-cc --check --target riscv64 a.c 2>&1 | grep 'host and sim'"#;
        shell(self, directory.path(), script)
    }
}
