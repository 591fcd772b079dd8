//! What a node does with an address that is not a peer's.

use std::convert::Infallible;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use kernel_rma_fabric::{Loss, Peer, Port, Settings};
use kernel_rma_hal::{Rank, WaitNote};

/// Where the key starts in an address.
const KEY: usize = 4;

fn pair(providers: [&str; 2]) -> ([Port; 2], [Peer; 2]) {
    let ports = providers.map(|provider| {
        let mut settings = Settings::new();
        (settings.provider, settings.interface) = (Some(provider.into()), Some("lo".into()));
        settings.timeout = Some(Duration::from_secs(1));
        Port::open(&settings, 2).unwrap()
    });
    let peers = [0, 1].map(|rank| Peer::new(Rank(rank), ports[rank as usize].address().into()));
    (ports, peers)
}

fn report(to: mpsc::Sender<Loss>) -> impl FnOnce(Loss) -> Infallible {
    move |loss| {
        // The test may have ended.
        let _ = to.send(loss);
        loop {
            thread::park();
        }
    }
}

#[test]
fn messages_without_the_receivers_key_are_not_heard() {
    let ([first, second], peers) = pair(["tcp"; 2]);
    let (mut forged, (sender, losses)) = (peers.clone(), mpsc::channel());
    forged[0].address[KEY] ^= 1;
    let network = first.connect(Rank(0), &peers, report(sender)).unwrap();
    second.connect(Rank(1), &forged, report(mpsc::channel().0)).unwrap();
    // The peer may be silent for any time until all ranks are known to be up.
    assert!(losses.recv_timeout(Duration::from_secs(2)).is_err());
    network.start_watching(|| WaitNote::NONE);
    let loss = losses.recv_timeout(Duration::from_secs(120)).unwrap();
    assert_eq!(loss.to_string(), "lost rank 1: it has not answered for 1s");
}

#[test]
fn a_bad_address_is_named() {
    let refusal = |providers, spoil: fn(&mut Vec<u8>)| {
        let ([port, _], mut peers) = pair(providers);
        spoil(&mut peers[1].address);
        port.connect(Rank(0), &peers, report(mpsc::channel().0)).unwrap_err().to_string()
    };
    let malformed = "rank 1: its address is malformed, or of another version";
    assert_eq!(refusal(["tcp"; 2], |address| address.truncate(KEY)), malformed);
    assert_eq!(refusal(["tcp"; 2], |address| address[0] += 1), malformed);
    let other = "rank 1: its provider is udp;ofi_rxd, and ours is tcp;ofi_rxm";
    assert_eq!(refusal(["tcp;ofi_rxm", "udp"], |_| ()), other);
}
