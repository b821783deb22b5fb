#include "src/data/access_sites.h"

#include <elf.h>

#include "src/base/int_map.h"
#include "src/process/module_symbols.h"

#define LONGEST_FUNCTION (256 << 10) /* bytes */
#define LONGEST_INSTRUCTION 15
#define LOOK_BACK 24 /* instructions */
#define LOOK_AHEAD 8
#define LONGEST_LOOP 1024
#define MOST_JUMPS 8          /* to one instruction */
#define MOST_BYTES (24 << 20) /* that are remembered: enough for the hot code of a compiler */
#define ENTRY_BYTES 64        /* of a table of GLib's, with its key */

struct listed_instruction {
    uint64_t elf_addr;
    int32_t distance; /* to its target; or 0 */
    uint8_t length;
    uint8_t control;
    bool is_target; /* it can be reached other than from the one before */
};

/* x86 can be decoded only forwards, so a function is listed from its start. */
struct function_listing {
    struct pt_module *module;
    const struct pt_instruction_set *set; /* NULL for another machine's code */
    GArray *instructions;                 /* in order of address */
};

struct code_key {
    const struct pt_module *module;
    uint64_t elf_addr;
    uint64_t looks_before;
};

struct finding {
    enum pt_site_finding kind;
    struct pt_access_site *site;
};

struct pt_access_sites {
    GHashTable *listings; /* by the function's start */
    GHashTable *findings;
    size_t bytes;
};

static guint hash_key(const void *data)
{
    const struct code_key *key = data;

    return pt_int_hash(key->elf_addr + key->module->id) >> 32;
}

static gboolean same_key(const void *one, const void *other)
{
    return !memcmp(one, other, sizeof(struct code_key));
}

static void destroy_listing(void *listing)
{
    g_array_unref(((struct function_listing *)listing)->instructions);
    g_free(listing);
}

static void destroy_site(struct pt_access_site *site)
{
    if (site)
        destroy_site(site->other_way);
    g_free(site);
}

static void destroy_finding(void *finding)
{
    destroy_site(((struct finding *)finding)->site);
    g_free(finding);
}

struct pt_access_sites *pt_access_sites_create(void)
{
    struct pt_access_sites *sites = g_new0(struct pt_access_sites, 1);

    sites->listings = g_hash_table_new_full(hash_key, same_key, g_free, destroy_listing);
    sites->findings = g_hash_table_new_full(hash_key, same_key, g_free, destroy_finding);
    return sites;
}

void pt_access_sites_destroy(struct pt_access_sites *sites)
{
    g_hash_table_unref(sites->findings);
    g_hash_table_unref(sites->listings);
    g_free(sites);
}

static struct listed_instruction *instruction_at(const struct function_listing *listing,
                                                 size_t index)
{
    return &g_array_index(listing->instructions, struct listed_instruction, index);
}

static uint64_t target_of(const struct listed_instruction *instruction)
{
    return instruction->distance ? instruction->elf_addr + instruction->distance : 0;
}

/* The instruction that holds @elf_addr, or NULL. */
static struct listed_instruction *find_instruction(const struct function_listing *listing,
                                                   uint64_t elf_addr)
{
    struct listed_instruction *found = pt_ranges_last_before(listing->instructions, elf_addr);

    return found && elf_addr - found->elf_addr < found->length ? found : NULL;
}

static void list_range(struct function_listing *listing, struct pt_address_range range)
{
    size_t size = range.end - range.start;
    g_autofree uint8_t *code = g_malloc(size);

    if (!pt_module_read(listing->module, range.start, code, size))
        return;
    for (size_t at = 0; at < size;) {
        struct pt_control_step step = listing->set->step(code + at, size - at, range.start + at);
        struct listed_instruction instruction = {
            range.start + at, step.target ? (int32_t)(step.target - range.start - at) : 0,
            step.length, step.control, .is_target = at == 0};

        if (!step.length)
            return;
        g_array_append_val(listing->instructions, instruction);
        at += step.length;
    }
}

static struct function_listing *list_function(struct pt_module *module, GArray *ranges)
{
    struct function_listing *listing = g_new(struct function_listing, 1);
    unsigned machine = pt_module_machine(module);
    uint64_t room = LONGEST_FUNCTION;

    *listing =
        (struct function_listing){module,
                                  machine == EM_X86_64    ? &pt_instructions_x86_64
                                  : machine == EM_AARCH64 ? &pt_instructions_aarch64
                                                          : NULL,
                                  g_array_new(false, false, sizeof(struct listed_instruction))};
    for (guint i = 0; listing->set && i < ranges->len; i++) {
        struct pt_address_range range = g_array_index(ranges, struct pt_address_range, i);

        if (range.end - range.start > room)
            continue;
        room -= range.end - range.start;
        list_range(listing, range);
    }
    pt_sort_by_key(listing->instructions);
    for (guint i = 0; i < listing->instructions->len; i++) {
        uint64_t elf_addr = target_of(instruction_at(listing, i));
        struct listed_instruction *target = elf_addr ? find_instruction(listing, elf_addr) : NULL;

        if (target)
            target->is_target = true;
    }
    return listing;
}

/* With its cold parts, which jump back into it. NULL where its extent is unknown. */
static const struct function_listing *listing_at(struct pt_access_sites *sites,
                                                 struct pt_module *module, uint64_t elf_addr)
{
    g_autoptr(GArray) ranges = pt_module_function_ranges(module, elf_addr);

    if (!ranges->len)
        return NULL;

    struct code_key key = {module,
                           .elf_addr = g_array_index(ranges, struct pt_address_range, 0).start};
    struct function_listing *listing = g_hash_table_lookup(sites->listings, &key);
    if (!listing) {
        listing = list_function(module, ranges);
        sites->bytes +=
            ENTRY_BYTES + listing->instructions->len * sizeof(struct listed_instruction);
        g_hash_table_insert(sites->listings, g_memdup2(&key, sizeof(key)), listing);
    }
    return listing;
}

/* Whether the instruction at @index can run right after the one that is listed before it. */
static bool follows_on(const struct function_listing *listing, size_t index)
{
    const struct listed_instruction *previous =
        index && index < listing->instructions->len ? instruction_at(listing, index - 1) : NULL;

    return previous && previous->control < PT_CONTROL_CALL &&
           previous->elf_addr + previous->length == instruction_at(listing, index)->elf_addr;
}

static void execute(const struct function_listing *listing, size_t index, struct pt_dataflow *flow)
{
    const struct listed_instruction *instruction = instruction_at(listing, index);
    uint8_t code[LONGEST_INSTRUCTION] = {0};

    flow->operand = (struct pt_memory_operand){0};
    pt_module_read(listing->module, instruction->elf_addr, code, instruction->length);
    listing->set->execute(flow, code, instruction->length, instruction->elf_addr);
}

/* An increment that is not atomic stalls in its load, and its store is hardly ever sampled. */
static bool is_written_next(const struct function_listing *listing, size_t index,
                            struct pt_dataflow *flow)
{
    pt_term_id address = flow->operand.address;

    flow->merges_loads = true;
    for (size_t next = index + 1; next <= index + LOOK_AHEAD && follows_on(listing, next) &&
                                  instruction_at(listing, next)->control == PT_CONTROL_NEXT;
         next++) {
        execute(listing, next, flow);
        if (flow->operand.write && flow->operand.address == address)
            return true;
    }
    return false;
}

/* Begins @flow with the instructions that must have run before the one at @index. */
static void approach(const struct function_listing *listing, size_t index, struct pt_dataflow *flow)
{
    size_t first = index;

    while (index - first < LOOK_BACK && !instruction_at(listing, first)->is_target &&
           follows_on(listing, first))
        first--;
    pt_dataflow_init(flow);
    for (; first < index; first++)
        execute(listing, first, flow);
}

static struct pt_access_site *create_site(const struct pt_dataflow *flow)
{
    size_t size = flow->terms->len * sizeof(struct pt_term);
    struct pt_access_site *site = g_malloc(sizeof(*site) + size);

    *site = (struct pt_access_site){.after = flow->state, .term_count = flow->terms->len};
    memcpy(site->terms, flow->terms->data, size);
    return site;
}

/* NULL for an instruction without an operand in memory. */
static struct pt_access_site *analyse(const struct function_listing *listing, size_t index)
{
    struct pt_access_site *site = NULL;
    struct pt_dataflow flow;

    approach(listing, index, &flow);

    struct pt_register_terms before = flow.state;
    execute(listing, index, &flow);
    /* Halfway through, its registers are no longer what the instructions before it left. */
    if (flow.operand.repeats) {
        pt_dataflow_deinit(&flow);
        pt_dataflow_init(&flow);
        before = flow.state;
        execute(listing, index, &flow);
    }
    if (flow.operand.exists) {
        site = create_site(&flow);
        site->elf_addr = instruction_at(listing, index)->elf_addr;
        site->before = before;
        site->operand = flow.operand;
        site->operand.write = site->operand.write || is_written_next(listing, index, &flow);
    }
    pt_dataflow_deinit(&flow);
    return site;
}

static struct pt_access_site *analyse_jump(const struct function_listing *listing, size_t index)
{
    struct pt_dataflow flow;

    approach(listing, index, &flow);
    flow.takes_branch = true;
    if (instruction_at(listing, index)->control == PT_CONTROL_BRANCH)
        execute(listing, index, &flow);

    struct pt_access_site *site = create_site(&flow);
    pt_dataflow_deinit(&flow);
    return site;
}

/* If the jump at @jump passes over a loop's body to its @test, as compilers write "while", the
 * index of the loop's last instruction; else 0. */
static size_t end_of_entered_loop(const struct function_listing *listing, size_t jump, size_t test)
{
    const struct listed_instruction *entry = instruction_at(listing, jump);
    size_t end = MIN(jump + LONGEST_LOOP, listing->instructions->len);

    for (size_t index = test; entry->control == PT_CONTROL_LEAVES && index < end; index++) {
        const struct listed_instruction *back = instruction_at(listing, index);

        if (back->distance && target_of(back) < target_of(entry))
            return target_of(back) > entry->elf_addr ? index : 0;
        if (back->control == PT_CONTROL_LEAVES)
            break;
    }
    return 0;
}

/* A bit for each register that stays the same from the jump at @entry until after @last. */
static uint32_t invariant_registers(const struct function_listing *listing, size_t entry,
                                    size_t last)
{
    uint32_t kept = UINT32_MAX;

    for (size_t index = 0; index < listing->instructions->len; index++) {
        const struct listed_instruction *instruction = instruction_at(listing, index);
        struct pt_dataflow flow;

        if (index < entry || index > last) {
            if (target_of(instruction) > instruction_at(listing, entry)->elf_addr &&
                target_of(instruction) <= instruction_at(listing, last)->elf_addr)
                return 0;
        } else if (instruction->control == PT_CONTROL_CALL) {
            kept &= listing->set->kept_by_calls;
        } else if (instruction->control != PT_CONTROL_LEAVES) {
            pt_dataflow_init(&flow);
            execute(listing, index, &flow);
            for (unsigned number = 0; number < PT_FLOW_REGISTERS; number++)
                kept &= ~((uint32_t)(flow.state.registers[number] != number) << number);
            pt_dataflow_deinit(&flow);
        }
    }
    return kept;
}

/* Whether the site's address is made of nothing but constants and these @registers. */
static bool depends_only_on(const struct pt_access_site *site, uint32_t registers)
{
    g_autofree bool *is_fixed = g_new(bool, site->term_count);

    for (uint32_t id = 0; id < site->term_count; id++) {
        const struct pt_term *term = &site->terms[id];

        if (id < PT_FLOW_REGISTERS)
            is_fixed[id] = registers >> id & 1;
        else if (term->operation >= PT_TERM_ADD)
            is_fixed[id] = is_fixed[term->left] && is_fixed[term->right];
        else
            is_fixed[id] = term->operation != PT_TERM_UNKNOWN && term->operation != PT_TERM_LOAD;
    }
    return is_fixed[site->operand.address];
}

/* Gives @site the jumps to the instruction after it, at @index. False unless it knows them all. */
static bool add_other_ways(const struct function_listing *listing, size_t index,
                           struct pt_access_site *site)
{
    const struct listed_instruction *target = instruction_at(listing, index);
    size_t jumps[MOST_JUMPS], count = 0;

    for (size_t jump = 0; jump < listing->instructions->len; jump++) {
        if (target_of(instruction_at(listing, jump)) - target->elf_addr >= target->length)
            continue;
        if (count == MOST_JUMPS)
            return false;
        jumps[count++] = jump;
    }

    size_t last = count == 1 ? end_of_entered_loop(listing, *jumps, index) : 0;
    site->other_way_enters_loop = last;
    /* Then the registers give the body's address whichever way the thread came. */
    if (last && depends_only_on(site, invariant_registers(listing, *jumps, last)))
        return true;
    for (size_t i = 0; i < count; i++)
        site = site->other_way = analyse_jump(listing, jumps[i]);
    return count;
}

static struct finding find(struct pt_access_sites *sites, struct pt_module *module,
                           uint64_t elf_addr, bool looks_before)
{
    const struct function_listing *listing = listing_at(sites, module, elf_addr);
    const struct listed_instruction *instruction =
        listing ? find_instruction(listing, elf_addr) : NULL;

    if (!instruction || (looks_before && instruction->elf_addr != elf_addr))
        return (struct finding){.kind = PT_SITE_UNKNOWN};

    size_t index = instruction - instruction_at(listing, 0);
    struct pt_access_site *site = analyse(listing, index);
    if (looks_before && !(site && site->operand.repeats)) {
        g_free(site);
        site = follows_on(listing, index) ? analyse(listing, index - 1) : NULL;
        if (site && instruction->is_target && !add_other_ways(listing, index, site)) {
            g_free(site);
            return (struct finding){.kind = PT_SITE_UNKNOWN};
        }
    }
    return (struct finding){site ? PT_SITE_FOUND : PT_SITE_NO_ACCESS, site};
}

static enum pt_site_finding look_up(struct pt_access_sites *sites, struct pt_module *module,
                                    uint64_t elf_addr, bool looks_before,
                                    const struct pt_access_site **site)
{
    struct code_key key = {module, elf_addr, looks_before};
    struct finding *finding = g_hash_table_lookup(sites->findings, &key);

    if (!finding) {
        if (sites->bytes > MOST_BYTES) {
            g_hash_table_remove_all(sites->findings);
            g_hash_table_remove_all(sites->listings);
            sites->bytes = 0;
        }
        finding = g_new(struct finding, 1);
        *finding = find(sites, module, elf_addr, looks_before);
        sites->bytes += ENTRY_BYTES;
        for (const struct pt_access_site *way = finding->site; way; way = way->other_way)
            sites->bytes += sizeof(*way) + way->term_count * sizeof(struct pt_term);
        g_hash_table_insert(sites->findings, g_memdup2(&key, sizeof(key)), finding);
    }
    *site = finding->site;
    return finding->kind;
}

enum pt_site_finding pt_access_sites_before(struct pt_access_sites *sites, struct pt_module *module,
                                            uint64_t elf_addr, const struct pt_access_site **site)
{
    return look_up(sites, module, elf_addr, true, site);
}

enum pt_site_finding pt_access_sites_at(struct pt_access_sites *sites, struct pt_module *module,
                                        uint64_t elf_addr, const struct pt_access_site **site)
{
    return look_up(sites, module, elf_addr, false, site);
}
