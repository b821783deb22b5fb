/* Calls that can lead to "sampled", and one that cannot. There is no unwind data. */
    .text
    .fill 16, 1, 0xcc
sampled:
    inc %eax
    ret

    .balign 16, 0xcc
unrelated:
    test %edi, %edi
    jz 1f
    call sampled
1:  ret

    .balign 16, 0xcc
hands_on:
    test %edi, %edi
    jz sampled
    ret

    .balign 16, 0xcc
dispatches:
    jmp *%rax

    .balign 16, 0xcc
retpoline:
    call 2f
1:  pause
    jmp 1b
2:  mov %rax, (%rsp)
    ret

    .balign 16, 0xcc
    call sampled
after_direct_call:
    call *%rax
after_indirect_call:
    call hands_on
after_tail_call:
    call dispatches
after_indirect_tail_call:
    call retpoline
after_retpoline:
    call unrelated
after_unrelated_call:
    hlt
