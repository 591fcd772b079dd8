//! What a node can count on before it opens a device, and how it reports its own end.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "cortex_m.rs")]
#[cfg_attr(any(target_arch = "riscv32", target_arch = "riscv64"), path = "riscv.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod arch;
#[cfg(all(target_os = "none", any(target_arch = "aarch64", target_arch = "arm")))]
mod arm;
#[cfg(target_os = "none")]
mod reports;
#[cfg(target_os = "none")]
mod sleep;
#[cfg(target_os = "none")]
mod start;

use core::sync::atomic::{AtomicU32, Ordering};

use kernel_rma_hal::Environment;
use qemu_tests::{Outcome, Targets, suite};
#[cfg(target_os = "none")]
use {arch::*, reports::*, sleep::*, start::*};

const ONE: &[&str] = &["1"];
const RISCV: Targets = Targets::RISCV32.union(Targets::RISCV64);
const PC: &str = "it needs a PC";
const ARM_MACHINE: &str = "it names an aarch64 machine";
/// Hart 0 first runs a loader that signals hart 1, counts down from 2^25, and goes to the image:
/// `lui t0, 0x2000; li t1, 1; sw t1, 4(t0); 1: addi t0, t0, -1; bnez t0, 1b; auipc t0, -0xf00; jr -20(t0)`
const SIGNALLING_LOADER: &str = "-device loader,addr=0x80f00000,cpu-num=0 \
    -device loader,addr=0x80f00000,data=0x00100313020002b7,data-len=8 \
    -device loader,addr=0x80f00008,data=0xfff282930062a223,data-len=8 \
    -device loader,addr=0x80f00010,data=0xff100297fe029ee3,data-len=8 \
    -device loader,addr=0x80f00018,data=0xfec28067,data-len=4";

suite! {
    tasks_run_one_after_another;
    the_arena_is_the_memory_that_was_asked_for.memory_mib(16);
    an_error_names_its_line.exits_with(1).prints(&["] main.rs:", ": the arena has too little"]);

    @bare_metal
    the_exit_status_reaches_the_launcher.exits_with(42);
    a_bad_load_is_reported.shapes(ONE).exits_with(139)
        .prints(&["[0] trap on hart 0: load access fault, address 0xdeadbeef0000 (mcause 0x5, pc 0x8"])
        .prints_on(Targets::RISCV32, &["[0] trap on hart 0: load access fault, address 0xdeadbee0 (mcause 0x5, pc 0x8"])
        .prints_on(Targets::X86_64, &["[0] trap on core 0: load access fault, address 0x5eadbeef0000 (vector 14, error 0x0, pc 0x2"])
        .prints_on(Targets::AARCH64, &["[0] trap on core 0: load access fault, address 0xdeadbeef0000 (", "pc 0x4"])
        .prints_on(Targets::CORTEX_M, &["[0] trap on core 0: data access fault, address 0xdeadbee0 (", "pc 0x21"]);
    a_bad_store_is_reported.shapes(ONE).exits_with(139)
        .prints(&["trap on hart 1: store access fault, address 0xdeadbeef0000"])
        .prints_on(Targets::RISCV32, &["trap on hart 1: store access fault, address 0xdeadbee0"])
        .prints_on(Targets::X86_64, &["trap on core 1: store access fault, address 0x5eadbeef0000"])
        .prints_on(Targets::AARCH64, &["trap on core 1: store access fault, address 0xdeadbeef0000"])
        .prints_on(Targets::CORTEX_M, &["trap on core 1: data access fault, address 0xdeadbee0"]);
    a_null_pointer_is_reported.shapes(ONE).exits_with(139).prints(&["access fault, address 0x0 ("]);
    an_illegal_instruction_is_reported.shapes(ONE).exits_with(139).prints(&["illegal instruction"]);
    the_second_stack_has_a_guard.shapes(ONE).exits_with(139).prints(&[" 1: stack overflow"]);
    a_large_frame_cannot_jump_the_guard.shapes(ONE).exits_with(139).prints(&[" 0: stack overflow"]);
    a_panic_while_printing_is_reported.shapes(ONE).exits_with(101)
        .prints(&["[0] half a line", "[0] panicked at ", "[0] in Display"]);
    defmt_frames_are_decoded.prints(&[
        "[0] key 0xfffefdfc0000000a", "[1] bytes [0, 10, 252, 253, 254, 255]",
        "[0] ERROR -7 is négatif", "[1] plain text between frames",
    ]);
    a_defmt_panic_is_decoded.shapes(ONE).exits_with(101).prints(&["panicked at 'code 5'"]);
    a_second_task_must_wait.shapes(ONE);
    a_sleep_lasts_until_its_deadline.shapes(ONE);
    harts_wake_each_other.shapes(ONE);
    the_unit_wakes_both_harts.shapes(&["2", "4"]);
    the_timer_ticks_until_it_is_stopped.shapes(ONE);
    an_interrupt_keeps_every_register.shapes(ONE);
    a_task_runs_beside_a_program_that_never_waits.shapes(ONE);
    instructions_are_counted_exactly.shapes(ONE).icount();
    the_unit_wakes_a_counted_node.icount();
    the_unit_wakes_a_task_while_the_program_is_busy;
    #[cfg(not(target_arch = "x86_64"))]
    the_vectors_are_aligned_for_any_core.shapes(ONE).except(Targets::X86_64, "its table may lie anywhere");
    #[cfg(target_arch = "x86_64")]
    a_triple_fault_fails_the_job.shapes(ONE).only(Targets::X86_64, PC).exits_with(139);
    further_cores_stay_halted = every_interrupt_arrives.only(Targets::X86_64, PC).qemu("-smp 4");
    a_missing_clock_is_named = every_interrupt_arrives.shapes(ONE).only(Targets::X86_64, PC)
        .qemu("-machine hpet=off").exits_with(101).prints(&["there is no 64-bit HPET"]);
    #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
    the_clock_and_the_alarm_pass_32_bits.shapes(ONE).only(RISCV, "it sets a CLINT");
    #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
    a_signal_that_is_pending_at_reset_starts_no_hart.shapes(ONE).only(RISCV, "it sets a CLINT")
        .qemu(SIGNALLING_LOADER);
    #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
    a_hart_needs_no_pmp = every_interrupt_arrives.only(RISCV, "it names a RISC-V hart")
        .qemu("-global riscv-cpu.pmp=off");
    #[cfg(target_arch = "arm")]
    a_pulse_after_the_last_look_ends_the_sleep.shapes(ONE).only(Targets::CORTEX_M, "it needs an NVIC");
    #[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
    a_loader_may_leave_interrupts_on.shapes(ONE)
        .only(Targets::AARCH64 | Targets::CORTEX_M, "it needs a GIC or an NVIC");

    // With EL2, QEMU enters there, and takes PSCI calls by `smc` alone.
    entry_at_el2 = every_interrupt_arrives.only(Targets::AARCH64, ARM_MACHINE)
        .qemu("-machine virtualization=on");
    entry_at_el2_on_a_cortex_a76_with_a_gic_v3 = every_interrupt_arrives.only(Targets::AARCH64, ARM_MACHINE)
        .qemu("-machine virtualization=on,gic-version=3 -cpu cortex-a76");
    entry_at_el1_with_a_gic_v3 = every_interrupt_arrives.only(Targets::AARCH64, ARM_MACHINE)
        .qemu("-machine gic-version=3");
    // With EL3, QEMU has no PSCI, and starts every core at the entry point.
    entry_at_el3 = every_interrupt_arrives.only(Targets::AARCH64, ARM_MACHINE)
        .qemu("-machine secure=on");
    entry_at_el3_above_el2_with_a_gic_v4 = every_interrupt_arrives.only(Targets::AARCH64, ARM_MACHINE)
        .qemu("-machine secure=on,virtualization=on,gic-version=4 -cpu cortex-a76");
    // The 17th core has an Aff1 of 1 and an Aff0 of 0, as the second has on a real Cortex-A76.
    only_one_core_with_aff0_zero_runs_the_program = every_interrupt_arrives.shapes(ONE)
        .only(Targets::AARCH64, ARM_MACHINE).qemu("-machine secure=on,gic-version=3 -cpu cortex-a76 -smp 17");
    a_missing_second_core_is_named = a_second_task_must_wait.shapes(ONE).only(Targets::AARCH64, ARM_MACHINE)
        .qemu("-smp 1").exits_with(101).prints(&["the firmware cannot start a second core"]);
}

fn tasks_run_one_after_another(env: &mut impl Environment) -> Outcome {
    // Relaxed: `spawn` and `join` order the accesses, which is what this tests.
    let count = &*env.arena().place(AtomicU32::new(0))?;
    let task = &*env.arena().place(move || _ = count.fetch_add(1, Ordering::Relaxed))?;
    for round in 1..=100 {
        env.spawn(task)?;
        env.join();
        assert_eq!(count.load(Ordering::Relaxed), round);
    }
    Ok(())
}

fn the_arena_is_the_memory_that_was_asked_for(env: &mut impl Environment) -> Outcome {
    let bytes = env.arena().remaining();
    assert!((12 << 20..=16 << 20).contains(&bytes), "the arena has {bytes} bytes");
    let words = env.arena().slice(bytes / 4, |i| i as u32)?;
    assert!(core::hint::black_box(words).iter().zip(0..).all(|(&word, i)| word == i));
    Ok(())
}

fn an_error_names_its_line(env: &mut impl Environment) -> Outcome {
    env.arena().slice(usize::MAX, |_| 0u8)?;
    Ok(())
}
