//! Lets gdb and `rma-probe` attach to a job's nodes.
//!
//! Whoever reaches QEMU's gdb stub can run commands as the launcher's user. So the stubs have Unix
//! sockets, in a directory that the launcher makes and only that user may enter.

use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use kernel_rma_hal::{Rank, Topology};

use crate::{child, output};

/// How debuggers reach a job.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Debugging {
    /// Holds this node at its start until gdb attaches, and prints the command that does
    #[arg(long, value_name = "NODE")]
    pub gdb: Option<u32>,
    /// Under QEMU, makes this directory with a socket for each node, for gdb or rma-probe
    #[arg(long, value_name = "DIR")]
    pub sockets: Option<PathBuf>,
}

impl Debugging {
    pub(crate) fn check(&self, topology: &Topology, bare_metal: bool) -> Result<()> {
        let last = topology.nodes() - 1;
        if let Some(node) = self.gdb {
            ensure!(node <= last, "--gdb {node} names no node: the job's are 0 to {last}");
        }
        ensure!(
            bare_metal || self.sockets.is_none(),
            "--sockets is for nodes under QEMU: gdb attaches to a Linux process by its id"
        );
        Ok(())
    }

    /// Has a program for this machine wait, if it turns out to be the node that is held.
    pub(crate) fn prepare(&self, command: &mut Command) {
        self.gdb.iter().for_each(|&node| kernel_rma_linux::hold_for_debugger(Rank(node), command));
    }
}

/// The sockets of a job under QEMU. They go when it is dropped.
pub(crate) struct Stubs {
    directory: PathBuf,
    sockets: Vec<PathBuf>,
    held: Option<u32>,
}

impl Stubs {
    /// `None` if no debugger is expected.
    pub(crate) fn new(Debugging { gdb, sockets }: &Debugging) -> Result<Option<Self>> {
        let directory = match (sockets, gdb) {
            (Some(directory), _) => directory.clone(),
            (None, Some(_)) => {
                let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_micros();
                std::env::temp_dir().join(format!("rma-run-{}-{time}", process::id()))
            }
            (None, None) => return Ok(None),
        };
        let make = || {
            let directory = std::path::absolute(&directory)?;
            let odd = |byte: &u8| *byte == b':' || byte.is_ascii_control();
            ensure!(
                !directory.as_os_str().as_bytes().iter().any(odd),
                "its path has a colon or a control character, so gdb would not take it for one"
            );
            DirBuilder::new().mode(0o700).create(&directory)?;
            Ok(Some(Self { directory, sockets: Vec::new(), held: *gdb }))
        };
        make().with_context(|| format!("cannot make the directory {directory:?} for the sockets"))
    }

    /// Gives the next node's QEMU its stub.
    pub(crate) fn add_stub(&mut self, qemu: &mut Command, program: &Path) -> Result<()> {
        let node = self.sockets.len() as u32;
        let path = self.directory.join(node.to_string());
        let socket = UnixListener::bind(&path)
            .with_context(|| format!("cannot make the socket {}", path.display()))?;
        self.sockets.push(path.clone());
        let descriptor = child::pass_descriptor(qemu, socket.into());
        qemu.args(["-chardev", &format!("socket,id=gdb,fd={descriptor},server=on,wait=off")]);
        qemu.args(["-gdb", "chardev:gdb"]);
        if self.held == Some(node) {
            qemu.arg("-S");
            let connect = OsString::from_iter([OsStr::new("target remote "), path.as_ref()]);
            let words = [OsStr::new("gdb-multiarch"), program.as_ref(), "-ex".as_ref(), &connect];
            let line = shlex::bytes::try_join(words.map(OsStr::as_bytes))?;
            let lead = format!("[{node}] waiting for a debugger: ");
            output::notice([lead.as_bytes(), &line].concat());
        }
        Ok(())
    }
}

impl Drop for Stubs {
    /// A file that someone else has put there stays, and the directory with it.
    fn drop(&mut self) {
        self.sockets.iter().for_each(|socket| _ = fs::remove_file(socket));
        let _ = fs::remove_dir(&self.directory);
    }
}
