/* Telling spin loops by their instructions, for both architectures. */
#include "agents/pthread/spin_loop.h"
#include "tests/support/check.h"

TEST(spin_loops_on_x86_64)
{
    /* xor; then a loop of load, compare, leave, pause, count, compare, repeat; then a move. */
    static const uint8_t code[] = {0x31, 0xc0, 0x8b, 0x33, 0x39, 0xf2, 0x75, 0x10,
                                   0xf3, 0x90, 0x48, 0x83, 0xc0, 0x01, 0x48, 0x39,
                                   0xc8, 0x75, 0xef, 0xbd, 0xca, 0,    0,    0};
    static const uint8_t counting[] = {0x48, 0x83, 0xc0, 0x01, 0x48, 0x39, 0xc8, 0x75, 0xf7};

    CHECK(!pt_spin_loop_x86_64(code, sizeof(code), 0));
    CHECK(pt_spin_loop_x86_64(code, sizeof(code), 2));
    CHECK(pt_spin_loop_x86_64(code, sizeof(code), 17));
    CHECK(!pt_spin_loop_x86_64(code, sizeof(code), 19));
    CHECK(!pt_spin_loop_x86_64(counting, sizeof(counting), 4));
}

TEST(spin_loops_on_aarch64)
{
    /* mov; then a loop of ldr, cmp, b.ne, add, cmp, b.ne; then ret. */
    uint32_t code[] = {0xd2800000, 0xb9400261, 0x6b01005f, 0x54000081,
                       0x91000400, 0xeb03001f, 0x54ffff61, 0xd65f03c0};

    CHECK(!pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 0));
    CHECK(pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 4));
    CHECK(pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 24));
    CHECK(!pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 28));
    code[4] = 0x91001273; /* moves the address */
    CHECK(!pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 4));
    code[4] = 0xb9000261; /* str */
    CHECK(!pt_spin_loop_aarch64((uint8_t *)code, sizeof(code), 4));
}
