#define LOOPS hr_loops_plain
#include "device/cpu/kernels/math/loops/vector_loops.h"
