/* The trampoline's own reader of unwind rules, against libdw. It runs inside the target and trusts
 * the entries' lengths, as the target's exceptions do, so the input is one entry's instructions. */
#include "agents/runtime/trampoline/frame_rule.h"

#include <dwarf.h>

#include "src/unwind/arch.h"
#include "src/unwind/cfi_plain.h"
#include "src/unwind/cfi_row.h"
#include "tests/fuzz/target.h"

#ifdef __x86_64__
#define SP 7
#define RETURN_COLUMN 16
#else
#define SP 31
#define RETURN_COLUMN 30
#endif

#define INDEX_SIZE 20
#define COMMON_SIZE 24
#define CODE_DISTANCE 0x100000
#define CODE_SIZE 24
#define LONGEST_INSTRUCTION 24

static GByteArray *make_tables(struct pt_bytes instructions)
{
    const uint8_t relative = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
    GByteArray *tables = g_byte_array_new();

    SEED_PUT(tables, uint8_t, 1, relative, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4);
    SEED_PUT(tables, int32_t, INDEX_SIZE - 4, 1, CODE_DISTANCE, INDEX_SIZE + COMMON_SIZE);

    SEED_PUT(tables, int32_t, COMMON_SIZE - 4, 0);
    SEED_PUT(tables, uint8_t, 1, 'z', 'R', 0, 1, -8 & 0x7f, RETURN_COLUMN, 1, relative,
             DW_CFA_def_cfa, SP, 8, DW_CFA_offset + RETURN_COLUMN, 1, DW_CFA_nop, DW_CFA_nop);

    SEED_PUT(tables, int32_t, 13 + instructions.size, COMMON_SIZE + 4,
             CODE_DISTANCE - (INDEX_SIZE + COMMON_SIZE + 8), CODE_SIZE);
    SEED_PUT(tables, uint8_t, 0);
    seed_put(tables, instructions.at, instructions.size);
    seed_put(tables, (uint8_t[LONGEST_INSTRUCTION]){0}, LONGEST_INSTRUCTION);
    return tables;
}

/* libdw refuses a whole entry for an instruction that lies past the address. */
static void compare_plain_rule(struct pt_cfi_table *cfi, uint64_t address)
{
    struct pt_unwind_entry entry;
    struct pt_rule plain = {0}, theirs = {0};

    if (pt_cfi_table_find(cfi, address, &entry) &&
        pt_cfi_plain_read(&pt_arch, &entry, address, &plain) &&
        pt_cfi_row_read(&pt_arch, pt_cfi_table_entry(cfi, address), address, &theirs))
        g_assert(memcmp(&plain, &theirs, sizeof(plain)) == 0);
}

static uint64_t compare_rules(struct pt_bytes input)
{
    g_autoptr(GByteArray) made = make_tables(input);
    g_autofree uint8_t *tables = g_memdup2(made->data, made->len);
    uint64_t code = (uint64_t)tables + CODE_DISTANCE, agreed = 0;
    struct pt_cfi_table *cfi =
        pt_cfi_table_create((struct pt_unwind_table){tables + INDEX_SIZE, made->len - INDEX_SIZE,
                                                     (uint64_t)tables + INDEX_SIZE, .eh = true},
                            pt_arch.machine);

    for (uint64_t address = code; address < code + CODE_SIZE; address++) {
        struct pt_frame_rule ours;
        struct pt_rule theirs = {0};

        compare_plain_rule(cfi, address);
        if (!pt_frame_rule_find(tables, address, &ours))
            continue;
        pt_cfi_row_read(&pt_arch, pt_cfi_table_entry(cfi, address), address, &theirs);
        if (theirs.kind != PT_RULE_SIMPLE)
            continue;
        g_assert(theirs.cfa_register ==
                 (ours.from_frame_pointer ? pt_arch.frame_pointer : pt_arch.sp));
        g_assert(theirs.cfa_offset == ours.cfa_offset);
        g_assert(ours.in_link_register == (theirs.return_register != PT_NO_REGISTER));
        g_assert(ours.in_link_register || theirs.return_offset == ours.return_offset);
        agreed++;
    }
    pt_cfi_table_destroy(cfi);
    return agreed;
}

static void make_seeds(GPtrArray *seeds)
{
    SEED_PUT(seed_add(seeds), uint8_t, DW_CFA_advance_loc + 1, DW_CFA_def_cfa_offset, 16,
             DW_CFA_offset + 3, 2, DW_CFA_advance_loc1, 4, DW_CFA_remember_state,
             DW_CFA_def_cfa_offset_sf, -4 & 0x7f, DW_CFA_advance_loc + 2, DW_CFA_restore_state,
             DW_CFA_advance_loc + 2, DW_CFA_expression, 3, 1, DW_OP_lit0);
}

FUZZ_TARGET("frame-rule", compare_rules, make_seeds)
