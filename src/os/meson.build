os = declare_dependency(
  link_with: static_library(
    'os',
    'blocked_thread.c',
    'cgroups.c',
    'cpus.c',
    'kernel_version.c',
    'priority.c',
    'procfs.c',
    'safe_open.c',
    'sysfs.c',
    'system.c',
    dependencies: base,
  ),
  dependencies: base,
)
