/* What an x86-64 instruction does to the stack, the general registers and the flow of control. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cs_insn;

#define PT_X86_LONGEST_INSTRUCTION 15
#define PT_X86_LONGEST_CALL 7 /* without prefixes */
#define PT_X86_DIRECT_CALL 0xe8
#define PT_X86_DIRECT_CALL_SIZE 5

/* The kernel's numbers, which <asm/perf_regs.h> has only on x86. */
enum pt_x86_register {
    PT_X86_AX,
    PT_X86_BX,
    PT_X86_CX,
    PT_X86_DX,
    PT_X86_SI,
    PT_X86_DI,
    PT_X86_BP,
    PT_X86_SP,
    PT_X86_R8 = 16,
    PT_X86_R13 = PT_X86_R8 + 5,
    PT_X86_NONE = PT_X86_R8 + 8, /* any other operand */
};

#define PT_X86_FRAME_REGISTERS (1U << PT_X86_SP | 1U << PT_X86_BP)

/* After those that follow PT_X86_CALL, the next instruction may not be the next to run. */
enum pt_x86_action {
    PT_X86_OTHER,
    PT_X86_ADD,   /* target = source + number; also for moves */
    PT_X86_AND,   /* target &= number */
    PT_X86_LOAD,  /* target = [source + number] */
    PT_X86_STORE, /* [target + number] = source */
    PT_X86_PUSH,  /* source */
    PT_X86_POP,   /* target */
    PT_X86_LEAVE,
    PT_X86_CALL, /* to the address in number, if that is not 0 */
    PT_X86_RETURN,
    PT_X86_BRANCH,        /* perhaps to the address in number */
    PT_X86_JUMP,          /* to the address in number */
    PT_X86_JUMP_INDIRECT, /* to source, or through a pointer */
    PT_X86_JUMP_TABLE,
    PT_X86_TRAP,
};

struct pt_x86_instruction {
    uint64_t number;
    uint32_t clobbers : 31;  /* a bit for each register that it writes in some other way */
    uint32_t uses_frame : 1; /* it has an operand in memory below the frame pointer */
    uint8_t length;
    uint8_t action;
    uint8_t target;
    uint8_t source;
};

/* @code lies at @address. What is no instruction gives a trap of length 0. Thread-safe. */
struct pt_x86_instruction pt_x86_decode(const uint8_t *code, size_t size, uint64_t address);

/* Many times faster, but only for the length and the flow of control. All else is PT_X86_OTHER, and
 * a jump through a table is like one through a pointer. Each clobbers every register, except
 * PT_X86_FRAME_REGISTERS where it surely leaves those alone. */
struct pt_x86_instruction pt_x86_decode_flow(const uint8_t *code, size_t size, uint64_t address);

/* Capstone's own account of it, which lasts until this thread's next decoding; NULL if it has none.
 * *@clobbers gets a bit for each register that Capstone knows it to write. */
const struct cs_insn *pt_x86_decode_operands(const uint8_t *code, size_t size, uint64_t address,
                                             uint32_t *clobbers);

/* The register that Capstone's @name is a part of, or PT_X86_NONE. */
uint8_t pt_x86_register_of(unsigned name);

/* The length of the VEX or EVEX instruction at @code; 0 if it is neither, or overruns @size.
 * Capstone 4 lacks much of AVX-512, and decoding must go on from the right byte. */
size_t pt_x86_vector_length(const uint8_t *code, size_t size);

/* Whether the @size bytes before @end may end with a call, and with one through a pointer. */
bool pt_x86_ends_with_call(const uint8_t *end, size_t size);
bool pt_x86_ends_with_indirect_call(const uint8_t *end, size_t size);

/* Where the five bytes before @end call to, if they end at @return_addr; 0 if they are no call. */
static inline uint64_t pt_x86_call_target(const uint8_t *end, uint64_t return_addr)
{
    int32_t distance;

    memcpy(&distance, end - sizeof(distance), sizeof(distance));
    return end[-PT_X86_DIRECT_CALL_SIZE] == PT_X86_DIRECT_CALL ? return_addr + distance : 0;
}
