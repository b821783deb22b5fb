/* Finds which inlined methods an instruction is in, where the compiler has left no record of it.
 * If a way leads through it from one record to another, it is in every call that the two share.
 * It may be in further ones, unless the bytecodes between the two make no call. */
#include "agents/hotspot/nearby_records.h"

#define MAX_KEPT_POSITIONS (1 << 16) /* of one blob */
#define MAX_DEPTH 64
#define LAST_INDEX UINT16_MAX

struct chain {
    struct pt_jvm_scope levels[MAX_DEPTH]; /* outermost first */
    uint32_t depth;
    bool is_call;
};

struct inlining_estimate {
    struct pt_jvm_position position;
    uint32_t depth;
    bool lasts; /* all that it rests on could be read */
};

/* @edge is the index that stands for a record without a scope. */
static bool read_chain(const struct pt_jvm *jvm, const struct pt_jvm_blob *blob,
                       struct pt_jvm_record record, uint32_t edge, struct chain *chain)
{
    struct pt_jvm_scope level = {blob->method, edge, record.scope};

    chain->depth = 0;
    chain->is_call = record.is_call;
    do {
        if (chain->depth == MAX_DEPTH ||
            (level.caller && !pt_jvm_blob_read_scope(blob, &jvm->layout, level.caller, &level)))
            return false;
        memmove(chain->levels + 1, chain->levels, chain->depth++ * sizeof(level));
        chain->levels[0] = level;
    } while (level.caller);
    return true;
}

/* Gives the bytecodes that may run between the two in one call of their method, if any do. */
static bool find_span(struct pt_jvm_bytecodes code, uint32_t from, uint32_t to, bool same_record,
                      struct pt_jvm_span *span)
{
    struct pt_jvm_span loop;
    bool in_loop =
        from >= to && pt_jvm_bytecodes_find_loop(code, (struct pt_jvm_span){to, from}, &loop);

    if (in_loop && loop.last == from)
        *span = (struct pt_jvm_span){loop.first, to};
    else if (in_loop && (from > to || same_record))
        *span = loop;
    else
        *span = (struct pt_jvm_span){from, to};
    return in_loop || (from <= to && !same_record);
}

static struct inlining_estimate compare(struct pt_jvm *jvm, const struct chain *before,
                                        const struct chain *after, bool same_record, uint64_t time)
{
    uint32_t depth = 1;

    while (depth < MIN(before->depth, after->depth) &&
           before->levels[depth - 1].index == after->levels[depth - 1].index &&
           before->levels[depth].method == after->levels[depth].method)
        depth++;

    const struct pt_jvm_scope *from = &before->levels[depth - 1];
    const struct pt_jvm_scope *to = &after->levels[depth - 1];
    const struct pt_jvm_method *method = pt_jvm_methods_get(jvm->methods, to->method, time);
    struct inlining_estimate estimate = {
        {to->caller, to->method, PT_JVM_NO_INDEX, true}, depth, method};
    struct pt_jvm_span span;

    if (!method || !find_span(method->bytecodes, from->index, to->index, same_record, &span)) {
        /* The way has left this call and come into the next, round a loop of some caller. */
        estimate.position =
            (struct pt_jvm_position){0, after->levels->method, PT_JVM_NO_INDEX, true};
        estimate.depth = 1;
        return estimate;
    }
    if (pt_jvm_stream_only_line(method->lines, span.first, span.last))
        estimate.position.index = span.first;

    /* A call that is made before, or is yet to begin, is not the one that runs. */
    struct pt_jvm_span inside = {span.first + (span.first == from->index && before->is_call),
                                 span.last - (span.last == to->index && span.last)};
    estimate.position.may_be_deeper = depth < MAX(before->depth, after->depth) ||
                                      pt_jvm_bytecodes_may_call(method->bytecodes, inside);
    return estimate;
}

static uint32_t merit_of(const struct inlining_estimate *estimate)
{
    return estimate->depth << 2 | !estimate->position.may_be_deeper << 1 |
           (estimate->position.index != PT_JVM_NO_INDEX);
}

static struct inlining_estimate
estimate_between_records(struct pt_jvm *jvm, struct pt_jvm_blob *blob, uint64_t pc, uint64_t time)
{
    struct pt_jvm_neighbours earlier = pt_jvm_records_before(jvm, blob, pc);
    struct pt_jvm_neighbours later = pt_jvm_records_after(jvm, blob, pc);
    struct inlining_estimate best = {{0, blob->method, PT_JVM_NO_INDEX, true}, .lasts = true};
    struct chain before;
    struct chain after;
    bool lasts = true;

    /* With no record on one side, the method's own entry or return is still there. */
    earlier.count += !earlier.count;
    later.count += !later.count;
    for (struct pt_jvm_record *from = earlier.records; from < earlier.records + earlier.count;
         from++) {
        if (!read_chain(jvm, blob, *from, 0, &before))
            continue;
        for (struct pt_jvm_record *to = later.records; to < later.records + later.count; to++) {
            if (!read_chain(jvm, blob, *to, LAST_INDEX, &after))
                continue;

            struct inlining_estimate next =
                compare(jvm, &before, &after, to->scope && to->scope == from->scope, time);
            lasts &= next.lasts;
            if (merit_of(&next) > merit_of(&best))
                best = next;
        }
    }
    best.lasts = lasts;
    return best;
}

/* Under -XX:+DebugNonSafepoints, a record describes the instructions that lead up to it. */
static bool find_own_record(const struct pt_jvm *jvm, const struct pt_jvm_blob *blob, uint64_t pc,
                            struct pt_jvm_position *position)
{
    uint64_t next = pt_jvm_blob_record_near(blob, &jvm->layout, pc, 0);
    uint32_t scope = next ? pt_jvm_blob_scope_at(blob, &jvm->layout, next) : 0;
    struct pt_jvm_scope level;

    if (!scope || !pt_jvm_blob_read_scope(blob, &jvm->layout, scope, &level))
        return false;
    *position = (struct pt_jvm_position){level.caller, level.method, level.index, false};
    return true;
}

struct pt_jvm_position pt_jvm_find_position(struct pt_jvm *jvm, struct pt_jvm_blob *blob,
                                            const struct pt_agent_walk *walk)
{
    struct pt_jvm_position position;
    uint32_t known = pt_int_map_get(&blob->places, walk->pc - blob->code);

    if (jvm->layout.options & PT_JVM_RECORDS_ALL &&
        find_own_record(jvm, blob, walk->pc - walk->after_call, &position))
        return position;
    if (known)
        return g_array_index(blob->positions, struct pt_jvm_position, known - 1);

    struct inlining_estimate estimate = estimate_between_records(jvm, blob, walk->pc, walk->time);
    if (!blob->positions)
        blob->positions = g_array_new(false, false, sizeof(position));
    if (estimate.lasts && blob->positions->len < MAX_KEPT_POSITIONS) {
        g_array_append_val(blob->positions, estimate.position);
        pt_int_map_intern(&blob->places, walk->pc - blob->code, blob->positions->len);
    }
    return estimate.position;
}
