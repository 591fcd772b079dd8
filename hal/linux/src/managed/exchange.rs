//! How the ranks learn of one another, with work for the manager that is linear for each machine.
//!
//! ```text
//! every rank        puts its location                                            barrier
//! rank 0            gets them all, and puts each rank's machine                  barrier
//! every rank        gets its own, and puts its address                           barrier
//! machine's leader  gets all addresses, and writes them to a file                barrier
//! every rank        reads its leader's file, through /proc
//! ```
//!
//! A machine's leader is its lowest rank. A rank that fails still takes part, and passes its error
//! on in place of its value, so that all fail with the same cause.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::process;

use kernel_rma_hal::Rank;

use super::location::{self, Location};
use super::pmi::{Pmi, from_hex, to_hex};
use crate::context;

/// The most bytes of one rank's error that the others hear.
const LONGEST_ERROR: usize = 400;

/// What a rank learns of the job from rank 0.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    /// The lowest rank on its machine.
    pub(super) leader: Rank,
    /// How many lower ranks its machine has.
    pub(super) index: u32,
    /// How many ranks the fullest machine has.
    pub(super) fullest: u32,
    /// How many ranks share its cores, itself included.
    pub(super) rivals: u32,
}

/// Tells every rank where it is.
pub(super) fn place(pmi: &Pmi, own: &io::Result<Location>) -> io::Result<Placement> {
    pmi.put("location", pmi.rank, &wrap(pmi.rank, own.as_ref().map(Location::encode)))?;
    pmi.barrier()?;
    if pmi.rank == Rank(0) {
        let locate =
            |rank| Location::decode(&unwrap(pmi.get(rank, "location", rank)?)?).ok_or_else(foreign);
        let all: io::Result<Vec<_>> = pmi.all().map(locate).collect();
        let placements = all.map(|all| location::place(&all));
        for rank in pmi.all() {
            let value = placements.as_ref().map(|all| all[rank.0 as usize].encode());
            pmi.put("placement", rank, &relay(value))?;
        }
    }
    pmi.barrier()?;
    Placement::decode(&unwrap(pmi.get(Rank(0), "placement", pmi.rank)?)?).ok_or_else(foreign)
}

/// Gives every rank's `value`.
pub(super) fn gather(
    pmi: &Pmi,
    leader: Rank,
    value: Result<Vec<u8>, &io::Error>,
) -> io::Result<Vec<Vec<u8>>> {
    pmi.put("address", pmi.rank, &wrap(pmi.rank, value))?;
    pmi.barrier()?;
    if pmi.rank == leader {
        let path = publish(pmi).map(|file| {
            let path = format!("/proc/{}/fd/{}", process::id(), file.as_raw_fd());
            // It stays open for the other ranks of the machine.
            std::mem::forget(file);
            path.into_bytes()
        });
        pmi.put("table", leader, &wrap(leader, path.as_ref().cloned()))?;
    }
    pmi.barrier()?;
    let path =
        String::from_utf8(unwrap(pmi.get(leader, "table", leader)?)?).map_err(|_| foreign())?;
    let table = fs::read_to_string(&path).map_err(context(path))?;
    table.lines().map(|line| unwrap(from_hex(line).ok_or_else(foreign)?)).collect()
}

/// Writes every rank's value to a file that has no name, a line each.
#[expect(unsafe_code, reason = "makes a system call")]
fn publish(pmi: &Pmi) -> io::Result<File> {
    let line = |rank| Ok(to_hex(&pmi.get(rank, "address", rank)?) + "\n");
    let table: String = pmi.all().map(line).collect::<io::Result<_>>()?;
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    let mut file: File = unsafe {
        let descriptor = libc::memfd_create(c"rma-addresses".as_ptr(), libc::MFD_CLOEXEC);
        std::os::fd::FromRawFd::from_raw_fd(crate::checked(descriptor)?)
    };
    file.write_all(table.as_bytes()).map(|()| file)
}

impl Placement {
    fn encode(self) -> Vec<u8> {
        [self.leader.0, self.index, self.fullest, self.rivals].map(u32::to_le_bytes).concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let words: [[u8; 4]; 4] = bytes.as_chunks().0.try_into().ok()?;
        let [leader, index, fullest, rivals] = words.map(u32::from_le_bytes);
        Some(Self { leader: Rank(leader), index, fullest, rivals })
    }
}

pub(super) fn foreign() -> io::Error {
    io::Error::other("another rank has another version of the library")
}

/// A value of `rank`, or its error, as the others get it.
fn wrap(rank: Rank, value: Result<Vec<u8>, &io::Error>) -> Vec<u8> {
    relay(value.map_err(|error| format!("rank {rank} cannot start: {error}")))
}

/// A value or an error, and then a byte that says which.
fn relay(value: Result<Vec<u8>, impl ToString>) -> Vec<u8> {
    match value {
        Ok(value) => value.into_iter().chain([0]).collect(),
        Err(error) => error.to_string().bytes().take(LONGEST_ERROR).chain([1]).collect(),
    }
}

fn unwrap(mut value: Vec<u8>) -> io::Result<Vec<u8>> {
    match value.pop() {
        Some(0) => Ok(value),
        _ => Err(io::Error::other(String::from_utf8_lossy(&value))),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::io::{BufRead, BufReader};
    use std::os::unix::net::UnixStream;
    use std::sync::{Barrier, Mutex};
    use std::thread;

    use super::*;

    const RANKS: u32 = 24;
    const MACHINES: u32 = 3;

    /// Answers one rank as a manager does, and counts the values that it gets.
    fn serve(
        socket: &UnixStream,
        table: &Mutex<HashMap<String, String>>,
        barrier: &Barrier,
    ) -> u32 {
        let mut gets = 0;
        for line in BufReader::new(socket).lines().map(Result::unwrap) {
            let fields: HashMap<_, _> =
                line.split(' ').filter_map(|it| it.split_once('=')).collect();
            let answer = match fields["cmd"] {
                "init" => "response_to_init".into(),
                "get_maxes" => "maxes vallen_max=1024".into(),
                "get_my_kvsname" => "my_kvsname kvsname=job".into(),
                "put" => {
                    table.lock().unwrap().insert(fields["key"].into(), fields["value"].into());
                    "put_result".into()
                }
                "get" => {
                    gets += 1;
                    format!("get_result value={}", table.lock().unwrap()[fields["key"]])
                }
                _ => {
                    barrier.wait();
                    "barrier_out".into()
                }
            };
            writeln!({ socket }, "cmd={answer}").unwrap();
        }
        gets
    }

    /// What each rank gathers when ranks are dealt to the machines in turn, and the gets in all.
    fn start(failing: Option<u32>) -> (Vec<Result<Vec<u8>, String>>, u32) {
        let (table, barrier) = (&Mutex::default(), &Barrier::new(RANKS as usize));
        let run = |rank: u32, socket: &'static UnixStream| {
            let pmi = crate::managed::pmi1::handshake(socket, Rank(rank), RANKS).unwrap();
            let location = Location::decode(format!("0\n{}\nhost\n", rank % MACHINES).as_bytes());
            let leader = place(&pmi, &Ok(location.unwrap())).unwrap().leader;
            let error = io::Error::other("no port");
            let own = if failing == Some(rank) { Err(&error) } else { Ok(vec![rank as u8]) };
            let gathered = gather(&pmi, leader, own);
            socket.shutdown(std::net::Shutdown::Both).unwrap();
            gathered.map(|values| values.concat()).map_err(|error| error.to_string())
        };
        thread::scope(|scope| {
            let spawn = |rank| {
                let (client, server) = UnixStream::pair().unwrap();
                let client = scope.spawn(move || run(rank, Box::leak(Box::new(client))));
                (client, scope.spawn(move || serve(&server, table, barrier)))
            };
            let (clients, servers): (Vec<_>, Vec<_>) = (0..RANKS).map(spawn).unzip();
            let gathered = clients.into_iter().map(|it| it.join().unwrap()).collect();
            (gathered, servers.into_iter().map(|it| it.join().unwrap()).sum())
        })
    }

    #[test]
    fn only_one_rank_of_each_machine_gets_every_address() {
        let (gathered, gets) = start(None);
        assert_eq!(gathered, vec![Ok(Vec::from_iter(0..RANKS as u8)); RANKS as usize]);
        assert_eq!(gets, (3 + MACHINES) * RANKS);
    }

    #[test]
    fn every_rank_hears_why_one_cannot_start() {
        let expected = Err("rank 7 cannot start: no port".to_string());
        assert_eq!(start(Some(7)).0, vec![expected; RANKS as usize]);
    }
}
