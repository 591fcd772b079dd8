//! Turns what the network does into the entries of a journal. With no journal it does nothing, and
//! with one it changes nothing that a node can see.

use std::io;
use std::time::Instant;

use kernel_rma_hal::torus::Port;
use kernel_rma_hal::torus::format::Control;
use kernel_rma_hal::{Rank, Topology, WaitNote};
use rustc_hash::FxHashMap;

use super::network::{Operation, Request};
use super::{Incident, Machine};
use crate::journal::{Entry, EntryType, Writer, link_index};
use crate::{Journal, nanoseconds};

#[derive(Default)]
pub(super) struct Tap(Option<Box<Recorder>>);

struct Recorder {
    writer: Writer,
    /// Where the entries have the host's time and not the model's: when that began.
    epoch: Option<Instant>,
    /// The entries of the puts and gets that have parts still to send, by node, context and index.
    transfers: FxHashMap<(Rank, usize, u32), u64>,
}

impl Recorder {
    fn time(&self, model: u64) -> u64 {
        let time = self.epoch.map_or(model, |epoch| nanoseconds(epoch.elapsed()));
        self.writer.tick(time);
        time
    }

    fn begin(&mut self, entry_type: EntryType, time: u64, request: &Request, bytes: u64) -> u64 {
        let mut entry = Entry::new(entry_type, request.from, self.time(time), &[]);
        (entry.peer, entry.contexts[0], entry.bytes) = (request.to.0, request.context as u8, bytes);
        if let Operation::Message { channel, head } = request.operation {
            entry.channel = channel as u8;
            entry.contexts[1] = Control::unpack(head.control).context;
            entry.detail[..2].copy_from_slice(&head.words.map(|word| word.get()));
        }
        self.writer.add(entry)
    }
}

impl Tap {
    fn entries(&mut self) -> Option<&mut Recorder> {
        self.0.as_deref_mut().filter(|recorder| recorder.writer.keeps_entries())
    }

    /// A request enters the network. All parts of a put or get share one entry.
    pub(super) fn sent(&mut self, time: u64, request: &mut Request) {
        let Some(recorder) = self.entries() else { return };
        let (entry_type, part, span) = match request.operation {
            Operation::Message { .. } => {
                let bytes = request.data.len() as u64;
                return request.entry =
                    Some(recorder.begin(EntryType::Packet, time, request, bytes));
            }
            Operation::Put(part, span) => (EntryType::Put, part, span),
            Operation::Get(part, span) => (EntryType::Get, part, span),
        };
        let transfer = (request.from, request.context, part.transfer);
        request.entry = match part.start {
            0 => Some(recorder.begin(entry_type, time, request, span.len)),
            _ => recorder.transfers.remove(&transfer),
        };
        let has_more = part.start + (part.len as u64) < span.len;
        recorder.transfers.extend(request.entry.filter(|_| has_more).map(|n| (transfer, n)));
    }

    /// A packet of so many bytes leaves `at` by `port`.
    pub(super) fn crossed(&self, topology: &Topology, at: Rank, port: Port, bytes: u16) {
        if let Some(recorder) = &self.0 {
            let link = link_index(topology, at, (port.dimension(), port.direction()));
            recorder.writer.load(link, bytes.into());
        }
    }

    /// A request's data has been written where it belongs, or with `landed` false never will be.
    pub(super) fn ended(&self, now: u64, request: &Request, landed: bool) {
        let (Some(recorder), Some(number)) = (&self.0, request.entry) else { return };
        recorder.writer.amend(number, |entry| {
            if entry.fate == 0 {
                entry.end = recorder.time(now);
                entry.landed += request.len() as u64;
                entry.fate = match landed {
                    true if entry.landed < entry.bytes => 0,
                    true => Entry::LANDED,
                    false => Entry::FAILED,
                };
            }
        });
    }

    pub(super) fn injected(&mut self, now: u64, incident: &Incident) {
        let Some(recorder) = self.entries() else { return };
        let (time, text) = (recorder.time(now), incident.to_string());
        recorder.writer.add(Entry::new(EntryType::Fault, Rank::NULL, time, text.as_bytes()));
        if let Incident::Death(rank) = incident {
            recorder.writer.wait(*rank, WaitNote::NONE, time);
        }
    }
}

impl Machine {
    /// Notes in `journal` all that it carries from now on, with the times of the host's clock.
    pub fn record(&mut self, journal: &Journal) -> io::Result<()> {
        self.record_since(journal, Some(Instant::now()))
    }

    /// With no `epoch` the times are the model's.
    pub(crate) fn record_since(
        &mut self,
        journal: &Journal,
        epoch: Option<Instant>,
    ) -> io::Result<()> {
        let network = &mut self.fabric.network;
        let writer = Writer::new(journal, &network.topology)?;
        let recorder = Recorder { writer, epoch, transfers: FxHashMap::default() };
        network.tap = Tap(Some(Box::new(recorder)));
        Ok(())
    }

    /// Copies what node `rank` says about its waiting into the journal, and says whether there is one
    /// that keeps waits. A node rings no doorbell for a note, so the host calls this now and then.
    pub fn record_wait(&mut self, rank: Rank) -> bool {
        let keeps_waits = self.fabric.network.tap.entries().is_some();
        let note = keeps_waits.then(|| self.wait_note(rank)).flatten();
        let network = &mut self.fabric.network;
        if let Some(recorder) = &mut network.tap.0 {
            let time = recorder.time(network.now);
            note.into_iter().for_each(|note| recorder.writer.wait(rank, note, time));
        }
        keeps_waits
    }
}
