/*
 * Holds every stack of a program against the call chain that it is known to run. Stacks are written
 * from the leaf, with one "*" for each run of functions that the chain does not name.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "tests/support/check.h"
#include "tests/support/process.h"
#include "tests/unwind/chains.h"
#include "tests/unwind/walks.h"

#define SAMPLES 500
#define FROM_MAIN "main * _start"
#define PLAIN "leaf middle plain "

/* AArch64 has its return address in a register or low in the frame, so a cut comes a frame later.
 */
#ifdef __aarch64__
#define BY_ARCHITECTURE(x86_64, aarch64) aarch64
#else
#define BY_ARCHITECTURE(x86_64, aarch64) x86_64
#endif

struct scenario {
    const char *run;     /* the program's argument */
    const char *chain;   /* a sample may land in any of its functions */
    const char *other;   /* a second chain, or NULL */
    const char *build;   /* which build of the program; NULL for the usual one */
    const char *symbols; /* the build that has its symbol table, if it has none itself */
    const char *cut_at;  /* stacks through this function may end there, marked */
    enum pt_step cut_by; /* in this way */
    bool rules_only;     /* libunwind cannot read its unwind data */
    const char *plugins[2];
};

struct function {
    const char *name;
    uint64_t start;
    uint64_t size;
};

struct judge {
    const struct scenario *scenario;
    const char *module_name;
    GArray *functions;
    struct pt_unwinder *unwinder;
    unsigned judged;
    unsigned expected_ends;
    unsigned from_leaf; /* stacks that start at the chain's first function */
};

struct outcome {
    const struct capture *capture;
    struct walk_totals totals;
};

static const char *program(const char *build)
{
    return built(text("tests/unwind/%s", build));
}

static struct pt_module *open_file(struct pt_module_set *modules, const char *path)
{
    struct pt_event mapping = {
        .kind = PT_EVENT_MAPPING,
        .pid = getpid(),
        .mapping = {.path = path, .executable = true},
    };

    return pt_module_set_open(modules, &mapping);
}

static void add_functions(GArray *functions, struct pt_module *module, const char *chain)
{
    char **names = check_defer((GDestroyNotify)g_strfreev, g_strsplit(chain, " ", 0));

    for (; *names; names++) {
        struct function function = {.name = *names};

        if (g_str_equal(*names, "*"))
            continue;
        REQUIRE_THAT(pt_module_find_symbol(module, *names, &function.start, &function.size),
                     "%s has no function %s", module->name, *names);
        g_array_append_val(functions, function);
    }
}

static const char *name_frame(const struct judge *judge, const struct pt_space *space,
                              const struct pt_cursor *cursor)
{
    uint64_t code_addr = pt_cursor_code_addr(cursor);
    const struct pt_mapping *mapping = pt_space_find(space, code_addr);

    if (!mapping || !g_str_equal(mapping->module->name, judge->module_name))
        return "*";
    for (guint i = 0; i < judge->functions->len; i++) {
        const struct function *function = &g_array_index(judge->functions, struct function, i);

        if (code_addr - mapping->bias - function->start < function->size)
            return function->name;
    }
    return "*";
}

/* Whether @stack, with a space at each end, is a stretch of @chain; if @whole, its last stretch. */
static bool lies_on(const char *stack, const char *chain, bool whole)
{
    g_autofree char *padded = g_strdup_printf(" %s ", chain ? chain : "");

    return whole ? g_str_has_suffix(padded, stack) : strstr(padded, stack) != NULL;
}

static void judge_stack(struct judge *judge, const struct pt_space *space, struct pt_cursor *cursor)
{
    const struct scenario *scenario = judge->scenario;
    g_autoptr(GString) stack = g_string_new(" ");
    const char *first = name_frame(judge, space, cursor);
    const char *last;
    enum pt_step step;

    do {
        last = name_frame(judge, space, cursor);
        if (*last != '*' || !g_str_has_suffix(stack->str, " * "))
            g_string_append_printf(stack, "%s ", last);
        step = pt_unwinder_step(judge->unwinder, space, cursor);
    } while (step == PT_STEP_CALLER);

    bool whole = step == PT_STEP_ROOT;
    bool known =
        lies_on(stack->str, scenario->chain, whole) || lies_on(stack->str, scenario->other, whole);
    bool from_leaf = known && stack->len > 3 && g_str_has_prefix(scenario->chain, first);
    /* Until the chain is first seen, the program is still setting it up. */
    if (!judge->judged && !from_leaf)
        return;

    REQUIRE_THAT(known, "wrong stack:%s(step %d)", stack->str, step);
    judge->judged++;
    judge->from_leaf += from_leaf;
    judge->expected_ends +=
        whole || (step == scenario->cut_by && g_strcmp0(last, scenario->cut_at) == 0);
}

static struct outcome check_chain(const struct scenario *scenario)
{
    const char *build = scenario->build ? scenario->build : "chains";
    struct outcome outcome = {
        .capture = captured(
            ARGV(program(build), scenario->run, scenario->plugins[0], scenario->plugins[1]),
            TIMER_EVENT, SAMPLES),
    };
    struct judge judge = {
        .scenario = scenario,
        .module_name = build,
        .functions = check_defer((GDestroyNotify)g_array_unref,
                                 g_array_new(false, false, sizeof(struct function))),
        .unwinder = new_unwinder(),
    };
    struct pt_module *symbols =
        open_file(outcome.capture->modules, program(scenario->symbols ? scenario->symbols : build));

    add_functions(judge.functions, symbols, scenario->chain);
    add_functions(judge.functions, symbols, scenario->other ? scenario->other : "");
    for (unsigned i = 0; i < outcome.capture->samples->len; i++) {
        struct pt_cursor cursor;
        const struct pt_space *space = start_walk(outcome.capture, i, &cursor);

        judge_stack(&judge, space, &cursor);
    }

    printf("# %u stacks, %u from the leaf, %u ended as they should\n", judge.judged,
           judge.from_leaf, judge.expected_ends);
    CHECK(judge.judged >= SAMPLES / 2);
    CHECK(judge.from_leaf >= SAMPLES / 50);
    CHECK(judge.expected_ends >= 0.99 * judge.judged);
    if (!scenario->rules_only)
        outcome.totals = cross_check(outcome.capture);
    return outcome;
}

#define CHECK_CHAIN(argument, ...)                                                                 \
    check_chain(&(struct scenario){.run = argument, .chain = __VA_ARGS__})
#define CHECK_BUILD(...) CHECK_CHAIN("plain", PLAIN FROM_MAIN, __VA_ARGS__)

static unsigned samples_in(const struct capture *capture, const char *module_name)
{
    unsigned count = 0;

    for (unsigned i = 0; i < capture->samples->len; i++) {
        struct pt_cursor cursor;
        const struct pt_space *space = start_walk(capture, i, &cursor);
        const struct pt_mapping *mapping = pt_space_find(space, cursor.pc);

        count += mapping && g_str_equal(mapping->module->name, module_name);
    }
    return count;
}

TEST(optimised_and_stripped_without_frame_pointers)
{
    struct outcome outcome = CHECK_BUILD(.build = "chains_stripped", .symbols = "chains");

    CHECK(outcome.totals.steps[PT_PATH_RULE] > 100 * outcome.totals.steps[PT_PATH_LIBUNWIND]);
}

TEST(linked_by_lld)
{
    if (!g_file_test(program("chains_lld"), G_FILE_TEST_EXISTS))
        check_skip("the compiler could not link with lld");
    CHECK_BUILD(.build = "chains_lld");
    /* Its PLT has no unwind data. */
    CHECK_CHAIN("read_clock", "* read_clock " FROM_MAIN, .build = "chains_lld");
}

TEST(linked_statically)
{
    CHECK_BUILD(.build = "chains_static");
    CHECK_CHAIN("with_signals", PLAIN "handler * interrupted await_signals with_signals " FROM_MAIN,
                .build = "chains_static");
}

TEST(only_debug_frame)
{
    CHECK_BUILD(.build = "chains_debug_frame");
}

TEST(debug_frame_split_off)
{
    CHECK_BUILD(.build = "chains_split", .symbols = "chains_debug_frame");
}

TEST(thread)
{
    CHECK_CHAIN("in_thread", PLAIN "thread_start *", .other = "* in_thread " FROM_MAIN);
}

TEST(coroutine)
{
    CHECK_CHAIN("in_context", PLAIN "context_start *");
}

TEST(signal_handler)
{
    CHECK_CHAIN("with_signals",
                PLAIN "handler * interrupted await_signals with_signals " FROM_MAIN);
}

TEST(handler_on_its_own_stack_ends_at_the_interrupted_code)
{
    CHECK_CHAIN(
        "with_altstack", PLAIN "handler * interrupted await_signals with_altstack " FROM_MAIN,
        .cut_at = BY_ARCHITECTURE("interrupted", "await_signals"), .cut_by = PT_STEP_PAST_COPY);
}

TEST(vdso)
{
    struct outcome outcome = CHECK_CHAIN("read_clock", "* read_clock " FROM_MAIN);

    CHECK(samples_in(outcome.capture, "[vdso]") >= SAMPLES / 10);
}

TEST(alloca)
{
    CHECK_CHAIN("with_alloca", "leaf middle with_alloca " FROM_MAIN);
}

TEST(realigned_stack)
{
    CHECK_CHAIN("above_realigned", "leaf middle realigned above_realigned " FROM_MAIN);
    CHECK_CHAIN("above_realigned", "leaf middle realigned above_realigned " FROM_MAIN,
                .build = "chains_split", .symbols = "chains_debug_frame");
}

TEST(call_to_noreturn)
{
    CHECK_CHAIN("ends_in_call", PLAIN "never_returns ends_in_call " FROM_MAIN);
}

TEST(frame_found_through_a_preserved_register)
{
    CHECK_CHAIN("through_preserved", "leaf middle asm_on_preserved through_preserved " FROM_MAIN);
}

TEST(assembly_with_a_frame_record)
{
    struct outcome outcome =
        CHECK_CHAIN("through_framed", PLAIN "asm_framed through_framed " FROM_MAIN);

    CHECK(outcome.totals.steps[PT_PATH_FRAME_POINTER] >= SAMPLES / 2);
}

TEST(assembly_caught_while_it_makes_its_record)
{
    CHECK_CHAIN("in_framed", "leaf asm_framed in_framed " FROM_MAIN, .cut_at = "asm_framed",
                .cut_by = PT_STEP_STUCK);
}

TEST(frameless_assembly_skips_nothing)
{
    CHECK_CHAIN("above_frameless", "asm_frameless above_frameless " FROM_MAIN);
    CHECK_CHAIN("above_frameless_caller",
                PLAIN "asm_frameless_caller above_frameless_caller " FROM_MAIN);
}

TEST(copy_stops_at_an_untouched_page)
{
    struct outcome outcome =
        CHECK_CHAIN("with_untouched", PLAIN "under_untouched with_untouched " FROM_MAIN,
                    .cut_at = BY_ARCHITECTURE("under_untouched", "with_untouched"),
                    .cut_by = PT_STEP_PAST_COPY);

    CHECK(outcome.totals.ends[PT_STEP_PAST_COPY] >= SAMPLES / 2);
}

TEST(stack_deeper_than_the_copy)
{
    GString *chain = g_string_new(PLAIN);

    for (int i = 0; i < RECURSION_DEPTH; i++)
        g_string_append(chain, "recurse ");
    g_string_append(chain, "deep " FROM_MAIN);

    struct outcome outcome = CHECK_CHAIN("deep", check_defer(g_free, g_string_free(chain, false)),
                                         .cut_at = "recurse", .cut_by = PT_STEP_PAST_COPY);
    CHECK(outcome.totals.ends[PT_STEP_PAST_COPY] >= SAMPLES / 2);
}

TEST(two_libraries_in_turn_at_one_address)
{
    struct outcome outcome =
        CHECK_CHAIN("swap_plugins", PLAIN "* swap_plugins " FROM_MAIN,
                    .plugins = {program("libplugin_small.so"), program("libplugin_large.so")});
    const GPtrArray *spaces = outcome.capture->spaces;
    unsigned replacements = 0;

    for (guint i = spaces->len / 2; i + 1 < spaces->len; i++) {
        const struct pt_space *before = spaces->pdata[i];
        const struct pt_space *after = spaces->pdata[i + 1];

        replacements += before->layout != after->layout;
    }
    CHECK(replacements >= 1);
}

#ifdef __x86_64__
TEST(expressions_in_openssl)
{
    void *library = dlopen("libcrypto.so.3", RTLD_LAZY);

    if (!library)
        check_skip("OpenSSL 3 is not installed");

    struct outcome outcome = CHECK_CHAIN("find_primes", "* find_primes " FROM_MAIN);
    CHECK(outcome.totals.steps[PT_PATH_LIBUNWIND] >= SAMPLES / 4);
    /* With AVX2 it keeps the frame's address in the red zone, which the kernel does not copy. */
    CHECK_CHAIN("digest", "* digest " FROM_MAIN, .cut_at = "*", .cut_by = PT_STEP_STUCK);
}
#endif

#ifdef __aarch64__
/* On a CPU that cannot sign, the same instructions and unwind data run with plain addresses. */
TEST(signed_return_addresses)
{
    printf("# this CPU %s\n", getauxval(AT_HWCAP) & HWCAP_PACA ? "signs" : "does not sign");
    CHECK_BUILD(.build = "chains_signed", .rules_only = true);
    CHECK_BUILD(.build = "chains_signed_debug_frame", .rules_only = true);
    CHECK_CHAIN("with_signals", PLAIN "handler * interrupted await_signals with_signals " FROM_MAIN,
                .build = "chains_signed", .rules_only = true);
}
#endif
