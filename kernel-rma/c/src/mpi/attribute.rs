//! Attributes and their keys, for any kind of object. No lock is held while a callback runs.
#![expect(unsafe_code, reason = "tells the ABI's MPI_DUP_FN from a function")]

use alloc::collections::BTreeMap;
use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::AtomicI32;

use super::errhandler::Owner;
use super::prelude::*;

type Copier = extern "C" fn(usize, c_int, Address, Address, &mut Address, &mut c_int) -> c_int;

/// Null to copy nothing, 1 to copy the value, or a function of the program's.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct CopyFunction(Address);

pub(super) type DeleteFunction = Option<extern "C" fn(usize, c_int, Address, Address) -> c_int>;

pub(super) type MPI_Comm_copy_attr_function = CopyFunction;
pub(super) type MPI_Type_copy_attr_function = CopyFunction;
pub(super) type MPI_Win_copy_attr_function = CopyFunction;
pub(super) type MPI_Comm_delete_attr_function = DeleteFunction;
pub(super) type MPI_Type_delete_attr_function = DeleteFunction;
pub(super) type MPI_Win_delete_attr_function = DeleteFunction;

/// An attribute has a copy, so a freed key goes on serving those that exist.
#[derive(Clone, Copy)]
struct Key {
    number: c_int,
    owner: Owner,
    copy: CopyFunction,
    delete: DeleteFunction,
    state: Address,
}

static KEYS: Lock<BTreeMap<c_int, Key>> = Lock::new(BTreeMap::new());
/// Numbers are above the predefined ones, and are not used twice. Relaxed: it only counts.
static NEXT: AtomicI32 = AtomicI32::new(1024);

pub(super) fn create_key(
    owner: Owner,
    copy: CopyFunction,
    delete: DeleteFunction,
    state: Address,
) -> Result<c_int> {
    let number = NEXT.fetch_update(Relaxed, Relaxed, |number| number.checked_add(1));
    let number = number.map_err(|_| fail!(MPI_ERR_OTHER, "every attribute key has been used"))?;
    KEYS.lock().insert(number, Key { number, owner, copy, delete, state });
    Ok(number)
}

pub(super) fn free_key(owner: Owner, number: Out<c_int>) -> Result {
    let key = Key::get(owner, number.get())?;
    KEYS.lock().remove(&key.number);
    number.set(MPI_KEYVAL_INVALID);
    Ok(())
}

/// Answers a call that asks for an attribute.
pub(super) fn answer(found: Option<Address>, value: OutAddress, flag: Out<c_int>) {
    flag.set(found.is_some().into());
    if let Some(found) = found {
        value.set(found);
    }
}

impl Key {
    fn get(owner: Owner, number: c_int) -> Result<Self> {
        let key = KEYS.lock().get(&number).copied().filter(|key| key.owner == owner);
        key.ok_or_else(|| {
            fail!(MPI_ERR_KEYVAL, "key {number} is predefined, freed or for another kind of object")
        })
    }

    fn copied(self, object: usize, value: Address) -> Result<Option<Address>> {
        let copy = match self.copy.0 {
            Address(0) => return Ok(None),
            Address(1) => return Ok(Some(value)),
            // SAFETY: the program has passed it as such a function.
            function => unsafe { core::mem::transmute::<*mut u8, Copier>(function.pointer()) },
        };
        let (mut copied, mut flag) = (Address::NULL, 0);
        self.check("copy", copy(object, self.number, self.state, value, &mut copied, &mut flag))?;
        Ok((flag != 0).then_some(copied))
    }

    fn deleted(self, object: usize, value: Address) -> Result {
        let code = self.delete.map(|delete| delete(object, self.number, value, self.state));
        self.check("delete", code.unwrap_or(MPI_SUCCESS))
    }

    fn check(self, callback: &str, code: c_int) -> Result {
        let number = self.number;
        require!(code == MPI_SUCCESS, code, "the {callback} callback of key {number} has failed");
        Ok(())
    }
}

/// One object's attributes, oldest first. `object` is always its handle.
pub(super) struct Attributes {
    owner: Owner,
    list: Lock<Vec<(Key, Address)>>,
}

impl Attributes {
    pub(super) const fn new(owner: Owner) -> Self {
        Self { owner, list: Lock::new(Vec::new()) }
    }

    fn find(&self, number: c_int) -> Result<(Key, Option<Address>)> {
        let found = self.list.lock().iter().copied().find(|(key, _)| key.number == number);
        match found {
            Some((key, value)) => Ok((key, Some(value))),
            None => Ok((Key::get(self.owner, number)?, None)),
        }
    }

    pub(super) fn get(&self, number: c_int) -> Result<Option<Address>> {
        Ok(self.find(number)?.1)
    }

    pub(super) fn set(&self, object: usize, number: c_int, value: Address) -> Result {
        let (key, _) = self.find(number)?;
        self.delete(object, number)?;
        self.list.lock().push((key, value));
        Ok(())
    }

    /// If the callback fails, the attribute stays.
    pub(super) fn delete(&self, object: usize, number: c_int) -> Result {
        if let (key, Some(value)) = self.find(number)? {
            key.deleted(object, value)?;
            self.list.lock().retain(|(key, _)| key.number != number);
        }
        Ok(())
    }

    /// Deletes all, newest first, until a callback fails.
    pub(super) fn clear(&self, object: usize) -> Result {
        let newest = || self.list.lock().last().map(|(key, _)| key.number);
        while let Some(number) = newest() {
            self.delete(object, number)?;
        }
        Ok(())
    }

    /// Gives a duplicate what the copy callbacks ask for. If one fails, the copies are deleted.
    pub(super) fn copy_to(&self, object: usize, other: &Self, other_object: usize) -> Result {
        let list = self.list.lock().clone();
        for (key, value) in list {
            // The caller hears of the first failure only.
            let copied =
                key.copied(object, value).inspect_err(|_| _ = other.clear(other_object))?;
            other.list.lock().extend(copied.map(|value| (key, value)));
        }
        Ok(())
    }
}
