#include "agents/lib/block_maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

static bool share(struct bpf_object *program, const char *name, int *fd)
{
    struct bpf_map *map = bpf_object__find_map_by_name(program, name);

    if (*fd < 0)
        *fd = bpf_map_create(bpf_map__type(map), name, bpf_map__key_size(map),
                             bpf_map__value_size(map), bpf_map__max_entries(map), NULL);
    return *fd >= 0 && !bpf_map__reuse_fd(map, *fd);
}

bool pt_share_block_maps(struct bpf_object *program)
{
    static int taken_stacks = -1;
    static int position_paths = -1;

    return share(program, "taken_stacks", &taken_stacks) &&
           share(program, "position_paths", &position_paths);
}
