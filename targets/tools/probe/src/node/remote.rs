//! The packets of gdb's remote protocol, over a Unix socket.
//!
//! ```text
//! either side:  $TEXT#SUM, which the other answers with +
//! this side:    a byte 3 halts a running node
//! the stub:     T when the node has halted; W or X when it has ended
//! ```

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

/// How long the stub may take to answer.
const PATIENCE: Duration = Duration::from_secs(60);
/// Far more than QEMU's longest packet.
const LONGEST: u64 = 1 << 16;

pub(super) struct Remote(BufReader<UnixStream>);

impl Remote {
    pub(super) fn connect(socket: &Path) -> Result<Self> {
        let stream = UnixStream::connect(socket)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    /// Sends a command to a halted node, and gives the answer.
    pub(super) fn ask(&mut self, command: &str) -> Result<String> {
        self.send(command)?;
        self.answer()
    }

    /// As `ask`, for a command that only succeeds or fails.
    pub(super) fn order(&mut self, command: &str) -> Result<()> {
        let answer = self.ask(command)?;
        ensure!(answer == "OK", "QEMU refused it ({answer:?})");
        Ok(())
    }

    /// The next packet but for news of a halt, such as the one that connecting causes.
    pub(super) fn answer(&mut self) -> Result<String> {
        loop {
            let packet = self.receive()?;
            if !packet.starts_with('T') {
                return Ok(packet);
            }
        }
    }

    pub(super) fn halt(&mut self) -> Result<()> {
        self.write(&[3])?;
        while !self.receive()?.starts_with('T') {}
        Ok(())
    }

    /// Waits until the stub has taken the command, since any byte after it would halt the node.
    pub(super) fn resume(&mut self) -> Result<()> {
        self.send("c")?;
        self.until(b'+').map(drop)
    }

    fn send(&mut self, text: &str) -> Result<()> {
        self.write(format!("${text}#{:02x}", sum(text.as_bytes())).as_bytes())
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.get_mut().write_all(bytes).map_err(explain)
    }

    fn receive(&mut self) -> Result<String> {
        self.until(b'$')?;
        let (text, mut digits) = (self.until(b'#')?, [0; 2]);
        self.0.read_exact(&mut digits).map_err(explain)?;
        ensure!(hex::decode(digits) == Ok(vec![sum(&text)]), "a packet has the wrong checksum");
        ensure!(!matches!(text.first(), Some(b'W' | b'X')), ENDED);
        self.write(b"+")?;
        Ok(String::from_utf8_lossy(&text).into())
    }

    /// What comes before the next `mark`.
    fn until(&mut self, mark: u8) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let len = (&mut self.0).take(LONGEST).read_until(mark, &mut bytes).map_err(explain)?;
        ensure!((len as u64) < LONGEST, "what it sends is not gdb's remote protocol");
        ensure!(bytes.pop() == Some(mark), ENDED);
        Ok(bytes)
    }
}

const ENDED: &str = "the node has ended";

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}

fn explain(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => anyhow!(
            "no answer in {} s: QEMU serves one debugger at a time, so end any other",
            PATIENCE.as_secs()
        ),
        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof => {
            anyhow!(ENDED)
        }
        _ => error.into(),
    }
}
