base_needs = [dependency('glib-2.0'), dependency('threads'), cc.find_library('m')]
base = declare_dependency(
  link_with: static_library(
    'base',
    'channel_reader.c',
    'edit_distance.c',
    'emit.c',
    'error.c',
    'event.c',
    'fault.c',
    'int_map.c',
    'locate.c',
    'setting.c',
    'sort.c',
    'spool.c',
    'worker_pool.c',
    'text.c',
    'thread.c',
    c_args: '-DPT_AGENTS_FROM_BINDIR="@0@"'.format(agents_from_bindir),
    include_directories: project_root,
    dependencies: base_needs,
  ),
  include_directories: project_root,
  dependencies: base_needs,
)

agent_header = files('agent.h')
install_headers(agent_header, subdir: 'prof-top')
import('pkgconfig').generate(
  name: 'prof-top-agent',
  description: 'The interface for agents, which teach prof-top about a runtime',
)
