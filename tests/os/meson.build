test(
  'os',
  executable('os_test', 'cgroups_test.c', 'cpus_test.c', 'kernel_version_test.c', 'procfs_test.c', dependencies: [support, os]),
  kwargs: test_options,
)
