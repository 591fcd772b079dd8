//! Where a rank runs, and so with whom it shares memory and cores.

use std::collections::HashMap;
use std::{env, fs, io};

use kernel_rma_hal::Rank;

use super::exchange::Placement;
use crate::context;
use crate::cores::Cores;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Location {
    first_core: usize,
    /// Names one run of one kernel.
    boot: String,
    pub(super) host: String,
    /// Ranks of one kernel share memory if this is equal: their namespaces and `RMA_MACHINE`.
    namespaces: String,
}

impl Location {
    pub(super) fn own() -> io::Result<Self> {
        let read = |name: &str| {
            let path = format!("/proc/sys/kernel/{name}");
            io::Result::Ok(
                fs::read_to_string(&path).map_err(context(path))?.trim().replace('\n', " "),
            )
        };
        // A kernel that lacks a kind of namespace has all its processes in one.
        let namespaces = ["net", "pid", "user"]
            .map(|kind| fs::read_link(format!("/proc/self/ns/{kind}")).unwrap_or_default());
        Ok(Self {
            first_core: Cores::allowed()?.members().next().unwrap_or(0),
            boot: read("random/boot_id")?,
            host: read("hostname")?,
            namespaces: format!(
                "{namespaces:?}{:?}",
                env::var_os("RMA_MACHINE").unwrap_or_default()
            ),
        })
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let Self { first_core, boot, host, namespaces } = self;
        format!("{first_core}\n{boot}\n{host}\n{namespaces}").into()
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let lines: Vec<_> = str::from_utf8(bytes).ok()?.split('\n').collect();
        let [first_core, boot, host, namespaces] = lines[..] else { return None };
        let first_core = first_core.parse().ok()?;
        Some(Self {
            first_core,
            boot: boot.into(),
            host: host.into(),
            namespaces: namespaces.into(),
        })
    }
}

/// Groups the ranks by machine, and counts those that compete for cores. The sets of cores that
/// managers give are equal or apart, so their first members tell.
pub(super) fn place(all: &[Location]) -> Vec<Placement> {
    let (mut machines, mut cores) = (HashMap::new(), HashMap::new());
    all.iter().for_each(|it| *cores.entry((&it.boot, it.first_core)).or_insert(0) += 1);
    let mut placements = Vec::new();
    for (rank, Location { first_core, boot, namespaces, .. }) in (0..).map(Rank).zip(all) {
        let (leader, count) = machines.entry((boot, namespaces)).or_insert((rank, 0));
        let rivals = cores[&(boot, *first_core)];
        placements.push(Placement { leader: *leader, index: *count, fullest: 0, rivals });
        *count += 1;
    }
    let fullest = machines.into_values().fold(1, |most, (_, count)| most.max(count));
    placements.into_iter().map(|placement| Placement { fullest, ..placement }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_share_memory_by_kernel_and_namespace_and_cores_by_kernel() {
        let own = Location::own().unwrap();
        assert_eq!(Location::decode(&own.encode()).as_ref(), Some(&own));
        let remote = Location { boot: "other".into(), ..own.clone() };
        let apart = Location { namespaces: "other".into(), ..own.clone() };
        let bound = Location { first_core: own.first_core + 1, ..own.clone() };
        let placements = place(&[own, remote.clone(), apart, remote, bound]);
        let found = placements.iter().map(|it| (it.leader.0, it.index, it.fullest, it.rivals));
        assert!(found.eq([(0, 0, 2, 2), (1, 0, 2, 2), (2, 0, 2, 2), (1, 1, 2, 2), (0, 1, 2, 1)]));
    }
}
