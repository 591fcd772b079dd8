//! probe-rs's sessions and cores, over probes that are not on USB.

use probe_rs::integration::{FakeProbe, ProbeLister};
use probe_rs::probe::jlink::JLinkFactory;
use probe_rs::probe::{DebugProbeError, DebugProbeInfo};
use tempfile::NamedTempFile;

use super::debug_module::{Jtag, PC, RAM};
use super::*;
use crate::image::Segment;
use crate::load::load;
use crate::memory::read;
use crate::node::halted;

fn chip_file(names: &[&str]) -> NamedTempFile {
    let ram =
        format!("!Ram {{ range: {{ start: {RAM}, end: {} }}, cores: [h0, h1, h2] }}", RAM + 256);
    let core = |n| {
        format!("{{ name: h{n}, type: riscv64, core_access_options: !Riscv {{ hart_id: {n} }} }}")
    };
    let chip = |name| {
        format!(
            "- {{ name: {name}, cores: [{}], memory_map: [{ram}] }}\n",
            [0, 1, 2].map(core).join(", ")
        )
    };
    let file = NamedTempFile::new().unwrap();
    let chips: String = names.iter().map(chip).collect();
    fs::write(&file, format!("name: family\nflash_algorithms: []\nvariants:\n{chips}")).unwrap();
    file
}

fn attach(jtag: &Jtag, architecture: Architecture) -> Result<Board> {
    jtag.0.lock().unwrap().ram = vec![0; 256];
    let chip = Chip::find(None, Some(chip_file(&["node"]).path()))?;
    Board::attach(Probe::new(jtag.clone()), chip, architecture)
}

fn refusal<T>(outcome: Result<T>) -> String {
    format!("{:#}", outcome.err().unwrap())
}

#[test]
fn an_image_is_loaded_and_every_hart_is_reset_and_only_two_are_started() {
    let (jtag, bytes) = (Jtag::default(), Vec::from_iter(1..=101));
    let mut board = attach(&jtag, Architecture::Riscv64).unwrap();
    board.reset().unwrap();
    assert!(jtag.0.lock().unwrap().harts.iter().all(|hart| hart.halted && hart.resets > 0));
    let segment = Segment { address: RAM + 3, bytes: &bytes, is_code: true };
    load(&mut *board.memory().unwrap(), &[segment]).unwrap();
    jtag.0.lock().unwrap().resumed.clear();
    board.start(RAM + 4, None).unwrap();

    let soc = jtag.0.lock().unwrap();
    assert_eq!(soc.ram[..105], [&[0; 3], &bytes[..], &[0]].concat());
    assert!(soc.harts[..2].iter().all(|hart| !hart.halted && hart.registers[&PC] == RAM + 4));
    assert!(soc.harts[2].halted);
    assert_eq!(soc.resumed, [1, 0]);
}

#[test]
fn only_the_harts_of_the_description_are_started() {
    let start = |cores: &str, contexts: &str| {
        let text = include_str!("../../../../../board/qemu/sifive_u.toml");
        let text = text.replace("[1, 2]", cores).replace("[1, 3]", contexts);
        let cores = text.parse::<kernel_rma_board::Description>().unwrap().hardware.unwrap().cores;
        let jtag = Jtag::default();
        let mut board = attach(&jtag, Architecture::Riscv64).unwrap();
        board.reset().unwrap();
        jtag.0.lock().unwrap().resumed.clear();
        board.start(RAM, Some(&cores)).map(|()| jtag.0.lock().unwrap().resumed.clone())
    };
    assert_eq!(start("[1, 2]", "[1, 3]").unwrap(), [2, 1]);
    assert_eq!(start("[2, 0, 1]", "[3, 0, 1]").unwrap(), [0, 2]);
    assert_eq!(start("1", "[0]").unwrap(), [0]);
    assert_eq!(refusal(start("[4]", "[7]")), "node has no hart 4, which runs the image");
}

#[test]
fn ram_that_is_broken_or_absent_is_named() {
    let jtag = Jtag::default();
    let mut board = attach(&jtag, Architecture::Riscv64).unwrap();
    jtag.0.lock().unwrap().stuck = 4;
    let mut load_at = |address| {
        let segment = Segment { address, bytes: &[1, 2, 3, 4], is_code: true };
        refusal(load(&mut *board.memory().unwrap(), &[segment]))
    };
    assert!(load_at(RAM).ends_with("the byte at 0x180000003 is 0x00, not 0x04"));
    assert!(load_at(0x1000).starts_with("cannot write 4 bytes at 0x1000"));
}

#[test]
fn a_look_halts_every_hart_and_leaves_each_as_it_was() {
    for before in (0..8).map(|bits| [1, 2, 4].map(|bit| bits & bit != 0)) {
        let jtag = Jtag::default();
        let mut board = attach(&jtag, Architecture::Riscv64).unwrap();
        let expected =
            [0, 0x100, 0x200].map(|n| Cpu { pc: RAM + n, link: RAM + n + 2, stack: RAM + n + 4 });
        for (n, hart) in jtag.0.lock().unwrap().harts.iter_mut().enumerate() {
            let Cpu { pc, link, stack } = expected[n];
            hart.registers = [(PC, pc), (0x1001, link), (0x1002, stack)].into();
            hart.halted = before[n];
        }
        jtag.0.lock().unwrap().ram[5] = 7;
        let states = || jtag.0.lock().unwrap().harts.each_ref().map(|hart| hart.halted);
        let seen = halted(&mut board, |cpus, memory| {
            Ok((cpus.to_vec(), states(), read(memory, RAM + 5, 1)?))
        });
        assert_eq!(seen.unwrap(), (expected.into(), [true; 3], vec![7]));
        assert_eq!(states(), before);
    }
}

#[test]
fn a_cortex_m_of_probe_rs_s_own_is_started_and_halted() {
    let chip = Chip::find(Some("Cortex-M4"), None).unwrap();
    let probe = FakeProbe::with_mocked_core().into_probe();
    let mut board = Board::attach(probe, chip, Architecture::CortexM).unwrap();
    assert_eq!(board.halt().unwrap().len(), 1);
    assert!(board.session.core(0).unwrap().core_halted().unwrap());
    board.start(0x2100_0001, None).unwrap();
    assert!(!board.session.core(0).unwrap().core_halted().unwrap());
}

#[test]
fn a_chip_that_does_not_fit_is_refused() {
    let wrong = refusal(attach(&Jtag::default(), Architecture::Aarch64));
    assert_eq!(wrong, "node has no aarch64 core, which the image is for");
    let two = chip_file(&["left", "right"]);
    assert!(refusal(Chip::find(None, Some(two.path()))).ends_with("with --chip: left, right"));
    assert!(refusal(Chip::find(Some("middle"), Some(two.path()))).contains("middle"));
    let chosen = Chip::find(Some("right"), Some(two.path())).unwrap().selector;
    assert!(matches!(chosen, TargetSelector::Specified(target) if target.name == "right"));
    fs::write(&two, "name: [").unwrap();
    assert!(refusal(Chip::find(None, Some(two.path()))).starts_with("cannot use the chip file"));
}

/// Probes with these serial numbers.
#[derive(Debug)]
struct Bus(&'static [&'static str]);

impl ProbeLister for Bus {
    fn open(&self, _: &DebugProbeSelector) -> Result<Probe, DebugProbeError> {
        Ok(Probe::new(Jtag::default()))
    }

    fn list_with_access(&self, selector: Option<&DebugProbeSelector>) -> Vec<ProbeListItem> {
        let info = |&serial: &&str| {
            DebugProbeInfo::new("P\x1b", 1, 2, Some(serial.into()), &JLinkFactory, None, false)
        };
        let probes =
            self.0.iter().map(info).filter(|info| selector.is_none_or(|s| s.matches_probe(info)));
        probes.map(ProbeListItem::accessible).collect()
    }
}

#[test]
fn a_probe_is_opened_only_if_it_is_clear_which() {
    let open = |serials, selector: Option<&str>| {
        let selector = selector.map(|text| text.parse().unwrap());
        open(&Lister::with_lister(Box::new(Bus(serials))), selector.as_ref())
    };
    assert!(refusal(open(&[], None)).starts_with("no debug probe is attached: "));
    assert_eq!(open(&["a"], None).unwrap().get_name(), "mock");
    let several = refusal(open(&["a", "b"], None));
    assert!(
        several.contains("\n  P? -- 0001:0002:a ") && several.contains("\n  P? -- 0001:0002:b ")
    );
    assert_eq!(open(&["a", "b"], Some("1:2:b")).unwrap().get_name(), "mock");
    assert!(refusal(open(&["a"], Some("1:2:b"))).starts_with("no debug probe is attached that is"));
}
