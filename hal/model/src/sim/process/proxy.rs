//! The simulator's side of taking turns: each core of a rank has a coroutine that acts for it.
//!
//! Invariant: a rank's process is reaped only in `finish`, so until then its id names no other.
#![expect(unsafe_code, reason = "asks after child processes, and ends them")]

use std::io::{self, Stderr, Stdout};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};
use std::{mem, ptr};

use kernel_rma_hal::{Environment, Instant, Platform, Rank};

use super::affinity::Affinity;
use super::console::Console;
use super::events::{Event, Events};
use super::mailbox::{Mailbox, Request};
use super::{LARGE_JOB, checked};
use crate::sim::world::Wait;
use crate::sim::{SimNode, SimPlatform};

/// In a large job, a core that sends and then sleeps does so for at least these nanoseconds. The
/// interrupt for its own packet's departure and that for an answer then mostly share one turn.
const SHORTEST_SLEEP: u64 = 1000;

/// The processes of a job's ranks, as their parent sees them.
pub struct Processes {
    mailboxes: &'static [Mailbox],
    /// Never held while a core waits.
    state: Mutex<State>,
}

struct State {
    children: Vec<Child>,
    events: Events,
    affinity: Affinity,
    output: Console<Stdout>,
    errors: Console<Stderr>,
    /// How often some child has ended.
    endings: u64,
}

struct Child {
    id: libc::pid_t,
    status: Option<ExitStatus>,
    /// The value of `endings` at which it was last seen alive.
    alive_at: u64,
}

impl Processes {
    pub(super) fn new(
        mailboxes: &'static [Mailbox],
        ids: impl Iterator<Item = libc::pid_t>,
        events: Events,
        affinity: Affinity,
        labels: bool,
    ) -> Self {
        let children = ids.map(|id| Child { id, status: None, alive_at: 0 }).collect();
        let (output, errors) =
            (Console::new(io::stdout(), labels), Console::new(io::stderr(), labels));
        let state = State { children, events, affinity, output, errors, endings: 0 };
        Self { mailboxes, state: Mutex::new(state) }
    }

    /// Acts for the process of `node` until that ends. Gives its status as a shell would.
    pub fn serve(&'static self, node: &mut SimNode) -> u8 {
        let platform = node.platform();
        loop {
            match self.take_turn(platform, false) {
                Ok(Request::Spawn) => {
                    let ended = move || {
                        matches!(self.take_turn(platform, true), Ok(Request::EndTask) | Err(_))
                    };
                    let task = Box::leak(Box::new(move || while !ended() {}));
                    node.spawn(task).expect("a process has one task, and its node more cores");
                }
                Ok(_) => {}
                Err(status) => {
                    return status.code().or(status.signal().map(|n| 128 + n)).unwrap_or(1) as u8;
                }
            }
        }
    }

    /// Prints what is still held of the ranks' output, and ends their processes.
    pub fn finish(&self) -> io::Result<()> {
        let mut state = self.state();
        let children = mem::take(&mut state.children);
        // SAFETY: these are children that nobody has reaped, and the calls touch no memory.
        unsafe {
            children.iter().for_each(|child| _ = libc::kill(child.id, libc::SIGKILL));
            children.iter().for_each(|child| _ = libc::waitpid(child.id, ptr::null_mut(), 0));
        }
        state.output.finish().and(state.errors.finish())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// Lets a core run for one turn, and then waits as it asks. Fails if its process has ended.
    fn take_turn(&self, platform: SimPlatform, for_task: bool) -> Result<Request, ExitStatus> {
        let rank = platform.bank.rank;
        let (mailbox, start) =
            (&self.mailboxes[rank.0 as usize], platform.world(|world| world.now));
        mailbox.start.store(start, Relaxed);
        mailbox.for_task.store(for_task, Relaxed);
        let ended = self.state().run(rank, mailbox, start);
        let ended = ended.unwrap_or_else(|error| panic!("cannot run its process: {error}"));

        // All is read before the first wait, in which the other core may have a turn.
        let request = mailbox.request();
        let elapsed = mailbox.elapsed.swap(0, Relaxed);
        let [works, rings, wakes] =
            [&mailbox.works, &mailbox.rings, &mailbox.wakes].map(|it| it.swap(false, Relaxed));
        if wakes {
            platform.wake();
        }
        let wakes = || platform.world(|world| world.wakes(rank));
        let (before, end) = (wakes(), start.saturating_add(elapsed));
        platform.wait(if works { Wait::Busy(end) } else { Wait::Running(end) });
        if rings {
            platform.doorbell();
            if matches!(request, Request::Idle(_)) && self.mailboxes.len() >= LARGE_JOB {
                platform.wait(Wait::Running(end.saturating_add(SHORTEST_SLEEP)));
            }
        }
        match (ended, request) {
            (Some(status), _) => return Err(status),
            (_, Request::Poll) => platform.relax(),
            (_, Request::Idle(deadline)) => platform.idle(Instant(deadline), &|| wakes() == before),
            (_, Request::Continue | Request::Spawn | Request::EndTask) => {}
        }
        Ok(request)
    }
}

impl State {
    /// Runs the process of `rank` until it ends its turn, or ends. `now` is the virtual time.
    fn run(&mut self, rank: Rank, mailbox: &Mailbox, now: u64) -> io::Result<Option<ExitStatus>> {
        let Self { children, events, affinity, output, errors, endings } = self;
        let child = &mut children[rank.0 as usize];
        if child.status.is_some() {
            return Ok(child.status);
        }
        affinity.bring(rank, child.id);
        mailbox.give_turn();
        let mut over = false;
        while !over {
            over = mem::replace(&mut child.alive_at, *endings) != *endings && child.has_ended()?;
            // What a process has written before it rings or ends is among the same events, or earlier.
            events.take(!over, |event| {
                match event {
                    Event::Bell => over = true,
                    Event::Ending => *endings += 1,
                    Event::Output(bytes) => output.write(rank, bytes, now)?,
                    Event::Errors(bytes) => errors.write(rank, bytes, now)?,
                }
                Ok(())
            })?;
        }
        if let Some(status) = child.status {
            output.close(rank)?;
            errors.close(rank)?;
            if !status.success() {
                errors.write(rank, format!("rank {rank} failed ({status})\n").as_bytes(), now)?;
            }
        }
        output.release(now)?;
        errors.release(now)?;
        Ok(child.status)
    }
}

impl Child {
    /// Notes its status if so, and leaves it unreaped.
    fn has_ended(&mut self) -> io::Result<bool> {
        let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: zero is a valid `siginfo_t`, and the call fills in a child's fields or leaves it so.
        let (id, code, value) = unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            checked(libc::waitid(libc::P_PID, self.id as libc::id_t, &mut info, options))?;
            (info.si_pid(), info.si_code, info.si_status())
        };
        let raw = if code == libc::CLD_EXITED { libc::W_EXITCODE(value, 0) } else { value };
        self.status = (id != 0).then(|| ExitStatus::from_raw(raw));
        Ok(id != 0)
    }
}
