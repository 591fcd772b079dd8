//! Descriptions of version 1 that are right, and mistakes in each key.

use std::fs;
use std::time::Duration;

use kernel_rma_board::{Architecture, Coordinates, Description};
use kernel_rma_hal::Rank;

/// Every key of version 1. What this says must never change.
const FULL: &str = r#"version = 1
architecture = "cortex-m"
clock = "33.333 MHz"
arguments = ["alone", "a \"b\""]
[ram]
start = 0x2140_0000
size = "1.5 MiB"
stack = "128 KiB"
[unit]
registers = 0x4001_0000
[torus]
shape = "3x1x4m"
coordinates = { address = 0x4002_8004, fields = [0x03, 0, 0xe000_0000] }
wait = "2 min"
[probe]
chip = "node"
chip-file = "chips/node.yaml"
"#;

/// [`FULL`] with another line in place of line `number`.
fn with_line(number: usize, line: &str) -> String {
    let lines = (1..).zip(FULL.lines()).map(|(at, old)| if at == number { line } else { old });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn every_key_is_read() {
    let board: Description = FULL.parse().unwrap();
    assert_eq!((board.architecture, board.clock), (Architecture::CortexM, 33_333_000));
    assert_eq!(board.arguments, ["alone", "a \"b\""]);
    assert_eq!((board.ram, board.stack), (0x2140_0000..0x2158_0000, Some(128 << 10)));
    assert_eq!((board.registers, board.wait), (0x4001_0000, Duration::from_secs(120)));
    assert_eq!(board.topology.to_string(), "3x1x4m");
    assert_eq!(
        (board.chip.unwrap(), board.chip_file.unwrap()),
        ("node".into(), "chips/node.yaml".into())
    );
    let Coordinates::Straps(straps) = board.coordinates else { panic!("no straps") };
    assert_eq!((straps.address, straps.word(&[2, 0, 3])), (0x4002_8004, 2 | 3 << 29));
}

#[test]
fn coordinates_can_be_the_units_or_fixed() {
    let read = |line| with_line(13, line).parse::<Description>().unwrap().coordinates;
    assert_eq!(read("coordinates = 'Unit'"), Coordinates::Unit);
    assert_eq!(read("coordinates = [2, 0, 1]"), Coordinates::Fixed(Rank(2 * 4 + 1)));
}

#[test]
fn other_spellings_mean_the_same() {
    let respelt = [
        format!("\u{feff}# A title\r\n\r\n{}", FULL.replace('\n', "  \r\n")),
        with_line(2, "architecture = 'Cortex-M'"),
        with_line(3, "clock = 33_333_000"),
        with_line(3, "clock = \"33333\u{a0}khz\""),
        with_line(7, "size = 0x18_0000"),
        with_line(7, "size = '1536K'"),
        with_line(12, "shape = '3 × 1 × 4M'"),
        with_line(14, "wait = '120s'"),
    ];
    for text in respelt {
        assert_eq!(text.parse::<Description>(), Ok(FULL.parse().unwrap()), "{text}");
    }
}

#[test]
fn a_mistake_is_named_with_its_line_and_cause() {
    let straps =
        |address, fields| format!("coordinates = {{ address = {address}, fields = {fields} }}");
    for (number, line, cause) in [
        (
            1,
            "version = 3\nnew = 1",
            "`version`: this release reads only descriptions of versions 1 and 2",
        ),
        (1, "version = '1'", "`version`: expected the number 1 or 2, and found `'1'`"),
        (2, "architecture = 'arm'", "expected \"riscv64\" or \"aarch64\" or \"cortex-m\""),
        (2, "architecture = riscv64", "`architecture = riscv64` is not TOML: "),
        (3, "clock =\u{a0}1000", "`clock =\\u{a0}1000` is not TOML"),
        (3, "clock = 25", "`clock`: expected 1 kHz to 4 GHz, and found `25`"),
        (3, "clock = '12,5 MHz'", "expected a frequency such as \"10 MHz\""),
        (3, "clock = '5 GHz'", "expected 1 kHz to 4 GHz"),
        (3, "clok = 1000", "there is no key `clok`: the keys at the top are version, "),
        (3, "version = 1", "is not TOML: duplicate key"),
        (4, "arguments = [7]", "`arguments`: expected a string in quotes, and found `7`"),
        (4, "arguments = [\"\\u0000\"]", "an argument has no zero byte"),
        (4, &format!("arguments = ['{}']", "x".repeat(32 << 10)), "more than 32 KiB"),
        (4, "\"\\u001b[2J\\n\" = 1", "there is no key `\\u{1b}[2J\\n`"),
        (4, "cores = 2", "`cores`: this key needs `version = 2`"),
        (6, "start = '0x21400000'", "`ram.start`: expected an address such as"),
        (6, "start = -65536", "expected an address"),
        (6, "start = 0x2140_1000", "0x21401000 is not a multiple of 0x10000"),
        (6, "start = 0", "RAM at address zero needs `version = 2`"),
        (6, "start = 0x1_0000_0000", "is not below 0xe0000000, the limit of cortex-m"),
        (7, "size = 8", "`ram.size`: 8 bytes are not one or more times 4 KiB"),
        (7, "size = '8'", "expected a size such as \"8 MiB\""),
        (7, "size = '-8 MiB'", "expected a size"),
        (7, "size = '4 GiB'", "RAM would end past 0xe0000000"),
        (8, "stack = '16 KiB'", "not one or more times 64 KiB"),
        (
            8,
            "clock = 1000",
            "there is no key `ram.clock`: the keys of `ram` are start, size, stack",
        ),
        (10, "registers = 0x2157_f000", "within RAM, which is 0x21400000..0x21580000"),
        (10, "registers = 0x4001_0800", "is not a multiple of 0x1000"),
        (12, "shape = '3x0'", "`torus.shape`: a dimension has length zero"),
        (12, "shape = [3, 1, 4]", "expected a shape such as"),
        (13, "coordinates = 'gpio'", "expected \"unit\", coordinates such as"),
        (13, "coordinates = [1, 0]", "3x1x4m takes a list of 3, not of 2"),
        (13, "coordinates = [3, 1, 4]", "has no node at [3, 1, 4]: they count from 0"),
        (13, "coordinates = { address = 0x1000 }", "`torus.coordinates`: `fields` is missing"),
        (13, &straps("0x2140_0000", "[3, 0, 12]"), "it lies within RAM"),
        (13, &straps("0x4001_0010", "[3, 0, 12]"), "it lies within the unit's registers"),
        (13, &straps("0x1002", "[3, 0, 12]"), "not a multiple of 0x4"),
        (13, &straps("0x1000", "[5, 0, 48]"), "the bits of 0x5 are not adjacent"),
        (13, &straps("0x1000", "[1, 0, 12]"), "0x1 has too few bits for 3 nodes"),
        (13, &straps("0x1000", "[3, 0, 6]"), "0x6 overlaps an earlier field"),
        (14, "wait = 30", "expected a time such as \"30 s\""),
        (14, "wait = '0 s'", "expected 1 ms to 24 hours"),
        (17, "chip-file = ''", "`probe.chip-file`: expected a name"),
    ] {
        let error = with_line(number, line).parse::<Description>().unwrap_err().to_string();
        assert!(error.starts_with(&format!("line {number}: ")) && error.contains(cause), "{error}");
    }
}

#[test]
fn what_is_missing_is_named() {
    for (number, message) in [
        (1, "a description starts with the line `version = 2`"),
        (3, "`clock` is missing"),
        (7, "line 5: `ram`: `size` is missing"),
    ] {
        assert_eq!(with_line(number, "").parse::<Description>().unwrap_err().to_string(), message);
    }
}

#[test]
fn a_file_names_its_chip_file_from_its_own_folder_and_itself_in_errors() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("board.toml");
    let error = || Description::read(&path).unwrap_err().to_string();
    assert!(error().starts_with(&format!("board description {}: No such file", path.display())));
    fs::write(&path, b"\xff\xfev\0").unwrap();
    assert!(error().contains("UTF-8"));
    fs::write(&path, "#".repeat(1 << 20)).unwrap();
    assert!(error().ends_with("shorter than 1 MiB"));
    fs::write(&path, FULL).unwrap();
    let chip_file = Description::read(&path).unwrap().chip_file;
    assert_eq!(chip_file, Some(folder.path().join("chips/node.yaml")));
}
