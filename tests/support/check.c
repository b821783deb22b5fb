#include "tests/support/check.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/sanitizers.h"

struct test {
    const char *name;
    void (*run)(void);
};

struct deferred {
    GDestroyNotify undo;
    void *data;
};

static GArray *tests;
static GArray *deferred;
static const struct test *current;
static char *skip_reason;
static jmp_buf way_out;

void check_register(const char *name, void (*test)(void))
{
    struct test entry = {name, test};

    if (!tests)
        tests = g_array_new(false, false, sizeof(entry));
    g_array_append_val(tests, entry);
}

void *check_defer(GDestroyNotify undo, void *data)
{
    struct deferred entry = {undo, data};

    g_array_append_val(deferred, entry);
    return data;
}

void check_abandon(void)
{
    longjmp(way_out, 1);
}

void check_skip(const char *reason_format, ...)
{
    va_list args;

    va_start(args, reason_format);
    skip_reason = g_strdup_vprintf(reason_format, args);
    va_end(args);
    check_abandon();
}

bool check_that(bool holds, const char *file, int line, const char *format, ...)
{
    CU_assertImplementation(holds, line, format, file, current->name, CU_FALSE);
    if (holds)
        return true;

    va_list args;
    va_start(args, format);
    fprintf(stderr, "%s:%d: %s: ", file, line, current->name);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
    return false;
}

bool check_equal(int64_t actual, int64_t expected, const char *what, const char *file, int line)
{
    return check_that(actual == expected, file, line, "%s is %" PRId64 ", not %" PRId64, what,
                      actual, expected);
}

bool check_near(double actual, double expected, double margin, const char *what, const char *file,
                int line)
{
    return check_that(fabs(actual - expected) <= margin, file, line,
                      "%s is %g, not within %g of %g", what, actual, margin, expected);
}

bool check_text(const char *actual, const char *expected, bool whole, const char *file, int line)
{
    bool holds = actual && (whole ? !strcmp(actual, expected) : !!strstr(actual, expected));

    return check_that(holds, file, line, "expected %s\"%s\", got \"%s\"", whole ? "" : "to find ",
                      expected, actual ? actual : "(null)");
}

static void run_current(void)
{
    if (!setjmp(way_out))
        current->run();
    while (deferred->len) {
        struct deferred last = g_array_index(deferred, struct deferred, deferred->len - 1);

        g_array_set_size(deferred, deferred->len - 1);
        last.undo(last.data);
    }
    sanitizers_check_reports();
}

/* Prints the test's TAP line, and returns whether it failed. */
static bool run_and_report(CU_pSuite suite, unsigned number)
{
    CU_run_test(suite, CU_add_test(suite, current->name, run_current));

    bool asserted_nothing = !skip_reason && !CU_get_number_of_asserts();
    bool failed = asserted_nothing || CU_get_number_of_failures();
    if (asserted_nothing)
        fprintf(stderr, "%s: asserts nothing\n", current->name);
    printf("%s %u - %s", failed ? "not ok" : "ok", number, current->name);
    if (skip_reason && !failed)
        printf(" # SKIP %s", skip_reason);
    putchar('\n');
    fflush(stdout);
    g_clear_pointer(&skip_reason, g_free);
    return failed;
}

static const struct test *find_test(const char *name)
{
    for (unsigned i = 0; i < tests->len; i++) {
        if (g_str_equal(g_array_index(tests, struct test, i).name, name))
            return &g_array_index(tests, struct test, i);
    }
    return NULL;
}

/* Gives the folder, to be removed. */
static char *redirect_cache(void)
{
    char *folder = g_dir_make_tmp("prof-top-cache-XXXXXX", NULL);

    g_setenv("PROF_TOP_CACHE", folder ?: "", true);
    return folder;
}

static void remove_cache(const char *folder)
{
    g_autofree char *file = g_build_filename(folder, "kernel-symbols", NULL);

    remove(file);
    remove(folder);
}

int main(int argc, char **argv)
{
    unsigned planned = argc > 1 ? (unsigned)argc - 1 : tests->len;
    bool failed = false;

    for (int i = 1; i < argc; i++) {
        if (!find_test(argv[i])) {
            fprintf(stderr, "%s has no test named %s\n", argv[0], argv[i]);
            return EXIT_FAILURE;
        }
    }
    /* The plan comes first, so that an early exit shows, whatever its status. */
    printf("1..%u\n", planned);
    fflush(stdout);

    g_autofree char *cache = redirect_cache();
    sanitizers_redirect_reports();
    deferred = g_array_new(false, false, sizeof(struct deferred));
    CU_initialize_registry();
    CU_pSuite suite = CU_add_suite(argv[0], NULL, NULL);
    for (unsigned i = 0; i < planned; i++) {
        current = argc > 1 ? find_test(argv[i + 1]) : &g_array_index(tests, struct test, i);
        failed |= run_and_report(suite, i + 1);
    }
    CU_cleanup_registry();
    if (cache)
        remove_cache(cache);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
