jit_needs = [base, process, agent_lib]
jit = declare_dependency(
  link_with: static_library(
    'jit',
    'agent.c',
    'calls.c',
    'dump_reader.c',
    'reader.c',
    'hints.c',
    'inbox.c',
    'jitdump.c',
    'log_reader.c',
    'log_records.c',
    'map_reader.c',
    'perf_map.c',
    'sink.c',
    'tail.c',
    'target.c',
    'timestamps.c',
    dependencies: jit_needs,
  ),
  dependencies: jit_needs,
)
built_in_agents += jit

jit_collector_sources = files('ijit/call_tree.c', 'ijit/collector.c', 'ijit/writer.c')

# Both libraries may leave a thread or a fork handler behind, so neither is ever unloaded.
stay_loaded = ['-Wl,-z,nodelete']

jit_client = library(
  'prof-top-jit',
  'ijit/client.c',
  version: '1.0.0',
  dependencies: [dependency('threads'), dependency('dl')],
  link_args: stay_loaded,
  kwargs: in_target_options + {'install_dir': get_option('libdir')},
)
install_headers('ijit/jitprofiling.h', subdir: 'prof-top')
import('pkgconfig').generate(
  jit_client,
  description: 'The JIT profiling API (iJIT), for compilers that generate code at run time',
  subdirs: 'prof-top',
)
