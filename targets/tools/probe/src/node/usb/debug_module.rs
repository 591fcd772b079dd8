//! A JTAG probe with a three-hart RV64 chip behind it, for tests. All of probe-rs above the USB
//! driver runs against it. Registers and bits are those of RISC-V's debug specification 0.13.
//!
//! The harts run no code: they only keep their registers, and are halted or not.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bitvec::vec::BitVec;
use probe_rs::architecture::riscv::JtagDtmBuilder;
use probe_rs::architecture::riscv::communication_interface::{RiscvError, RiscvInterfaceBuilder};
use probe_rs::config::ScanChainElement;
use probe_rs::probe::{DebugProbe, DebugProbeError, JtagAccess, JtagSequence, WireProtocol};

pub(super) const RAM: u64 = 0x1_8000_0000;
pub(super) const PC: u16 = 0x7b1;
const DCSR: u16 = 0x7b0;
const TRIGGERS: std::ops::Range<u16> = 0x7a0..0x7b0;

/// The JTAG register that leads to the debug module.
const DMI: u32 = 0x11;
const DATA0: u8 = 0x04;
const DATA1: u8 = 0x05;
const DMCONTROL: u8 = 0x10;
const DMSTATUS: u8 = 0x11;
const ABSTRACTCS: u8 = 0x16;
const COMMAND: u8 = 0x17;
const SBCS: u8 = 0x38;
const SBADDRESS0: u8 = 0x39;
const SBADDRESS1: u8 = 0x3a;
const SBDATA0: u8 = 0x3c;

#[derive(Debug, Default)]
pub(super) struct Hart {
    pub(super) halted: bool,
    pub(super) resets: u32,
    pub(super) registers: BTreeMap<u16, u64>,
}

#[derive(Debug, Default)]
pub(super) struct Soc {
    pub(super) harts: [Hart; 3],
    /// From [`RAM`] on.
    pub(super) ram: Vec<u8>,
    /// The bits of each byte that cannot be set.
    pub(super) stuck: u8,
    /// The harts that have been set running, in turn.
    pub(super) resumed: Vec<usize>,
    words: BTreeMap<u8, u32>,
    command_error: u32,
    bus_error: u32,
    /// What the next scan shifts out.
    answer: u32,
}

impl Soc {
    fn word(&self, register: u8) -> u32 {
        self.words.get(&register).copied().unwrap_or(0)
    }

    fn has(&self, register: u8, bit: u32) -> bool {
        self.word(register) >> bit & 1 != 0
    }

    fn selected(&self) -> usize {
        self.word(DMCONTROL) as usize >> 16 & 3
    }

    fn read(&mut self, register: u8) -> u32 {
        let value = self.word(register);
        match register {
            // The version; authenticated; then "any" and "all" of each state.
            DMSTATUS => match self.harts.get(self.selected()) {
                Some(hart) => 0x82 | 3 << if hart.halted { 8 } else { 10 } | 3 << 16 | 3 << 18,
                None => 0x82 | 3 << 14,
            },
            ABSTRACTCS => 2 | self.command_error << 8,
            // The version; accesses of 8, 16 and 32 bits.
            SBCS => 1 << 29 | 7 | self.bus_error << 12,
            SBDATA0 if self.has(SBCS, 15) => {
                self.access(None);
                value
            }
            DATA0 | DATA1 | DMCONTROL | SBDATA0 => value,
            _ => 0,
        }
    }

    fn write(&mut self, register: u8, value: u32) {
        self.words.insert(register, value);
        match register {
            DMCONTROL => self.control(value),
            ABSTRACTCS => self.command_error = 0,
            COMMAND => self.command(value),
            SBADDRESS0 if self.has(SBCS, 20) => self.access(None),
            SBDATA0 => self.access(Some(value)),
            _ => {}
        }
    }

    fn control(&mut self, value: u32) {
        // Two bits of `hartsel`, `hartreset` and `dmactive` read back.
        self.words.insert(DMCONTROL, value & (3 << 16 | 1 << 29 | 1));
        let [halt, resume, reset] = [31, 30, 29].map(|bit| value >> bit & 1 != 0);
        let number = self.selected();
        let Some(hart) = self.harts.get_mut(number) else { return };
        if reset {
            *hart = Hart { resets: hart.resets + 1, ..Hart::default() };
        }
        let steps = hart.registers.get(&DCSR).is_some_and(|dcsr| dcsr & 4 != 0);
        if halt {
            hart.halted = true;
        } else if resume && hart.halted && !steps {
            hart.halted = false;
            self.resumed.push(number);
        }
    }

    /// Moves a register to or from the data words.
    fn command(&mut self, command: u32) {
        let (register, number) = (command as u16, self.selected());
        let data = u64::from(self.word(DATA1)) << 32 | u64::from(self.word(DATA0));
        let hart = &mut self.harts[number];
        if !hart.halted {
            self.command_error = 4;
        } else if TRIGGERS.contains(&register) {
            self.command_error = 3;
        } else if command >> 16 & 1 != 0 {
            hart.registers.insert(register, data);
        } else {
            let value = hart.registers.get(&register).copied().unwrap_or(0);
            self.words.extend([(DATA0, value as u32), (DATA1, (value >> 32) as u32)]);
        }
    }

    /// One access of the system bus, after which the address moves on.
    fn access(&mut self, written: Option<u32>) {
        let address = u64::from(self.word(SBADDRESS1)) << 32 | u64::from(self.word(SBADDRESS0));
        let (start, len) = (address.wrapping_sub(RAM) as usize, 1 << (self.word(SBCS) >> 17 & 7));
        let cells = self.ram.get_mut(start..).and_then(|rest| rest.get_mut(..len));
        match (cells.filter(|_| start % len == 0), written) {
            (None, _) => self.bus_error = 2,
            (Some(cells), Some(value)) => {
                cells.copy_from_slice(&value.to_le_bytes().map(|byte| byte & !self.stuck)[..len]);
            }
            (Some(cells), None) => {
                self.words.insert(SBDATA0, crate::memory::number(cells) as u32);
            }
        }
        self.words.insert(SBADDRESS0, address as u32 + len as u32);
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Jtag(pub(super) Arc<Mutex<Soc>>);

type Outcome<T = ()> = Result<T, DebugProbeError>;

/// Methods that have nothing to do here.
macro_rules! constant {
    ($(fn $name:ident($($self:ty),+) -> $result:ty = $value:expr;)*) => {
        $(constant!(@one $name $result, $value, $($self),+);)*
    };
    (@one $name:ident $result:ty, $value:expr, $self:ty $(, $argument:ty)*) => {
        fn $name(self: $self $(, _: $argument)*) -> $result {
            $value
        }
    };
}

impl DebugProbe for Jtag {
    constant! {
        fn get_name(&Self) -> &str = "mock";
        fn speed_khz(&Self) -> u32 = 1000;
        fn set_speed(&mut Self, u32) -> Outcome<u32> = Ok(1000);
        fn attach(&mut Self) -> Outcome = Ok(());
        fn detach(&mut Self) -> Result<(), probe_rs::Error> = Ok(());
        fn target_reset(&mut Self) -> Outcome = Ok(());
        fn target_reset_assert(&mut Self) -> Outcome = Ok(());
        fn target_reset_deassert(&mut Self) -> Outcome = Ok(());
        fn select_protocol(&mut Self, WireProtocol) -> Outcome = Ok(());
        fn active_protocol(&Self) -> Option<WireProtocol> = Some(WireProtocol::Jtag);
        fn has_riscv_interface(&Self) -> bool = true;
    }

    fn into_probe(self: Box<Self>) -> Box<dyn DebugProbe> {
        self
    }

    fn try_get_riscv_interface_builder<'a>(
        &'a mut self,
    ) -> Result<Box<dyn RiscvInterfaceBuilder<'a> + 'a>, RiscvError> {
        Ok(Box::new(JtagDtmBuilder::new(self)))
    }
}

impl JtagAccess for Jtag {
    constant! {
        fn set_expected_scan_chain(&mut Self, &[ScanChainElement]) -> Outcome = Ok(());
        fn set_scan_chain(&mut Self, &[ScanChainElement]) -> Outcome = Ok(());
        fn scan_chain(&mut Self) -> Outcome<&[ScanChainElement]> = Ok(&[]);
        fn shift_raw_sequence(&mut Self, JtagSequence) -> Outcome<BitVec> = Ok(BitVec::new());
        fn tap_reset(&mut Self) -> Outcome = Ok(());
        fn set_idle_cycles(&mut Self, u8) -> Outcome = Ok(());
        fn idle_cycles(&Self) -> u8 = 0;
        fn write_dr(&mut Self, &[u8], u32) -> Outcome<BitVec> = Ok(BitVec::new());
    }

    fn write_register(&mut self, address: u32, data: &[u8], len: u32) -> Outcome<BitVec> {
        let (mut soc, scan) =
            (self.0.lock().unwrap(), crate::memory::number(&data[..data.len().min(8)]));
        // Any other register is `dtmcs`: the version, and seven bits of address.
        let out = if address == DMI { u64::from(soc.answer) << 2 } else { 0x71 };
        let (register, value) = ((scan >> 34) as u8, (scan >> 2) as u32);
        match (address, scan & 3) {
            (DMI, 1) => soc.answer = soc.read(register),
            (DMI, 2) => soc.write(register, value),
            _ => {}
        }
        Ok((0..len).map(|bit| out >> bit & 1 != 0).collect())
    }
}
