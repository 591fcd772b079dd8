//! A small process that speaks to the manager for a rank that ends without a word.
//!
//! When a rank calls `_exit(0)`, MPICH's `mpiexec` kills the others and reports success, and after
//! `exec` it names no rank. No code of ours runs in the rank by then. So each rank starts a shell
//! that keeps its connection open, and that learns of its end when a pipe closes.
#![expect(unsafe_code, reason = "arranges a child's descriptors")]

use std::fs;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::OnceLock;

use crate::checked;

/// `$0` is the rank's process, `$1` the message, and descriptor 3 the manager. The outer shell ends at
/// once, so the program has no child that it does not know of. The last field of `stat` is the
/// wait status, unless the rank has been reaped. The manager reports a signal better by itself. The
/// pause lets the message get out.
const SCRIPT: &str = r#"
    trap '' HUP USR1 USR2
    exec 4<&0
    {
        state=running
        while read -r next <&4; do
            [ "$next" = released ] && exit
            state=$next
        done
        if [ "$state" = finalised ]; then
            for command in barrier_in finalize; do
                echo "cmd=$command" >&3 && read -r answer <&3
            done
            exit
        fi
        { read -r stat < "/proc/$0/stat"; } 2> /dev/null && status=${stat##* } || status=0
        [ $((status % 128)) != 0 ] && exit
        printf '%s\n' "$1" >&2
        sleep 3
        echo "cmd=abort exitcode=$((status > 0 ? status / 256 : 1))" >&3 && read -r answer <&3
    } &"#;

/// The reading end stays open here too, so that a write never raises `SIGPIPE`.
static PIPE: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();

/// What the guardian does if the rank ends now.
pub(super) enum Duty {
    /// It names the rank, and ends the job.
    Abort,
    /// It leaves the job in good order, on the rank's behalf.
    Finalise,
    /// Nothing, from now on.
    Released,
}

/// Starts the guardian, which prints `message` if it has to end the job.
pub(super) fn start(manager: RawFd, message: &str) -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    let names = fs::read_dir("/proc/self/fd")?.flatten().map(|entry| entry.file_name());
    let open: Vec<RawFd> = names.filter_map(|name| name.to_str()?.parse().ok()).collect();
    let arrange = move || {
        // SAFETY: these calls touch no memory, and change only the child's descriptors.
        unsafe {
            for &descriptor in open.iter().filter(|&&descriptor| descriptor > 2) {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            checked(libc::dup2(manager, 3))?;
            checked(libc::fcntl(3, libc::F_SETFD, 0)).map(drop)
        }
    };
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SCRIPT, &process::id().to_string(), message]).stdin(reader.try_clone()?);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    // SAFETY: `arrange` only makes system calls, which is safe between `fork` and `exec`.
    let mut shell = unsafe { command.pre_exec(arrange) }.spawn()?;
    // A program that ignores `SIGCHLD` has no child to wait for.
    let _ = shell.wait();
    PIPE.get_or_init(|| (reader, writer));
    // SAFETY: the handler only makes a system call.
    unsafe { libc::pthread_atfork(None, None, Some(leave_pipe)) };
    Ok(())
}

/// Keeps a forked child from holding the pipe open after the rank has ended.
extern "C" fn leave_pipe() {
    if let Some((reader, writer)) = PIPE.get() {
        // SAFETY: the descriptor stays open, as `PIPE` needs, but is now another reading end.
        unsafe { libc::dup3(reader.as_raw_fd(), writer.as_raw_fd(), libc::O_CLOEXEC) };
    }
}

pub(super) fn assign(duty: Duty) {
    let line = match duty {
        Duty::Abort => "running\n",
        Duty::Finalise => "finalised\n",
        Duty::Released => "released\n",
    };
    // Only a forked child's write can fail, and that is not the rank.
    PIPE.get().inspect(|(_, writer)| _ = { writer }.write_all(line.as_bytes()));
}
