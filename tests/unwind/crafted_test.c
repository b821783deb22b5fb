/* Unwind tables whose index leads to an entry inside another, where no pass over the table looks.
 */
#include <dwarf.h>
#include <sys/resource.h>

#include "src/unwind/cfi.h"
#include "tests/process/subject.h"

#define CAP (1000UL << 20)
#define ROOM 1200 /* for the hidden entry */

struct __attribute__((packed)) entry_head {
    uint32_t length;
    uint32_t to_common_entry;
    int32_t to_code;
    uint32_t code_size;
    uint8_t augmentation_size;
};

/* The outer entry is its head, and an expression: an operation, and a length of two bytes. */
#define HIDDEN_AT ((int)sizeof(struct entry_head) + 3)

static void hide_entry(char *file, size_t size, const uint8_t *instructions, size_t count)
{
    const char *index_place = SHELL("readelf -lW f.so | awk '/GNU_EH_FRAME/ {print $2}'");
    char *index = file + strtoul(index_place, NULL, 16);
    char *hidden = memmem(file, size, "HHHHHHHH", 8);
    struct entry_head head;

    REQUIRE(hidden);

    int32_t place = (int32_t)(hidden - HIDDEN_AT - index);
    char *row = memmem(index + 16, file + size - index - 16, &place, sizeof(place));
    REQUIRE(row);
    place += HIDDEN_AT;
    memcpy(row, &place, sizeof(place));

    memcpy(&head, hidden - HIDDEN_AT, sizeof(head));
    head.length = sizeof(head) - sizeof(head.length) + count;
    head.to_common_entry += HIDDEN_AT;
    head.to_code -= HIDDEN_AT;
    memcpy(mempcpy(hidden, &head, sizeof(head)), instructions, count);
}

static struct pt_rule rule_by_hidden(const uint8_t *instructions, size_t count)
{
    g_autofree char *file = NULL;
    size_t size;

    SHELL(
        "printf 'f: .cfi_startproc\\n.cfi_escape %d, %d, %d\\n.rept %d\\n.cfi_escape %d\\n.endr\\n"
        "ret\\n.cfi_endproc\\n' >f.s; gcc -shared -o f.so f.s",
        DW_CFA_def_cfa_expression, 0x80 | ROOM % 0x80, ROOM / 0x80, ROOM, 'H');
    REQUIRE(g_file_get_contents(scratch("f.so"), &file, &size, NULL));
    hide_entry(file, size, instructions, count);
    REQUIRE(g_file_set_contents(scratch("f.so"), file, (gssize)size, NULL));

    struct pt_cfi *cfi =
        pt_cfi_create(pt_module_set_find(subject_create(false)->set, PT_MODULE_FILE,
                                         scratch("f.so"), build_id_of(scratch("f.so")), 0));
    struct pt_rule rule;

    pt_cfi_derive_rule(cfi, symbol_value(scratch("f.so"), "f"), &rule);
    pt_cfi_destroy(cfi);
    return rule;
}

static long peak_mib(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

TEST(a_hidden_entry_is_screened_like_any_other)
{
    static const uint8_t modest[] = {DW_CFA_def_cfa_offset, 40};
    /* libdw would fill 512 MiB, which the cap allows: a failed allocation looks like a refusal. */
    static const uint8_t vast_register[] = {DW_CFA_undefined, 0x80, 0x80, 0x80, 0x10};
    uint8_t pile[1100];
    long before = peak_mib();

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* they reserve terabytes */
    REQUIRE(setrlimit(RLIMIT_DATA, &(struct rlimit){CAP, CAP}) == 0);
#endif
    memset(pile, DW_CFA_remember_state, sizeof(pile));
    CHECK_EQUAL(rule_by_hidden(modest, sizeof(modest)).cfa_offset, 40);
    CHECK(!rule_by_hidden(vast_register, sizeof(vast_register)).from_eh_frame);
    CHECK(!rule_by_hidden(pile, sizeof(pile)).from_eh_frame);
    CHECK(peak_mib() - before < 100);
}
