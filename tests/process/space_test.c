#include "src/process/space.h"
#include "tests/support/check.h"

#define ADDRESSES 64

static struct pt_module modules[3];

static void map_code(struct pt_space *space, uint64_t start, uint64_t end, size_t module)
{
    pt_space_map(space, &(struct pt_mapping){start, end, 0, &modules[module], .executable = true});
}

TEST(agrees_with_a_table_of_every_address)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 50; round++) {
        struct pt_module *owners[ADDRESSES] = {0};
        struct pt_space space;

        pt_space_init(&space);
        for (int step = 0; step < 30; step++) {
            int start = g_rand_int_range(random, 0, ADDRESSES - 16);
            int end = start + g_rand_int_range(random, 0, 16);

            map_code(&space, start, end, step % 3);
            for (int address = 0; address < ADDRESSES; address++) {
                const struct pt_mapping *found = pt_space_find(&space, address);

                if (start <= address && address < end)
                    owners[address] = &modules[step % 3];
                CHECK((found ? found->module : NULL) == owners[address]);
            }
        }
        pt_space_deinit(&space);
    }
}

TEST(the_layout_changes_only_when_code_is_replaced)
{
    struct pt_space space;

    pt_space_init(&space);

    uint32_t layout = space.layout;
    map_code(&space, 10, 20, 0);
    map_code(&space, 20, 30, 1);
    map_code(&space, 12, 15, 0);
    CHECK_EQUAL(space.layout, layout);
    map_code(&space, 12, 15, 1);
    CHECK(space.layout != layout);
    pt_space_deinit(&space);
}

TEST(a_copy_goes_its_own_way)
{
    struct pt_space parent;
    struct pt_space child;

    pt_space_init(&parent);
    map_code(&parent, 10, 20, 0);
    pt_space_init_copy(&child, &parent);
    CHECK(child.layout != parent.layout);
    map_code(&child, 10, 15, 1);
    CHECK(pt_space_find(&parent, 10)->module == &modules[0]);
    CHECK(pt_space_find(&child, 10)->module == &modules[1]);
    CHECK(pt_space_find(&child, 15)->module == &modules[0]);
    pt_space_deinit(&child);
    pt_space_deinit(&parent);
}
