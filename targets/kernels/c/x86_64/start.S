/* From a PVH loader to C, in 64-bit mode. Only board_sleep takes interrupts, and only one core runs. */

    .section .note.pvh, "a", @note
    .balign 4
    .long 4, 8, 18              /* XEN_ELFNOTE_PHYS32_ENTRY */
    .asciz "Xen"
    .quad _start

    .section .text.start, "ax"
    .global _start, traps, ignore_interrupt
    .code32
_start:
    cli
    cld
    mov $bss_start, %edi
    mov $bss_end, %ecx
    sub %edi, %ecx
    xor %eax, %eax
    rep stosb

    lgdt descriptors
    mov $0x620, %eax            /* 64-bit page tables, and SSE, which the library uses */
    mov %eax, %cr4
    mov $root, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx       /* EFER: long mode */
    rdmsr
    or $1 << 8, %eax
    wrmsr
    mov $0x80000033, %eax       /* paging on */
    mov %eax, %cr0
    ljmp $8, $1f

    .code64
1:  xor %eax, %eax
    mov %eax, %ss
    mov $stack_top, %esp
    call board_init
    call main
    mov %eax, %edi
    call board_power_off

ignore_interrupt:
    iretq

    .balign 16
traps:                          /* 16 bytes for each exception */
    .set vector, 0
    .rept 32
        mov $vector, %edi
        mov (0x227d00 >> vector & 1) * 8(%rsp), %rsi    /* some push an error code */
        call board_report_trap
        .balign 16
        .set vector, vector + 1
    .endr

    .data
    .balign 4096
root:                           /* the first 4 GiB map to themselves, in pages of 2 MiB */
    .quad pointers + 3
    .balign 4096
pointers:
    .quad pages + 3, pages + 0x1003, pages + 0x2003, pages + 0x3003
    .balign 4096
pages:
    .set page, 0
    .rept 2048
        .quad page << 21 | 0x83
        .set page, page + 1
    .endr
segments:
    .quad 0, 0x00af9b000000ffff
descriptors:
    .word 15
    .long segments
