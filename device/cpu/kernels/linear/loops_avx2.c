#define LOOPS hr_linear_loops_avx2
#define LANES 8
#include "device/cpu/kernels/linear/vector_loops.h"
