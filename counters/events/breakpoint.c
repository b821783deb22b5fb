/* mem:ADDRESS[/LENGTH][:ACCESS], counted by a debug register. */
#include <linux/hw_breakpoint.h>

#include "counters/events/family.h"

#define PREFIX "mem:"

#ifdef __x86_64__
#define EXECUTE_LENGTH HW_BREAKPOINT_LEN_8
#define WATCHES_READS_ALONE false
#else
#define EXECUTE_LENGTH HW_BREAKPOINT_LEN_4
#define WATCHES_READS_ALONE true
#endif

static struct pt_error *refuse(const struct pt_spelling *spelling, const char *problem)
{
    return pt_error_as_usage(pt_error_advise(
        pt_error_create("breakpoint %s: %s", spelling->head, problem),
        "write mem:0xADDRESS[/LENGTH][:ACCESS], with LENGTH 1, 2, 4 or 8 and ACCESS w, rw or x"));
}

/* nm and debuggers print addresses without 0x, but with leading zeros or letters. */
static bool parse_address(const char *text, uint64_t *address)
{
    bool padded = text[0] == '0' && !pt_name_starts(text, "0x");

    return (!padded && pt_parse_number(text, address)) ||
           g_ascii_string_to_unsigned(text, 16, 0, UINT64_MAX, address, NULL);
}

static uint32_t parse_access(const char *letters)
{
    if (pt_same_name(letters, "r"))
        return HW_BREAKPOINT_R;
    if (pt_same_name(letters, "w"))
        return HW_BREAKPOINT_W;
    if (pt_same_name(letters, "rw") || pt_same_name(letters, "wr"))
        return HW_BREAKPOINT_RW;
    return pt_same_name(letters, "x") ? HW_BREAKPOINT_X : HW_BREAKPOINT_EMPTY;
}

static uint64_t usual_length(uint64_t address, uint32_t access)
{
    uint64_t length = HW_BREAKPOINT_LEN_4;

    if (access == HW_BREAKPOINT_X)
        return EXECUTE_LENGTH;
    while (address % length)
        length /= 2;
    return length;
}

/* Ends @text at @separator, and returns what followed it, or NULL. */
static const char *cut_at(char *text, char separator)
{
    char *found = strchr(text, separator);

    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

static struct pt_error *encode(const struct pt_machine *machine, struct pt_spelling *spelling,
                               struct pt_counter *counter)
{
    if (!pt_name_starts(spelling->base, PREFIX))
        return NULL;

    g_autofree char *address_text = g_strdup(spelling->base + strlen(PREFIX));
    uint32_t access = parse_access(cut_at(address_text, ':') ?: "rw");
    const char *length_text = cut_at(address_text, '/');
    uint64_t address;

    if (!parse_address(address_text, &address))
        return refuse(spelling, "the address is not a number");
    if (access == HW_BREAKPOINT_EMPTY)
        return refuse(spelling, "unknown kind of access");
    if (access == HW_BREAKPOINT_R && !WATCHES_READS_ALONE)
        return refuse(spelling, "this CPU cannot watch reads without writes");

    uint64_t length = usual_length(address, access);
    if (length_text && (!pt_parse_number(length_text, &length) || length > HW_BREAKPOINT_LEN_8 ||
                        __builtin_popcountll(length) != 1))
        return refuse(spelling, "no debug register watches that length");
    if (access != HW_BREAKPOINT_X && address % length)
        return refuse(spelling, "the address is not a multiple of the length");

    struct perf_event_attr attr = {
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = access,
        .bp_addr = address,
        .bp_len = length,
    };
    pt_counter_add_encoding(counter, &attr, NULL);
    counter->gives_data_address = access != HW_BREAKPOINT_X;
    return NULL;
}

static void list(const struct pt_machine *machine, struct pt_name_visitor *visitor)
{
    visitor->visit(visitor, PREFIX "ADDRESS[/LENGTH][:ACCESS]", "breakpoint",
                   "Writes (w), reads and writes (rw) or execution (x) at an address");
}

const struct pt_family pt_breakpoint_family = {encode, list};
