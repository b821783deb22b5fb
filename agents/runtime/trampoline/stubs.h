/*
 * A stub stands for one return address, for good. Whoever jumps to it gets there: another thread,
 * a child, a longjmp() or a copied stack. So no bookkeeping decides where the program goes.
 */
#pragma once

#define PT_STUB_COUNT 32768
#define PT_STUB_SIZE 16

/* The unwinder finds the real address in the stub's own slot: the second word of a stub holds the
 * distance to it. This follows an operation that pushes an address within the stub. */
#define PT_STUB_EXPRESSION_SIZE 18
#define PT_STUB_EXPRESSION                                                                         \
    0x0e, 0xf0, 0xff, 0xff, 0xff, 0xff, 0xff, 0, 0, /* const8u: without offset or signature */     \
        0x1a, 0x23, 8,                              /* and, plus_uconst 8 */                       \
        0x12, 0x06, 0x22, 0x06                      /* dup, deref, plus, deref */

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stdint.h>
#include <unwind.h>

/* Both are async-signal-safe. The first gives 0 if no stub is left. */
uint64_t pt_stub_for(uint64_t return_addr);
uint64_t pt_stub_resolve(uint64_t word); /* any other word is returned as it is */

/* Between stubs_ARCH.S and the rest. */
#pragma GCC visibility push(hidden)
extern const char pt_stubs[];
extern _Atomic uint64_t pt_stub_targets[PT_STUB_COUNT];
extern bool pt_stub_saves_wide; /* the CPU has XSAVE, or SVE */

/* A function has returned into @stub, to a frame with these registers. Gives the real address. */
uint64_t pt_stub_arrive(uint64_t stub, uint64_t sp, uint64_t frame_pointer);

_Unwind_Reason_Code pt_stub_personality(int version, _Unwind_Action actions,
                                        _Unwind_Exception_Class kind,
                                        struct _Unwind_Exception *exception,
                                        struct _Unwind_Context *context);

/* The wrapper of a function in wrapped.h calls this, and then jumps to the result. */
void *pt_wrapper_enter(unsigned index, uint64_t *return_addr);
#pragma GCC visibility pop
#endif
