//! The sizes of the layers' tables.

use crate::settings::settings;

settings! {
    /// How large the tables of the one-sided layers are. They are taken from an arena once, and do not
    /// depend on the number of nodes. They grow only on a node that has an
    /// [allocator](crate::Node::set_allocator). Every node of a job asks for the same.
    #[non_exhaustive]
    pub struct Capacity;

    /// Sizes that suit most programs.
    new;

    /// How many puts, gets and accumulates can wait at this node for room or for replies, from 1 to
    /// 65,534. A further one waits in its call.
    queued = 32;

    /// How many mutexes and window locks a node can wait for at once, at least one. Holding one
    /// takes no entry.
    lock_waits = 16;

    /// How many of a node's remote calls can be in flight, at least one.
    calls = 8;

    /// How many procedure ids there are, at most 65,536.
    procedures = 32;

    /// How many groups a node can be in, with the world: from 1 to 2<sup>24</sup>. Each has room for
    /// one unfinished collective.
    groups = 64;

    /// How many members a node's listed groups can have in all. Strided groups and duplicates take none.
    listed_members = 512;

    /// How many collectives a group can have unfinished when all [`groups`](Self::groups) exist: from
    /// 1 to 2<sup>24</sup>, shared between them. Each group that does not exist leaves room for one
    /// more. A further one waits up to 5 s for its own group's, and is then `OutOfCollectives`.
    collectives = 8;

    /// The longest scratch buffer of a collective, from 256 B to 64 MiB. A reduction's element must
    /// fit in one. Running collectives share two such buffers.
    collective_buffer = 2048;

    /// The bytes of scratch memory that each group adds to those two buffers, up to 64 KiB. With the
    /// default, every group can run a collective at the same time.
    group_scratch = 768;

    /// How many packets of collectives that a node has not come to yet it keeps. Any others are
    /// sent again, which costs only time.
    early_arrivals = 16;

    /// How many cells of 128 bytes hold tagged messages that came before their receives. A cell
    /// holds two messages of up to 40 bytes, or two long ones, whose data waits at their senders.
    unexpected = 64;

    /// How many of a group's non-blocking sends and receives can be unfinished on a node.
    messages = 32;

    /// How many windows a node can be in, unless it has an allocator. Each also takes two regions,
    /// and a shared one three.
    windows = 8;

    /// How many members a window keeps mapped, and can lock one by one at a time: a power of two.
    window_peers = 128;
}
