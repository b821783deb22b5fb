/* Declares CUnit tests where they are written. check.c holds main(), which prints TAP and takes
 * the names of the tests to run, or none for all. */
#pragma once

#include <CUnit/CUnit.h>
#include <glib.h>
#include <math.h>

#include "src/base/error.h"

#define TEST(name)                                                                                 \
    static void test_##name(void);                                                                 \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        check_register(#name, test_##name);                                                        \
    }                                                                                              \
    static void test_##name(void)

/* CHECK goes on after a failure; REQUIRE ends the test. The _THAT forms take a printf message. */
#define CHECK_THAT(condition, ...) check_that(!!(condition), __FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)
#define REQUIRE_THAT(condition, ...)                                                               \
    do {                                                                                           \
        bool holds_ = (condition);                                                                 \
        CHECK_THAT(holds_, __VA_ARGS__);                                                           \
        if (!holds_)                                                                               \
            check_abandon();                                                                       \
    } while (0)
#define REQUIRE(condition) REQUIRE_THAT(condition, "%s", #condition)

#define CHECK_EQUAL(actual, expected) check_equal(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK_NEAR(actual, expected, margin)                                                       \
    check_near(actual, expected, margin, #actual, __FILE__, __LINE__)
#define CHECK_TEXT(actual, expected) check_text(actual, expected, true, __FILE__, __LINE__)
#define CHECK_CONTAINS(actual, part) check_text(actual, part, false, __FILE__, __LINE__)

/* Ends the test if @call returns an error. */
#define REQUIRE_OK(call)                                                                           \
    do {                                                                                           \
        struct pt_error *error_ = (call);                                                          \
        REQUIRE_THAT(!error_, "%s: %s", #call, error_ ? error_->cause : "");                       \
    } while (0)

/* Ends the test as skipped, with the reason. */
G_NORETURN void check_skip(const char *reason_format, ...) G_GNUC_PRINTF(1, 2);

/* Runs @undo when the current test ends, however it ends, latest first. Returns @data. */
void *check_defer(GDestroyNotify undo, void *data);

void check_register(const char *name, void (*test)(void));
bool check_that(bool holds, const char *file, int line, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
bool check_equal(int64_t actual, int64_t expected, const char *what, const char *file, int line);
bool check_near(double actual, double expected, double margin, const char *what, const char *file,
                int line);
bool check_text(const char *actual, const char *expected, bool whole, const char *file, int line);
G_NORETURN void check_abandon(void);
