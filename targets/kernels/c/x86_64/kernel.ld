ENTRY(_start)
arena_size = 16M;

PHDRS
{
    text PT_LOAD;
    data PT_LOAD;
    note PT_NOTE;
}

SECTIONS
{
    . = 0x200000;
    /* It tells a loader where to enter. */
    .note.pvh : { KEEP(*(.note.pvh)) } :text :note
    INCLUDE sections.ld
}
