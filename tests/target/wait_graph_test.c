/* Deadlocks in made-up waits. */
#include "src/profile/deadlocks.h"
#include "src/profile/waiting.h"
#include "src/target/wait_graph.h"
#include "tests/support/check.h"

#define PID 10
#define STEP (100 * PT_MILLISECOND)

/* Thread, lock and holder are numbers from 1 on, and 0 is none. */
struct made_up_edge {
    uint32_t waiter;
    uint32_t lock;
    uint32_t holder;
    bool endless;
};

#define EDGES(...) ((const struct made_up_edge[]){__VA_ARGS__, {0}})
#define PAIR EDGES({1, 1, 2, false}, {2, 2, 1, false})
#define NOTHING ((const struct made_up_edge[]){{0}})

static struct pt_target target;
static struct pt_wait_graph *graph;
static uint64_t now;

static void thread_gone(void *user, struct pt_task *task)
{
    pt_wait_graph_forget(graph, task);
}

static void process_gone(void *user, struct pt_task_process *process)
{
}

static void finish(void *unused)
{
    pt_tasks_destroy(target.tasks);
    pt_wait_graph_destroy(graph);
    pt_row_writer_destroy(target.rows);
    pt_profile_destroy(target.profile);
}

static void begin(void)
{
    target.profile = pt_profile_create();
    target.tasks = pt_tasks_create(target.profile, PT_NONE,
                                   (struct pt_task_listener){thread_gone, process_gone, NULL});
    target.rows = pt_row_writer_create(target.profile, target.tasks);
    graph = pt_wait_graph_create(&target);
    now = PT_SECOND;
    check_defer(finish, NULL);
    pt_row_writer_apply(target.rows, 0,
                        &(struct pt_event){.kind = PT_EVENT_COUNTER, .counter.name = "cycles"});
    pt_row_writer_add_metric(
        target.rows, &(struct pt_metric){.name = PT_LOCK_WAIT_METRIC, .kind = PT_METRIC_AGENT});
    for (const char *const *name = (const char *const[]){"a", "b", "c", NULL}; *name; name++)
        pt_profile_intern_datum(target.profile, &(struct pt_datum){*name, NULL});
}

static struct pt_graph_party party(uint32_t tid)
{
    return (struct pt_graph_party){.task = tid ? pt_tasks_get(target.tasks, PID, tid) : NULL};
}

static void look(int times, const struct made_up_edge *edges)
{
    for (; times--; now += STEP) {
        for (const struct made_up_edge *edge = edges; edge->waiter; edge++)
            pt_wait_graph_see(graph,
                              &(struct pt_graph_wait){party(edge->waiter), party(edge->holder),
                                                      edge->lock, .endless = edge->endless},
                              now);
        pt_wait_graph_review(graph, now);
    }
}

/* Each deadlock's threads, as in "(1 2)" for a circle and "[1 2]" for any other. */
static const char *found_from(uint64_t from, uint64_t to)
{
    struct pt_filter filter = PT_FILTER_ALL;
    GString *text = g_string_new(NULL);

    filter.from = from;
    filter.to = to;

    g_autoptr(GPtrArray) deadlocks = pt_deadlocks_find(target.profile, &filter);
    for (uint32_t i = 0; i < deadlocks->len; i++) {
        const struct pt_deadlock *deadlock = deadlocks->pdata[i];

        for (uint32_t j = 0; j < deadlock->count; j++)
            g_string_append_printf(
                text, "%c%u", j ? ' ' : "[("[deadlock->is_circle],
                pt_profile_thread(target.profile, deadlock->waits[j].thread) -> tid);
        g_string_append_c(text, "])"[deadlock->is_circle]);
    }
    return check_defer(g_free, g_string_free(text, false));
}

static const char *found(void)
{
    return found_from(0, PT_TIME_END);
}

TEST(circles_are_named_in_order_and_without_bystanders)
{
    begin();
    look(4, EDGES({1, 1, 3, false}, {3, 2, 2, false}, {2, 3, 1, false}, {4, 1, 3, false},
                  {5, 1, 6, false}, {6, 0, 5, false}, {7, 1, 8, false}));
    CHECK_TEXT(found(), "(1 3 2)(5 6)");
}

TEST(a_circle_that_one_look_contradicts_is_none)
{
    begin();
    for (int round = 0; round < 5; round++) {
        look(3, PAIR);
        look(1, EDGES({1, 1, 2, false}, {2, 2, round % 2 ? 0 : 3, false}));
    }
    CHECK_TEXT(found(), "");
}

TEST(waits_that_did_not_overlap_make_no_circle)
{
    begin();
    look(5, EDGES({1, 1, 2, false}));
    look(5, EDGES({2, 2, 1, false}));
    CHECK_TEXT(found(), "");
}

TEST(threads_that_take_turns_at_one_lock_are_no_circle)
{
    begin();
    for (int looks = 1; looks <= 6; looks++) {
        for (int turn = 0; turn < 12; turn++) {
            look(looks, turn % 2 ? EDGES({1, 1, 2, false}) : EDGES({2, 1, 1, false}));
            CHECK_TEXT(found(), "");
        }
    }
}

TEST(nor_are_those_that_wait_by_turns_for_two_locks)
{
    begin();
    for (int turn = 0; turn < 12; turn++) {
        look(2, turn % 2 ? EDGES({1, 1, 2, false}) : EDGES({2, 2, 1, false}));
        CHECK_TEXT(found(), "");
    }
}

TEST(locks_of_one_name_can_make_a_circle)
{
    begin();
    look(4, EDGES({1, 1, 2, false}, {3, 1, 2, false}, {2, 1, 1, false}));
    CHECK_TEXT(found(), "(1 2)");
}

TEST(reporters_may_differ_in_pace)
{
    begin();
    for (int i = 0; i < 4; i++) {
        pt_wait_graph_see(graph, &(struct pt_graph_wait){party(2), party(1), 2, .reporter = &now},
                          now);
        look(3, EDGES({1, 1, 2, false}));
    }
    CHECK_TEXT(found(), "(1 2)");
}

TEST(a_short_doubt_does_not_move_its_start)
{
    begin();
    look(10, PAIR);
    look(1, EDGES({1, 1, 0, false}, {2, 2, 1, false}));
    look(20, PAIR);
    CHECK_TEXT(found_from(0, PT_SECOND + 1), "(1 2)");
}

TEST(one_that_ends_is_taken_back)
{
    begin();
    look(10, PAIR);
    CHECK_TEXT(found(), "(1 2)");
    look(1, EDGES({1, 0, 0, false}, {2, 2, 1, false}));
    CHECK_TEXT(found(), "");
    look(4, PAIR);
    CHECK_TEXT(found(), "(1 2)");
    look(20, NOTHING);
    CHECK_TEXT(found(), "");
}

TEST(one_that_is_killed_stays_within_its_time)
{
    begin();
    look(30, PAIR);
    for (uint32_t tid = 1; tid <= 2; tid++) {
        pt_tasks_apply(
            target.tasks,
            &(struct pt_event){.kind = PT_EVENT_EXIT, .pid = PID, .tid = tid, .time = now});
        look(1, tid == 1 ? EDGES({2, 2, 0, false}) : NOTHING);
    }
    look(50, NOTHING);
    CHECK_TEXT(found(), "(1 2)");
    CHECK_TEXT(found_from(2 * PT_SECOND, 2 * PT_SECOND + 1), "(1 2)");
    CHECK_TEXT(found_from(0, PT_SECOND), "");
    CHECK_TEXT(found_from(7 * PT_SECOND, PT_TIME_END), "");
}

TEST(without_holders_only_endless_waits_count)
{
    begin();
    look(10, EDGES({1, 1, 0, false}, {2, 2, 1, false}));
    CHECK_TEXT(found(), "");
    look(4, EDGES({1, 1, 0, true}, {2, 2, 1, true}));
    CHECK_TEXT(found(), "[1 2]");
}
