# The levels' own folders add to these.
pthread_sources = files('levels.c')
pthread_needs = [base]

subdir('interposed')
subdir('futex')

pthread_core = files(
  'agent.c',
  'blocked_call.c',
  'cores.c',
  'lock_names.c',
  'polling.c',
  'runtimes.c',
  'spin_loop.c',
  'states.c',
  'usable_cpus.c',
)

built_in_agents += declare_dependency(
  link_with: static_library(
    'pthread-agent',
    pthread_core + pthread_sources,
    dependencies: pthread_needs,
  ),
  dependencies: pthread_needs,
)
