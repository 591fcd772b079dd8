ENTRY(_start)
arena_size = 4M;

PHDRS
{
    reset PT_LOAD;
    text PT_LOAD;
    data PT_LOAD;
}

SECTIONS
{
    .reset 0 : { KEEP(*(.reset)) } :reset
    . = 0x21000000;
    INCLUDE sections.ld
}
