#include "src/unwind/libunwind_step.h"

#include <libunwind.h>

#include "src/base/fault.h"
#include "src/unwind/arch.h"
#include "src/unwind/fde_index.h"

/* Exported for remote unwinders, but declared in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
extern int search_unwind_table(unw_addr_space_t, unw_word_t ip, unw_dyn_info_t *, unw_proc_info_t *,
                               int need_unwind_info, void *);

/* Where libunwind is shown the rows of the index: no process has memory there. */
#define ROWS_ADDR (UINT64_C(1) << 62)

/* An expression can loop, but libunwind has to come to us for each of its bytes. */
#define MAX_READS_PER_STEP 100000

struct pt_libunwind {
    struct pt_rule_cache *cache;
    unw_addr_space_t address_space;
    uint32_t layout; /* the one that libunwind's cache describes */
};

/* What the accessors see during one step. */
struct view {
    const struct pt_cursor *cursor;
    const struct pt_mapping *mapping;
    const struct pt_fde_index *index;
    bool searching;
    unsigned reads;
    uint64_t last_read;
    enum pt_step failure; /* PT_STEP_CALLER until an accessor fails */
};

static int fail(struct view *view, enum pt_step failure)
{
    if (view->failure == PT_STEP_CALLER)
        view->failure = failure;
    /* Not UNW_ENOINFO, upon which libunwind would start to guess. */
    return -UNW_EINVAL;
}

static int find_proc_info(unw_addr_space_t address_space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *data)
{
    struct view *view = data;
    const struct pt_fde_index *index = view->index;
    uint64_t bias = view->mapping->bias;
    unw_dyn_info_t table = {
        .start_ip = view->mapping->start,
        .end_ip = view->mapping->end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti.segbase = index->base + bias,
        .u.rti.table_data = ROWS_ADDR,
        .u.rti.table_len = index->count * sizeof(struct pt_fde_index_row) / sizeof(unw_word_t),
    };

    if (!index->count || ip < table.start_ip || ip >= table.end_ip)
        return fail(view, PT_STEP_STUCK);

    view->searching = true;
    int status = search_unwind_table(address_space, ip, &table, info, need_unwind_info, data);
    view->searching = false;
    return status < 0 ? fail(view, PT_STEP_STUCK) : 0;
}

static void put_unwind_info(unw_addr_space_t address_space, unw_proc_info_t *info, void *data)
{
    /* libunwind frees what its own search allocated, but calls this without looking. */
}

static int get_dyn_info_list_addr(unw_addr_space_t address_space, unw_word_t *addr, void *data)
{
    return -UNW_ENOINFO;
}

static bool read_unwind_data(const struct view *view, uint64_t runtime_addr, uint64_t *word)
{
    uint64_t row = (runtime_addr - ROWS_ADDR) / sizeof(struct pt_fde_index_row);

    if (row < view->index->count) {
        memcpy(word, &view->index->rows[row], sizeof(*word));
        return true;
    }

    struct pt_module *module = view->mapping->module;
    uint64_t elf_addr = runtime_addr - view->mapping->bias;
    *word = 0;
    /* A segment may end in the middle of a word. */
    return pt_module_read(module, elf_addr, word, sizeof(*word)) ||
           pt_module_read(module, elf_addr, word, sizeof(*word) / 2);
}

static int access_mem(unw_addr_space_t address_space, unw_word_t addr, unw_word_t *word, int write,
                      void *data)
{
    struct view *view = data;

    if (write || ++view->reads > MAX_READS_PER_STEP)
        return fail(view, PT_STEP_STUCK);
    view->last_read = addr;
    /* The search also follows the pointer to a personality routine, which nothing here calls. */
    if (pt_cursor_read(view->cursor, addr, word) || read_unwind_data(view, addr, word) ||
        view->searching)
        return 0;
    return fail(view, addr >= view->cursor->sp ? PT_STEP_PAST_COPY : PT_STEP_STUCK);
}

static int access_reg(unw_addr_space_t address_space, unw_regnum_t number, unw_word_t *value,
                      int write, void *data)
{
    struct view *view = data;

    if (write || number < 0 || number >= pt_arch.dwarf_count)
        return fail(view, PT_STEP_STUCK);

    /* libunwind takes the first frame of a walk for an interrupted one, and looks no earlier. */
    if (pt_arch.from_dwarf[number] == pt_arch.pc)
        *value = pt_cursor_code_addr(view->cursor);
    else if (!pt_register_get(view->cursor, pt_arch.from_dwarf[number], value))
        return fail(view, PT_STEP_STUCK);
    return 0;
}

static int access_fpreg(unw_addr_space_t address_space, unw_regnum_t number, unw_fpreg_t *value,
                        int write, void *data)
{
    return fail(data, PT_STEP_STUCK);
}

struct pt_libunwind *pt_libunwind_create(struct pt_rule_cache *cache)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_proc_info,
        .put_unwind_info = put_unwind_info,
        .get_dyn_info_list_addr = get_dyn_info_list_addr,
        .access_mem = access_mem,
        .access_reg = access_reg,
        .access_fpreg = access_fpreg,
    };
    struct pt_libunwind *libunwind = g_new0(struct pt_libunwind, 1);

    libunwind->cache = cache;
    libunwind->address_space = unw_create_addr_space(&accessors, 0);
    if (!libunwind->address_space)
        g_error("out of memory");
    /* The per-thread cache would be shared with other address spaces. */
    unw_set_caching_policy(libunwind->address_space, UNW_CACHE_GLOBAL);
    return libunwind;
}

void pt_libunwind_destroy(struct pt_libunwind *libunwind)
{
    unw_destroy_addr_space(libunwind->address_space);
    g_free(libunwind);
}

/* Compilers leave a register's rule in force after the epilogue has restored it. The slot that the
 * rule names then lies outside the frame. */
static bool is_restored(const struct pt_rule *rule, const struct view *view, unsigned index,
                        uint64_t caller_sp)
{
    if (pt_rule_is_signal(rule) || view->cursor->after_call || !view->last_read)
        return false;
    if (view->last_read >= view->cursor->sp)
        return view->last_read >= caller_sp;
    /* Below a frame of known size, the rule has told a popped slot from one in the red zone. */
    return rule->kind == PT_RULE_GENERAL || rule->cfa_register != pt_arch.sp ||
           (rule->kept & pt_register_bit(index));
}

static void fetch_registers(unw_cursor_t *walk, const struct pt_rule *rule, struct view *view,
                            struct pt_cursor *caller)
{
    for (int number = 0; number < pt_arch.dwarf_count; number++) {
        unsigned index = pt_arch.from_dwarf[number];

        if (index == pt_arch.pc || index == pt_arch.sp ||
            !(pt_rule_is_signal(rule) || pt_arch.preserved & pt_register_bit(index)))
            continue;

        unw_word_t value;
        view->last_read = 0;
        bool known = unw_get_reg(walk, number, &value) == 0;
        if (is_restored(rule, view, index, caller->sp))
            known = pt_register_get(view->cursor, index, &value);
        if (known)
            pt_register_set(caller, index, value);
    }
}

/* libunwind obeys any rule, such as one that divides the lowest number by -1 or names a register
 * far beyond its table. By the time that it applies rules it has let go of its cache. */
static bool try_step(unw_cursor_t *walk)
{
    struct pt_recovery recovery;
    volatile bool stepped = false;

    pt_faults_catch();
    pt_recovery_enter(&recovery, 0, UINTPTR_MAX);
    if (!sigsetjmp(recovery.point, 0))
        stepped = unw_step(walk) > 0;
    pt_recovery_leave(&recovery);
    return stepped;
}

enum pt_step pt_libunwind_step(struct pt_libunwind *libunwind, const struct pt_space *space,
                               const struct pt_rule *rule, const struct pt_cursor *cursor,
                               struct pt_cursor *caller)
{
    struct view view = {
        .cursor = cursor,
        .mapping = pt_space_find(space, pt_cursor_code_addr(cursor)),
        .failure = PT_STEP_CALLER,
    };

    if (!view.mapping || !rule->from_eh_frame || rule->is_32_bit)
        return PT_STEP_STUCK;
    view.index = pt_cfi_eh_frame_index(pt_rule_cache_cfi(libunwind->cache, view.mapping->module));
    if (libunwind->layout != space->layout) {
        unw_flush_cache(libunwind->address_space, 0, 0);
        libunwind->layout = space->layout;
    }

    unw_cursor_t walk;
    unw_word_t pc;
    unw_word_t sp;
    bool stepped = unw_init_remote(&walk, libunwind->address_space, &view) == 0 &&
                   try_step(&walk) && unw_get_reg(&walk, UNW_REG_IP, &pc) == 0 &&
                   unw_get_reg(&walk, UNW_REG_SP, &sp) == 0;
    if (view.failure != PT_STEP_CALLER)
        return view.failure;
    /* Given data that it cannot parse, libunwind falls back on the link register. */
    if (!stepped || (sp == cursor->sp && rule->return_register == PT_NO_REGISTER))
        return PT_STEP_STUCK;

    *caller = *cursor;
    pt_cursor_move(caller, pc, sp);
    fetch_registers(&walk, rule, &view, caller);
    return PT_STEP_CALLER;
}
