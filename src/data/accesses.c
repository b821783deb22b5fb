#include "src/data/accesses.h"

#include <inttypes.h>

#include "src/base/int_map.h"
#include "src/data/site_values.h"
#include "src/process/module_symbols.h"
#include "src/unwind/arch.h"
#include "src/unwind/unwinder.h"

#define RED_ZONE 128
#define KERNEL_MEMORY 2 /* which all processes share. The numbers of mappings are odd */
#define LOWEST_POINTER (UINT64_C(1) << 32) /* below this, a number may as well be an index */
/* A large table would add a line with nearly every sample, and teach nothing by it. So after this
 * many, a line is kept only when it comes again soon. */
#define FIRST_LINES 16384
#define RECENT_LINE_BITS 12
#define RECENT_THREADS 1024

struct pt_accesses {
    const struct pt_target *target;
    struct pt_field_names *names;
    bool of_all_samples;
    struct pt_access_sites *sites;
    struct pt_unwinder *unwinder; /* made when it is first needed */
    GArray *values;
    uint32_t lines_seen;
    uint64_t recent_lines[1 << RECENT_LINE_BITS];
    uint64_t latest_doubts[RECENT_THREADS]; /* of each thread's latest sample: see is_certain */
};

/* One sample's access, as far as it has been found. */
struct sampled_access {
    struct pt_accesses *accesses;
    const struct pt_space *space;
    const struct pt_sample_event *sample;
    struct pt_cursor cursor;
    bool has_cursor;
    const struct pt_mapping *code;
    const struct pt_access_site *site; /* NULL unless .accesses->values are its values */
    struct pt_site_evidence evidence;
    uint64_t *doubt; /* its thread's */
    uint64_t previous_doubt;
    struct pt_data_question question;
    struct pt_cache_access access;
};

struct pt_accesses *pt_accesses_create(const struct pt_target *target, struct pt_field_names *names,
                                       bool of_all_samples)
{
    struct pt_accesses *accesses = g_new0(struct pt_accesses, 1);

    accesses->target = target;
    accesses->names = names;
    accesses->of_all_samples = of_all_samples;
    accesses->sites = pt_access_sites_create();
    accesses->values = g_array_new(false, false, sizeof(struct pt_term_value));
    return accesses;
}

void pt_accesses_destroy(struct pt_accesses *accesses)
{
    g_array_unref(accesses->values);
    pt_unwinder_destroy(accesses->unwinder);
    pt_access_sites_destroy(accesses->sites);
    g_free(accesses);
}

static const struct pt_term_value *value_of(const struct sampled_access *found, pt_term_id id)
{
    return &g_array_index(found->accesses->values, struct pt_term_value, id);
}

/* Whether the site ran last, and not a jump to the instruction after it. A jump into a loop holds
 * no thread up, so it does not take two samples in a row, with one address. */
static bool is_certain(struct sampled_access *found, const struct pt_access_site *site)
{
    GArray *values = found->accesses->values;
    bool has_other_way = pt_site_has_other_way(site, &found->evidence, values);

    if (!pt_site_evaluate(site, &found->evidence, values))
        return false;
    if (!has_other_way || !site->other_way_enters_loop)
        return !has_other_way;
    *found->doubt =
        pt_int_hash(found->sample->ip) ^ value_of(found, site->operand.address)->known_parts;
    return *found->doubt == found->previous_doubt;
}

/* Takes the site's size and direction, and keeps it if the sample agrees with it. */
static void use_site(struct sampled_access *found, const struct pt_access_site *site, bool has_run)
{
    found->evidence =
        (struct pt_site_evidence){found->code->bias, found->has_cursor ? &found->cursor : NULL,
                                  has_run, .address = found->sample->data_address};
    found->access.size = found->access.size ?: site->operand.size;
    found->access.write |= site->operand.write;
    if (is_certain(found, site))
        found->site = site;
}

/* A precise sample is at its instruction and has the registers from after it, as has a breakpoint,
 * which is inside its instruction. A fault comes before. Any other sample is at the next one. */
static enum pt_site_finding find_site(struct sampled_access *found)
{
    const struct pt_sample_event *sample = found->sample;
    const struct pt_mapping *code =
        sample->in_kernel ? NULL : pt_space_find(found->space, sample->ip);
    bool is_exact = sample->data_address || sample->interrupt_pc;
    const struct pt_access_site *site;

    if (!code || (!pt_mapping_has_file(code) && code->module->kind != PT_MODULE_VDSO))
        return PT_SITE_UNKNOWN;
    found->code = code;
    found->has_cursor = !sample->starts_at_interrupt && pt_cursor_init(&found->cursor, sample) &&
                        !found->cursor.registers.is_32_bit;
    if (!found->has_cursor && !sample->data_address)
        return PT_SITE_UNKNOWN;

    uint64_t elf_addr = sample->ip - code->bias;
    enum pt_site_finding finding = (is_exact ? pt_access_sites_at : pt_access_sites_before)(
        found->accesses->sites, code->module, elf_addr, &site);
    if (finding == PT_SITE_FOUND)
        use_site(found, site, sample->interrupt_pc || site->elf_addr != elf_addr);
    return finding;
}

static void place_in_module(struct pt_data_step *step, struct pt_module *module, uint64_t elf_addr)
{
    step->module = module;
    step->variable = pt_module_variable_symbol(module, elf_addr);
    step->position = step->variable ? elf_addr - step->variable->start : 0;
}

static struct pt_data_step step_at(const struct sampled_access *found, uint64_t address)
{
    const struct pt_mapping *mapping = pt_space_find(found->space, address);
    struct pt_data_step step = {.address = address};

    if (mapping)
        place_in_module(&step, mapping->module, address - mapping->bias);
    return step;
}

/* Follows the pointers that led to the address, as far back as the sample tells. */
static void add_pointers(struct sampled_access *found)
{
    const struct pt_access_site *site = found->site;
    struct pt_data_question *question = &found->question;

    for (pt_term_id address = site->operand.address;;) {
        struct pt_data_step *step = &question->steps[question->step_count - 1];
        pt_term_id pointer =
            pt_site_pointer(site, found->accesses->values, address, &step->indexed);
        const struct pt_term *load = &site->terms[pointer];

        step->pointer = value_of(found, pointer)->number;
        address = load->left;
        if (step->variable || question->step_count == PT_MOST_DATA_STEPS || !step->pointer ||
            load->operation != PT_TERM_LOAD || !value_of(found, address)->known)
            return;
        question->steps[question->step_count++] = step_at(found, value_of(found, address)->number);
    }
}

static void add_frame(struct sampled_access *found)
{
    struct pt_data_question *question = &found->question;
    struct pt_accesses *accesses = found->accesses;

    /* Without registers, the code may be another machine's. */
    if (!found->has_cursor && pt_module_machine(question->code) != pt_arch.machine)
        return;
    for (unsigned number = 0; number < MIN(pt_arch.dwarf_count, PT_FLOW_REGISTERS); number++) {
        const struct pt_term_value *value =
            value_of(found, found->site->before.registers[pt_arch.from_dwarf[number]]);

        question->registers[number] = value->number;
        question->known |= (uint32_t)value->known << number;
    }
    if (!found->has_cursor)
        return;
    if (!accesses->unwinder)
        accesses->unwinder = pt_unwinder_create();
    question->cfa = pt_unwinder_callers_sp(accesses->unwinder, found->space, &found->cursor);
}

static void pose_question(struct sampled_access *found, struct pt_data_step step)
{
    struct pt_data_question *question = &found->question;

    question->steps[0] = step;
    question->step_count = 1;
    question->size = found->access.size;
    if (!found->site)
        return;
    question->code = found->code->module;
    question->elf_addr = found->site->elf_addr;
    if (!step.variable) {
        add_pointers(found);
        add_frame(found);
    }
}

/* The stack of a thread other than the first is a mapping like any other, or a part of one. */
static bool is_on_own_stack(const struct sampled_access *found, const struct pt_mapping *mapping,
                            uint64_t address)
{
    uint64_t sp = found->cursor.sp, copied_to = sp + found->sample->stack_size;

    if (!found->has_cursor || address < sp - RED_ZONE || mapping != pt_space_find(found->space, sp))
        return false;
    if (found->sample->stack_reaches_top || mapping->end <= copied_to)
        return address < copied_to;
    return address < MAX(found->question.cfa, sp);
}

static uint32_t intern_datum(const struct sampled_access *found, const char *name,
                             const char *place)
{
    struct pt_profile *profile = found->accesses->target->profile;

    pt_profile_lock(profile);
    uint32_t id = pt_profile_intern_datum(profile, &(struct pt_datum){name, place});
    pt_profile_unlock(profile);
    return id;
}

static uint32_t name_variable(const struct sampled_access *found)
{
    const struct pt_data_step *step = found->question.steps;
    g_autofree char *name = pt_demangle_variable(step->variable->name);

    return intern_datum(found, name, step->module->name);
}

static bool is_kernels(uint64_t address)
{
    return address >> 63;
}

static uint32_t name_address(const struct sampled_access *found, uint64_t address)
{
    const struct pt_mapping *mapping = pt_space_find(found->space, address);

    if (found->question.steps->variable)
        return name_variable(found);
    if (!mapping && is_kernels(address))
        return intern_datum(found, "[kernel]", "[kernel]");
    /* The kernel does not report what mremap has moved. */
    if (!mapping)
        return intern_datum(found, "[unknown mapping]", NULL);
    if (mapping->module->kind == PT_MODULE_ANONYMOUS && is_on_own_stack(found, mapping, address))
        return intern_datum(found, "[stack]", "[stack]");
    if (mapping->shared && g_str_equal(mapping->module->name, "[anon]")) {
        g_autofree char *name = g_strdup_printf("[shared %04" PRIx64 "]", mapping->shared >> 48);

        return intern_datum(found, name, mapping->module->name);
    }
    return pt_locations_datum(found->accesses->target->locations, found->space, address);
}

static bool keeps_line(struct pt_accesses *accesses, uint64_t key)
{
    uint64_t *recent = &accesses->recent_lines[pt_int_hash(key) >> (64 - RECENT_LINE_BITS)];
    bool is_recent = *recent == key;

    *recent = key;
    return is_recent || (accesses->lines_seen < FIRST_LINES && ++accesses->lines_seen);
}

static void place_in_line(struct sampled_access *found, uint64_t address)
{
    const struct pt_mapping *mapping = pt_space_find(found->space, address);
    uint64_t shared = mapping ? mapping->shared : 0;

    if (shared)
        address -= mapping->shared_bias;
    else if (is_kernels(address))
        shared = KERNEL_MEMORY;
    if (!keeps_line(found->accesses, address / PT_CACHE_LINE ^ shared))
        return;
    found->access.offset = address % PT_CACHE_LINE;
    found->access.line = address - found->access.offset;
    found->access.shared = shared;
}

static void find_field(struct sampled_access *found)
{
    const struct pt_data_step *step = found->question.steps;

    found->access.position = step->variable ? step->position + 1 : 0;
    if (step->variable || found->question.code)
        pt_field_names_find(found->accesses->names, &found->question, &found->access);
}

static uint32_t describe_address(struct sampled_access *found, uint64_t address)
{
    pose_question(found, step_at(found, address));
    place_in_line(found, address);
    find_field(found);
    return name_address(found, address);
}

/* x86-64 has no register for the thread pointer that a sample could hold. */
static uint32_t describe_thread_local(struct sampled_access *found,
                                      const struct pt_term_value *address)
{
    struct pt_module *module = found->code->module;
    uint64_t elf_addr = pt_module_thread_local_address(module, address->known_parts);
    struct pt_data_step step = {0};

    if (elf_addr && !address->has_unknown_part)
        place_in_module(&step, module, elf_addr);
    if (!step.variable)
        return intern_datum(found, "[thread-local]", NULL);
    pose_question(found, step);
    find_field(found);
    return name_variable(found);
}

/* An index stays within its array. A compiler may move the base a little before the array's start,
 * which is the end of another variable, so the base counts only near a variable's own start. */
static bool is_start_of_array(const struct sampled_access *found, const struct pt_data_step *step)
{
    const struct pt_term *terms = found->site->terms, *sum = &terms[found->site->operand.address];
    bool is_displaced =
        sum->operation == PT_TERM_ADD && terms[sum->right].operation == PT_TERM_CONSTANT;

    if (!step->variable)
        return step->module && step->module->kind == PT_MODULE_ANONYMOUS &&
               step->address >= LOWEST_POINTER;
    return step->variable->size > found->access.size &&
           (step->position < MIN(PT_CACHE_LINE, step->variable->size / 2) ||
            (is_displaced && step->position == terms[sum->right].number));
}

/* Unoptimised code loads a pointer and overwrites it at once. The place of the data is then lost,
 * but the pointer's variable still tells the field. */
static uint32_t describe_lost_pointer(struct sampled_access *found)
{
    GArray *values = found->accesses->values;

    found->evidence.lost_pointer = pt_site_lost_pointer(found->site, values);
    if (!found->evidence.lost_pointer || !pt_site_evaluate(found->site, &found->evidence, values))
        return PT_DATUM_NONE;

    const struct pt_term_value *address = value_of(found, found->site->operand.address);
    found->question.lost_index = address->has_unknown_part;
    pose_question(found, (struct pt_data_step){.address = address->known_parts});
    find_field(found);
    return intern_datum(found, PT_UNKNOWN_DATA, NULL);
}

/* PT_DATUM_NONE where the registers do not tell. */
static uint32_t describe_rebuilt(struct sampled_access *found)
{
    const struct pt_term_value *address = value_of(found, found->site->operand.address);

    if (address->has_thread_pointer)
        return describe_thread_local(found, address);
    if (address->known)
        return describe_address(found, address->number);

    /* The load has overwritten its index, but its base is still there. */
    struct pt_data_step base = step_at(found, address->known_parts);
    if (!is_start_of_array(found, &base))
        return describe_lost_pointer(found);
    found->question.lost_index = true;
    pose_question(found, base);
    find_field(found);
    return name_address(found, base.address);
}

static void store(struct sampled_access *found, uint32_t datum, struct pt_sample *row)
{
    struct pt_profile *profile = found->accesses->target->profile;

    if (!found->access.line && !found->access.shared)
        found->access.position = 0;
    row->datum = datum ?: intern_datum(found, PT_UNKNOWN_DATA, NULL);
    pt_profile_lock(profile);
    row->access = pt_profile_intern_access(profile, &found->access) + 1;
    pt_profile_unlock(profile);
}

static void describe(struct sampled_access *found, struct pt_sample *row)
{
    const struct pt_access *report = found->sample->access;
    uint64_t address = found->sample->data_address;

    if (report) {
        row->latency = report->latency;
        found->access = (struct pt_cache_access){.size = report->size,
                                                 .level = report->level,
                                                 .write = report->write,
                                                 .estimated = report->estimated,
                                                 .modified_elsewhere = report->modified_elsewhere,
                                                 .remote = report->remote};
    }
    if (report && !address) {
        store(found, PT_DATUM_NONE, row);
        return;
    }

    enum pt_site_finding finding = find_site(found);
    if (address) {
        store(found, describe_address(found, address), row);
        return;
    }
    /* A sample has the registers of the user's code alone. */
    if (finding == PT_SITE_NO_ACCESS || found->sample->in_kernel)
        return;

    uint32_t datum = found->site ? describe_rebuilt(found) : PT_DATUM_NONE;
    if (datum == PT_DATUM_NONE)
        found->access = (struct pt_cache_access){0};
    found->access.estimated = true;
    store(found, datum, row);
}

uint64_t pt_accesses_describe(struct pt_accesses *accesses, const struct pt_space *space,
                              uint32_t tid, const struct pt_sample_event *sample,
                              struct pt_sample *row)
{
    if (accesses->of_all_samples || sample->access) {
        uint64_t *doubt = &accesses->latest_doubts[tid % RECENT_THREADS];
        struct sampled_access found = {accesses, space, sample, .doubt = doubt,
                                       .previous_doubt = *doubt};

        *doubt = 0;
        describe(&found, row);
        return found.site ? found.site->elf_addr + found.code->bias : sample->ip;
    }
    if (sample->data_address)
        row->datum = pt_locations_datum(accesses->target->locations, space, sample->data_address);
    return sample->ip;
}
