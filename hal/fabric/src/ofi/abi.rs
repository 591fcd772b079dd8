//! The part of libfabric's binary interface that this crate uses.
//!
//! All but a few of its calls are inline functions over tables, so those tables are declared here.
//! A structure that libfabric allocates is declared only as far as it is read. The test compares
//! every field and constant with the installed headers.

use std::ffi::{c_char, c_int, c_void};

/// `FI_VERSION(1, 17)`. Later libraries keep to the version that they are asked for.
pub(super) const VERSION: u32 = 1 << 16 | 17;

type Any = *mut c_void;
/// A function's place in a table, where this crate does not call it.
type Unused = Option<unsafe extern "C" fn()>;
pub(super) type Open<Parent, Attributes, Child> =
    unsafe extern "C" fn(*mut Parent, *mut Attributes, *mut *mut Child, Any) -> c_int;

macro_rules! declare {
    (
        $(const $constant:ident: $width:ty = $value:expr;)*
        $(struct $name:ident { $($field:ident: $kind:ty),* $(,)? })*
    ) => {
        $(pub(super) const $constant: $width = $value;)*
        $(#[repr(C)] pub(super) struct $name { $(pub(super) $field: $kind),* })*

        /// What must be true in C.
        #[cfg(test)]
        fn claims() -> Vec<String> {
            vec![
                $(format!("{} == {}ULL", stringify!($constant), $constant),)*
                $($(format!(
                    "offsetof(struct {0}, {1}) == {2} && sizeof(((struct {0} *)0)->{1}) == {3}",
                    stringify!($name),
                    stringify!($field).trim_start_matches("r#"),
                    std::mem::offset_of!($name, $field),
                    size_of::<$kind>(),
                ),)*)*
            ]
        }
    };
}

declare! {
    const FI_MSG: u64 = 1 << 1;
    const FI_RMA: u64 = 1 << 2;
    const FI_READ: u64 = 1 << 8;
    const FI_WRITE: u64 = 1 << 9;
    const FI_RECV: u64 = 1 << 10;
    const FI_SEND: u64 = 1 << 11;
    const FI_REMOTE_READ: u64 = 1 << 12;
    const FI_REMOTE_WRITE: u64 = 1 << 13;
    const FI_COMPLETION: u64 = 1 << 24;
    const FI_DELIVERY_COMPLETE: u64 = 1 << 28;
    const FI_LOCAL_COMM: u64 = 1 << 51;
    const FI_REMOTE_COMM: u64 = 1 << 52;
    const FI_CONTEXT: u64 = 1 << 59;
    const FI_CONTEXT2: u64 = 1 << 52;
    const FI_MR_BASIC: c_int = 1;
    const FI_MR_LOCAL: c_int = 1 << 2;
    const FI_MR_VIRT_ADDR: c_int = 1 << 4;
    const FI_MR_ALLOCATED: c_int = 1 << 5;
    const FI_MR_PROV_KEY: c_int = 1 << 6;
    const FI_MR_ENDPOINT: c_int = 1 << 9;
    const FI_ADDR_UNSPEC: u64 = u64::MAX;
    const FI_EP_RDM: c_int = 3;
    const FI_THREAD_DOMAIN: c_int = 3;
    const FI_PROGRESS_MANUAL: c_int = 2;
    const FI_RM_ENABLED: c_int = 2;
    const FI_CQ_FORMAT_MSG: c_int = 2;
    const FI_ENABLE: c_int = 6;
    const FI_EAGAIN: isize = libc::EAGAIN as isize;
    const FI_ENODATA: isize = libc::ENODATA as isize;
    const FI_EAVAIL: isize = 259;

    struct fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize,
        dest_addrlen: usize, src_addr: Any, dest_addr: Any, handle: Any, tx_attr: *mut fi_tx_attr,
        rx_attr: Any, ep_attr: *mut fi_ep_attr, domain_attr: *mut fi_domain_attr,
        fabric_attr: *mut fi_fabric_attr,
    }
    struct fi_tx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize,
    }
    struct fi_ep_attr { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize }
    struct fi_domain_attr {
        domain: Any, name: *const c_char, threading: c_int, control_progress: c_int,
        data_progress: c_int, resource_mgmt: c_int, av_type: c_int, mr_mode: c_int,
        mr_key_size: usize,
    }
    struct fi_fabric_attr { fabric: Any, name: *const c_char, prov_name: *const c_char }

    struct fid { fclass: usize, context: Any, ops: *const fi_ops }
    struct fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, Any) -> c_int,
    }

    struct fid_fabric { fid: fid, ops: *const fi_ops_fabric }
    struct fi_ops_fabric { size: usize, domain: Open<fid_fabric, fi_info, fid_domain> }

    struct fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    struct fi_ops_domain {
        size: usize, av_open: Open<fid_domain, fi_av_attr, fid_av>,
        cq_open: Open<fid_domain, fi_cq_attr, fid_cq>, endpoint: Open<fid_domain, fi_info, fid_ep>,
    }

    struct fid_mr { fid: fid, mem_desc: Any, key: u64 }
    struct fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(
            *mut fid, *const u8, usize, u64, u64, u64, u64, *mut *mut fid_mr, Any,
        ) -> c_int,
    }

    struct fid_av { fid: fid, ops: *const fi_ops_av }
    struct fi_av_attr {
        r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: *const c_char,
        map_addr: Any, flags: u64,
    }
    struct fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut fid_av, *const u8, usize, *mut u64, u64, Any) -> c_int,
    }

    struct fid_cq { fid: fid, ops: *const fi_ops_cq }
    struct fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int,
        wait_cond: c_int, wait_set: Any,
    }
    struct fi_cq_msg_entry { op_context: Any, flags: u64, len: usize }
    struct fi_cq_err_entry {
        op_context: Any, flags: u64, len: usize, buf: Any, data: u64, tag: u64, olen: usize,
        err: c_int, prov_errno: c_int, err_data: Any, err_data_size: usize,
    }
    struct fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
    }

    struct fid_ep {
        fid: fid, ops: Any, cm: *const fi_ops_cm, msg: *const fi_ops_msg, rma: *const fi_ops_rma,
    }
    struct fi_ops_cm {
        size: usize, setname: Unused,
        getname: unsafe extern "C" fn(*mut fid, *mut u8, *mut usize) -> c_int,
    }
    struct fi_ops_msg {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Any, u64, Any) -> isize,
        recvv: Unused, recvmsg: Unused,
        send: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, Any, u64, Any) -> isize,
        sendv: Unused, sendmsg: Unused,
        inject: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, u64) -> isize,
    }
    struct fi_ops_rma {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Any, u64, u64, u64, Any) -> isize,
        readv: Unused, readmsg: Unused, write: Unused, writev: Unused,
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
    }
    struct fi_rma_iov { addr: u64, len: usize, key: u64 }
    struct fi_msg_rma {
        msg_iov: *const libc::iovec, desc: *mut Any, iov_count: usize, addr: u64,
        rma_iov: *const fi_rma_iov, rma_iov_count: usize, context: Any, data: u64,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_declarations_agree_with_the_installed_headers() {
        let ours = [
            ("fi_av_attr", size_of::<fi_av_attr>()),
            ("fi_cq_attr", size_of::<fi_cq_attr>()),
            ("fi_cq_msg_entry", size_of::<fi_cq_msg_entry>()),
            ("fi_msg_rma", size_of::<fi_msg_rma>()),
        ];
        let sizes = ours.map(|(name, size)| format!("sizeof(struct {name}) == {size}"));
        let mut cc = Command::new("cc");
        cc.args(["-fsyntax-only", "-w", "-x", "c", "-"]).stdin(Stdio::piped());
        for header in ["fi_cm", "fi_errno", "fi_rma"] {
            cc.args(["-include", &format!("rdma/{header}.h")]);
        }
        let mut cc = cc.spawn().unwrap();
        for claim in claims().into_iter().chain(sizes) {
            // If the compiler has given up, its status says so.
            let _ = writeln!(cc.stdin.as_ref().unwrap(), "_Static_assert({claim}, {claim:?});");
        }
        assert!(cc.wait().unwrap().success(), "it needs libfabric-dev; see the compiler's errors");
    }
}
