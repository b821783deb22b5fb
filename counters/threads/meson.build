thread_list_needs = [os]
thread_list = declare_dependency(
  link_with: static_library(
    'thread_list',
    files('cpu_time.c', 'mappings.c', 'stack_top.c', 'thread_list.c'),
    dependencies: thread_list_needs,
  ),
  dependencies: thread_list_needs,
)
