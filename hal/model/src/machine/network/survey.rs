//! How the routers learn who is left after a link has failed. Each acts only on its own links' frames.
//!
//! ```text
//! a link is silent:  its router starts a survey, as the root of a tree
//! EXPLORE   away from the root   drop all packets, pause; the first sender is the parent
//! REPORT    to the parent        the ranks below here, once every other link has spoken
//! ROLL      to the children      all ranks of the tree: the others are lost; repeat kept receipts
//! SETTLED   to the parent        every receipt from here down has been confirmed
//! GO        to the children      a request with no receipt was never served: send it again
//! ```
//!
//! A router joins any survey with a higher id than its own, and ignores the frames of lower ones.

use std::sync::Arc;

use kernel_rma_hal::Rank;
use kernel_rma_hal::torus::Port;
use rangemap::RangeInclusiveSet;

use super::{HOP, Network, Notice, Step};

/// For how many nanoseconds a link must be silent to count as down.
const LINK_TIMEOUT: u64 = 1000;
/// Among the ports that a router waits for: its own unit.
const OWN_UNIT: u16 = 1 << 15;
/// The survey of a router that has died, which no frame or packet has.
const DEAD: SurveyId = (u32::MAX, u32::MAX);

pub(in crate::machine) type Ranks = RangeInclusiveSet<u32>;
/// One more than the number of the last survey that its root had joined, and that root.
pub(super) type SurveyId = (u32, u32);

#[derive(Clone)]
enum Frame {
    Explore,
    Report(Ranks),
    Roll(Arc<Ranks>),
    Settled,
    Go,
}

/// A frame, and where it comes in.
pub(super) struct Arrival {
    at: Rank,
    port: Port,
    survey: SurveyId,
    frame: Frame,
}

#[derive(Clone, Default)]
struct Router {
    survey: SurveyId,
    /// A bit for each port that has timed out.
    down: u16,
    /// A bit for each port that has yet to speak in this phase, and [`OWN_UNIT`].
    awaited: u16,
    parent: Option<Port>,
    /// The routing table of the tree lane. All other ranks lie beyond the parent.
    children: Vec<(Port, Ranks)>,
}

/// Every router's state. It is empty until the first survey.
#[derive(Default)]
pub(super) struct Surveys(Vec<Router>);

fn bit(port: Port) -> u16 {
    1 << port.number()
}

impl Surveys {
    pub(super) fn current(&self, at: Rank) -> SurveyId {
        self.0.get(at.0 as usize).map_or((0, 0), |router| router.survey)
    }

    pub(super) fn knows_down(&self, at: Rank, port: Port) -> bool {
        self.0.get(at.0 as usize).is_some_and(|router| router.down & bit(port) != 0)
    }

    /// The next link of the tree.
    pub(super) fn port_towards(&self, at: Rank, to: Rank) -> Option<Port> {
        let Router { parent, children, .. } = &self.0[at.0 as usize];
        children.iter().find(|child| child.1.contains(&to.0)).map(|child| child.0).or(*parent)
    }
}

impl Network {
    fn router(&mut self, at: Rank) -> &mut Router {
        self.surveys.0.resize(self.topology.nodes() as usize, Router::default());
        &mut self.surveys.0[at.0 as usize]
    }

    /// Takes links down for good. The routers at their ends notice only the silence.
    pub(in crate::machine) fn cut(&mut self, links: Vec<(Rank, Rank)>) {
        for (a, b) in links {
            let is_new = self.links.cut(a, b);
            for (port, remote) in Port::cabled(&self.topology, a) {
                if is_new && remote.0 == b {
                    self.events.add(self.now + LINK_TIMEOUT, Step::Survey(a, Some(port)));
                    self.events.add(self.now + LINK_TIMEOUT, Step::Survey(b, Some(remote.1)));
                }
            }
        }
    }

    /// Stops a router for good, with the packets that it holds.
    pub(in crate::machine) fn kill(&mut self, at: Rank) {
        self.router(at).survey = DEAD;
        self.flush(at);
    }

    /// Has `at` start a survey, though no link has failed.
    pub(in crate::machine) fn ask_for_survey(&mut self, at: Rank) {
        self.events.add(self.now, Step::Survey(at, None));
    }

    pub(super) fn start_survey(&mut self, at: Rank, silent: Option<Port>) {
        let router = self.router(at);
        router.down |= silent.map_or(0, bit);
        if router.survey != DEAD {
            let survey = (router.survey.0 + 1, at.0);
            self.join(at, survey, None);
        }
    }

    /// The unit of `at` keeps no receipt any more.
    pub(in crate::machine) fn settle(&mut self, at: Rank) {
        self.take_settled(at, OWN_UNIT);
    }

    pub(super) fn take_frame(&mut self, Arrival { at, port, survey, frame }: Arrival) {
        let router = self.router(at);
        match frame {
            Frame::Explore if survey > router.survey => self.join(at, survey, Some(port)),
            _ if survey != router.survey => {}
            // The two have crossed, so that link is not in the tree.
            Frame::Explore => self.take_report(at, bit(port)),
            Frame::Report(ranks) => {
                router.children.push((port, ranks));
                self.take_report(at, bit(port));
            }
            Frame::Roll(ranks) => self.take_roll(at, ranks),
            Frame::Settled => self.take_settled(at, bit(port)),
            Frame::Go => self.go(at),
        }
    }

    fn join(&mut self, at: Rank, survey: SurveyId, parent: Option<Port>) {
        let cabled = Port::cabled(&self.topology, at).fold(0, |all, (port, _)| all | bit(port));
        let router = self.router(at);
        let awaited = cabled & !router.down & !parent.map_or(0, bit);
        *router = Router { survey, down: router.down, awaited, parent, children: Vec::new() };
        self.flush(at);
        self.notices.push_back(Notice::Paused(at));
        self.tell(at, awaited, &Frame::Explore);
        self.take_report(at, 0);
    }

    fn take_report(&mut self, at: Rank, from: u16) {
        let router = self.router(at);
        router.awaited &= !from;
        if router.awaited == 0 {
            let below = router.children.iter().flat_map(|child| child.1.iter().cloned());
            let ranks = below.chain([at.0..=at.0]).collect();
            match router.parent {
                Some(parent) => self.tell(at, bit(parent), &Frame::Report(ranks)),
                None => self.take_roll(at, Arc::new(ranks)),
            }
        }
    }

    fn take_roll(&mut self, at: Rank, ranks: Arc<Ranks>) {
        let children = self.children(at);
        self.router(at).awaited = children | OWN_UNIT;
        self.tell(at, children, &Frame::Roll(ranks.clone()));
        self.notices.push_back(Notice::Surveyed(at, ranks));
    }

    fn take_settled(&mut self, at: Rank, from: u16) {
        let router = self.router(at);
        router.awaited &= !from;
        match (router.awaited, router.parent) {
            (0, Some(parent)) => self.tell(at, bit(parent), &Frame::Settled),
            (0, None) => self.go(at),
            _ => {}
        }
    }

    fn go(&mut self, at: Rank) {
        let children = self.children(at);
        self.tell(at, children, &Frame::Go);
        self.notices.push_back(Notice::Resumed(at));
    }

    fn children(&mut self, at: Rank) -> u16 {
        self.router(at).children.iter().fold(0, |all, child| all | bit(child.0))
    }

    /// Sends a frame out of some ports. A link that is down loses it.
    fn tell(&mut self, from: Rank, ports: u16, frame: &Frame) {
        let survey = self.surveys.current(from);
        for (local, (at, port)) in Port::cabled(&self.topology, from) {
            if ports & bit(local) != 0 && self.links.is_up(from, at) {
                let arrival = Arrival { at, port, survey, frame: frame.clone() };
                self.events.add(self.now + HOP, Step::Frame(Box::new(arrival)));
            }
        }
    }
}
