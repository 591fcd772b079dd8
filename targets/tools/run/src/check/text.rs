//! The words of a race's report.

use std::fmt::Write;

use kernel_rma_check::event::Kind;
use kernel_rma_check::{Cause, Party, Race, Role};

use super::source::{Call, RETURN};

/// What an interface offers to put a race right.
struct Remedies {
    /// How the names of its calls begin.
    prefix: &'static str,
    /// For local and for remote completion.
    complete: [&'static str; 2],
    order: &'static str,
}

const REMEDIES: [Remedies; 5] = [
    Remedies {
        prefix: "MPI_",
        complete: [
            "MPI_Wait on its request, MPI_Win_flush_local, or the end of the epoch",
            "MPI_Win_flush, or the end of the epoch",
        ],
        order: "MPI_Win_fence, an exclusive lock on both sides, a barrier or a message",
    },
    Remedies {
        prefix: "ARMCI",
        complete: ["ARMCI_Wait", "ARMCI_Fence or ARMCI_AllFence"],
        order: "ARMCI_Barrier, a mutex, or a flag",
    },
    Remedies {
        prefix: "A1_",
        complete: ["A1_Wait_handle", "A1_Flush"],
        order: "A1_Sync_group or a mutex",
    },
    Remedies {
        prefix: "PAMI_",
        complete: ["its done callback", "its remote callback, or PAMI_Fence_endpoint"],
        order: "a barrier or a message",
    },
    Remedies {
        prefix: "",
        complete: ["a wait for its handle, or flush_local", "flush, or the end of the epoch"],
        order: "a barrier, a mutex, a message, or put_flag",
    },
];

pub(super) fn verb(party: &Party) -> &'static str {
    match party.kind {
        Kind::Accumulate(_) | Kind::ProcessorAtomic if party.kind.writes() => "updates",
        kind if kind.writes() => "writes",
        _ => "reads",
    }
}

/// What a report calls an access.
fn noun<'a>(party: &Party, call: &'a Call) -> &'a str {
    match (party.role, &call.name) {
        (Role::Own, Some(name)) if name == RETURN => RETURN,
        (Role::Own, _) if party.kind.writes() => "store",
        (Role::Own, _) => "load",
        (_, Some(name)) => name,
        (_, None) => "operation",
    }
}

fn place(call: &Call) -> String {
    match &call.places[..] {
        [] => "an unknown place".into(),
        places => places.join(", called from "),
    }
}

/// `region` is the call that has opened the race's memory, if one has.
pub(super) fn describe(race: &Race, calls: &[Call; 2], region: Option<&Call>) -> String {
    let (rank, addresses) = (race.place.rank, &race.place.addresses);
    let opened = race.place.region.as_ref().zip(region.filter(|call| !is_whole_space(call)));
    let mut text = match opened {
        Some(((start, _), call)) => {
            let (first, end) = (addresses.start - start, addresses.end - start);
            let name = call.name.as_deref().unwrap_or("a call");
            let memory = if name.starts_with("MPI_Win") { "window" } else { "memory" };
            let origin = format!("the {memory} from {name} at {}", place(call));
            format!("rma-run: race on rank {rank}, in bytes {first}..{end} of {origin}")
        }
        None => format!(
            "rma-run: race on rank {rank}, at the addresses {:#x}..{:#x}",
            addresses.start, addresses.end
        ),
    };
    for (party, call) in race.parties.iter().zip(calls) {
        let (rank, verb, noun, place) = (party.rank, verb(party), noun(party, call), place(call));
        let access = match party.role {
            Role::Own => format!("a {noun}"),
            Role::Buffer => format!("as the buffer of {noun}"),
            Role::Target => format!("as the target of {noun}"),
        };
        let by = if party.role == Role::Own { "with " } else { "" };
        _ = write!(text, "\n  rank {rank} {verb} them {by}{access} at {place}");
    }
    format!("{text}\n  missing: {}", missing(race, calls))
}

/// Whether a region is all of a process's memory, which PAMI and A1 open as they start.
fn is_whole_space(call: &Call) -> bool {
    let names = ["A1_Initialize", "PAMI_Client_create", "PAMI_Context_createv"];
    call.name.as_deref().is_some_and(|name| names.contains(&name))
}

fn missing(race: &Race, calls: &[Call; 2]) -> String {
    let ([first, second], mut names) = (&race.parties, calls.iter().flat_map(|call| &call.name));
    let name = names.next().map_or("", String::as_str);
    let remedies = REMEDIES.iter().find(|it| name.starts_with(it.prefix)).unwrap_or(&REMEDIES[4]);
    let (earlier, later) = (noun(first, &calls[0]), noun(second, &calls[1]));
    let order = remedies.order;
    match race.cause {
        Cause::Incomplete => {
            let is_remote = first.role == Role::Target;
            let (how, remedy) =
                (["local", "remote"][is_remote as usize], remedies.complete[is_remote as usize]);
            let before = match first.rank == second.rank {
                true => format!("before the {later}"),
                false => {
                    format!("before rank {} synchronises with rank {}", first.rank, second.rank)
                }
            };
            format!("{how} completion of the {earlier} {before}. Use {remedy}.")
        }
        Cause::Unordered => {
            format!("an order between the two. Complete one, and then synchronise: use {order}.")
        }
        Cause::Elements => {
            "an order between the two. Accumulates may overlap only if their elements \
            have one type and line up."
                .into()
        }
        Cause::Operations => "an order between the two. In a window, the accumulates of different \
            ranks may overlap only if they have one operation, or only replace or read."
            .into(),
    }
}
