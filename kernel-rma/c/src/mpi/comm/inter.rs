//! Making intercommunicators, and merging their groups.
//!
//! ```text
//! create   leaders swap their groups' nodes; each tells its own group; all form one team
//! split    all learn every colour and key; the members of each colour form a team
//! merge    all learn which side is high; all form a team in that order
//! ```

use alloc::vec;

use kernel_rma::Rank;
use kernel_rma::group::Members;
use kernel_rma::tagged::raw::{Envelope, Pattern};

use super::create::from_groups;
use super::{Comm, Team, checked};
use crate::mpi::datatype::Data;
use crate::mpi::group::Group;
use crate::mpi::point;
use crate::mpi::prelude::*;

/// Keeps the meeting of an intercommunicator's nodes apart from `MPI_Comm_create_group`'s.
const MEETING: u64 = 1 << 32;

/// Both groups in the order that both agree on, and where `remote` starts in it.
fn joined(local: &Group, remote: &Group) -> Result<(Arc<Group>, usize)> {
    let (first, second) =
        if local.node(0)? < remote.node(0)? { (local, remote) } else { (remote, local) };
    let start = if core::ptr::eq(first, remote) { 0 } else { local.size() as usize };
    Ok((Group::new(first.members().nodes().chain(second.members().nodes()))?, start))
}

impl Comm {
    fn bridge(
        &self,
        team: Team,
        local: Arc<Group>,
        remote: Arc<Group>,
        start: usize,
    ) -> Result<Self> {
        let mut new = self.child(team)?;
        new.rank = local.rank_of(team.world().rank());
        (new.local, new.peers, new.first_peer) = (local, remote, start);
        Ok(new)
    }

    /// The leader's part: the nodes of the other leader's group.
    fn swap_nodes(&self, peer_comm: MPI_Comm, leader: c_int, tag: u32) -> Result<Vec<u32>> {
        let peer_comm = Self::get(peer_comm)?;
        let (node, channel) = (peer_comm.peers.node(leader)?, peer_comm.own_channel());
        let is_foreign = self.local.members().rank_of(node).is_none();
        require!(is_foreign, MPI_ERR_RANK, "the remote leader is in the local group");
        let world = self.team.world();
        let own: Vec<u32> = self.local.members().nodes().map(|node| node.0.to_le()).collect();
        let mut theirs = vec![0u32; world.nodes() as usize];
        let sent = Data::block(Address::of(own.as_ptr()), size_of_val(&*own));
        let received = Data::block(Address::of(theirs.as_mut_ptr()), size_of_val(&*theirs));
        let route = (node, Envelope::new(channel, world.rank(), tag));
        let pattern = Pattern::new(channel, Some(node), Some(tag)).awaiting(node);
        let outcome =
            point::exchange(world.messages(), (sent, Some(route)), (received, Some(pattern)))?;
        outcome.error.map_or(Ok(()), Err)?;
        theirs.truncate(outcome.status.bytes as usize / size_of::<u32>());
        Ok(theirs)
    }

    fn connect(
        &self,
        leader: c_int,
        peer_comm: MPI_Comm,
        remote_leader: c_int,
        tag: c_int,
    ) -> Result<Self> {
        let (root, tag) = (Rank(leader as u32), checked(tag)?);
        self.local.node(leader)?;
        let leads = self.rank == leader;
        let swapped =
            if leads { self.swap_nodes(peer_comm, remote_leader, tag) } else { Ok(Vec::new()) };
        // No nodes tell the group that its leader has failed.
        let mut head = [swapped.as_ref().map_or(0, Vec::len) as u32, tag];
        self.team_for_call().broadcast(root, &mut head)?;
        let ([len, tag], mut nodes) = (head, swapped?);
        require!(len != 0, MPI_ERR_OTHER, "the local leader could not reach the remote one");
        nodes.resize(len as usize, 0);
        self.team.broadcast(root, &mut nodes)?;

        let remote = Group::new(nodes.into_iter().map(|node| Rank(u32::from_le(node))))?;
        self.meet(self.local.clone(), remote, MEETING | u64::from(tag))
    }

    /// The intercommunicator of two groups, all of whose members call this with the same `tag`.
    fn meet(&self, local: Arc<Group>, remote: Arc<Group>, tag: u64) -> Result<Self> {
        let apart = remote.sifted(&local, true).next().is_none();
        require!(apart, MPI_ERR_COMM, "the two groups overlap");
        let (both, start) = joined(&local, &remote)?;
        let team = self.team.world().group().subset_among(both.members(), tag)?;
        self.bridge(team, local, remote, start)
    }

    /// Everyone's `choice`: those of the local group, and those of the remote one.
    fn gather_both<const N: usize>(&self, choice: [i64; N]) -> Result<[Vec<[i64; N]>; 2]> {
        let mut all = vec![[0; N]; self.team.size() as usize];
        self.team.allgather(&[choice], &mut all)?;
        let remote =
            all.drain(self.first_peer..self.first_peer + self.peers.size() as usize).collect();
        Ok([all, remote])
    }

    pub(super) fn split_both(&self, colour: Option<u32>, key: c_int) -> Result<Option<Self>> {
        let [ours, theirs] = self.gather_both([colour.map_or(-1, i64::from), key.into()])?;
        let part = |group: &Group, choices: Vec<[i64; 2]>| {
            let mut chosen: Vec<_> = choices.into_iter().zip(group.members().nodes()).collect();
            chosen.retain(|&([other, _], _)| Some(other) == colour.map(i64::from));
            chosen.sort_by_key(|&([_, key], _)| key);
            Group::new(chosen.into_iter().map(|(_, node)| node))
        };
        let (local, remote) = (part(&self.local, ours)?, part(&self.peers, theirs)?);
        if remote.size() == 0 {
            self.team.subset(Members::EMPTY)?;
            return Ok(None);
        }
        let (both, start) = joined(&local, &remote)?;
        let team = self.team.subset(both.members())?;
        team.map(|team| self.bridge(team, local, remote, start)).transpose()
    }

    fn merge(&self, high: bool) -> Result<Option<Self>> {
        let [ours, theirs] = self.gather_both([high.into()])?;
        let goes_last =
            if ours[0] == theirs[0] { self.first_peer == 0 } else { ours[0] > theirs[0] };
        let (first, last) =
            if goes_last { (&self.peers, &self.local) } else { (&self.local, &self.peers) };
        let both = Group::new(first.members().nodes().chain(last.members().nodes()))?;
        self.team.subset(both.members())?.map(|team| self.child(team)).transpose()
    }
}

calls! {
    fn MPI_Intercomm_create(
        local_comm: MPI_Comm, local_leader: c_int, peer_comm: MPI_Comm, remote_leader: c_int,
        tag: c_int, newintercomm: Out<MPI_Comm>,
    ) on local_comm {
        let new = Comm::intra(local_comm)?.connect(local_leader, peer_comm, remote_leader, tag)?;
        newintercomm.set(Comm::publish(Some(new))?);
    }
    fn MPI_Intercomm_create_from_groups(
        local_group: MPI_Group, local_leader: c_int, remote_group: MPI_Group, remote_leader: c_int,
        stringtag: In<c_char>, info: MPI_Info, errhandler: MPI_Errhandler,
        newintercomm: Out<MPI_Comm>,
    ) {
        let (local, remote) = (Group::get(local_group)?, Group::get(remote_group)?);
        newintercomm.set(from_groups(stringtag, info, errhandler, |world, tag| {
            if local.size() == 0 || remote.size() == 0 {
                return Ok(None);
            }
            local.node(local_leader).and(remote.node(remote_leader))?;
            world.meet(local.clone(), remote.clone(), tag).map(Some)
        })?);
    }
    fn MPI_Intercomm_merge(
        intercomm: MPI_Comm, high: c_int, newintracomm: Out<MPI_Comm>,
    ) on intercomm {
        newintracomm.set(Comm::publish(Comm::inter(intercomm)?.merge(high != 0)?)?);
    }
}
