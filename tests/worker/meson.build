unit_tests += {
  'worker/test_chunk': worker_dep,
  'worker/test_pace': worker_dep,
  'worker/test_rounds': worker_dep,
  'worker/test_rows': worker_dep,
  'worker/test_window': worker_dep,
}
