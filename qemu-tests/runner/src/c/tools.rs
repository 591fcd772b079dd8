//! The installed headers, libraries and commands themselves.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;

use super::{CPrograms, entries, succeed};
use crate::job::Finished;
use crate::{Kind, Programs};

/// Calls the library, and exits with 0 if it gets the right answer.
const PROGRAM: &str =
    "#include <kernel_rma.h>\nint main(void) { return rma_start_progress() + 1; }\n";

/// A test, which is given an empty directory to work in.
pub(super) type Test = (&'static str, fn(&CPrograms, &Path) -> Result<()>);

const ON_HOST: &[Test] = &[
    ("a_moved_installation_compiles_links_and_runs", moved_installation),
    ("the_shown_command_works_in_a_shell", shown_command),
    ("pkg_config_gives_working_flags", pkg_config),
    ("a_configure_script_finds_what_is_there_and_no_more", configure),
    ("cmake_finds_mpi", cmake),
    ("cxx_programs_get_their_library", cxx),
    ("a_job_runs_under_resource_limits_and_valgrind_with_mpi", limits),
    ("wrong_requests_are_named", wrong_requests),
    ("rust_names_stay_inside_and_public_names_are_weak", symbols),
];

pub(super) fn trials(c: &CPrograms, programs: &Programs) -> Result<Vec<Trial>> {
    let include = c.sources.with_file_name("include");
    let mut trials = Vec::new();
    // The simulator has the host's compiler.
    for header in headers(&include)?.into_iter().filter(|_| programs.kind != Kind::Sim) {
        let name = header.strip_prefix(&include)?.to_owned();
        for (language, standard) in [("c", "-std=c99"), ("c++", "-std=c++11")] {
            let mut command = c.compiler(programs.target);
            command.args(["-fsyntax-only", standard, "-x", language, "/dev/null"]);
            // Twice, since a second inclusion must do no harm.
            command.arg("-include").arg(&name).arg("-include").arg(&name);
            let test = format!("c::headers::{}::{language}", name.display());
            trials.push(programs.trial(&test, move |_| succeed(&mut command).map(drop)));
        }
    }
    let tests = match programs.kind {
        Kind::Host => ON_HOST,
        Kind::Sim => super::simulated::TESTS,
        Kind::Qemu => &[],
    };
    for &(name, test) in tests {
        let (c, name) = (c.clone(), format!("c::tools::{name}"));
        if name.ends_with("_mpi") && c.absent.contains(&"mpi") {
            trials.push(programs.ignored(&name, "the library was built without mpi"));
            continue;
        }
        trials.push(programs.trial(&name, move |_| {
            let directory = tempfile::tempdir_in(&c.output)?;
            fs::write(directory.path().join("a.c"), PROGRAM)?;
            test(&c, directory.path())
        }));
    }
    Ok(trials)
}

fn headers(directory: &Path) -> Result<Vec<PathBuf>> {
    let within = |path: PathBuf| if path.is_dir() { headers(&path) } else { Ok(vec![path]) };
    let paths = entries(directory)?.into_iter().map(within).collect::<Result<Vec<_>>>()?;
    Ok(paths.concat())
}

/// Runs `script` in `directory`, up to its first failure, with the installation in `$PREFIX`.
pub(super) fn shell(c: &CPrograms, directory: &Path, script: &str) -> Result<()> {
    let mut command = Command::new("sh");
    command.args(["-exc", script]).current_dir(directory).env("PREFIX", &c.prefix);
    succeed(command.env_remove("LD_LIBRARY_PATH")).map(drop)
}

fn moved_installation(c: &CPrograms, directory: &Path) -> Result<()> {
    let script = r#"
        moved="$PWD/it's, a \"moved\" tree"
        cp -al "$PREFIX" "$moved"
        "$moved/bin/rma-cc" -E a.c | grep -F 'moved'
        "$moved/bin/rma-cc" -c a.c
        "$moved/bin/rma-cc" a.o -o shared
        "$moved/bin/rma-cc" --static-rma a.o -o static
        "$moved/bin/rma-run" -np 2 ./shared
        rm -r "$moved"
        ./static
        ! ./shared"#;
    shell(c, directory, script)
}

fn shown_command(c: &CPrograms, directory: &Path) -> Result<()> {
    let script = r#"
        shown=$("$PREFIX/bin/rma-cc" -show a.c -o '$a b')
        test ! -e '$a b'
        eval "$shown"
        './$a b'"#;
    shell(c, directory, script)
}

fn pkg_config(c: &CPrograms, directory: &Path) -> Result<()> {
    let script = r#"
        eval "cc a.c $(PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig" pkg-config --cflags --libs kernel-rma)"
        LD_LIBRARY_PATH="$PREFIX/lib" ./a.out"#;
    shell(c, directory, script)
}

fn configure(c: &CPrograms, directory: &Path) -> Result<()> {
    let description = "AC_INIT([a], [1])\n\
                       AC_CONFIG_HEADERS([found.h])\n\
                       AC_PROG_CC\n\
                       AC_PROG_CPP\n\
                       AC_CHECK_HEADERS([kernel_rma.h absent.h])\n\
                       AC_CHECK_FUNCS([rma_start_progress rma_absent])\n\
                       AC_CHECK_LIB([armci], [rma_start_progress])\n\
                       AC_CHECK_SIZEOF([int32_t])\n\
                       AC_OUTPUT\n";
    fs::write(directory.join("configure.ac"), description)?;
    let script = r#"
        autoheader
        autoconf
        PATH="$PREFIX/bin:$PATH" ./configure CC=rma-cc > said
        grep -x 'checking whether we are cross compiling... no' said
        grep -x 'checking how to run the C preprocessor... rma-cc -E' said
        grep -x '#define SIZEOF_INT32_T 4' found.h
        for name in KERNEL_RMA_H RMA_START_PROGRESS LIBARMCI; do
            grep -x ".define HAVE_$name 1" found.h
        done
        for name in ABSENT_H RMA_ABSENT; do grep "undef HAVE_$name" found.h; done"#;
    shell(c, directory, script)
}

fn cmake(c: &CPrograms, directory: &Path) -> Result<()> {
    let description = "cmake_minimum_required(VERSION 3.10)\n\
                       project(a C)\n\
                       find_package(MPI 5.0 REQUIRED)\n\
                       add_executable(a a.c)\n\
                       target_link_libraries(a MPI::MPI_C)\n";
    fs::write(directory.join("CMakeLists.txt"), description)?;
    let script = r#"
        cmake -B build -DMPI_C_COMPILER="$PREFIX/bin/rma-cc"
        cmake --build build
        "$PREFIX/bin/rma-run" -n 2 build/a"#;
    shell(c, directory, script)
}

fn cxx(c: &CPrograms, directory: &Path) -> Result<()> {
    let source = "#include <kernel_rma.h>\n\
                  int main() { try { throw rma_start_progress(); } catch (int n) { return n + 1; } }";
    fs::write(directory.join("b.cpp"), source)?;
    let script = r#"
        "$PREFIX/bin/rma-cc" b.cpp -o by_extension
        ./by_extension
        "$PREFIX/bin/rma-cc" -c b.cpp
        "$PREFIX/bin/rma-c++" b.o -o by_name
        ./by_name"#;
    shell(c, directory, script)
}

fn limits(c: &CPrograms, directory: &Path) -> Result<()> {
    let source = "#include <mpi.h>
        int main(void) {
            MPI_Win win;
            char *base;
            MPI_Init(0, 0);
            MPI_Win_allocate(1200L << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
            base[(1200L << 20) - 1] = 1;
            MPI_Win_free(&win);
            return MPI_Finalize();
        }";
    fs::write(directory.join("b.c"), source)?;
    let script = r#"
        PATH="$PREFIX/bin:$PATH"
        rma-cc b.c -o b
        (ulimit -v 4000000; ulimit -f 1000000; ./b; rma-run -n 4 ./b)
        sed s/1200L/1L/ b.c > small.c
        rma-cc small.c -o small
        rma-run --timeout 100 -n 2 env valgrind --quiet --leak-check=full ./small"#;
    shell(c, directory, script)
}

fn wrong_requests(c: &CPrograms, _: &Path) -> Result<()> {
    let run = |command: &mut Command, text| Finished::run(command)?.expect(2, &[text]);
    run(&mut c.compiler("vax"), "there is no target \"vax\": choose one of host, riscv64, ")?;
    run(c.compiler("host").arg("--target"), "--target needs a target's name")?;
    run(c.compiler("host").env("RMA_CC", "no-such-cc"), "cannot run no-such-cc")?;
    let launcher = || Command::new(c.prefix.join("bin/rma-run"));
    run(launcher().args(["-x", "=1", "true"]), "the variable has no name")?;
    run(launcher().env_remove("UNSET").args(["-x", "UNSET", "true"]), "it has no value here")
}

fn symbols(c: &CPrograms, _: &Path) -> Result<()> {
    for (library, table) in [("libkernel-rma.so", "--dynamic"), ("libkernel-rma.a", "-g")] {
        let mut nm = Command::new("nm");
        let listing =
            succeed(nm.args([table, "--defined-only"]).arg(c.prefix.join("lib").join(library)))?;
        let fields =
            listing.lines().map(|line| <[_; 3]>::try_from(Vec::from_iter(line.split(' '))));
        let symbols: HashMap<_, _> =
            fields.flatten().map(|[at, kind, name]| (name, (at, kind))).collect();
        symbols.get("rma_start_progress").with_context(|| format!("{library} lacks its names"))?;
        for (name, &(at, _)) in &symbols {
            let rust = ["_ZN", "_R", "rust_", "__rust"].iter().any(|start| name.starts_with(start));
            ensure!(!rust || table == "-g", "{library} exports {name}");
            if name.starts_with("PMPI_") || name.starts_with("PARMCI_") {
                let public = symbols.get(&name[1..]);
                ensure!(public == Some(&(at, "W")), "{name} has no weak alias in {library}");
            }
        }
    }
    Ok(())
}
