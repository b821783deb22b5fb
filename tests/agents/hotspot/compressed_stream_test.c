/* HotSpot's compressed numbers, on bytes that are made by hand. */
#include "agents/hotspot/compressed_stream.h"
#include "tests/support/check.h"

#define STREAM(release, ...)                                                                       \
    ((struct pt_jvm_stream){(const uint8_t[]){__VA_ARGS__},                                        \
                            sizeof((const uint8_t[]){__VA_ARGS__}), .version = (release)})

TEST(numbers_have_two_encodings)
{
    struct pt_jvm_stream old = STREAM(17, 5, 200, 3, 192);
    struct pt_jvm_stream new = STREAM(21, 6, 201, 4);

    CHECK_EQUAL(pt_jvm_stream_number(&old), 5);
    CHECK_EQUAL(pt_jvm_stream_number(&new), 5);
    CHECK_EQUAL(pt_jvm_stream_number(&old), 392);
    CHECK_EQUAL(pt_jvm_stream_number(&new), 392);
    CHECK(!old.overran);
    pt_jvm_stream_number(&old);
    CHECK(old.overran);
}

TEST(line_tables_may_go_backwards_or_be_cut)
{
    /* Bytecode 0 is on line 10, 4 on line 12, and 20 on line 9. */
    struct pt_jvm_stream table = STREAM(17, 0xff, 0, 20, 4 << 3 | 2, 0xff, 32, 5, 0);

    CHECK_EQUAL(pt_jvm_stream_line(table, 3), 10);
    CHECK_EQUAL(pt_jvm_stream_line(table, 4), 12);
    CHECK_EQUAL(pt_jvm_stream_line(table, 99), 9);
    CHECK_EQUAL(pt_jvm_stream_first_line(table), 10);
    CHECK_EQUAL(pt_jvm_stream_only_line(table, 4, 19), 12);
    CHECK_EQUAL(pt_jvm_stream_only_line(table, 4, 20), 0);
    table.size -= 2;
    CHECK_EQUAL(pt_jvm_stream_line(table, 99), 0);
}
