//! The keys that version 2 adds, and mistakes in each.

use kernel_rma_board::{Cache, Controller, Description, Hardware, Timer, Uart};

/// What this says must never change.
const RISCV: &str = r#"version = 2
architecture = "riscv64"
clock = "1 MHz"
cores = [1, 2, 4]
console = { kind = "ns16550", address = 0x2000_0000, stride = 4, width = 4, clock = "150 MHz" }
timer = { kind = "clint", address = 0x200_0000 }
interrupts = { kind = "plic", address = 0xc00_0000, contexts = [1, 3, 7] }
cache = { kind = "zicbom", line = 32 }
finisher = 0x30_0000
ram = [{ start = 0, size = "128 KiB", stack = "8 KiB", dma = false }, { start = 0x8000_1000, size = "1 GiB" }]
unit = { registers = 0x4000_0000, interrupt = 70, coherent = false }
torus = { shape = "2", coordinates = "unit" }
"#;
const AARCH64: &str = include_str!("../qemu/aarch64.toml");
const CORTEX_M: &str = include_str!("../qemu/cortex-m.toml");
const X86_64: &str = include_str!("../qemu/x86_64.toml");

/// `text`, with `line` in place of the first that has its key, or else after the version. A key
/// alone takes that line out.
fn with(text: &str, line: &str) -> String {
    let key = format!("{} = ", line.split(' ').next().unwrap());
    let line = if line.contains('=') { line } else { "" };
    match text.lines().find(|old| old.starts_with(&key)) {
        Some(old) => text.replacen(&format!("\n{old}\n"), &format!("\n{line}\n"), 1),
        None => text.replace("version = 2\n", &format!("version = 2\n{line}\n")),
    }
}

fn hardware(text: &str) -> Hardware {
    text.parse::<Description>().unwrap().hardware.unwrap()
}

#[test]
fn every_key_is_read() {
    let board: Description = RISCV.parse().unwrap();
    let banks: Vec<_> = board.banks.iter().map(|bank| (bank.addresses.clone(), bank.dma)).collect();
    assert_eq!(banks, [(0..0x2_0000, false), (0x8000_1000..0xc000_1000, true)]);
    assert_eq!((board.ram, board.stack), (0..0x2_0000, Some(8 << 10)));
    let it = board.hardware.unwrap();
    assert_eq!((it.cores.count, it.cores.ids), (3, vec![1, 2, 4]));
    assert_eq!(it.console.uart, Uart::Ns16550 { stride: 4, width: 4 });
    assert_eq!((it.console.address, it.console.divisor), (0x2000_0000, Some(81)));
    assert_eq!(it.timer, Timer::Clint { address: 0x200_0000 });
    assert_eq!(it.controller, Controller::Plic { address: 0xc00_0000, contexts: vec![1, 3, 7] });
    assert_eq!((it.cache, it.finisher), (Some(Cache::Zicbom { line: 32 }), Some(0x30_0000)));
    assert_eq!((it.unit_interrupt, it.coherent), (70, false));
}

#[test]
fn each_uart_gets_the_divisor_of_its_data_sheet() {
    for (kind, clock, baud, divisor) in [
        ("ns16550", 1_843_200, 9600, 12),
        // 13 and 1/64.
        ("pl011", 24_000_000, 115_200, 13 << 6 | 1),
        ("sifive", 500_000_000, 115_200, 4339),
        ("cmsdk", 25_000_000, 115_200, 217),
    ] {
        let line = format!(
            "console = {{ kind = '{kind}', address = 0x30_0000, clock = {clock}, baud = {baud} }}"
        );
        assert_eq!(hardware(&with(RISCV, &line)).console.divisor, Some(divisor), "{kind}");
    }
}

#[test]
fn any_other_uart_can_be_polled() {
    let uart = |bits| {
        let line = format!(
            "console = {{ kind = 'Polled', address = 0x30_0004, status = 0x30_0000, {bits} }}"
        );
        hardware(&with(RISCV, &line)).console.uart
    };
    let (status, width) = (0x30_0000, 4);
    assert_eq!(uart("ready = 0x80"), Uart::Polled { status, mask: 0x80, ready: 0x80, width });
    assert_eq!(uart("busy = 0x20"), Uart::Polled { status, mask: 0x20, ready: 0, width });
}

#[test]
fn ram_at_zero_loses_only_what_its_processor_needs() {
    let start = |text: &str| text.parse::<Description>().unwrap().ram.start;
    assert_eq!([RISCV, CORTEX_M, X86_64].map(start), [0, 64 << 10, 1 << 20]);
    let second =
        with(RISCV, "ram = [{ start = 0x8000_0000, size = '1M' }, { start = 0, size = '8K' }]");
    assert_eq!(second.parse::<Description>().unwrap().banks[1].addresses, 0x1000..0x2000);
}

#[test]
fn a_mistake_is_named_with_its_cause() {
    for (text, line, cause) in [
        (RISCV, "console", "`console` is missing"),
        (RISCV, "cache", "`cache` is missing"),
        (RISCV, "cores = 0", "line 4: `cores`: expected a number of cores, from 1 to 4096"),
        (RISCV, "cores = []", "it lists 1 to 4096 cores"),
        (RISCV, "cores = [1, 1, 2]", "1 is there twice"),
        (RISCV, "cores = [1, 2, 4096]", "0x1000 has bits outside 0x7ff"),
        (RISCV, "cores = 2", "`interrupts.contexts`: it has 3 for 2 cores"),
        (X86_64, "cores = [0, 1]", "expected a number of cores"),
        (RISCV, "console = 'uart0'", "`console`: expected a table"),
        (RISCV, "console = { kind = '8250' }", "`console.kind`: expected \"ns16550\" or"),
        (RISCV, "console = { kind = 'ns16550', port = 0x3f8 }", "there is no key `console.port`"),
        (RISCV, "console = { kind = 'pl011', address = 0x8000_2000 }", "it lies within RAM"),
        (RISCV, "console = { kind = 'sifive', address = 0x30_0002 }", "not a multiple of 0x4"),
        (
            RISCV,
            "console = { kind = 'sifive', address = 0x30_0000, baud = 9600 }",
            "needs the UART's `clock`",
        ),
        (
            RISCV,
            "console = { kind = 'ns16550', address = 0x30_0000, clock = '1 MHz' }",
            "cannot make 115200 baud",
        ),
        (
            RISCV,
            "console = { kind = 'ns16550', address = 0x30_0000, width = 3 }",
            "1, 2 or 4 bytes",
        ),
        (
            RISCV,
            "console = { kind = 'polled', address = 0x30_0000, status = 0x30_0004 }",
            "either `ready` or `busy`",
        ),
        (RISCV, "timer = { kind = 'systick' }", "`timer.kind`: expected \"clint\""),
        (RISCV, "timer = { kind = 'clint' }", "`timer`: `address` is missing"),
        (RISCV, "cache = { kind = 'zicbom', line = 128 }", "from 4 to 64"),
        (RISCV, "cache = { kind = 'zicbom', line = 48 }", "not a power of two"),
        (AARCH64, "finisher = 0x10_0000", "only RISC-V has this key"),
        (AARCH64, "interrupt = 5", "expected an SPI's number plus 32, from 32 to 1019"),
        (AARCH64, "interrupt", "`unit`: `interrupt` is missing"),
        (AARCH64, "coherent", "`unit`: `coherent` is missing"),
        (AARCH64, "coherent = 'yes'", "expected true or false"),
        (
            CORTEX_M,
            "timer = { kind = 'cmsdk', address = 0x4000_0000, interrupt = 23, counters = 0x4002_8000 }",
            "that is the timer's",
        ),
        (RISCV, "ram = []", "there is no bank that the unit reaches"),
        (RISCV, "ram = { start = 0, size = '1M', dma = false }", "no bank that the unit reaches"),
        (
            RISCV,
            "ram = [{ start = 0, size = '1M' }, { start = 0xf_f000, size = '8K' }]",
            "overlaps the bank at 0x0",
        ),
        (
            RISCV,
            "ram = [{ start = 0, size = '1M' }, { start = 0x8000_0000, size = '1M', stack = '8K' }]",
            "there is no key `ram.stack`",
        ),
        (X86_64, "size = '640 KiB'", "x86_64 uses no RAM below 0x100000"),
        (RISCV, "devicetree = 'board.dtb'", "`devicetree`: board.dtb: the text is not from a file"),
    ] {
        let error = with(text, line).parse::<Description>().unwrap_err().to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }
}
