# The state machine is a library of its own, which links without gRPC.
state_lib = static_library(
  'hr_state',
  files(
    'state/clients.c',
    'state/datasets.c',
    'state/element_spec.c',
    'state/iterations.c',
    'state/jobs.c',
    'state/rounds.c',
    'state/runs.c',
    'state/shards.c',
    'state/splits.c',
    'state/state.c',
    'state/tasks.c',
    'state/workers.c',
  ),
  dependencies: common_dep,
)
state_dep = declare_dependency(link_with: state_lib, dependencies: common_dep)

dispatcher_needs = [state_dep, rpc_dep]
dispatcher_lib = static_library(
  'hr_dispatcher',
  files(
    'answer.c',
    'coordinator.c',
    'courier.c',
    'dispatcher.c',
    'services/clients.c',
    'services/datasets.c',
    'services/workers.c',
  ),
  dependencies: dispatcher_needs,
)
dispatcher_dep = declare_dependency(link_with: dispatcher_lib, dependencies: dispatcher_needs)
