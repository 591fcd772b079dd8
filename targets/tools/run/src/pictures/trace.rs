//! The timeline, in the JSON trace event format that Perfetto opens. `docs/pictures.md` specifies it.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::time::Duration;

use kernel_rma_hal::{Header, Rank};
use kernel_rma_model::{Fate, Happening, Message, MessageKind};
use serde_json::{Value, json};

use super::Job;
use super::map::place;

const VERSION: u32 = 1;
/// The job shows as one process, and each node as a thread whose id ends in its rank.
const PROCESS: u32 = 1;
const FIRST_THREAD: u32 = 1_000_000;
const NANOSECOND: Duration = Duration::from_nanos(1);

pub(super) fn write(job: &Job<'_>, out: &mut dyn Write) -> io::Result<String> {
    let Job { command, report, recording, .. } = job;
    let about = json!({
        "format": "kernel-rma trace",
        "version": VERSION,
        "program": command,
        "torus": report.topology.to_string(),
        "place": job.place(),
        "clock": if job.simulated { "virtual" } else { "host" },
        "outcome": job.ending(),
        "forgotten": recording.forgotten,
    });
    let title = Value::from(format!("{command}, {} {}", report.topology, job.place()));
    writeln!(out, r#"{{"otherData":{about},"displayTimeUnit":"ns","traceEvents":["#)?;
    write!(out, r#"{{"ph":"M","pid":{PROCESS},"name":"process_name","args":{{"name":{title}}}}}"#)?;

    let mut timeline =
        Timeline { out, nodes: BTreeSet::new(), marks: HashSet::new(), messages: 0, unfinished: 0 };
    recording.happenings.iter().try_for_each(|happening| timeline.add(happening))?;
    timeline.moment("end", recording.end, &format!("end: {}", job.ending()))?;
    // In a large job, a track for each node that has nothing to show would bury the rest.
    if recording.forgotten == 0 {
        timeline.nodes.extend((0..report.topology.nodes()).map(Rank));
    }
    let Timeline { out, nodes, messages, unfinished, .. } = timeline;
    for rank in nodes {
        let (track, name) = (track(rank), format!("node {rank} {}", place(&report.topology, rank)));
        write!(
            out,
            ",\n{{\"ph\":\"M\",{track},\"name\":\"thread_name\",\"args\":{{\"name\":\"{name}\"}}}}"
        )?;
    }
    writeln!(out, "\n]}}")?;

    let mut summary = format!("{messages} messages");
    if unfinished > 0 {
        summary += &format!(", {unfinished} of which never arrived");
    }
    if recording.forgotten > 0 {
        summary += &format!("; {} earlier entries are past --trace-limit", recording.forgotten);
    }
    Ok(summary)
}

struct Timeline<'a> {
    out: &'a mut dyn Write,
    /// Those that have an event.
    nodes: BTreeSet<Rank>,
    marks: HashSet<(Rank, Duration)>,
    messages: u64,
    unfinished: u64,
}

impl Timeline<'_> {
    fn add(&mut self, happening: &Happening) -> io::Result<()> {
        match happening {
            Happening::Message(message) => self.message(message),
            Happening::Wait { rank, note, start, end } => {
                let name = Value::from(format!("waits in {}", note.call()));
                let span = fmt::from_fn(|f| match end {
                    Some(end) => write!(f, r#""ph":"X","dur":{}"#, micros(*end - *start)),
                    None => f.write_str(r#""ph":"B""#),
                });
                let peer = note.peer().map(|peer| format!(r#""for":{peer}"#)).unwrap_or_default();
                let rest = format_args!(r#"{span},"cat":"wait","name":{name},"args":{{{peer}}}"#);
                self.event(*rank, *start, rest)
            }
            Happening::Fault { time, text } => self.moment("fault", *time, text),
            _ => Ok(()),
        }
    }

    /// A mark where it starts and one where it ends, joined by a flow. A get's data flows to its origin.
    fn message(&mut self, message: &Message) -> io::Result<()> {
        let Message { kind, origin, target, bytes, start, fate, .. } = *message;
        let (name, (from, to)) = match kind {
            MessageKind::Packet(_, header) => (packet_name(header), (origin.rank, target.rank)),
            MessageKind::Get => ("get", (target.rank, origin.rank)),
            _ => ("put", (origin.rank, target.rank)),
        };
        let (end, verdict) = match fate {
            Fate::Landed(end) => (Some(end), ""),
            Fate::Failed(end) => (Some(end), " (refused or dropped)"),
            Fate::Pending => (None, " (never arrived)"),
        };
        self.messages += 1;
        self.unfinished += u64::from(end.is_none());
        let id = self.messages;
        let details = fmt::from_fn(|f| {
            write!(f, r#""from":{from},"to":{to},"bytes":{bytes},"context":{}"#, origin.context)?;
            let MessageKind::Packet(channel, [head, _]) = kind else { return Ok(()) };
            let channel = ["user", "request", "reply"][channel as usize];
            write!(f, r#","to_context":{},"channel":"{channel}""#, target.context)?;
            match name {
                "message" | "long message" => write!(f, r#","dispatch":{}"#, (head >> 16) as u16),
                _ => Ok(()),
            }
        });
        let mark = r#""ph":"X","dur":0,"cat":"message""#;
        let flow =
            |way| end.map(|_| format!(r#","bind_id":{id},"{way}":true"#)).unwrap_or_default();
        let (out, into) = (flow("flow_out"), flow("flow_in"));
        let sent =
            format_args!(r#"{mark},"name":"{name} to {to}{verdict}"{out},"args":{{{details}}}"#);
        let start = self.vacant(from, start);
        self.event(from, start, sent)?;
        let Some(end) = end else { return Ok(()) };
        // An importer sorts by time, and joins only a flow whose start it has met.
        let end = self.vacant(to, end.max(start + NANOSECOND));
        let came = format_args!(
            r#"{mark},"name":"{name} from {from}{verdict}"{into},"args":{{"bytes":{bytes}}}"#
        );
        self.event(to, end, came)
    }

    /// Takes the first nanosecond from `time` on that has no mark. Perfetto stacks marks that coincide.
    fn vacant(&mut self, rank: Rank, mut time: Duration) -> Duration {
        while !self.marks.insert((rank, time)) {
            time += NANOSECOND;
        }
        time
    }

    fn event(&mut self, rank: Rank, time: Duration, rest: fmt::Arguments<'_>) -> io::Result<()> {
        self.nodes.insert(rank);
        write!(self.out, ",\n{{{},\"ts\":{},{rest}}}", track(rank), micros(time))
    }

    /// A mark for the whole job.
    fn moment(&mut self, category: &str, time: Duration, text: &str) -> io::Result<()> {
        let (time, name) = (micros(time), Value::from(text));
        let event =
            format_args!(r#""ph":"i","s":"p","ts":{time},"cat":"{category}","name":{name}"#);
        write!(self.out, ",\n{{\"pid\":{PROCESS},{event}}}")
    }
}

fn track(rank: Rank) -> impl Display {
    fmt::from_fn(move |f| write!(f, r#""pid":{PROCESS},"tid":{}"#, FIRST_THREAD + rank.0))
}

fn micros(time: Duration) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{}.{:03}", time.as_micros(), time.subsec_nanos() % 1000))
}

/// What the core means by a packet, from version 1 of `docs/wire-format.md`.
fn packet_name([head, _]: Header) -> &'static str {
    match head as u8 {
        0x20 => "message",
        0x21 => "long message",
        0x22 => "flush",
        0x23 => "put packet",
        0x24 => "get request",
        0x25 => "atomic",
        0x26 => "pull",
        0x27 => "barrier",
        0x28 => "ack",
        0x29 => "data",
        0x30 => "rma",
        0x31 => "collective",
        0x32 => "tagged",
        0x33 => "global",
        0x34 => "window",
        _ => "packet",
    }
}
