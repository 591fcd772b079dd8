//! What a program asks of its surroundings: versions, the time, its host's name, and memory.
#![allow(unsafe_code, reason = "asks the C library, and frees the program's memory")]

use super::info::Hints;
use super::prelude::*;
use crate::runtime::{self, heap};

const LIBRARY: &str = concat!("kernel-rma ", env!("CARGO_PKG_VERSION"));
/// A cache line.
const ALIGNMENT: usize = 64;

/// A number that differs between threads.
pub(super) fn thread() -> usize {
    // SAFETY: on Linux and on bare metal, a `pthread_t` is an integer as wide as a pointer.
    unsafe extern "C" {
        #[cfg_attr(all(target_os = "none", feature = "hooks"), link_name = "rma_hook_thread")]
        safe fn pthread_self() -> usize;
    }
    pthread_self()
}

#[cfg(not(any(target_os = "none", feature = "sim")))]
fn host_name() -> Result<Vec<u8>> {
    let mut name = [0u8; MPI_MAX_PROCESSOR_NAME as usize];
    // SAFETY: it writes at most so many bytes.
    let known = unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) } == 0;
    require!(known, MPI_ERR_OTHER, "gethostname has failed");
    Ok(name.into_iter().take_while(|&byte| byte != 0).collect())
}

#[cfg(any(target_os = "none", feature = "sim"))]
fn host_name() -> Result<Vec<u8>> {
    use kernel_rma::hal::Device;
    let world = super::life::world()?;
    Ok(alloc::format!("node-{}", world.node().device().domain(world.rank())).into_bytes())
}

/// The least step of the clock that some readings in a row show.
fn tick() -> f64 {
    let step = |_| {
        let start = runtime::now().0;
        core::iter::repeat_with(|| runtime::now().0 - start).find(|&step| step != 0)
    };
    (0..8).filter_map(step).min().unwrap_or(1) as f64 * 1e-9
}

fn free(base: Address) -> Result {
    note!(runtime::race::buffers::free(base.pointer()));
    // SAFETY: the program's word.
    let freed = base == Address::NULL || unsafe { heap::free(base.pointer()) }.is_ok();
    require!(freed, MPI_ERR_BASE, "{:#x} is not from MPI_Alloc_mem, or is freed", base.0);
    Ok(())
}

calls! {
    anytime fn MPI_Get_version(version: Out<c_int>, subversion: Out<c_int>) {
        version.set(MPI_VERSION);
        subversion.set(MPI_SUBVERSION);
    }
    anytime fn MPI_Get_library_version(version: Out<c_char>, resultlen: Out<c_int>) {
        resultlen.set(version.set_text(LIBRARY.as_bytes(), MPI_MAX_LIBRARY_VERSION_STRING));
    }
    fn MPI_Get_processor_name(name: Out<c_char>, resultlen: Out<c_int>) {
        resultlen.set(name.set_text(&host_name()?, MPI_MAX_PROCESSOR_NAME));
    }
    // The library knows of no resource that a rank is confined to.
    fn MPI_Get_hw_resource_info(hw_info: Out<MPI_Info>) {
        hw_info.set(Hints::NONE.publish()?);
    }
    fn MPI_Alloc_mem(size: MPI_Aint, info: MPI_Info, baseptr: OutAddress) {
        require!(size >= 0, MPI_ERR_SIZE, "size is negative: {size}");
        let align = Hints::of(info)?.alignment(ALIGNMENT)?;
        let block = heap::allocate(heap::Pool::General, size as usize, align)?;
        baseptr.set(Address::of(block.as_ptr()));
    }
    fn MPI_Free_mem(base: Target) {
        free(base)?;
    }
    anytime fn MPI_Get_address(location: Source, address: Out<MPI_Aint>) {
        address.set(location.0.cast_signed());
    }
}

/// An `int`, and any further arguments, which are not read.
type Variadic = c_int;

// It is for a profiler to define.
function!(MPI_Pcontrol false (_level: Variadic) -> c_int { MPI_SUCCESS });
function!(MPI_Wtime false () -> f64 { runtime::seconds() });
function!(MPI_Wtick false () -> f64 { tick() });
function!(MPI_Aint_add false (base: MPI_Aint, disp: MPI_Aint) -> MPI_Aint {
    base.wrapping_add(disp)
});
function!(MPI_Aint_diff false (addr1: MPI_Aint, addr2: MPI_Aint) -> MPI_Aint {
    addr1.wrapping_sub(addr2)
});
