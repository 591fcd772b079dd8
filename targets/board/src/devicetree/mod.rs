//! What a flattened devicetree says about the keys of a description.
//!
//! Each value comes as TOML, made of numbers and fixed words alone. The names of nodes and properties
//! are those of the Devicetree Specification and of Linux's bindings.

mod node;

use std::ops::Range;
use std::rc::Rc;

use dtoolkit::fdt::Fdt;
use node::{Node, Outcome};

use crate::ram::GUARD;
use crate::{Architecture, PAGE};

const UNIT: &[&str] = &["kernel-rma,torus"];
const CLINT: &[&str] = &["riscv,clint0", "sifive,clint0"];
const PLIC: &[&str] = &["riscv,plic0", "sifive,plic-1.0.0"];
const GIC_V2: &[&str] = &["arm,gic-400", "arm,cortex-a15-gic", "arm,cortex-a7-gic"];
const GIC_V3: &[&str] = &["arm,gic-v3"];
const NVIC: &[&str] = &["arm,v7m-nvic", "arm,armv7m-nvic"];
const CCACHE: &[&str] = &["sifive,ccache0", "sifive,fu540-c000-ccache", "sifive,fu740-c000-ccache"];

pub(crate) struct Devicetree<'a> {
    architecture: Architecture,
    nodes: Vec<Rc<Node<'a>>>,
    /// What the header reserves of RAM.
    reserved: Vec<Range<u64>>,
}

/// The TOML of a value, if the devicetree has it.
type Found = Outcome<Option<String>>;

impl<'a> Devicetree<'a> {
    pub(crate) fn new(blob: &'a [u8], architecture: Architecture) -> Outcome<Self> {
        // The header's second word is the length. A dump from memory goes on past it.
        let length = blob.get(4..).and_then(<[u8]>::first_chunk).copied().map(u32::from_be_bytes);
        let whole = length.and_then(|length| blob.get(..length as usize)).unwrap_or(blob);
        let fdt = Fdt::new(whole).map_err(|error| {
            format!("it is not a whole flattened devicetree, as `dtc -O dtb` writes one: {error}")
        })?;
        let reserved = fdt.memory_reservations();
        let reserved = reserved.map(|it| it.address()..it.address().saturating_add(it.size()));
        Ok(Self { architecture, nodes: Node::all(fdt.root()), reserved: reserved.collect() })
    }

    /// The value of the key at `path`, on a board whose image runs on `cores`.
    pub(crate) fn value(&self, path: &str, cores: &[u64]) -> Found {
        let address = |node: &Node<'_>| Ok(node.address(0)?.to_string());
        match path {
            "clock" => self.clock(),
            "cores" => self.cores(),
            "ram" => self.ram(),
            "console" => self.stdout()?.map(|(node, baud)| console(node, baud)).transpose(),
            "timer" => self.timer(),
            "interrupts" => self.controller(cores),
            "cache" => self.cache(cores),
            "finisher" => self.find(&["sifive,test0"]).map(address).transpose(),
            "unit.registers" => self.find(UNIT).map(address).transpose(),
            "unit.interrupt" => self.find(UNIT).map(|unit| self.interrupt(unit, 0)).transpose(),
            "unit.coherent" => Ok(self.find(UNIT).map(|unit| self.is_coherent(unit).to_string())),
            _ => Ok(None),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Node<'a>> {
        self.nodes.iter().map(|node| &**node)
    }

    fn find(&self, compatibles: &[&str]) -> Option<&Node<'a>> {
        self.all().find(|node| node.is(compatibles))
    }

    fn at(&self, path: &str) -> Option<&Node<'a>> {
        self.all().find(|node| node.path == path)
    }

    fn of_type(&self, name: &'static str) -> impl Iterator<Item = &Node<'a>> {
        self.all().filter(move |node| node.strings("device_type") == [name])
    }

    fn with_handle(&self, phandle: u32) -> Option<&Node<'a>> {
        self.all().find(|node| node.number("phandle") == Ok(Some(phandle.into())))
    }

    fn clock(&self) -> Found {
        let cpu = self.of_type("cpu").next();
        let (nodes, name) = match self.architecture {
            Architecture::Aarch64 => ([self.find(&["arm,armv8-timer"]), None], "clock-frequency"),
            Architecture::CortexM => ([cpu, None], "clock-frequency"),
            _ => ([cpu, self.at("/cpus")], "timebase-frequency"),
        };
        let Some(node) = nodes.into_iter().flatten().find(|node| node.has(name)) else {
            return Ok(None);
        };
        Ok(node.number(name)?.map(|hertz| hertz.to_string()))
    }

    /// Leaves out a hart that cannot run the image, such as a monitor core with no floating point.
    fn cores(&self) -> Found {
        let usable = |cpu: &&Node<'_>| !self.architecture.is_riscv() || runs_images(cpu);
        let ids = self.of_type("cpu").filter(usable).map(id).collect::<Outcome<Vec<_>>>()?;
        Ok((!ids.is_empty()).then(|| match self.architecture {
            Architecture::CortexM | Architecture::X86_64 => ids.len().to_string(),
            _ => format!("{ids:?}"),
        }))
    }

    /// All memory that is not reserved, lowest first. Pieces too small to hold an image come last.
    fn ram(&self) -> Found {
        let ranges = |nodes: Vec<&Node<'_>>| {
            Ok::<_, String>(
                nodes.into_iter().map(Node::ranges).collect::<Outcome<Vec<_>>>()?.concat(),
            )
        };
        let mut memory = ranges(self.of_type("memory").collect())?;
        memory.sort_by_key(|bank| bank.start);
        memory.dedup_by(|next, bank| {
            let touches = next.start <= bank.end;
            bank.end = if touches { bank.end.max(next.end) } else { bank.end };
            touches
        });
        let is_reserved = |node: &&Node<'_>| node.path.starts_with("/reserved-memory/");
        let mut holes = ranges(self.all().filter(is_reserved).collect())?;
        holes.extend(self.reserved.iter().cloned());
        holes.push(self.architecture.address_limit()..u64::MAX);
        for hole in holes.iter().filter(|hole| !hole.is_empty()) {
            let sides = |bank: &Range<u64>| {
                [bank.start..bank.end.min(hole.start), bank.start.max(hole.end)..bank.end]
            };
            memory = memory.iter().flat_map(sides).filter(|piece| !piece.is_empty()).collect();
        }
        let inwards =
            |bank: &Range<u64>| bank.start.next_multiple_of(GUARD)..bank.end / PAGE * PAGE;
        let mut banks: Vec<_> =
            memory.iter().map(inwards).filter(|bank| !bank.is_empty()).collect();
        banks.sort_by_key(|bank| bank.end - bank.start < 4 << 20);
        let table = |bank: &Range<u64>| {
            format!("{{ start = {:#x}, size = {} }}", bank.start, bank.end - bank.start)
        };
        let tables: Vec<_> = banks.iter().map(table).collect();
        Ok((!tables.is_empty()).then(|| format!("[{}]", tables.join(", "))))
    }

    /// The node that `stdout-path` names, and the speed that it gives, as in `serial0:115200n8`.
    fn stdout(&self) -> Outcome<Option<(&Node<'a>, Option<u64>)>> {
        let chosen = self.at("/chosen").and_then(|it| it.strings("stdout-path").first().copied());
        let Some(chosen) = chosen else { return Ok(None) };
        let (name, settings) = chosen.split_once(':').unwrap_or((chosen, ""));
        let alias = self.at("/aliases").and_then(|aliases| aliases.strings(name).first().copied());
        let node = self.at(alias.unwrap_or(name));
        let node =
            node.ok_or_else(|| format!("`stdout-path` is {name}, which is no enabled node"))?;
        let digits = settings.split(|c: char| !c.is_ascii_digit()).next();
        Ok(Some((node, digits.and_then(|digits| digits.parse().ok()))))
    }

    fn timer(&self) -> Found {
        /// Its place among the generic timer's interrupts.
        const VIRTUAL: usize = 2;
        if self.architecture == Architecture::CortexM {
            return Ok(Some("{ kind = 'systick' }".into()));
        }
        if let Some(timer) = self.find(&["arm,armv8-timer"]) {
            let interrupt = self.interrupt(timer, VIRTUAL)?;
            return Ok(Some(format!("{{ kind = 'generic', interrupt = {interrupt} }}")));
        }
        self.find(CLINT).map(|clint| device("clint", clint, "")).transpose()
    }

    fn controller(&self, cores: &[u64]) -> Found {
        let Some(node) = self.find(&[PLIC, GIC_V2, GIC_V3, NVIC].concat()) else { return Ok(None) };
        Ok(Some(if node.is(PLIC) {
            device("plic", node, &format!("contexts = {:?}", self.contexts(node, cores)?))?
        } else if node.is(GIC_V2) {
            device("gic-v2", node, &format!("cpu-interface = {}", node.address(1)?))?
        } else if node.is(GIC_V3) {
            device("gic-v3", node, &format!("redistributors = {}", node.address(1)?))?
        } else {
            "{ kind = 'nvic' }".into()
        }))
    }

    /// A PLIC lists its contexts in order, each with the hart's own controller and the cause there.
    fn contexts(&self, plic: &Node<'_>, harts: &[u64]) -> Outcome<Vec<usize>> {
        const MACHINE_EXTERNAL: u32 = 11;
        let hart = |&[phandle, cause]: &[u32; 2]| {
            let own = self.with_handle(phandle).filter(|_| cause == MACHINE_EXTERNAL)?;
            id(own.parent.as_ref()?).ok()
        };
        let owners: Vec<_> =
            plic.cells("interrupts-extended")?.as_chunks().0.iter().map(hart).collect();
        let context = |&hart: &u64| {
            let found = owners.iter().position(|&owner| owner == Some(hart));
            found
                .ok_or_else(|| format!("{} has no machine-mode context for hart {hart}", plic.path))
        };
        harts.iter().map(context).collect()
    }

    /// The controller's number for interrupt number `index` of `node`.
    fn interrupt(&self, node: &Node<'_>, index: usize) -> Outcome<String> {
        let mut cells = node.cells("interrupts-extended")?;
        let is_extended = !cells.is_empty();
        let mut parent = cells.first().map(|&phandle| phandle.into());
        if !is_extended {
            cells = node.cells("interrupts")?;
            let heir = node.lineage().find(|node| node.has("interrupt-parent"));
            parent = heir.map_or(Ok(None), |node| node.number("interrupt-parent"))?;
        }
        let controller = parent.and_then(|phandle| self.with_handle(phandle as u32));
        let controller = controller.filter(|it| it.is(&[PLIC, GIC_V2, GIC_V3, NVIC].concat()));
        let controller = controller.ok_or_else(|| {
            format!("the interrupts of {} do not go straight to a PLIC, GIC or NVIC", node.path)
        })?;
        let width = controller.number("#interrupt-cells")?.unwrap_or(1) as u32 as usize;
        let skipped = usize::from(is_extended);
        let specifier = cells.chunks_exact((skipped + width).max(1)).nth(index);
        let is_gic = controller.is(GIC_V2) || controller.is(GIC_V3);
        let number = match specifier.map(|cells| &cells[skipped..]) {
            Some(&[0, shared, ..]) if is_gic => u64::from(shared) + 32,
            Some(&[1, private, ..]) if is_gic => u64::from(private) + 16,
            Some(&[source, ..]) if !is_gic => source.into(),
            _ => return Err(format!("{} has too few interrupts", node.path)),
        };
        Ok(number.to_string())
    }

    /// Where the tree is silent, DMA is coherent on RISC-V and x86, and not on Arm.
    fn is_coherent(&self, unit: &Node<'_>) -> bool {
        let says = |node: &Node<'_>| {
            (node.has("dma-coherent") || node.has("dma-noncoherent"))
                .then(|| node.has("dma-coherent"))
        };
        let is_arm = matches!(self.architecture, Architecture::Aarch64 | Architecture::CortexM);
        unit.lineage().find_map(says).unwrap_or(!is_arm)
    }

    fn cache(&self, harts: &[u64]) -> Found {
        let first = self.of_type("cpu").find(|cpu| id(cpu).ok().as_ref() == harts.first());
        match first.map_or(Ok(None), |cpu| cpu.number("riscv,cbom-block-size"))? {
            Some(line) => Ok(Some(format!("{{ kind = 'zicbom', line = {line} }}"))),
            None => self.find(CCACHE).map(|cache| device("sifive-ccache", cache, "")).transpose(),
        }
    }
}

fn id(cpu: &Node<'_>) -> Outcome<u64> {
    cpu.reg()?.first().map(|[id, _]| *id).ok_or_else(|| format!("{} has no `reg`", cpu.path))
}

/// Whether a hart has the extensions of RV32G or RV64G.
fn runs_images(cpu: &Node<'_>) -> bool {
    let isa = cpu.strings("riscv,isa").concat().to_lowercase();
    // The letters between the width and the first long name.
    let letters = isa.get(4..).and_then(|rest| rest.split(['_', 's', 'x', 'z']).next());
    let (letters, listed) = (letters.unwrap_or_default(), cpu.strings("riscv,isa-extensions"));
    let has = |name: &&str| letters.contains(name) || listed.contains(name);
    has(&"g") || ["m", "a", "f", "d"].iter().all(has)
}

/// The table of a device, with `more` keys.
fn device(kind: &str, node: &Node<'_>, more: &str) -> Outcome<String> {
    let comma = if more.is_empty() { "" } else { "," };
    Ok(format!("{{ kind = '{kind}', address = {}{comma} {more} }}", node.address(0)?))
}

fn console(node: &Node<'_>, baud: Option<u64>) -> Outcome<String> {
    let kinds: [(&str, &[&str]); 4] = [
        ("ns16550", &["ns16550", "ns16550a", "snps,dw-apb-uart"]),
        ("pl011", &["arm,pl011"]),
        ("sifive", &["sifive,uart0"]),
        ("cmsdk", &["arm,cmsdk-uart"]),
    ];
    let Some((kind, _)) = kinds.into_iter().find(|(_, compatibles)| node.is(compatibles)) else {
        let names = node.strings("compatible");
        return Err(format!(
            "{} is {names:?}: describe it as a UART of the kind \"polled\"",
            node.path
        ));
    };
    let address = node.address(0)?.saturating_add(node.number("reg-offset")?.unwrap_or(0));
    let mut keys = vec![format!("kind = '{kind}', address = {address}")];
    if kind == "ns16550" {
        let stride = 1u64 << node.number("reg-shift")?.unwrap_or(0).min(32);
        keys.push(format!(
            "stride = {stride}, width = {}",
            node.number("reg-io-width")?.unwrap_or(1)
        ));
    }
    // Unless the tree gives both, the speed stays as the loader has set it.
    let speed = node.number("clock-frequency")?.zip(baud.or(node.number("current-speed")?));
    keys.extend(speed.map(|(clock, baud)| format!("clock = {clock}, baud = {baud}")));
    Ok(format!("{{ {} }}", keys.join(", ")))
}
