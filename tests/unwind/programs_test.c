/* Real programs, whose chains nobody knows: the rules must agree with libunwind at every step. */
#include <inttypes.h>
#include <stdio.h>

#include "tests/support/check.h"
#include "tests/support/process.h"
#include "tests/unwind/walks.h"

#define SAMPLES 2000

static struct walk_totals check_program(const char *const *argv)
{
    const struct capture *capture = captured(argv, TIMER_EVENT, SAMPLES);
    struct walk_totals totals = cross_check(capture);

    printf("# %u whole, %u past the copy, %u stuck; %" PRIu64 " steps by rule, %" PRIu64
           " by libunwind\n",
           totals.ends[PT_STEP_ROOT], totals.ends[PT_STEP_PAST_COPY], totals.ends[PT_STEP_STUCK],
           totals.steps[PT_PATH_RULE], totals.steps[PT_PATH_LIBUNWIND]);
    REQUIRE(capture->samples->len >= SAMPLES / 4);
    CHECK(totals.ends[PT_STEP_STUCK] <= 0.01 * capture->samples->len);
    CHECK(totals.ends[PT_STEP_ROOT] >= 0.5 * capture->samples->len);
    return totals;
}

TEST(compiler)
{
    struct walk_totals totals =
        check_program(ARGV(needed_program("g++"), "-O2", "-S", "-o-", "-xc++", "-include",
                           "bits/stdc++.h", "/dev/null"));

    CHECK(totals.steps[PT_PATH_RULE] > 100 * totals.steps[PT_PATH_LIBUNWIND]);
}

TEST(openssl)
{
    check_program(ARGV(needed_program("openssl"), "speed", "-seconds", "60", "rsa2048"));
}

TEST(python)
{
    check_program(
        ARGV(needed_program("python3"), "-c",
             "import json, re\n"
             "while True: re.findall(r'\\d+', json.dumps(sorted(map(str, range(999)))))"));
}

/* Page faults reach what a timer seldom does: the loader's first instructions, and new code. */
TEST(loader_is_a_root)
{
    const struct capture *capture =
        captured(ARGV(built("tests/unwind/chains")), "page-faults/period=1/u", G_MAXUINT);
    struct pt_unwinder *unwinder = new_unwinder();
    unsigned from_loader = 0;

    for (unsigned i = 0; i < capture->samples->len; i++) {
        struct pt_cursor cursor;
        const struct pt_space *space = start_walk(capture, i, &cursor);
        enum pt_step step;

        do
            step = pt_unwinder_step(unwinder, space, &cursor);
        while (step == PT_STEP_CALLER);
        from_loader += step == PT_STEP_ROOT &&
                       g_str_has_prefix(pt_space_find(space, cursor.pc)->module->name, "ld-");
    }
    CHECK_THAT(from_loader >= 10, "%u of %u", from_loader, capture->samples->len);
    cross_check(capture);
}

/* Moves words about within the stack and the registers, so that most of them stay plausible. */
static void scramble(struct pt_cursor *cursor, uint64_t *words, GRand *random)
{
    gint32 count = (gint32)(cursor->stack_size / sizeof(*words));

    for (int i = 0; i < 40; i++) {
        uint64_t value = g_rand_boolean(random)
                             ? words[g_rand_int_range(random, 0, count)]
                             : cursor->sp + sizeof(*words) * g_rand_int_range(random, -8, count);

        if (i < 4)
            cursor->registers.value[g_rand_int_range(random, 0, PT_MAX_REGISTERS)] = value;
        else
            words[g_rand_int_range(random, 0, MIN(count, 1024))] = value;
    }
}

static void check_scrambled_walks(const char *chain)
{
    const struct capture *capture =
        captured(ARGV(built("tests/unwind/chains"), chain), TIMER_EVENT, 200);
    struct pt_unwinder *unwinder = new_unwinder();
    GRand *random = check_defer((GDestroyNotify)g_rand_free, g_rand_new_with_seed(1));

    REQUIRE(capture->samples->len > 0);
    for (unsigned round = 0; round < 20000; round++) {
        struct pt_cursor cursor;
        const struct pt_space *space = start_walk(capture, round % capture->samples->len, &cursor);
        g_autofree uint64_t *words = g_memdup2(cursor.stack, cursor.stack_size);
        bool in_code = true;
        uint64_t steps = 0;
        uint64_t most_steps = cursor.stack_size;

        scramble(&cursor, words, random);
        cursor.stack = (const uint8_t *)words;
        while (in_code && steps < most_steps &&
               pt_unwinder_step(unwinder, space, &cursor) == PT_STEP_CALLER) {
            const struct pt_mapping *mapping = pt_space_find(space, pt_cursor_code_addr(&cursor));

            in_code = mapping && mapping->executable;
            steps++;
        }
        REQUIRE(in_code && steps < most_steps);
    }
}

TEST(walks_over_damaged_stacks_end_and_stay_in_code)
{
    check_scrambled_walks("with_signals");
    check_scrambled_walks("above_realigned");
    check_scrambled_walks("through_framed");
}
