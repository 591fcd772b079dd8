/* The part of a program that the runner's `races.rs` builds in many ways. */

typedef double vector __attribute__((vector_size(32)));

/* Each load goes to the checker's library, while sums are in the widest registers that there are. */
double scattered_sum(const double *values, unsigned len) {
    vector sums = {0};
    for (unsigned i = 0; i < len; i++)
        sums += values[i * 37 % len] * (vector){1, 2, 3, 4}; /* The race is in line 9. */
    return sums[0] + sums[1] + sums[2] + sums[3];
}

#if defined __x86_64__ && !defined INTEL
/* A program's own calls, which the macro of inline.h must leave as they are. */
__asm__(".pushsection .text\n"
        "1: ret\n"
        "own_calls: call 1b\n"
        "leaq 1b(%rip), %rax; pushq %rax; xorl %ecx, %ecx; call *(%rsp, %rcx, 8); popq %rax\n"
        ".intel_syntax noprefix\n"
        "call rax\n"
        "call QWORD PTR [rsp + 8]\n"
        ".att_syntax\n"
        ".popsection");
#endif
