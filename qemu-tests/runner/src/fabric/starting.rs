//! What a job needs to start, and what it says if that is missing.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::running::Running;
use super::{Hosts, Test};
use crate::job::Finished;

pub(super) const TESTS: &[Test] = &[
    ("one_machine_opens_no_port_and_loads_no_libfabric", false, one_machine),
    ("only_several_machines_need_libfabric", false, without_libfabric),
    ("bad_settings_are_named_with_what_exists", false, bad_settings),
    ("a_manager_that_cannot_be_reached_is_named", false, bad_manager),
];

fn one_machine(hosts: &Hosts, fixture: &Path) -> Result<()> {
    for (places, networked) in [("aa", false), ("ab", true)] {
        let job = Running::start(hosts, places, fixture, "sleep")?;
        let read = |name| fs::read_to_string(format!("{}/{name}", job.process(0)));
        let tables = ["net/tcp", "net/tcp6", "net/udp", "net/udp6"].into_iter().flat_map(read);
        let tables: String = tables.collect();
        // The tenth column of each table is a socket's inode.
        let inodes = tables.lines().filter_map(|line| line.split_whitespace().nth(9));
        let ports: Vec<_> = inodes.map(|inode| format!("socket:[{inode}]")).collect();
        let files = fs::read_dir(format!("{}/fd", job.process(0)))?.flatten();
        let mut files = files.flat_map(|entry| fs::read_link(entry.path()));
        let open = files.any(|file| ports.iter().any(|port| file == Path::new(port)));
        let loaded = read("maps")?.contains("/libfabric.so");
        ensure!(
            (open, loaded) == (networked, networked),
            "on {places}: port {open}, library {loaded}"
        );
    }
    Ok(())
}

fn without_libfabric(hosts: &Hosts, fixture: &Path) -> Result<()> {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("libfabric.so.1"), "")?;
    let run = |places| {
        let mut command = hosts.alike(places, fixture, &["ring", "3"]);
        Finished::run(command.env("LD_LIBRARY_PATH", directory.path()))
    };
    run("aaa")?.expect(0, &["[2] got 3 packets"])?;
    run("ab")?.expect(1, &["a job on several machines needs libfabric 1.17 or later"])
}

fn bad_settings(hosts: &Hosts, fixture: &Path) -> Result<()> {
    let cases = [
        ("RMA_FABRIC_PROVIDER", ["no provider \"wrong\" here; libfabric has: ", "tcp"]),
        ("RMA_FABRIC_INTERFACE", ["no interface \"wrong\" here; tcp has: ", "lo"]),
        ("RMA_FABRIC_TIMEOUT", ["RMA_FABRIC_TIMEOUT is \"wrong\"", "seconds"]),
    ];
    cases.iter().try_for_each(|(name, texts)| {
        let mut command = hosts.alike("ab", fixture, &["shape"]);
        Finished::run(command.env(name, "wrong"))?.expect(1, texts)
    })
}

fn bad_manager(_: &Hosts, fixture: &Path) -> Result<()> {
    let cases = [
        ("PMI_FD=999 PMI_RANK=0 PMI_SIZE=2", "PMI_FD is 999: Bad file descriptor"),
        ("PMI_FD=0 PMI_RANK=0 PMI_SIZE=2", "cannot reach the process manager"),
        ("PMI_FD=0 PMI_RANK=2 PMI_SIZE=2", "PMI_RANK is 2, and PMI_SIZE is 2"),
        ("PMI_FD=0 PMI_RANK=one PMI_SIZE=2", "PMI_RANK is \"one\", which is not a number"),
        ("PMI_RANK=0 PMI_SIZE=2", "PMI_SIZE is set to 2 and PMI_FD is not"),
        ("SLURM_STEP_NUM_TASKS=4", "srun --mpi=pmi2"),
        ("PMIX_RANK=1", "PMIX_RANK is set and PMI_FD is not"),
    ];
    cases.iter().try_for_each(|(variables, text)| {
        let mut command = Command::new(fixture);
        command.arg("shape").envs(variables.split(' ').filter_map(|it| it.split_once('=')));
        Finished::run(&mut command)?.expect(1, &[text])
    })
}
