//! A job of bare-metal nodes: one QEMU process each, whose RAM the model shares.

mod board;
mod cache;
mod console;
pub(crate) mod described;
mod faults;
mod image;
mod ivshmem;
mod line;
mod mailbox;
pub(crate) mod multiboot;
mod network;
mod node;
pub(crate) mod sbi;
mod stand_in;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
pub(crate) use board::{BOARDS, Board};
pub(crate) use console::Console;
use image::Image;
pub(crate) use image::environment;
use ivshmem::Ivshmem;
use kernel_rma_boot::TRAP_STATUS;
use kernel_rma_boot::handoff::{ARGUMENTS, Header, Live, OFFSET, RANK_VARIABLE};
use kernel_rma_hal::{Rank, WaitNote};
use network::Network;
use node::Node;
use object::Architecture;
use rustix::process::Signal;
pub(crate) use stand_in::StandIn;
use zerocopy::IntoBytes;

use crate::child::{self, Child};
use crate::debugging::Stubs;
use crate::program::{Kernel, Program, Setup};
use crate::supervise::supervise;
use crate::target::{Printed, Target};
use crate::{Launch, Report, Traffic};

const MAX_NODES: u32 = 1024;
/// A node's RAM costs the host only what is touched.
const DEFAULT_MEMORY: u64 = 256 << 20;
/// Empty polls before a node sleeps, if it and the model each have a core.
const SPINS: u32 = 1000;

struct Cluster<'a> {
    launch: &'a Launch,
    /// The nodes take them in turn.
    images: &'a [Image<'a>],
    /// The nodes' arguments, as the handoff block has them.
    arguments: String,
    consoles: Vec<Console<'a>>,
    network: Network,
    ivshmem: Option<Ivshmem>,
    stubs: Option<Stubs>,
}

pub(crate) fn run(launch: &Launch, first: &Program) -> Result<Report> {
    launch.limit_nodes(MAX_NODES, "under QEMU")?;
    let (nodes, programs) = (launch.topology.nodes(), 1 + launch.with.len());
    ensure!(programs <= nodes as usize, "too few nodes: {nodes}, for {programs} programs");
    ensure!(
        programs == 1 || !launch.symmetric,
        "--symmetric is for one program: different ones cannot have equal addresses"
    );
    child::reserve_descriptors(nodes)?;
    let others = launch.with.iter().map(|path| Program::read(path)).collect::<Result<Vec<_>>>()?;
    let images = [first].into_iter().chain(&others).map(|program| Image::new(launch, program));
    let images = images.collect::<Result<Vec<_>>>()?;
    let of_nodes = images.iter().cycle().take(nodes as usize);
    let cluster = Cluster {
        launch,
        images: &images,
        arguments: texts("argument", launch.arguments.iter().cloned())?,
        consoles: of_nodes.map(|image| Console::new(&image.strings)).collect(),
        network: Network::new(launch)?,
        ivshmem: Ivshmem::new(launch, images.iter().map(|image| image.kernel))?,
        stubs: Stubs::new(&launch.debugging)?,
    };
    supervise(launch, cluster)
}

pub(crate) fn texts(what: &str, words: impl Iterator<Item = OsString>) -> Result<String> {
    let texts = words.map(|word| {
        let text = word.to_str().filter(|text| !text.contains('\0'));
        let text = text.with_context(|| format!("the {what} {word:?} is not UTF-8 text"))?;
        Ok(format!("{text}\0"))
    });
    texts.collect()
}

/// QEMU, with the machine on which `kernel` runs.
fn machine(kernel: &Kernel) -> Command {
    let mut command = Command::new(kernel.board.find_emulator());
    command.args(kernel.board.arguments);
    command.args(["-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"]);
    if let Setup::Described(description, stand_in) = &kernel.setup {
        command.args(stand_in.arguments(description));
    }
    command
}

impl<'a> Cluster<'a> {
    fn image(&self, index: usize) -> &'a Image<'a> {
        &self.images[index % self.images.len()]
    }

    /// What a node finds in its RAM at reset, and where.
    fn contents(&self, index: usize) -> Result<Option<(u64, Vec<u8>)>> {
        Ok(match &self.image(index).kernel.setup {
            Setup::Handoff(block) => Some((*block, self.handoff(index)?)),
            Setup::Described(board, _) => {
                described::switches(board, &self.launch.topology, Rank(index as u32))
            }
        })
    }

    fn handoff(&self, index: usize) -> Result<Vec<u8>> {
        let image = self.image(index);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let spins = if self.processes() < cores { SPINS } else { 0 };
        // A prime number of steps, so that no regular pairing of nodes has equal addresses.
        // Together they take at most 3% of the arena.
        let arena = image.memory - (image.kernel.image.end - image.kernel.image.start);
        let step = (1 << (arena / 2048).clamp(1, 4096).ilog2()) & !63;
        let arena_offset = if self.launch.symmetric { 0 } else { (index % 61 * step) as u32 };
        // Equally long on every node, so that copies of it take equal room.
        let environment = format!("{}{RANK_VARIABLE}={index:04}\0", image.environment);
        let (end, texts) =
            (image.kernel.board.ram_start + image.memory, [&*self.arguments, &environment]);
        let bytes = image.kernel.handoff_bytes;
        let header = Header::new(bytes, end, arena_offset, spins, texts).with_context(|| {
            let length = texts.concat().len();
            format!(
                "the arguments are too long: {length} bytes with the variables, \
                 and a node takes {}",
                bytes - ARGUMENTS
            )
        })?;
        let mut words = [0; OFFSET];
        words[4..8].copy_from_slice(&cache::kind(self.launch).to_le_bytes());
        words[offset_of!(Live, cache_distance)..]
            .copy_from_slice(&image.cache_distance().to_le_bytes());
        Ok([&words, header.as_bytes(), texts.concat().as_bytes()].concat())
    }

    /// Beside `--qemu-arg`, no text of the user's is in an option that QEMU splits at commas.
    fn command(&self, image: &Image<'_>, ram: RawFd) -> Command {
        let size = image.board_memory();
        let mut command = machine(image.kernel);
        command
            .args(["-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart"])
            .args(["-machine", "memory-backend=ram", "-m", &format!("{size}B"), "-object"])
            .arg(format!(
                "memory-backend-file,id=ram,share=on,size={size},mem-path=/proc/self/fd/{ram}"
            ))
            .arg("-kernel")
            .arg(&image.program.path);
        command.args(cache::arguments(self.launch, image.kernel, image.cache_distance()));
        if self.launch.icount {
            command.args(["-accel", "tcg,thread=single,tb-size=32", "-icount", "shift=0"]);
        } else {
            command.args(["-accel", "tcg,thread=multi,tb-size=32"]);
        }
        command.args(&self.launch.qemu_arguments);
        command
    }
}

impl Target for Cluster<'_> {
    /// A line comes byte by byte, from an emulator that a busy machine may hold up at any point.
    const LINE_PATIENCE: Duration = Duration::from_secs(5);

    fn processes(&self) -> usize {
        self.consoles.len()
    }

    fn spawn(&mut self, index: usize) -> Result<Child> {
        let (image, contents) = (self.image(index), self.contents(index)?);
        let (mut node, uart) = Node::new(image, contents)
            .with_context(|| format!("cannot make the memory of node {index}"))?;
        if index == 0 {
            node.open_input();
        }
        let mut command = self.command(image, node.file.as_raw_fd());
        node.line = image.pin.as_ref().map(|pin| pin.connect(&mut command)).transpose()?;
        self.network.attach(node, image.kernel)?;
        let ram = &self.network.nodes()[index].file;
        let Board { emulator, package, name, .. } = image.kernel.board;
        if let Some(ivshmem) = &self.ivshmem {
            ivshmem.plug(&mut command)?;
        }
        if let Some(stubs) = &mut self.stubs {
            stubs.add_stub(&mut command, &image.program.path)?;
        }
        let child = Child::spawn(command, uart.into(), Some(ram.as_fd()));
        let child = child.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                anyhow!(
                    "{emulator} is not installed, or not in PATH: on Debian it is in {package}, \
                     and `cargo xtask run --target {name}` installs it"
                )
            }
            _ => anyhow!(error).context(format!("cannot start {emulator} for node {index}")),
        })?;
        if let Some(injector) = &mut self.network.injector {
            injector.add(child.ended.try_clone()?);
        }
        Ok(child)
    }

    fn status(&self, index: usize, of_qemu: ExitStatus) -> ExitStatus {
        if self.image(index).kernel.board.architecture != Architecture::X86_64 {
            return of_qemu;
        }
        // A triple fault resets the machine, which QEMU takes for a good end.
        let reset = of_qemu.success().then_some(TRAP_STATUS);
        let own = self.network.nodes()[index].status_of_pc().or(reset);
        own.map_or(of_qemu, |status| ExitStatus::from_raw(i32::from(status) << 8))
    }

    fn passed(&mut self, index: usize) {
        self.ivshmem.iter().for_each(|ivshmem| ivshmem.retire(Rank(index as u32)));
    }

    fn program(&self, index: usize) -> &Program {
        self.image(index).program
    }

    fn has_killed(&self, index: usize) -> bool {
        self.network.injector.as_ref().is_some_and(|injector| injector.has_killed(index))
    }

    fn decode(&mut self, index: usize, bytes: &[u8], print: impl FnMut(Printed<'_>)) {
        if self.consoles[index].decode(bytes, print) {
            self.network.watch(Rank(index as u32));
        }
    }

    fn signal(&mut self, index: usize, _: &Child, signal: Signal) -> bool {
        self.network.nodes()[index].signal(signal)
    }

    fn wakeup(&self) -> Option<BorrowedFd<'_>> {
        self.network.nodes().first()?.awaited_input()
    }

    fn work(&mut self) -> Result<Duration> {
        self.network.nodes().first().map_or(Ok(()), Node::serve_input)?;
        // A plan may strike any node at once, so it waits until all are there.
        let early = self.network.injector.as_ref().is_some_and(|m| m.nodes() < self.processes());
        Ok(if early { Duration::ZERO } else { self.network.work() })
    }

    fn wait_note(&self, rank: Rank) -> Option<WaitNote> {
        self.ivshmem.as_ref().map_or(self.network.wait_note(rank), |shared| shared.wait_note(rank))
    }

    /// Over shared memory, a wait wakes by itself.
    fn wake_all(&mut self) {
        self.network.wake_all();
    }

    fn place(&self) -> String {
        let used = |board: &&Board| self.images.iter().any(|i| i.kernel.board.name == board.name);
        let names: Vec<_> = BOARDS.iter().filter(used).map(|board| board.name).collect();
        let description = self.ivshmem.as_ref().map_or("", Ivshmem::description);
        format!("on {} under QEMU{description}", names.join(" and "))
    }

    fn traffic(&self) -> Option<Traffic> {
        Some(self.ivshmem.as_ref().map_or(self.network.traffic(), Ivshmem::traffic))
    }
}
