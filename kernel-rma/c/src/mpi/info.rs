//! Info objects: lists of keys and values, in the order of their first setting.

use super::object::{Objects, kind};
use super::prelude::*;

#[derive(Clone, Default)]
pub(super) struct Hints(Vec<(Vec<u8>, Vec<u8>)>);

static INFOS: Objects<Lock<Hints>, { kind::INFO }> =
    Objects::new("info object", MPI_ERR_INFO, MPI_INFO_NULL.0);
/// What `MPI_INFO_ENV` holds.
pub(super) static ENVIRONMENT: Lock<Hints> = Lock::new(Hints::NONE);

impl Hints {
    pub(super) const ALIGNMENT: &str = "mpi_minimum_memory_alignment";
    pub(super) const NONE: Self = Self(Vec::new());

    /// A copy of a call's hints. `MPI_INFO_NULL` has none.
    pub(super) fn of(info: MPI_Info) -> Result<Self> {
        Ok(if info == MPI_INFO_NULL { Self::NONE } else { readable(info)?.lock().clone() })
    }

    pub(super) fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.position(key.as_ref()).map(|index| &*self.0[index].1)
    }

    pub(super) fn set(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        match self.position(key.as_ref()) {
            Some(index) => self.0[index].1 = value.as_ref().into(),
            None => self.0.push((key.as_ref().into(), value.as_ref().into())),
        }
    }

    /// The alignment that the program asks of memory, or `least` if that is more.
    pub(super) fn alignment(&self, least: usize) -> Result<usize> {
        const KEY: &str = Hints::ALIGNMENT;
        let Some(text) = self.get(KEY) else { return Ok(least) };
        let value = str::from_utf8(text).ok().and_then(|text| text.trim().parse::<usize>().ok());
        let value = value.filter(|value| value.is_power_of_two());
        Ok(value.ok_or_else(|| fail!(MPI_ERR_INFO_VALUE, "{KEY} is no power of two"))?.max(least))
    }

    /// A new info object for the program.
    pub(super) fn publish(self) -> Result<MPI_Info> {
        INFOS.insert(Lock::new(self)).map(MPI_Info)
    }

    fn position(&self, key: &[u8]) -> Option<usize> {
        self.0.iter().position(|(other, _)| other == key)
    }
}

fn readable(info: MPI_Info) -> Result<&'static Lock<Hints>> {
    if info == MPI_INFO_ENV { Ok(&ENVIRONMENT) } else { Ok(INFOS.get(info.0)?) }
}

fn checked_key<'a>(key: In<c_char>) -> Result<&'a [u8]> {
    let key = key.text("key").map_err(|error| error.classed(MPI_ERR_INFO_KEY))?;
    let fits = (1..MPI_MAX_INFO_KEY as usize).contains(&key.len());
    require!(fits, MPI_ERR_INFO_KEY, "the key is empty or does not fit MPI_MAX_INFO_KEY");
    Ok(key)
}

fn look_up(info: MPI_Info, key: In<c_char>, flag: Out<c_int>) -> Result<Option<Vec<u8>>> {
    let value = readable(info)?.lock().get(checked_key(key)?).map(Vec::from);
    flag.set(value.is_some().into());
    Ok(value)
}

calls! {
    anytime fn MPI_Info_create(info: Out<MPI_Info>) {
        info.set(Hints::NONE.publish()?);
    }
    anytime fn MPI_Info_create_env(argc: c_int, argv: Words, info: Out<MPI_Info>) {
        let mut hints = ENVIRONMENT.lock().clone();
        let argc = if argv.address() == Address::NULL { 0 } else { argc };
        if let [command, arguments @ ..] = &argv.texts(argc, "argv")?[..] {
            let cut = |text: &[u8]| text[..text.len().min(MPI_MAX_INFO_VAL as usize)].to_vec();
            hints.set("command", cut(command));
            hints.set("argv", cut(&arguments.join(&b' ')));
        }
        info.set(hints.publish()?);
    }
    anytime fn MPI_Info_dup(info: MPI_Info, newinfo: Out<MPI_Info>) {
        let hints = readable(info)?.lock().clone();
        newinfo.set(hints.publish()?);
    }
    anytime fn MPI_Info_free(info: Out<MPI_Info>) {
        INFOS.remove(info.get().0)?;
        info.set(MPI_INFO_NULL);
    }
    anytime fn MPI_Info_set(info: MPI_Info, key: In<c_char>, value: In<c_char>) {
        let value = value.text("value").map_err(|error| error.classed(MPI_ERR_INFO_VALUE))?;
        let fits = value.len() <= MPI_MAX_INFO_VAL as usize;
        require!(fits, MPI_ERR_INFO_VALUE, "the value is longer than MPI_MAX_INFO_VAL");
        INFOS.get(info.0)?.lock().set(checked_key(key)?, value);
    }
    anytime fn MPI_Info_delete(info: MPI_Info, key: In<c_char>) {
        let (mut hints, key) = (INFOS.get(info.0)?.lock(), checked_key(key)?);
        let missing = || fail!(MPI_ERR_INFO_NOKEY, "there is no key \"{}\"", key.escape_ascii());
        let index = hints.position(key).ok_or_else(missing)?;
        hints.0.remove(index);
    }
    anytime fn MPI_Info_get(
        info: MPI_Info, key: In<c_char>, valuelen: c_int, value: Out<c_char>, flag: Out<c_int>,
    ) {
        require!(valuelen >= 0, MPI_ERR_ARG, "valuelen is negative: {valuelen}");
        if let Some(text) = look_up(info, key, flag)? {
            value.set_text(&text, valuelen.saturating_add(1));
        }
    }
    anytime fn MPI_Info_get_string(
        info: MPI_Info, key: In<c_char>, buflen: Out<c_int>, value: Array<c_char>, flag: Out<c_int>,
    ) {
        let room = value.cells(buflen.get(), "value")?;
        if let Some(text) = look_up(info, key, flag)? {
            let fitting = text.iter().take(room.len().saturating_sub(1)).chain(&[0]);
            room.iter().zip(fitting).for_each(|(cell, &byte)| cell.set(byte as c_char));
            buflen.set(text.len() as c_int + 1);
        }
    }
    anytime fn MPI_Info_get_valuelen(
        info: MPI_Info, key: In<c_char>, valuelen: Out<c_int>, flag: Out<c_int>,
    ) {
        if let Some(text) = look_up(info, key, flag)? {
            valuelen.set(text.len() as c_int);
        }
    }
    anytime fn MPI_Info_get_nkeys(info: MPI_Info, nkeys: Out<c_int>) {
        nkeys.set(readable(info)?.lock().0.len() as c_int);
    }
    anytime fn MPI_Info_get_nthkey(info: MPI_Info, n: c_int, key: Out<c_char>) {
        let hints = readable(info)?.lock();
        let entry = hints.0.get(n as usize);
        let (text, _) = entry.ok_or_else(|| fail!(MPI_ERR_ARG, "there is no key number {n}"))?;
        key.set_text(text, MPI_MAX_INFO_KEY);
    }
}

conversions!(MPI_Info in INFOS; MPI_Info_toint MPI_Info_fromint, MPI_Info_c2f MPI_Info_f2c);
