test(
  'target-tasks',
  executable('tasks_test', 'tasks_test.c', dependencies: [scripted, report]),
  kwargs: test_options,
)
