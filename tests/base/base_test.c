#include "src/base/event.h"
#include "src/base/int_map.h"
#include "src/base/text.h"
#include "tests/support/check.h"

TEST(printable_text_has_no_controls_or_broken_characters)
{
    g_autofree char *name = pt_text_printable("a\x1b[2J\nb\xc2\x9b\xe6\x97\xa5\xe6\x97");

    CHECK(g_utf8_validate(name, -1, NULL));
    CHECK(g_str_has_prefix(name, "a?[2J?b?\xe6\x97\xa5"));
}

TEST(short_numbers_keep_three_digits)
{
    CHECK_TEXT(pt_text_count(987).text, "987");
    CHECK_TEXT(pt_text_count(12345).text, "12.3k");
    CHECK_TEXT(pt_text_count(999999).text, "1.00M");
    CHECK_TEXT(pt_text_duration(4.56e9).text, "4.56s");
    CHECK_TEXT(pt_text_duration(7.2e12).text, "7200s");
    CHECK_TEXT(pt_text_bytes(1536).text, "1.50 KiB");
}

TEST(int_map_keeps_the_first_value_through_growth)
{
    struct pt_int_map map = {0};
    unsigned wrong = 0;

    CHECK_EQUAL(pt_int_map_get(&map, 0), 0);
    for (uint32_t i = 0; i < 10000; i++)
        pt_int_map_intern(&map, pt_int_pair(i, i * 8), i + 1);
    for (uint32_t i = 0; i < 10000; i++)
        wrong += pt_int_map_intern(&map, pt_int_pair(i, i * 8), 99) != i + 1;
    CHECK_EQUAL(wrong, 0);
    CHECK_EQUAL(pt_int_map_get(&map, 1), 0);
    pt_int_map_clear(&map);
}

TEST(a_copied_event_borrows_nothing)
{
    uint8_t stack[] = {1, 2, 3};
    struct pt_counter_value value = {.value = 7};
    struct pt_event event = {
        .kind = PT_EVENT_SAMPLE,
        .sample = {.values = &value, .value_count = 1, .stack = stack, .stack_size = 3}};
    g_autofree struct pt_event *copy = pt_event_copy(&event, g_malloc(pt_event_size(&event)));

    memset(stack, 0, sizeof(stack));
    memset(&value, 0, sizeof(value));
    CHECK_EQUAL(copy->sample.stack[2], 3);
    CHECK_EQUAL(copy->sample.values->value, 7);
    CHECK(!copy->sample.registers);
}
