test(
  'target-tasks',
  executable('tasks_test', 'tasks_test.c', dependencies: [support, pipeline, report]),
  kwargs: test_options,
)
