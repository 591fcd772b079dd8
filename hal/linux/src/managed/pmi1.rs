//! A client of PMI-1, the protocol of MPICH's `mpiexec` and Slurm's `srun --mpi=pmi2`.
//!
//! ```text
//! cmd=NAME key=value ...   ->   one line, over the socket in PMI_FD
//!                          <-   cmd=ANSWER rc=0 key=value ...
//! ```
//!
//! Invariant: the socket is this module's alone, and is never closed.
#![expect(unsafe_code, reason = "adopts an inherited descriptor")]

use std::fmt;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::str::FromStr;

use kernel_rma_hal::Rank;

use super::pmi::{Pmi, Protocol, from_hex, number, to_hex};
use crate::{checked, context};

pub(super) struct Socket {
    socket: &'static UnixStream,
    /// The name of the job's table of keys and values.
    table: String,
    longest_value: usize,
}

pub(super) fn connect() -> io::Result<Pmi> {
    let descriptor: RawFd = number("PMI_FD")?;
    let (rank, ranks) = (number("PMI_RANK")?, number("PMI_SIZE")?);
    if rank >= ranks {
        return Err(io::Error::other(format!("PMI_RANK is {rank}, and PMI_SIZE is {ranks}")));
    }
    // SAFETY: `fcntl` touches no memory, and shows that the descriptor is open. The manager gave it
    // to this library alone, and the stream is leaked, so it is never closed.
    let socket = unsafe {
        let kept = checked(libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC));
        kept.map_err(context(format!("PMI_FD is {descriptor}")))?;
        Box::leak(Box::new(UnixStream::from_raw_fd(descriptor)))
    };
    handshake(socket, Rank(rank), ranks)
}

pub(super) fn handshake(socket: &'static UnixStream, rank: Rank, ranks: u32) -> io::Result<Pmi> {
    let new = Socket { socket, table: String::new(), longest_value: 0 };
    new.ask("init pmi_version=1 pmi_subversion=1", "response_to_init")?;
    let longest_value = new.ask("get_maxes", "maxes")?.field("vallen_max")?;
    let table = new.ask("get_my_kvsname", "my_kvsname")?.field("kvsname")?;
    Ok(Pmi::new(Socket { table, longest_value, ..new }, rank, ranks))
}

impl Protocol for Socket {
    fn descriptor(&self) -> Option<RawFd> {
        Some(self.socket.as_raw_fd())
    }

    fn put(&self, key: &str, value: &[u8]) -> io::Result<()> {
        let (table, digits) = (&self.table, to_hex(value));
        if digits.len() >= self.longest_value {
            return Err(io::Error::other(format!("PMI has no room for {} bytes", value.len())));
        }
        self.ask(format_args!("put kvsname={table} key={key} value={digits}"), "put_result")
            .map(drop)
    }

    fn get(&self, _: Rank, key: &str) -> io::Result<Vec<u8>> {
        let answer =
            self.ask(format_args!("get kvsname={} key={key}", self.table), "get_result")?;
        from_hex(&answer.field::<String>("value")?).ok_or_else(|| answer.unexpected())
    }

    fn barrier(&self) -> io::Result<()> {
        self.ask("barrier_in", "barrier_out").map(drop)
    }

    fn finalize(&self) -> io::Result<()> {
        self.ask("finalize", "finalize_ack").map(drop)
    }

    fn abort(&self, status: u8) -> io::Result<()> {
        self.tell(format_args!("abort exitcode={status}"))
    }
}

impl Socket {
    fn tell(&self, command: impl fmt::Display) -> io::Result<()> {
        { self.socket }.write_all(format!("cmd={command}\n").as_bytes())
    }

    /// Nothing comes unasked, so the reader that is dropped holds no more than the answer.
    fn ask(&self, command: impl fmt::Display, expected: &str) -> io::Result<Answer> {
        let mut line = String::new();
        let read =
            self.tell(command).and_then(|()| BufReader::new(self.socket).read_line(&mut line));
        if read.map_err(context("cannot reach the process manager"))? == 0 {
            return Err(io::Error::other("the process manager has hung up"));
        }
        let answer = Answer(line);
        let refused = answer.field::<i32>("rc").is_ok_and(|code| code != 0);
        if refused || answer.field::<String>("cmd")? != expected {
            return Err(answer.unexpected());
        }
        Ok(answer)
    }
}

struct Answer(String);

impl Answer {
    fn field<T: FromStr>(&self, name: &str) -> io::Result<T> {
        let mut pairs = self.0.split_whitespace().filter_map(|word| word.split_once('='));
        let value = pairs.find(|pair| pair.0 == name).and_then(|pair| pair.1.parse().ok());
        value.ok_or_else(|| self.unexpected())
    }

    fn unexpected(&self) -> io::Error {
        io::Error::other(format!("the process manager answered {:?}", self.0.trim_end()))
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const HANDSHAKE: [&str; 3] = [
        "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0",
        "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=16",
        "cmd=my_kvsname kvsname=job",
    ];

    /// Gathers `value` from a server that gives `answers` in turn, and also gives what it was asked.
    fn gather(value: &[u8], answers: &[&str]) -> (Result<Vec<Vec<u8>>, String>, Vec<String>) {
        let (client, server) = UnixStream::pair().unwrap();
        let client = &*Box::leak(Box::new(client));
        thread::scope(|scope| {
            let asked = scope.spawn(move || {
                let lines = BufReader::new(&server).lines().map(Result::unwrap);
                let answer = |(line, answer)| writeln!(&server, "{answer}").map(|()| line).unwrap();
                lines.zip(HANDSHAKE.iter().chain(answers)).map(answer).collect::<Vec<_>>()
            });
            let values = handshake(client, Rank(1), 2).and_then(|pmi| {
                pmi.put("t", pmi.rank, value).and_then(|()| pmi.barrier())?;
                pmi.all().map(|rank| pmi.get(rank, "t", rank)).collect()
            });
            client.shutdown(std::net::Shutdown::Both).unwrap();
            (values.map_err(|error| error.to_string()), asked.join().unwrap())
        })
    }

    #[test]
    fn any_bytes_travel_as_one_word() {
        let got = ["cmd=get_result rc=0 msg=success value=x", "cmd=get_result rc=0 value=x200a3d"];
        let (values, asked) =
            gather(b" \n=", &["cmd=put_result rc=0", "cmd=barrier_out", got[0], got[1]]);
        assert_eq!(values.unwrap(), [&b""[..], b" \n="]);
        assert_eq!(asked[3], "cmd=put kvsname=job key=rma-t-1 value=x200a3d");
    }

    #[test]
    fn a_refusal_a_wrong_answer_and_a_hang_up_are_named() {
        let error = |value, answers| gather(value, answers).0.unwrap_err();
        assert!(error(b"", &["cmd=put_result rc=-1 msg=full"]).contains("rc=-1 msg=full"));
        assert!(error(b"", &["cmd=maxes"]).ends_with("answered \"cmd=maxes\""));
        assert!(error(b"", &[]).contains("hung up"));
        assert!(error(b"12345678", &[]).contains("no room for 8 bytes"));
    }
}
