#define LOOPS hr_image_loops_avx2
#include "device/cpu/kernels/image/loops/table.h"
