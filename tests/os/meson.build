test(
  'os',
  executable('os_test', 'cpus_test.c', 'kernel_version_test.c', 'procfs_test.c', dependencies: [support, os]),
  kwargs: test_options,
)
