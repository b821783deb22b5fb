#include "src/jitcode/ranges.h"

/* Filed under its end, so that one search finds the first piece that reaches past an address. */
struct code_piece {
    uint64_t start;
    uint64_t end;
    struct pt_method *method;
};

int pt_address_compare(const void *left, const void *right, void *unused)
{
    return ((uint64_t)left > (uint64_t)right) - ((uint64_t)left < (uint64_t)right);
}

static void destroy_piece(void *piece)
{
    pt_method_release(((struct code_piece *)piece)->method);
    g_free(piece);
}

void pt_code_ranges_init(struct pt_code_ranges *ranges)
{
    ranges->pieces = g_tree_new_full(pt_address_compare, NULL, NULL, destroy_piece);
    ranges->keyed = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    ranges->serials = 0;
}

void pt_code_ranges_deinit(struct pt_code_ranges *ranges)
{
    g_hash_table_unref(ranges->keyed);
    g_tree_destroy(ranges->pieces);
}

static struct code_piece *first_within(const struct pt_code_ranges *ranges, uint64_t start,
                                       uint64_t size)
{
    GTreeNode *node = g_tree_upper_bound(ranges->pieces, (void *)start);
    struct code_piece *piece = node ? g_tree_node_value(node) : NULL;

    return piece && piece->start < start + size ? piece : NULL;
}

struct pt_method *pt_code_ranges_find(const struct pt_code_ranges *ranges, uint64_t address)
{
    const struct code_piece *piece = first_within(ranges, address, 1);

    return piece ? piece->method : NULL;
}

bool pt_code_ranges_is_vacant(const struct pt_code_ranges *ranges, const struct pt_method *method)
{
    return !first_within(ranges, method->code.start, method->code.size);
}

bool pt_code_ranges_is_whole(const struct pt_code_ranges *ranges, const struct pt_method *method)
{
    const struct code_piece *piece = first_within(ranges, method->code.start, 1);

    return piece && piece->method == method && piece->end - method->code.start == method->code.size;
}

static void add_piece(struct pt_code_ranges *ranges, uint64_t start, uint64_t end,
                      struct pt_method *method)
{
    struct code_piece piece = {start, end, g_rc_box_acquire(method)};

    method->pieces++;
    g_tree_insert(ranges->pieces, (void *)end, g_memdup2(&piece, sizeof(piece)));
}

static void unindex(struct pt_code_ranges *ranges, struct pt_method *method)
{
    if (!method->same_key.data)
        return;

    GQueue *same_key = g_hash_table_lookup(ranges->keyed, (void *)method->key);
    g_queue_unlink(same_key, &method->same_key);
    method->same_key.data = NULL;
    if (!same_key->length)
        g_hash_table_remove(ranges->keyed, (void *)method->key);
}

void pt_code_ranges_kill(struct pt_code_ranges *ranges, struct pt_method *method)
{
    unindex(ranges, method);
    pt_method_kill(method);
}

static void cut_out(struct pt_code_ranges *ranges, struct code_piece *piece, uint64_t start,
                    uint64_t end)
{
    g_tree_steal(ranges->pieces, (void *)piece->end);
    if (piece->start < start)
        add_piece(ranges, piece->start, start, piece->method);
    if (piece->end > end)
        add_piece(ranges, end, piece->end, piece->method);
    if (!--piece->method->pieces)
        unindex(ranges, piece->method);
    destroy_piece(piece);
}

void pt_code_ranges_place(struct pt_code_ranges *ranges, struct pt_method *method)
{
    uint64_t start = method->code.start;
    uint64_t size = method->code.size;

    for (struct code_piece *piece; (piece = first_within(ranges, start, size));) {
        struct pt_method *former = piece->method;

        if (former != method && !former->dead) {
            method->doubtful |=
                !method->time &&
                (former->doubtful || strcmp(former->text->name, method->text->name) != 0);
            if (former->flags & PT_AGENT_CODE_INDIVISIBLE && former->time <= method->time)
                pt_code_ranges_kill(ranges, former);
        }
        cut_out(ranges, piece, start, start + size);
    }
    method->serial = method->serial ?: ++ranges->serials;
    add_piece(ranges, start, start + size, method);
}

void pt_code_ranges_index(struct pt_code_ranges *ranges, struct pt_method *method)
{
    if (!method->key)
        return;

    GQueue *same_key = g_hash_table_lookup(ranges->keyed, (void *)method->key);
    if (!same_key) {
        same_key = g_new0(GQueue, 1);
        g_hash_table_insert(ranges->keyed, (void *)method->key, same_key);
    }
    method->same_key.data = method;
    g_queue_push_head_link(same_key, &method->same_key);
}

struct pt_method *pt_code_ranges_latest(const struct pt_code_ranges *ranges, uint64_t key)
{
    GQueue *same_key = g_hash_table_lookup(ranges->keyed, (void *)key);

    return same_key ? same_key->head->data : NULL;
}
