/* What users type: lists of events, and formulas. Recordings hold formulas too. */
#include "counters/events/family.h"
#include "counters/events/machine.h"
#include "src/profile/formula.h"
#include "tests/fuzz/target.h"

static int always_opens(const struct pt_encoding *encoding)
{
    return 0;
}

/* The linker puts these in place of the product's. Comparing each unknown event with the thousands
 * that libpfm4 knows would take nearly all the time. */
bool native_exists(const char *name) __asm__("__wrap_pt_native_exists");
void visit_names(const struct pt_machine *machine,
                 struct pt_name_visitor *visitor) __asm__("__wrap_pt_visit_names");

void visit_names(const struct pt_machine *machine, struct pt_name_visitor *visitor)
{
    visitor->visit(visitor, "cycles", "", "");
}

bool native_exists(const char *name)
{
    return g_str_equal(name, "native");
}

static uint64_t plan_events(struct pt_bytes input)
{
    static struct pt_machine *machine;
    g_autofree char *events = input_text(input);
    g_autoptr(pt_plan) plan = NULL;

    if (!machine) {
        machine = pt_machine_create(FUZZ_SYSFS);
        machine->try_open = machine->try_overflow = always_opens;
    }

    g_autoptr(pt_error) error = pt_plan_create_for(machine, events, &plan);
    g_assert(error || plan->counters->len);
    return !error;
}

static void make_event_seeds(GPtrArray *seeds)
{
    static const char *const lists[] = {
        "cycles:upp,page-faults",      "{ cycles : u, cs } : k",
        "L1-dcache-load-misses r01c2", "cpu/event=0x3c,umask=1,period=9,name=x/k",
        "cpu/slots,freq=99/",          "mem:0x1000/8:w",
        "sched:sched_switch",          "PAPI_TOT_CYC",
    };

    seed_add_texts(seeds, lists, G_N_ELEMENTS(lists));
}

FUZZ_TARGET("events", plan_events, make_event_seeds)

/* Each line is a formula, which the later ones know as d, e and f. */
static uint64_t evaluate_formulas(struct pt_bytes input)
{
    struct pt_formula_operand operands[] = {
        {"cycles"}, {"cache-misses"}, {"cpu/event=1/"}, {"d"}, {"e"}, {"f"}};
    const struct pt_cell cells[G_N_ELEMENTS(operands)] = {{UINT64_MAX, 99}, {0, 99}, {7, 1}};
    g_autoptr(GPtrArray) formulas = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = input_text(input);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 3);

    for (uint32_t known = 3; lines[known - 3]; known++) {
        struct pt_formula *formula;
        g_autoptr(pt_error) error = pt_formula_compile(lines[known - 3], operands, known, &formula);

        if (error)
            return 0;
        g_ptr_array_add(formulas, formula);
        g_assert(pt_formula_operands(formula) >> known == 0);
        pt_formula_evaluate(formula, cells);
        operands[known].formula = formula;
    }
    return formulas->len;
}

static void make_formula_seeds(GPtrArray *seeds)
{
    static const char *const formulas[] = {"cache-misses / cycles * 1e3",
                                           "(cycles - 1.5) / \"cpu/event=1/\"\nd * d\ne + d"};

    seed_add_texts(seeds, formulas, G_N_ELEMENTS(formulas));
}

FUZZ_TARGET("formula", evaluate_formulas, make_formula_seeds)
