//! The MPI tree, as build systems, other launchers and programs for the standard ABI meet it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use rustix::pty::{self, OpenptFlags};

use super::{CPrograms, succeed};
use crate::Programs;
use crate::job::Finished;

/// Outside programs that some tests of the MPI tree run.
#[derive(Clone, Debug)]
pub struct Peers {
    /// MPICH's `bin` directory.
    pub mpich: PathBuf,
    /// Open MPI's `bin` directory.
    pub open_mpi: PathBuf,
    /// The directory that holds mpi4py, built with the tree's `mpicc`.
    pub mpi4py: PathBuf,
}

/// Each script runs in an empty directory, with `$TREE`, and with the C tests' sources in `$TESTS`.
/// `a.c` is a program with a window that checks its results.
const START: &str = r#"cp "$TESTS/mpi/smallest.c" a.c; OTHERS=$PATH; PATH="$TREE/bin:$PATH""#;

const SCRIPTS: [(&str, &str); 7] = [
    (
        "cmake_finds_three_languages_by_path_or_mpi_home",
        r#"
        cp a.c b.cpp; cp "$TESTS/tree/include.f" c.f
        cat > CMakeLists.txt <<-'END'
            cmake_minimum_required(VERSION 3.10)
            project(a ${LANGUAGES})
            find_package(MPI 5.0 REQUIRED)
            enable_testing()
            set(C a.c)
            set(CXX b.cpp)
            set(Fortran c.f)
            foreach(language ${LANGUAGES})
                add_executable(in${language} ${${language}})
                target_link_libraries(in${language} MPI::MPI_${language})
                add_test(${language} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 in${language})
            endforeach()
            if(NOT MPI_C_LIB_NAMES STREQUAL mpi_abi OR MPI_Fortran_FOUND AND NOT MPI_Fortran_HAVE_F90_MODULE)
                message(FATAL_ERROR "another library, or no module")
            endif()
END
        cmake -B by-path '-DLANGUAGES=C;CXX;Fortran'
        cmake --build by-path
        (cd by-path; ctest | grep -F '0 tests failed out of 3')
        PATH=$OTHERS MPI_HOME=$TREE cmake -B by-home -DLANGUAGES=C
        grep -Fx "MPIEXEC_EXECUTABLE:FILEPATH=$TREE/bin/mpiexec" by-home/CMakeCache.txt"#,
    ),
    (
        "meson_and_autoconf_find_it_by_path",
        r#"
        echo "project('a', 'c')
            executable('a', 'a.c', dependencies: dependency('mpi', method: 'config-tool'))" > meson.build
        meson setup build
        ninja -C build
        mpiexec -n 2 build/a
        printf '%s\n' 'AC_INIT([a], [1])' 'AC_PROG_CC([mpicc])' \
            'AC_CHECK_FUNCS([MPI_Mprobe MPI_File_open ARMCI_Put])' 'AC_OUTPUT' > configure.ac
        autoconf
        ./configure > said
        test "$(grep -c 'for MPI_.* yes$\|for ARMCI_Put... no$' said)" = 3"#,
    ),
    (
        "flags_are_shown_and_work_after_a_move",
        r#"
        cp -al "$TREE/.." 'moved tree'
        PATH="$PWD/moved tree/mpi/bin:$PATH"
        eval "$(mpicc -show a.c -o shown)"
        eval "$(mpicc --showme:command) $(mpicc --showme:compile) a.c $(mpicc --showme:link) -o parts"
        eval "cc a.c $(PKG_CONFIG_PATH="$PWD/moved tree/mpi/lib/pkgconfig" pkg-config --cflags --libs mpi)"
        for program in shown parts a.out; do
            mpirun -np 2 ./$program
            readelf -d $program | grep -F '[libmpi_abi.so.1]'
            ldd $program | grep -F 'moved tree/mpi/lib'
        done
        test "$(mpif90 --showme:libs)" = 'mpi_abi_fortran mpi_abi'
        mpicxx --showme | grep '^c++ '
        mpicc -static a.c 2>&1 | grep -F 'use rma-cc'"#,
    ),
    (
        "fortran_programs_run",
        r#"
        mpifort -Wall -Wextra -Werror "$TESTS/tree/module.f90" -o module
        test "$(mpiexec -n 3 ./module | grep -c '^passed on rank')" = 3
        mpif77 -Wall -Werror "$TESTS/tree/include.f" -o fixed
        test "$(mpiexec -n 2 ./fixed)" = "$(printf 'ranks 2\nranks 2')""#,
    ),
    (
        "mpi_and_armci_are_one_runtime_under_two_names",
        r#"
        mpicc -I"$TREE/../include" -I"$TESTS" "$TESTS/mixed/armci_and_mpi.c" -L"$TREE/../lib" -larmci
        mpiexec -n 2 ./a.out
        echo '#include <armci.h>
            armci_giov_t by_position = {0, 0, 1, 8};' > b.c
        "$TREE/../bin/rma-cc" -c b.c 2>&1 | grep -F designated-init"#,
    ),
    (
        "mpiexec_gives_each_program_its_settings",
        r#"
        printf '%s' '#include <mpi.h>
            #include <stdio.h>
            #include <stdlib.h>
            #include <string.h>
            #include <unistd.h>
            int main(int argc, char **argv) {
                int rank, size, *number, flag;
                MPI_Init(0, 0);
                MPI_Comm_rank(MPI_COMM_WORLD, &rank);
                MPI_Comm_size(MPI_COMM_WORLD, &size);
                MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &flag);
                char *directory = strrchr(getcwd(0, 0), 47);
                printf("%d/%d %d %s%s %s %s\n", rank, size, *number, getenv("A"), getenv("B"), directory, argv[argc - 1]);
                return MPI_Finalize();
            }' > b.c
        mkdir one two
        mpicc b.c -o two/b
        printf '%s\n' '0/3 0 12 /one -n' '1/3 1 13 /two x y' '2/3 1 13 /two x y' > expected
        mpiexec -genv A 1 -x B=2 --oversubscribe --bind-to none -wdir one -path two b -n \
            : -np 2 -env B 3 -host localhost -wdir two ./b 'x y' 2> said | sort | diff - expected
        test ! -s said
        printf '\357\273\277# a comment\r\n-wdir one two/b -n\r\n-soft 1:9 -n 2 -env B=3 \\\r\n -wdir two ./b "x y"\r\n' > file
        A=1 B=2 mpiexec -configfile file | sort | diff - expected
        echo 'localhost slots=3' > hosts
        test "$(mpiexec -f hosts echo | wc -l) $(mpiexec -ppn 2 echo | wc -l)" = '3 2'
        test "$(mpiexec -l echo a)" = '[0] a'"#,
    ),
    (
        "mpiexec_names_what_it_cannot_do",
        r#"
        refused() {
            text=$1; shift
            status=0
            mpiexec "$@" 2> said || status=$?
            test $status = 2
            grep -F -e "$text" said
        }
        refused "MPICH's mpiexec, Open MPI's mpirun or Slurm's srun" -host elsewhere true
        refused 'need several machines' -n 4 -ppn 2 true
        refused '-np: "0" is not a positive number' -np 0 true
        refused '-rankfile: there is no such option' -rankfile x true
        refused 'no program to start' -n 2
        refused 'have no program after them' true : -n 2
        refused 'cannot read absent' true : absent
        status=0
        mpiexec -n 2 sh -c 'exit 7' || status=$?
        test $status = 7"#,
    ),
];

/// These also have the directories of [`Peers`], in `$MPICH`, `$OPEN_MPI` and `$MPI4PY`.
const WITH_PEERS: [(&str, &str); 3] = [
    (
        "a_binary_for_mpichs_abi_library_runs",
        r#"
        cc -DMPI_ABI -I"$MPICH/../include" "$TESTS/mpi/requests.c" -L"$MPICH/../lib" -lmpi_abi -pthread \
            -Wl,--allow-shlib-undefined
        LD_LIBRARY_PATH="$TREE/lib" mpiexec -n 2 ./a.out
        grep -v typedef "$MPICH/../include/mpi_abi.h" | grep -o ' P\?MPI_[A-Za-z_0-9]*(' | tr -d '(' | sort -u > theirs
        nm -D --defined-only "$TREE/lib/libmpi_abi.so.1" | grep -o ' P\?MPI_.*' | sort > ours
        test "$(wc -l < theirs)" -ge 1300
        test -z "$(comm -23 theirs ours)""#,
    ),
    (
        "mpi4py_runs",
        r#"
        export PYTHONPATH=$MPI4PY LD_LIBRARY_PATH="$TREE/lib"
        test "$(mpiexec -n 3 python3 "$TESTS/tree/windows.py" | grep -c '^passed on rank')" = 3"#,
    ),
    (
        "open_mpis_launcher_starts_and_ends_jobs",
        r#"
        mpicc a.c
        echo '#include <mpi.h>
            int main(void) {
                int rank, size;
                MPI_Init(0, 0);
                MPI_Comm_rank(MPI_COMM_WORLD, &rank);
                MPI_Comm_size(MPI_COMM_WORLD, &size);
                if (rank == 1) MPI_Abort(MPI_COMM_WORLD, 10 + size);
                return MPI_Barrier(MPI_COMM_WORLD);
            }' > b.c
        mpicc b.c -o aborts
        launch() {
            "$OPEN_MPI/mpirun" --allow-run-as-root --oversubscribe --bind-to none --timeout 200 \
                -x LD_LIBRARY_PATH="$PMIX" "$@" < /dev/null
        }
        export TMPDIR=$(mktemp -d) RMA_FABRIC_PROVIDER=tcp RMA_FABRIC_INTERFACE=lo
        trap 'rm -rf "$TMPDIR"' EXIT
        PMIX=$(ldd "$OPEN_MPI/ompi_info" | sed -n 's|.*=> \(.*\)/libpmix.so.2 .*|\1|p')
        launch -n 2 env RMA_MACHINE=a ./a.out : -n 2 env RMA_MACHINE=b ./a.out
        status=0
        launch -n 3 ./aborts || status=$?
        test $status = 13
        mkdir empty
        touch empty/libpmix.so.2
        PMIX=$PWD/empty
        launch -n 2 ./a.out 2>&1 | grep -F 'the launcher speaks PMIx, whose library cannot be loaded'"#,
    ),
];

pub(super) fn trials(c: &CPrograms, programs: &Programs) -> Vec<Trial> {
    let scripts = SCRIPTS.iter().chain(WITH_PEERS.iter().filter(|_| c.peers.is_some()));
    let mut trials = Vec::new();
    for &(name, script) in scripts {
        let (c, test) = (c.clone(), format!("c::tree::{name}"));
        trials.push(match obstacle(&c, name) {
            Some(reason) => programs.ignored(&test, reason),
            None => programs.trial(&test, move |_| run(&c, name, script)),
        });
    }
    if !c.absent.contains(&"mpi") {
        let launcher = c.prefix.join("mpi/bin/mpiexec");
        trials.push(
            programs.trial("c::tree::a_terminal_gets_no_labels", move |_| terminal(&launcher)),
        );
    }
    trials
}

/// Why a test cannot run here.
fn obstacle(c: &CPrograms, name: &str) -> Option<&'static str> {
    let lacks_abi = |peers: &Peers| !peers.mpich.join("../lib/libmpi_abi.so.1").exists();
    if c.absent.contains(&"mpi") || name.contains("armci") && c.absent.contains(&"armci") {
        Some("the library was built without its interface")
    } else if name.contains("mpichs") && c.peers.as_ref().is_some_and(lacks_abi) {
        Some("this MPICH has no library for the standard ABI")
    } else if name.contains("open_mpis") && c.hosts.as_ref().is_none_or(|it| !it.has_namespaces()) {
        Some("it needs a network namespace, since the launcher listens on every interface")
    } else {
        None
    }
}

fn run(c: &CPrograms, name: &str, script: &str) -> Result<()> {
    let directory = tempfile::tempdir_in(&c.output)?;
    let hosts = c.hosts.as_ref().filter(|_| name.contains("open_mpis"));
    let mut command = hosts.map_or_else(|| Command::new("env"), |hosts| hosts.wired());
    command.args(["sh", "-exc", &format!("{START}\n{script}")]).current_dir(&directory);
    command.env("TREE", c.prefix.join("mpi")).env("TESTS", &c.sources).stdin(Stdio::null());
    if let Some(Peers { mpich, open_mpi, mpi4py }) = &c.peers {
        command.envs([("MPICH", mpich), ("OPEN_MPI", open_mpi), ("MPI4PY", mpi4py)]);
    }
    succeed(command.env_remove("LD_LIBRARY_PATH").env("MPIEXEC_TIMEOUT", "200")).map(drop)
}

fn terminal(launcher: &Path) -> Result<()> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut screen = File::from(pty::openpt(flags)?);
    pty::unlockpt(&screen)?;
    let mut command = Command::new(launcher);
    command.args(["-n", "2", "echo", "text"]).stdin(Stdio::null());
    Finished::run(command.stdout(pty::ioctl_tiocgptpeer(&screen, flags)?))?.expect(0, &[""; 0])?;
    drop(command);
    let mut shown = Vec::new();
    // A terminal that nobody has open any more ends with an error.
    _ = screen.read_to_end(&mut shown);
    ensure!(shown == b"text\r\ntext\r\n", "the terminal shows \"{}\"", shown.escape_ascii());
    Ok(())
}
