ENTRY(_start)
arena_size = 16M;

PHDRS
{
    text PT_LOAD;
    data PT_LOAD;
}

SECTIONS
{
    . = 0x80000000;
    INCLUDE sections.ld
}
