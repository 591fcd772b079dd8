//! Two test hosts, `a` and `b`, and MPICH's `mpiexec` to start a job on them.
//!
//! Each job makes its own pair of network namespaces, joined by veth, inside a third that holds
//! `mpiexec` and has only loopback. They go away with its last process. Where the user may not make
//! namespaces, the hosts are two names on loopback, and the launcher is one that opens no port.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// `$0` is the `ip` command. The addresses are set aside for documentation.
const WIRING: &str = r#"
    mount -t tmpfs none /run
    "$0" link set lo up
    "$0" netns add a
    "$0" netns add b
    "$0" link add net0 netns a type veth peer name net0 netns b
    "$0" -n a address add 192.0.2.1/24 dev net0
    "$0" -n b address add 192.0.2.2/24 dev net0
    for host in a b; do
        "$0" -n $host link set lo up
        "$0" -n $host link set net0 addrgenmode none up
    done
    for host in a b; do
        for try in $(seq 500); do
            "$0" -n $host link show net0 | grep -q 'state UP' && break
            sleep 0.02
        done
    done
    exec "$@""#;

/// The way to start jobs on two hosts.
#[derive(Clone, Debug)]
pub struct Hosts {
    /// MPICH's `mpiexec.hydra`.
    hydra: PathBuf,
    /// The `ip` command, if namespaces can be made.
    pub(super) ip: Option<PathBuf>,
}

impl Hosts {
    /// Finds out whether namespaces can be made, and says so if not.
    pub fn new(hydra: PathBuf, ip: PathBuf) -> Self {
        let mut hosts = Self { hydra, ip: Some(ip.clone()) };
        let probe = hosts.wired().arg(ip).args(["netns", "exec", "a", "true"]).output();
        if !probe.is_ok_and(|probe| probe.status.success()) {
            eprintln!(
                "note: cannot make network namespaces here, so both test hosts are on loopback"
            );
            hosts.ip = None;
        }
        hosts
    }

    /// The interface between the hosts, and the address of `a` there.
    pub fn link(&self) -> (&'static str, &'static str) {
        if self.ip.is_some() { ("net0", "192.0.2.1") } else { ("lo", "127.0.0.1") }
    }

    pub(crate) fn has_namespaces(&self) -> bool {
        self.ip.is_some()
    }

    /// A command that becomes the one in its further arguments, beside a new pair of hosts.
    pub(crate) fn wired(&self) -> Command {
        let Some(ip) = &self.ip else { return Command::new("env") };
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--net", "--mount", "sh", "-ec", WIRING]).arg(ip);
        command
    }

    /// A job over TCP with a rank for each letter of `places`, which is its host and its `TEST_HOST`.
    /// `words` gives a rank's command line.
    pub fn job(
        &self,
        places: &str,
        seconds: u32,
        words: impl Fn(usize) -> Vec<OsString>,
    ) -> Command {
        let mut command = self.wired();
        if self.ip.is_some() {
            command.arg(&self.hydra).args(["-launcher", "fork", "-hosts", "127.0.0.1"]);
            command.args(["-iface", "lo", "-bind-to", "none", "-prepend-rank"]);
        } else {
            command.arg(self.hydra.with_extension("gforker"));
            command
                .envs(["MPIEXEC_PREFIX_STDOUT", "MPIEXEC_PREFIX_STDERR"].map(|it| (it, "[%d] ")));
        }
        command.env("MPIEXEC_TIMEOUT", seconds.to_string()).stdin(Stdio::null());
        command.env("RMA_FABRIC_PROVIDER", "tcp").env("RMA_FABRIC_INTERFACE", self.link().0);
        for (rank, host) in places.chars().map(String::from).enumerate() {
            command.args((rank > 0).then_some(":")).args(["-n", "1", "env"]);
            command.arg(format!("TEST_HOST={host}"));
            match &self.ip {
                Some(ip) => command.arg(ip).args(["netns", "exec", &host]),
                None => command.arg(format!("RMA_MACHINE={host}")),
            };
            // As under `rma-run`, ranks have no input; `mpiexec` would keep theirs open.
            command.args(["sh", "-c", r#"exec "$@" < /dev/null"#, "sh"]).args(words(rank));
        }
        command
    }
}
