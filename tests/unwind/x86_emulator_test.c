/* The emulator, on code that is made by hand. */
#include "src/unwind/x86_emulator.h"
#include "tests/support/check.h"

#define CODE 0x10000
#define STACK 0x8000

struct trial {
    uint8_t code[256];
    unsigned steps;
    struct pt_x86_state at_return;
    uint64_t return_address;
};

static bool read_code(void *user, uint64_t address, void *bytes, size_t size)
{
    struct trial *trial = user;

    REQUIRE(address >= CODE && address + size <= CODE + sizeof(trial->code));
    memcpy(bytes, trial->code + (address - CODE), size);
    return true;
}

/* Each word of the stack tells where it is. */
static uint64_t read_stack(void *user, uint64_t address)
{
    return address >= STACK ? address + 1 : PT_X86_UNKNOWN;
}

static enum pt_x86_verdict await_return(void *user, const struct pt_x86_state *state,
                                        const struct pt_x86_instruction *next)
{
    struct trial *trial = user;

    trial->steps++;
    if (next->action != PT_X86_RETURN)
        return PT_X86_GO_ON;
    trial->at_return = *state;
    trial->return_address =
        pt_x86_load(state, &(struct pt_x86_memory){read_stack, NULL}, state->registers[PT_X86_SP]);
    return PT_X86_DONE;
}

static bool emulate(struct trial *trial, uint64_t offset, bool heads_for_end)
{
    struct pt_x86_search search = {
        {read_stack, trial}, await_return, read_code, 100, heads_for_end};
    struct pt_x86_code code = {.start = CODE, .size = sizeof(trial->code)};
    struct pt_x86_state state = {.pc = CODE + offset,
                                 .registers = {[PT_X86_SP] = STACK, [PT_X86_BP] = 77}};

    trial->steps = 0;

    bool done = pt_x86_search_run(&search, &code, &state);
    pt_x86_code_deinit(&code);
    return done;
}

TEST(the_caller_is_found_from_any_instruction)
{
    struct trial trial = {.code = "\x55"                     /*  0 push rbp */
                                  "\x48\x83\xec\x20"         /*  1 sub rsp, 32 */
                                  "\x62\xf1\xfd\x48\xef\xc0" /*  5 vpxorq zmm0, zmm0, zmm0 */
                                  "\x74\x02"                 /* 11 je 15 */
                                  "\xeb\xf6"                 /* 13 jmp 5 */
                                  "\x48\x83\xc4\x20"         /* 15 add rsp, 32 */
                                  "\x5d"                     /* 19 pop rbp */
                                  "\xc3"};                   /* 20 ret */
    static const struct {
        unsigned offset, height;
    } places[] = {{0, 0}, {1, 8}, {5, 40}, {11, 40}, {13, 40}, {15, 40}, {19, 8}, {20, 0}};

    for (size_t run = 0; run < 2 * G_N_ELEMENTS(places); run++) {
        size_t i = run / 2;
        uint64_t slot = STACK + places[i].height;

        REQUIRE(emulate(&trial, places[i].offset, run % 2));
        CHECK_EQUAL(trial.return_address, slot + 1);
        CHECK_EQUAL(trial.at_return.registers[PT_X86_BP], places[i].height ? slot - 8 + 1 : 77);
    }
}

TEST(a_run_through_noise_keeps_within_its_code_and_its_budget)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct trial trial;

    for (int round = 0; round < 2000; round++) {
        for (size_t i = 0; i < sizeof(trial.code); i++)
            trial.code[i] = g_rand_int(random);
        emulate(&trial, round % sizeof(trial.code), round % 3);
        REQUIRE(trial.steps <= 100);
    }
}
