#include "src/base/event.h"
#include "src/base/int_map.h"
#include "src/base/sort.h"
#include "src/base/text.h"
#include "tests/support/check.h"

TEST(printable_text_has_no_controls_or_broken_characters)
{
    g_autofree char *name = pt_text_printable("a\x1b[2J\nb\xc2\x9b\xe6\x97\xa5\xe6\x97");

    CHECK(g_utf8_validate(name, -1, NULL));
    CHECK(g_str_has_prefix(name, "a?[2J?b?\xe6\x97\xa5"));
}

TEST(a_command_is_quoted_where_a_shell_needs_it)
{
    g_autofree char *line = pt_text_command((char *[]){"sh", "-c", "a b", "", "--x=./y", NULL});

    CHECK_TEXT(line, "sh -c 'a b' '' --x=./y");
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

struct keyed_row {
    uint64_t key;
    uint64_t place;
};

static int compare_keys(const void *left, const void *right)
{
    const struct keyed_row *a = left;
    const struct keyed_row *b = right;

    return (a->key > b->key) - (a->key < b->key);
}

TEST(sorting_by_key_agrees_with_a_stable_sort)
{
    static const uint64_t masks[] = {0, 0xf, 0xff00ff, UINT64_C(0x8100000000000001), UINT64_MAX};

    for (size_t i = 0; i < G_N_ELEMENTS(masks); i++) {
        g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct keyed_row));

        pt_sort_by_key(rows);
        for (uint64_t place = 0; place < 1000; place++)
            g_array_append_vals(rows, &(struct keyed_row){pt_int_hash(place) & masks[i], place}, 1);

        g_autoptr(GArray) expected = g_array_copy(rows);
        g_array_sort(expected, compare_keys);
        pt_sort_by_key(rows);
        CHECK(memcmp(rows->data, expected->data, rows->len * sizeof(struct keyed_row)) == 0);
    }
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
