//! What a status says. Its private words are the length in bytes, low half first, and whether the
//! request was cancelled.

use core::cell::Cell;

use super::datatype::Datatype;
use super::error::natural;
use super::prelude::*;

#[derive(Clone, Copy)]
pub(super) struct Status {
    pub(super) source: c_int,
    pub(super) tag: c_int,
    pub(super) bytes: u64,
    pub(super) cancelled: bool,
    /// Whether it is the standard's empty status, which also says `MPI_SUCCESS`.
    pub(super) is_of_nothing: bool,
}

impl Status {
    pub(super) const EMPTY: Self = Self {
        source: MPI_ANY_SOURCE,
        tag: MPI_ANY_TAG,
        bytes: 0,
        cancelled: false,
        is_of_nothing: false,
    };
    /// That of a null or inactive request.
    pub(super) const OF_NOTHING: Self = Self { is_of_nothing: true, ..Self::EMPTY };
    pub(super) const FROM_NOBODY: Self = Self { source: MPI_PROC_NULL, ..Self::EMPTY };

    /// Of a message that went to a buffer of `room` bytes.
    #[inline]
    pub(super) fn of(message: kernel_rma::tagged::Status, room: u64) -> Self {
        let (source, tag) = (message.source().0 as c_int, message.tag() as c_int);
        Self {
            source,
            tag,
            bytes: message.bytes().min(room),
            cancelled: false,
            is_of_nothing: false,
        }
    }

    /// Fills it in, as a rule without `MPI_ERROR`, unless the program ignores the status.
    #[inline]
    pub(super) fn write(self, to: Option<&Cell<MPI_Status>>) {
        if let Some(cell) = to {
            cell.set(self.encode(if self.is_of_nothing { MPI_SUCCESS } else { cell.get().error }));
        }
    }

    #[inline]
    pub(super) fn encode(self, error: c_int) -> MPI_Status {
        let internal = [self.bytes as u32, (self.bytes >> 32) as u32, self.cancelled.into(), 0, 0];
        MPI_Status { source: self.source, tag: self.tag, error, internal }
    }

    pub(super) fn decode(MPI_Status { source, tag, internal, .. }: MPI_Status) -> Self {
        let bytes = u64::from(internal[0]) | u64::from(internal[1]) << 32;
        Self { source, tag, bytes, cancelled: internal[2] != 0, is_of_nothing: false }
    }

    fn read(status: In<MPI_Status>) -> Result<Self> {
        Ok(Self::decode(status.slice(1, "status")?[0]))
    }
}

fn change(status: Out<MPI_Status>, change: impl FnOnce(Status) -> Status) {
    status.set(change(Status::decode(status.get())).encode(status.get().error));
}

fn elements(status: In<MPI_Status>, datatype: MPI_Datatype) -> Result<Option<i64>> {
    let elements = Datatype::get(datatype)?.elements_in(Status::read(status)?.bytes);
    Ok(elements.map(u64::cast_signed))
}

fn set_elements(status: Out<MPI_Status>, datatype: MPI_Datatype, count: i64) -> Result {
    let bytes = Datatype::get(datatype)?.bytes_of(natural(count, "count")?);
    let bytes =
        bytes.ok_or_else(|| fail!(MPI_ERR_COUNT, "no message has {count} such elements"))?;
    change(status, |old| Status { bytes, ..old });
    Ok(())
}

calls! {
    fn MPI_Get_count | MPI_Get_count_c (
        status: In<MPI_Status>, datatype: MPI_Datatype, count: Out<Count>,
    ) {
        let (bytes, size) = (Status::read(status)?.bytes, Datatype::get(datatype)?.size());
        let whole = bytes.is_multiple_of(size).then(|| bytes.checked_div(size).unwrap_or(0));
        count.set_or_undefined(whole.map(u64::cast_signed));
    }
    fn MPI_Get_elements | MPI_Get_elements_c (
        status: In<MPI_Status>, datatype: MPI_Datatype, count: Out<Count>,
    ) {
        count.set_or_undefined(elements(status, datatype)?);
    }
    fn MPI_Get_elements_x(status: In<MPI_Status>, datatype: MPI_Datatype, count: Out<MPI_Count>) {
        count.set_or_undefined(elements(status, datatype)?);
    }
    fn MPI_Status_set_elements | MPI_Status_set_elements_c (
        status: Out<MPI_Status>, datatype: MPI_Datatype, count: Count,
    ) {
        set_elements(status, datatype, count.wide())?;
    }
    fn MPI_Status_set_elements_x(
        status: Out<MPI_Status>, datatype: MPI_Datatype, count: MPI_Count,
    ) {
        set_elements(status, datatype, count)?;
    }
    anytime fn MPI_Status_c2f(c_status: In<MPI_Status>, f_status: Array<MPI_Fint>) {
        let MPI_Status { source, tag, error, internal } = c_status.slice(1, "c_status")?[0];
        let [a, b, c, d, e] = internal.map(u32::cast_signed);
        f_status.fill(MPI_F_STATUS_SIZE, "f_status", [source, tag, error, a, b, c, d, e].into_iter())?;
    }
    anytime fn MPI_Status_f2c(f_status: In<MPI_Fint>, c_status: Out<MPI_Status>) {
        let words = f_status.slice(MPI_F_STATUS_SIZE, "f_status")?;
        let internal = core::array::from_fn(|index| words[3 + index].cast_unsigned());
        c_status.set(MPI_Status { source: words[0], tag: words[1], error: words[2], internal });
    }
    fn MPI_Test_cancelled(status: In<MPI_Status>, flag: Out<c_int>) {
        flag.set(Status::read(status)?.cancelled.into());
    }
    fn MPI_Status_set_cancelled(status: Out<MPI_Status>, flag: c_int) {
        change(status, |old| Status { cancelled: flag != 0, ..old });
    }
}

/// Exports the calls that read and write a public field.
macro_rules! fields {
    ($($field:ident: $get:ident $set:ident;)*) => {$(
        calls! {
            anytime fn $get(status: In<MPI_Status>, $field: Out<c_int>) {
                $field.set(status.slice(1, "status")?[0].$field);
            }
            anytime fn $set(status: Out<MPI_Status>, $field: c_int) {
                status.set(MPI_Status { $field, ..status.get() });
            }
        }
    )*};
}

fields! {
    source: MPI_Status_get_source MPI_Status_set_source;
    tag: MPI_Status_get_tag MPI_Status_set_tag;
    error: MPI_Status_get_error MPI_Status_set_error;
}
