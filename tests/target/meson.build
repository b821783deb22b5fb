test(
  'target-tasks',
  executable('tasks_test', 'tasks_test.c', dependencies: [scripted, report]),
  kwargs: test_options,
)
test(
  'target-wait_graph',
  executable('wait_graph_test', 'wait_graph_test.c', dependencies: [support, pipeline]),
  kwargs: test_options,
)
test(
  'target-wall_time',
  executable('wall_time_test', 'wall_time_test.c', dependencies: [support, target, store]),
  kwargs: test_options,
)
