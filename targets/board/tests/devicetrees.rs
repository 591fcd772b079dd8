//! What is taken from a devicetree. QEMU's own trees are in the multi-node tests.

use std::fs;

use kernel_rma_board::{Cache, Controller, Description, Uart};
use vm_fdt::{FdtReserveEntry, FdtWriter};

const TEXT: &str = "version = 2\narchitecture = 'riscv64'\ndevicetree = 'board.dtb'\n\
    torus = { shape = '2', coordinates = 'unit' }\n";

/// A line is `name {`, `}`, or a property: a name, then cells or else strings.
const SOURCE: &str = "
    #address-cells 2
    #size-cells 2
    chosen {
        stdout-path serial1:57600n8
    }
    aliases {
        serial1 /soc/bus@2000/serial@100
    }
    cpus {
        #address-cells 1
        #size-cells 0
        timebase-frequency 0x3d0900
        cpu@0 {
            device_type cpu
            reg 0
            riscv,isa rv64imac_zfh_zfinx_zdinx
        }
        cpu@1 {
            device_type cpu
            reg 1
            riscv,isa rv64gc
            status disabled
        }
        cpu@2 {
            device_type cpu
            reg 2
            riscv,isa-extensions i m a f d c zicbom
            riscv,cbom-block-size 0x20
            interrupt-controller {
                phandle 2
            }
        }
        cpu@3 {
            device_type cpu
            reg 3
            riscv,isa rv64imafdcsu
            interrupt-controller {
                phandle 3
            }
        }
    }
    memory@100000000 {
        device_type memory
        reg 1 0 0 0x10000000
    }
    memory@80000000 {
        device_type memory
        reg 0 0x80000000 0 0x1000000 0 0x81000000 0 0x1000000
    }
    reserved-memory {
        #address-cells 2
        #size-cells 2
        ranges
        firmware@80100000 {
            reg 0 0x80100000 0 0x40800
        }
    }
    soc {
        #address-cells 1
        #size-cells 1
        ranges 0 0 0x10000000 0x10000000
        interrupt-parent 9
        dma-noncoherent
        plic@c000000 {
            compatible vendor,plic sifive,plic-1.0.0
            reg 0xc000000 0x4000000
            phandle 9
            #interrupt-cells 1
            interrupts-extended 2 9 2 0xb 3 0xffffffff 3 0xb
        }
        clint@2000000 {
            compatible riscv,clint0
            reg 0x2000000 0x10000
        }
        torus@5000 {
            compatible kernel-rma,torus
            reg 0x5000 0x1000
            interrupts 0x2a
        }
        bus@2000 {
            #address-cells 1
            #size-cells 1
            ranges 0 0x2000 0x1000
            serial@100 {
                compatible snps,dw-apb-uart
                reg 0x100 0x100
                reg-shift 2
                reg-io-width 4
                clock-frequency 0x16e3600
            }
        }
    }";

/// The header reserves the last MiB of the high bank.
fn blob(source: &str) -> Vec<u8> {
    let reserved = FdtReserveEntry::new(0x1_0ff0_0000, 1 << 20).unwrap();
    let mut tree = FdtWriter::new_with_mem_reserv(&[reserved]).unwrap();
    let mut open = vec![tree.begin_node("").unwrap()];
    for line in source.lines().chain(["}"]) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["}"] => tree.end_node(open.pop().unwrap()).unwrap(),
            [name, "{"] => open.push(tree.begin_node(name).unwrap()),
            [name, ref words @ ..] => {
                let cell = |word: &&str| u32::from_str_radix(word.trim_start_matches("0x"), 16);
                match words.iter().map(cell).collect::<Result<Vec<_>, _>>() {
                    Ok(cells) => tree.property_array_u32(name, &cells),
                    Err(_) => tree.property_string_list(
                        name,
                        words.iter().map(|&word| word.into()).collect(),
                    ),
                }
                .unwrap();
            }
        }
    }
    tree.finish().unwrap()
}

fn read(more: &str, source: &str) -> Result<Description, String> {
    Description::with_devicetree(&format!("{TEXT}{more}"), &blob(source))
        .map_err(|error| error.to_string())
}

#[test]
fn a_devicetree_gives_all_but_the_torus() {
    let board = read("", SOURCE).unwrap();
    assert_eq!((board.clock, board.registers), (4_000_000, 0x1000_5000));
    let banks: Vec<_> = board.banks.into_iter().map(|bank| bank.addresses).collect();
    assert_eq!(
        banks,
        [0x8015_0000..0x8200_0000, 0x1_0000_0000..0x1_0ff0_0000, 0x8000_0000..0x8010_0000]
    );
    let it = board.hardware.unwrap();
    assert_eq!((it.cores.ids, it.timer.address()), (vec![2, 3], Some(0x1200_0000)));
    assert_eq!(it.controller, Controller::Plic { address: 0x1c00_0000, contexts: vec![1, 3] });
    assert_eq!(it.console.uart, Uart::Ns16550 { stride: 4, width: 4 });
    assert_eq!((it.console.address, it.console.divisor), (0x1000_2100, Some(26)));
    assert_eq!((it.unit_interrupt, it.coherent), (42, false));
    assert_eq!(it.cache, Some(Cache::Zicbom { line: 32 }));
}

#[test]
fn the_description_comes_before_its_devicetree() {
    let more = "cores = [3]\nram.stack = '64 KiB'\nunit.coherent = true\nconsole.kind = 'none'";
    let board = read(more, &SOURCE.replace("snps,dw-apb-uart", "vendor,uart")).unwrap();
    assert_eq!((board.banks.len(), board.stack), (3, Some(64 << 10)));
    let it = board.hardware.unwrap();
    assert_eq!(it.controller, Controller::Plic { address: 0x1c00_0000, contexts: vec![3] });
    assert_eq!((it.console.uart, it.unit_interrupt), (Uart::Absent, 42));
    assert_eq!((it.coherent, it.cache), (true, None));
}

#[test]
fn what_a_devicetree_lacks_or_has_wrong_is_named() {
    for (old, new, cause) in [
        ("riscv,clint0", "vendor,timer", "`timer` is missing, and is not in the devicetree"),
        ("kernel-rma,torus", "vendor,dma", "`unit.registers` is missing"),
        ("snps,dw-apb-uart", "vendor,uart", "/soc/bus@2000/serial@100 is [\"vendor,uart\"]"),
        ("serial1:", "serial2:", "`stdout-path` is serial2, which is no enabled node"),
        ("ranges 0 0x2000 0x1000", "", "the `ranges` of /soc/bus@2000 do not lead to 0x100"),
        ("reg 0x5000 0x1000", "reg 0x5000", "`reg` of /soc/torus@5000 is not made of rows of 2"),
        ("reg 0x5000", "reg 0x5800", "from the devicetree, `unit.registers`: 0x10005800 is not a"),
        ("3 0xb", "3 9", "/soc/plic@c000000 has no machine-mode context for hart 3"),
        ("interrupts 0x2a", "interrupts-extended 2 0xb", "do not go straight to a PLIC"),
        ("interrupts 0x2a", "", "/soc/torus@5000 has too few interrupts"),
    ] {
        let error = read("", &SOURCE.replace(old, new)).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_damaged_devicetree_is_read_or_refused_and_never_panics() {
    let whole = blob(SOURCE);
    for length in (0..whole.len()).step_by(7) {
        assert!(Description::with_devicetree(TEXT, &whole[..length]).is_err());
    }
    let refused = (0..whole.len()).filter(|&index| {
        let mut damaged = whole.clone();
        damaged[index] ^= if index % 8 < 4 { 0xff } else { 0x01 };
        Description::with_devicetree(TEXT, &damaged).is_err()
    });
    assert!((1..whole.len()).contains(&refused.count()));
}

#[test]
fn the_devicetree_is_a_file_beside_the_description() {
    let folder = tempfile::tempdir().unwrap();
    let [path, tree] = ["board.toml", "board.dtb"].map(|name| folder.path().join(name));
    fs::write(&path, TEXT).unwrap();
    let error = || Description::read(&path).unwrap_err().to_string();
    assert!(error().contains("line 3: `devicetree`: board.dtb: No such file"));
    fs::write(&tree, "/dts-v1/;\n/ { model = \"a source file, which has not been compiled\"; };")
        .unwrap();
    assert!(error().contains("as `dtc -O dtb` writes one"));
    // As a dump from memory has it.
    fs::write(&tree, [blob(SOURCE), vec![0; 4096]].concat()).unwrap();
    assert_eq!(Description::read(&path).unwrap().devicetree, Some(tree));
}
