#include "src/process/symbol_table.h"

#include <string.h>
#include <xxhash.h>

#include "src/base/int_map.h"
#include "src/base/sort.h"

/* How far back a look-up goes for a function that encloses later symbols. */
#define MAX_NESTED 64
#define PROBES_AHEAD 12

static struct pt_symbol_parts parts_of(const struct pt_symbol *symbol)
{
    return symbol->verbatim ? (struct pt_symbol_parts){.stem = strlen(symbol->name)}
                            : pt_symbol_split(symbol->name);
}

struct pt_symbol_table *pt_symbol_table_create(void)
{
    struct pt_symbol_table *table = g_new0(struct pt_symbol_table, 1);

    table->symbols = g_array_new(false, false, sizeof(struct pt_symbol));
    table->names = g_string_chunk_new(1 << 16);
    return table;
}

void pt_symbol_table_destroy(struct pt_symbol_table *table)
{
    if (!table)
        return;
    g_array_unref(table->symbols);
    g_string_chunk_free(table->names);
    pt_elf_image_destroy(table->embedded);
    g_clear_pointer(&table->code_sections, g_array_unref);
    g_clear_pointer(&table->region_uses, g_array_unref);
    g_free(table->cached_names);
    g_free(table->namesakes);
    g_free(table);
}

static struct pt_symbol *symbol_at(const struct pt_symbol_table *table, size_t index)
{
    return &g_array_index(table->symbols, struct pt_symbol, index);
}

/* Lower for the alias that a programmer is likelier to know: write rather than __write. */
static uint64_t obscurity(const struct pt_symbol *symbol)
{
    uint64_t underscores = strspn(symbol->name, "_");
    uint64_t traits = symbol->untyped << 2 | symbol->indirect << 1 | symbol->local;

    return traits << 48 | MIN(underscores, 255) << 32 | strcspn(symbol->name, "@");
}

static int compare_aliases(const void *left, const void *right, void *unused)
{
    const struct pt_symbol *a = left;
    const struct pt_symbol *b = right;

    if (obscurity(a) != obscurity(b))
        return obscurity(a) < obscurity(b) ? -1 : 1;
    return strncmp(a->name, b->name, strcspn(a->name, "@"));
}

/* Orders the aliases of the symbol at @first, and returns where they end. */
static size_t sort_aliases(struct pt_symbol_table *table, size_t first)
{
    struct pt_symbol *aliases = symbol_at(table, first);
    size_t count = 1;

    while (first + count < table->symbols->len && aliases[count].start == aliases->start)
        count++;
    if (count > 1)
        g_sort_array(aliases, count, sizeof(*aliases), compare_aliases, NULL);
    return first + count;
}

void pt_symbol_table_sort(struct pt_symbol_table *table)
{
    size_t kept = 0;

    pt_sort_by_key(table->symbols);
    for (size_t i = 0; i < table->symbols->len;) {
        size_t end = sort_aliases(table, i);

        *symbol_at(table, kept++) = *symbol_at(table, i++);
        for (; i < end; i++) {
            if (compare_aliases(symbol_at(table, kept - 1), symbol_at(table, i), NULL) != 0)
                *symbol_at(table, kept++) = *symbol_at(table, i);
        }
    }
    g_array_set_size(table->symbols, kept);
}

static uint64_t hash_stem(const struct pt_symbol *symbol)
{
    return XXH3_64bits(symbol->name, parts_of(symbol).stem) + symbol->stub;
}

void pt_symbol_table_finish(struct pt_symbol_table *table)
{
    struct pt_int_map firsts = {0};

    pt_symbol_table_sort(table);
    pt_int_map_reserve(&firsts, table->symbols->len);
    table->namesakes = g_new(uint32_t, table->symbols->len);

    g_autofree uint64_t *stems = g_new0(uint64_t, table->symbols->len + PROBES_AHEAD);
    for (uint32_t i = 0; i < table->symbols->len; i++)
        stems[i] = hash_stem(symbol_at(table, i));
    for (uint32_t i = 0; i < table->symbols->len; i++) {
        uint32_t first = pt_int_map_intern(&firsts, stems[i], i + 1) - 1;

        pt_int_map_prefetch(&firsts, stems[i + PROBES_AHEAD]);
        table->namesakes[i] = first == i ? i : table->namesakes[first];
        table->namesakes[first] = i;
    }
    pt_int_map_clear(&firsts);
}

void pt_symbol_table_mark_twins(struct pt_symbol_table *table, const struct pt_symbol_table *other)
{
    struct pt_int_map firsts = {0};

    for (uint32_t i = 0; i < table->symbols->len; i++)
        pt_int_map_intern(&firsts, hash_stem(symbol_at(table, i)), i + 1);
    for (uint32_t i = 0; i < other->symbols->len; i++) {
        uint32_t first = pt_int_map_get(&firsts, hash_stem(symbol_at(other, i)));

        for (uint32_t at = first - 1; first && !symbol_at(table, at)->twinned;
             at = table->namesakes[at])
            symbol_at(table, at)->twinned = true;
    }
    pt_int_map_clear(&firsts);
}

static size_t count_up_to(const struct pt_symbol_table *table, uint64_t address)
{
    size_t low = 0;

    for (size_t span = table->symbols->len; span;) {
        bool beyond = symbol_at(table, low + span / 2)->start <= address;

        low += beyond ? span / 2 + 1 : 0;
        span = beyond ? span - span / 2 - 1 : span / 2;
    }
    return low;
}

const struct pt_symbol *pt_symbol_covering(const struct pt_symbol_table *table, uint64_t address)
{
    const struct pt_symbol *best = NULL;
    size_t index = count_up_to(table, address);

    for (size_t steps = 0; index-- && (best || steps < MAX_NESTED); steps++) {
        const struct pt_symbol *symbol = symbol_at(table, index);

        if (best && symbol->start != best->start)
            break;
        if (address - symbol->start < symbol->size)
            best = symbol;
    }
    return best;
}

const struct pt_symbol *pt_symbol_starting(const struct pt_symbol_table *table, uint64_t address,
                                           bool indirect)
{
    const struct pt_symbol *best = NULL;

    for (size_t i = count_up_to(table, address); i-- && symbol_at(table, i)->start == address;) {
        if (!indirect || symbol_at(table, i)->indirect)
            best = symbol_at(table, i);
    }
    return best;
}

const struct pt_symbol *pt_symbol_preceding(const struct pt_symbol_table *table, uint64_t address)
{
    size_t count = count_up_to(table, address);

    return count ? pt_symbol_starting(table, symbol_at(table, count - 1)->start, false) : NULL;
}

uint64_t pt_symbol_next_start(const struct pt_symbol_table *table, uint64_t address)
{
    size_t count = count_up_to(table, address);

    return count < table->symbols->len ? symbol_at(table, count)->start : UINT64_MAX;
}

const struct pt_symbol *pt_symbol_next_alias(const struct pt_symbol_table *table,
                                             const struct pt_symbol *symbol)
{
    const struct pt_symbol *next = symbol + 1;

    return next < symbol_at(table, table->symbols->len) && next->start == symbol->start ? next
                                                                                        : NULL;
}

const struct pt_symbol *pt_symbol_next_namesake(const struct pt_symbol_table *table,
                                                const struct pt_symbol *symbol)
{
    return symbol_at(table, table->namesakes[symbol - symbol_at(table, 0)]);
}

static bool same_stem(const struct pt_symbol *a, const struct pt_symbol *b)
{
    size_t stem = parts_of(a).stem;

    return a->stub == b->stub && stem == parts_of(b).stem && memcmp(a->name, b->name, stem) == 0;
}

/* How strong a claim @candidate has to be the function that @clone was made from; 0 for none. */
static int claim(const struct pt_symbol *candidate, const struct pt_symbol *clone)
{
    bool same_unit = candidate->unit == clone->unit;

    if (!same_stem(candidate, clone))
        return 0;
    if (parts_of(candidate).is_clone)
        return same_unit;
    if (same_unit || !candidate->unit)
        return 2 + 2 * same_unit + g_str_has_prefix(clone->name, candidate->name);
    return 0;
}

const struct pt_symbol *pt_symbol_principal(const struct pt_symbol_table *table,
                                            const struct pt_symbol *symbol)
{
    const struct pt_symbol *best = symbol;

    if (parts_of(symbol).is_clone) {
        for (const struct pt_symbol *other = symbol;
             (other = pt_symbol_next_namesake(table, other)) != symbol;) {
            int lead = claim(other, symbol) - claim(best, symbol);

            if (lead > 0 || (lead == 0 && other < best))
                best = other;
        }
    }
    return pt_symbol_starting(table, best->start, false);
}

bool pt_symbol_has_twin(const struct pt_symbol_table *table, const struct pt_symbol *principal)
{
    if (principal->stub || principal->twinned)
        return principal->twinned;

    /* Each object file may clone a C++ inline function for itself, yet it is one function. */
    bool one_definition = !pt_symbol_may_be_private(principal->name);
    for (const struct pt_symbol *other = principal;
         (other = pt_symbol_next_namesake(table, other)) != principal;) {
        if (one_definition && (parts_of(other).is_clone || parts_of(principal).is_clone))
            continue;

        const struct pt_symbol *its_principal = pt_symbol_principal(table, other);
        if (its_principal != principal && same_stem(its_principal, principal))
            return true;
    }
    return false;
}
