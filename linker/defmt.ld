/* The table of defmt's format strings, added to a script when the `defmt` feature is on.
 *
 * A string's index is the low 16 bits of its symbol's address. defmt's own script puts the table at
 * address zero, which RV64 code at 0x80000000 cannot reach, so here it lies in the 64 KiB below
 * RAM. No segment loads it. The launcher moves the symbols back to zero before it decodes.
 * For cortex-m and riscv32 the build script puts it at zero. */

EXTERN(_defmt_acquire _defmt_release __defmt_default_timestamp)
PROVIDE(_defmt_timestamp = __defmt_default_timestamp);

SECTIONS
{
    . = (__ram_start - 64K) & ~(64K - 1);
    .defmt : {
        BYTE(0) /* no string has index zero */
        *(.defmt.prim.*)
        __DEFMT_MARKER_TRACE_START = .; *(.defmt.trace.*) __DEFMT_MARKER_TRACE_END = .;
        __DEFMT_MARKER_DEBUG_START = .; *(.defmt.debug.*) __DEFMT_MARKER_DEBUG_END = .;
        __DEFMT_MARKER_INFO_START = .; *(.defmt.info.*) __DEFMT_MARKER_INFO_END = .;
        __DEFMT_MARKER_WARN_START = .; *(.defmt.warn.*) __DEFMT_MARKER_WARN_END = .;
        __DEFMT_MARKER_ERROR_START = .; *(.defmt.error.*) __DEFMT_MARKER_ERROR_END = .;
        KEEP(*(.defmt.end .defmt.end.*))
        *(.defmt.*)
    } :NONE
}

ASSERT(SIZEOF(.defmt) < 64K - 2, "too many defmt strings for 16-bit indices")
