//! The sizes of the layers' tables.

/// How large the tables of the one-sided layers are. They are taken from an arena once, and do not
/// depend on the number of nodes. They grow only on a node that has an
/// [allocator](crate::Node::set_allocator). Every node of a job asks for the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Capacity {
    pub(crate) queued: usize,
    pub(crate) lock_waits: usize,
    pub(crate) calls: usize,
    pub(crate) procedures: usize,
    pub(crate) groups: usize,
    pub(crate) listed_members: usize,
    pub(crate) collectives: usize,
    pub(crate) collective_buffer: usize,
    pub(crate) group_scratch: usize,
    pub(crate) early_arrivals: usize,
    pub(crate) unexpected: usize,
    pub(crate) messages: usize,
    pub(crate) windows: usize,
    pub(crate) window_peers: usize,
}

impl Capacity {
    /// Sizes that suit most programs.
    pub const fn new() -> Self {
        Self {
            queued: 32,
            lock_waits: 16,
            calls: 8,
            procedures: 32,
            groups: 64,
            listed_members: 512,
            collectives: 8,
            collective_buffer: 2048,
            group_scratch: 768,
            early_arrivals: 16,
            unexpected: 64,
            messages: 32,
            windows: 8,
            window_peers: 128,
        }
    }

    /// How many puts, gets and accumulates can wait at this node for room or for replies, from 1 to
    /// 65,534. A further one waits in its call.
    pub const fn queued(self, queued: usize) -> Self {
        Self { queued, ..self }
    }

    /// How many mutexes and window locks a node can wait for at once, at least one. Holding one
    /// takes no entry.
    pub const fn lock_waits(self, lock_waits: usize) -> Self {
        Self { lock_waits, ..self }
    }

    /// How many of a node's remote calls can be in flight, at least one.
    pub const fn calls(self, calls: usize) -> Self {
        Self { calls, ..self }
    }

    /// How many procedure ids there are, at most 65,536.
    pub const fn procedures(self, procedures: usize) -> Self {
        Self { procedures, ..self }
    }

    /// How many groups a node can be in, with the world: from 1 to 2<sup>24</sup>. Each has room for
    /// one unfinished collective.
    pub const fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// How many members a node's listed groups can have in all. Strided groups and duplicates take none.
    pub const fn listed_members(self, listed_members: usize) -> Self {
        Self { listed_members, ..self }
    }

    /// How many collectives a group can have unfinished when all [`groups`](Self::groups) exist: from
    /// 1 to 2<sup>24</sup>, shared between them. Each group that does not exist leaves room for one
    /// more. A further one waits up to 5 s for its own group's, and is then `OutOfCollectives`.
    pub const fn collectives(self, collectives: usize) -> Self {
        Self { collectives, ..self }
    }

    /// The longest scratch buffer of a collective, from 256 B to 64 MiB. A reduction's element must
    /// fit in one. Running collectives share two such buffers.
    pub const fn collective_buffer(self, collective_buffer: usize) -> Self {
        Self { collective_buffer, ..self }
    }

    /// The bytes of scratch memory that each group adds to those two buffers, up to 64 KiB. With the
    /// default, every group can run a collective at the same time.
    pub const fn group_scratch(self, group_scratch: usize) -> Self {
        Self { group_scratch, ..self }
    }

    /// How many packets of collectives that a node has not come to yet it keeps. Any others are
    /// sent again, which costs only time.
    pub const fn early_arrivals(self, early_arrivals: usize) -> Self {
        Self { early_arrivals, ..self }
    }

    /// How many cells of 128 bytes hold tagged messages that came before their receives. A cell
    /// holds two messages of up to 40 bytes, or two long ones, whose data waits at their senders.
    pub const fn unexpected(self, unexpected: usize) -> Self {
        Self { unexpected, ..self }
    }

    /// How many of a group's non-blocking sends and receives can be unfinished on a node.
    pub const fn messages(self, messages: usize) -> Self {
        Self { messages, ..self }
    }

    /// How many windows a node can be in, unless it has an allocator. Each also takes two regions,
    /// and a shared one three.
    pub const fn windows(self, windows: usize) -> Self {
        Self { windows, ..self }
    }

    /// How many members a window keeps mapped, and can lock one by one at a time: a power of two.
    pub const fn window_peers(self, window_peers: usize) -> Self {
        Self { window_peers, ..self }
    }
}

impl Default for Capacity {
    fn default() -> Self {
        Self::new()
    }
}
