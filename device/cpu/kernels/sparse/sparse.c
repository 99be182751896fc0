#include "device/cpu/kernels/sparse/sparse.h"

hr_status hr_sparse_check_order(const hr_tensor *indices, int64_t entry, int64_t rank) {
    if (entry == 0)
        return HR_OK;
    for (int64_t at = entry * rank; at < (entry + 1) * rank; at++) {
        int64_t index = hr_index_at(indices, at), before = hr_index_at(indices, at - rank);
        if (index > before)
            return HR_OK;
        HR_REQUIRE(index == before, "indices[%jd] is out of order", entry);
    }
    return hr_error(HR_INVALID_ARGUMENT, "indices[%jd] is repeated", entry);
}
