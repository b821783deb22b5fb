/* Calls and loops, in bytecodes that are made by hand. */
#include "agents/hotspot/bytecodes.h"
#include "tests/support/check.h"

TEST(calls_and_loops_are_found_among_bytecodes_of_every_length)
{
    static const uint8_t bytes[] = {
        17,  182, 182,                                                 /*  0 sipush */
        170, 0,   0,   0,   9, 0,   0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 184, /*  3 tableswitch */
        196, 132, 0,   182, 0, 182,                                    /* 20 wide iinc */
        227, 0,   1,                                                   /* 26 a rewritten call */
        154, 255, 247,                                                 /* 29 ifne 20 */
        167, 255, 227,                                                 /* 32 goto 3 */
        202, 0,                                                        /* 35 a breakpoint */
    };
    struct pt_jvm_bytecodes code = {bytes, sizeof(bytes)};
    struct pt_jvm_span loop;

    CHECK(!pt_jvm_bytecodes_may_call(code, (struct pt_jvm_span){0, 25}));
    CHECK(pt_jvm_bytecodes_may_call(code, (struct pt_jvm_span){26, 26}));
    CHECK(!pt_jvm_bytecodes_may_call(code, (struct pt_jvm_span){27, 34}));
    CHECK(pt_jvm_bytecodes_may_call(code, (struct pt_jvm_span){27, 35}));
    CHECK(pt_jvm_bytecodes_find_loop(code, (struct pt_jvm_span){26, 26}, &loop) &&
          loop.first == 20 && loop.last == 29);
    CHECK(pt_jvm_bytecodes_find_loop(code, (struct pt_jvm_span){3, 26}, &loop) && loop.last == 32);
    CHECK(!pt_jvm_bytecodes_find_loop(code, (struct pt_jvm_span){0, 26}, &loop));
}
