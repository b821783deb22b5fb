#include "src/process/kernel_symbols.h"

#include "src/base/clock.h"
#include "src/process/kernel_cache.h"

/* A run this long reads the list whether it needs to or not, while the code is still loaded. */
#define SHORT_RUN PT_SECOND

struct pt_kernel_symbols {
    struct pt_kallsyms source;
    struct pt_symbol_table *built_in;
    struct pt_symbol_table *loaded; /* NULL until it is read; finished when it is first needed */
    bool is_loaded_finished;
    uint64_t created_at;
};

static bool has_anchor(const struct pt_symbol_table *table, const struct pt_kallsyms *source)
{
    const struct pt_symbol *symbol = pt_symbol_starting(table, source->anchor_address, false);

    while (symbol && !g_str_equal(symbol->name, source->anchor_name))
        symbol = pt_symbol_next_alias(table, symbol);
    return symbol;
}

struct pt_kernel_symbols *pt_kernel_symbols_create(struct pt_kallsyms source)
{
    struct pt_kernel_symbols *symbols = g_new(struct pt_kernel_symbols, 1);

    *symbols = (struct pt_kernel_symbols){source, pt_symbol_table_create(), .created_at = pt_now()};
    if (pt_kernel_cache_load(source.symbols_path, symbols->built_in) &&
        (!source.anchor_name || has_anchor(symbols->built_in, &source)))
        return symbols;

    pt_symbol_table_destroy(symbols->built_in);
    symbols->built_in = pt_symbol_table_create();
    symbols->loaded = pt_symbol_table_create();
    pt_kallsyms_read(&source, symbols->built_in, symbols->loaded);
    pt_symbol_table_finish(symbols->built_in);
    pt_kernel_cache_store(source.symbols_path, symbols->built_in);
    return symbols;
}

void pt_kernel_symbols_destroy(struct pt_kernel_symbols *symbols)
{
    if (!symbols)
        return;
    pt_symbol_table_destroy(symbols->built_in);
    pt_symbol_table_destroy(symbols->loaded);
    g_free(symbols);
}

const struct pt_symbol_table *pt_kernel_symbols_for(struct pt_kernel_symbols *symbols,
                                                    uint64_t address)
{
    const struct pt_symbol_table *built_in = symbols->built_in;

    /* Modules come and go, so today's say nothing about a recording's. */
    if (symbols->source.anchor_name || built_in->problem)
        return built_in;

    bool is_built_in = pt_symbol_covering(built_in, address);
    if (!symbols->loaded && (!is_built_in || pt_now() > symbols->created_at + SHORT_RUN)) {
        symbols->loaded = pt_symbol_table_create();
        pt_kallsyms_read(&symbols->source, NULL, symbols->loaded);
    }
    if (is_built_in)
        return built_in;
    if (!symbols->is_loaded_finished) {
        pt_symbol_table_finish(symbols->loaded);
        pt_symbol_table_mark_twins(symbols->loaded, built_in);
        symbols->is_loaded_finished = true;
    }
    return symbols->loaded;
}
