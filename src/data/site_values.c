#include "src/data/site_values.h"

#include "src/unwind/arch.h"

struct site_evaluation {
    const struct pt_access_site *site;
    const struct pt_site_evidence *evidence;
    const struct pt_register_terms *state; /* in which the sample found the thread */
    struct pt_term_value *values;
    bool has_learnt;
    bool is_contradicted;
};

static void learn(struct site_evaluation *evaluation, pt_term_id id, uint64_t number)
{
    struct pt_term_value *value = &evaluation->values[id];

    evaluation->is_contradicted |= value->known && value->number != number;
    evaluation->has_learnt |= !value->known;
    value->number = number;
    value->known = true;
}

static uint64_t operate(enum pt_operation operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case PT_TERM_ADD:
        return left + right;
    case PT_TERM_SUBTRACT:
        return left - right;
    case PT_TERM_MULTIPLY:
        return left * right;
    case PT_TERM_MULTIPLY_HIGH:
        return (unsigned __int128)left * right >> 64;
    case PT_TERM_DIVIDE:
        return right ? left / right : 0;
    case PT_TERM_BELOW:
        return left < right;
    case PT_TERM_AND:
        return left & right;
    case PT_TERM_OR:
        return left | right;
    case PT_TERM_XOR:
        return left ^ right;
    case PT_TERM_SHIFT_LEFT:
        return left << (right & 63);
    case PT_TERM_SHIFT_RIGHT:
        return left >> (right & 63);
    default:
        return (int64_t)left >> (right & 63);
    }
}

/* The sample has a copy of the stack, and so of what was spilled there. */
static void load_again(struct site_evaluation *evaluation, pt_term_id id)
{
    const struct pt_term *term = &evaluation->site->terms[id];
    const struct pt_term_value *address = &evaluation->values[term->left];
    uint64_t word;

    if (!evaluation->values[id].known && address->known && evaluation->evidence->cursor &&
        id >= evaluation->state->first_fresh_load && term->number - 1 < sizeof(word) &&
        pt_cursor_read(evaluation->evidence->cursor, address->number, &word))
        learn(evaluation, id, word & UINT64_MAX >> (64 - 8 * term->number));
}

static void find_result(struct site_evaluation *evaluation, pt_term_id id)
{
    const struct pt_term *term = &evaluation->site->terms[id];
    const struct pt_term_value *left = &evaluation->values[term->left];
    const struct pt_term_value *right = &evaluation->values[term->right];

    if (term->operation == PT_TERM_CONSTANT)
        learn(evaluation, id, term->number);
    else if (term->operation == PT_TERM_MODULE_ADDRESS)
        learn(evaluation, id, term->number + evaluation->evidence->bias);
    else if (term->operation == PT_TERM_LOAD)
        load_again(evaluation, id);
    else if (term->operation == PT_TERM_GIVEN)
        learn(evaluation, term->left, term->number);
    else if (term->operation >= PT_TERM_ADD && left->known && right->known)
        learn(evaluation, id, operate(term->operation, left->number, right->number));
}

/* A sum or a difference gives back either operand for the other. */
static void find_operand(struct site_evaluation *evaluation, pt_term_id id)
{
    const struct pt_term *term = &evaluation->site->terms[id];
    const struct pt_term_value *left = &evaluation->values[term->left];
    const struct pt_term_value *right = &evaluation->values[term->right];
    uint64_t result = evaluation->values[id].number;
    bool adds = term->operation == PT_TERM_ADD;

    if (!evaluation->values[id].known || left->known == right->known ||
        (!adds && term->operation != PT_TERM_SUBTRACT))
        return;
    if (right->known)
        learn(evaluation, term->left, adds ? result - right->number : result + right->number);
    else
        learn(evaluation, term->right, adds ? result - left->number : left->number - result);
}

static void gather_parts(struct site_evaluation *evaluation, pt_term_id id)
{
    const struct pt_term *term = &evaluation->site->terms[id];
    const struct pt_term_value *left = &evaluation->values[term->left];
    const struct pt_term_value *right = &evaluation->values[term->right];
    struct pt_term_value *value = &evaluation->values[id];
    bool is_sum = term->operation == PT_TERM_ADD;

    value->has_thread_pointer = term->operation == PT_TERM_THREAD_POINTER ||
                                (is_sum && left->has_thread_pointer != right->has_thread_pointer);
    if (is_sum && (!value->known || value->has_thread_pointer)) {
        value->known_parts = left->known_parts + right->known_parts;
        value->has_unknown_part = left->has_unknown_part || right->has_unknown_part;
    } else if (!value->has_thread_pointer) {
        value->known_parts = value->number;
        value->has_unknown_part = !value->known;
    }
}

bool pt_site_evaluate(const struct pt_access_site *site, const struct pt_site_evidence *evidence,
                      GArray *values)
{
    struct site_evaluation evaluation = {site, evidence,
                                         .state = evidence->has_run ? &site->after : &site->before};

    g_array_set_size(values, site->term_count);
    evaluation.values = memset(values->data, 0, site->term_count * sizeof(struct pt_term_value));
    for (unsigned index = 0; evidence->cursor && index < PT_FLOW_REGISTERS; index++) {
        uint64_t number;

        if (pt_register_get(evidence->cursor, index, &number))
            learn(&evaluation, evaluation.state->registers[index], number);
    }
    if (evidence->address)
        learn(&evaluation, site->operand.address, evidence->address);
    if (evidence->lost_pointer)
        learn(&evaluation, evidence->lost_pointer, PT_LOST_POINTER);
    do {
        for (uint32_t id = PT_FLOW_REGISTERS; id < site->term_count; id++)
            find_result(&evaluation, id);
        evaluation.has_learnt = false;
        for (uint32_t id = site->term_count; id-- > PT_FLOW_REGISTERS;)
            find_operand(&evaluation, id);
    } while (evaluation.has_learnt);
    for (uint32_t id = 0; id < site->term_count; id++)
        gather_parts(&evaluation, id);
    return !evaluation.is_contradicted;
}

bool pt_site_has_other_way(const struct pt_access_site *site,
                           const struct pt_site_evidence *evidence, GArray *scratch)
{
    while ((site = site->other_way)) {
        if (pt_site_evaluate(site, evidence, scratch))
            return true;
    }
    return false;
}

pt_term_id pt_site_lost_pointer(const struct pt_access_site *site, const GArray *values)
{
    const struct pt_term_value *value = (const void *)values->data;
    g_autofree bool *is_summand = g_new0(bool, site->term_count);
    pt_term_id found = 0;

    is_summand[site->operand.address] = true;
    for (pt_term_id id = site->operand.address; id >= PT_FLOW_REGISTERS; id--) {
        const struct pt_term *term = &site->terms[id];

        if (!is_summand[id] || value[id].known)
            continue;
        if (term->operation == PT_TERM_ADD) {
            is_summand[term->left] = is_summand[term->right] = true;
        } else if (term->operation == PT_TERM_LOAD && term->number == sizeof(uint64_t) &&
                   value[term->left].known) {
            if (found)
                return 0;
            found = id;
        }
    }
    return found;
}

pt_term_id pt_site_pointer(const struct pt_access_site *site, const GArray *values,
                           pt_term_id address, bool *indexed)
{
    *indexed = false;
    for (;;) {
        const struct pt_term *term = &site->terms[address];
        const struct pt_term_value *left = &g_array_index(values, struct pt_term_value, term->left);
        const struct pt_term_value *right =
            &g_array_index(values, struct pt_term_value, term->right);

        /* Two unknown parts may have a known sum, which is then all that there is. */
        if (term->operation != PT_TERM_ADD || (left->has_unknown_part && right->has_unknown_part))
            return address;

        bool goes_left = (int64_t)left->known_parts >= (int64_t)right->known_parts;
        *indexed |= site->terms[goes_left ? term->right : term->left].operation != PT_TERM_CONSTANT;
        address = goes_left ? term->left : term->right;
    }
}
