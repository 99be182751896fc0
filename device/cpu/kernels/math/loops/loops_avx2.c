#define LOOPS hr_loops_avx2
#include "device/cpu/kernels/math/loops/vector_loops.h"
