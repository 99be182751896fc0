#include "worker/tasks/receipts.h"

static bool is_same(hr_rpc_peer a, hr_rpc_peer b) {
    return a.host == b.host && a.port == b.port;
}

static void deliver(hr_receipts *receipts, hr_receipt *receipt) {
    receipts->awaited -= receipt->origin != NULL;
    hr_object_unref(HR_MOVE(receipt->origin));
}

/* Iterators in one process share a connection, so a reader may have several entries. */
static hr_receipt *vacant_entry(hr_receipts *receipts, hr_rpc_peer reader) {
    HR_FOR_EACH (receipt, &receipts->readers)
        if (!receipt->origin && is_same(receipt->reader, reader))
            return receipt;
    hr_status status = HR_VECTOR_PUSH(&receipts->readers, (hr_receipt){reader, NULL});
    hr_receipt *added = status ? NULL : &receipts->readers.items[receipts->readers.count - 1];
    hr_status_free(status);
    return added;
}

void hr_receipts_await(hr_receipts *receipts, hr_rpc_peer reader, hr_object *origin) {
    hr_receipt *receipt = vacant_entry(receipts, reader);
    if (!receipt) {
        hr_object_unref(origin);
        return;
    }
    receipt->origin = origin;
    receipts->awaited++;
}

void hr_receipts_confirm(hr_receipts *receipts, hr_rpc_peer reader) {
    bool is_known = false;
    HR_FOR_EACH (receipt, &receipts->readers) {
        if (!is_same(receipt->reader, reader))
            continue;
        is_known = true;
        if (receipt->origin) {
            deliver(receipts, receipt);
            return;
        }
    }
    if (is_known)
        return;
    /* A reader that has connected anew is known only by its host. */
    HR_FOR_EACH (receipt, &receipts->readers)
        if (receipt->reader.host == reader.host)
            deliver(receipts, receipt);
    vacant_entry(receipts, reader);
}

void hr_receipts_clear(hr_receipts *receipts) {
    HR_FOR_EACH (receipt, &receipts->readers)
        hr_object_unref(receipt->origin);
    free(receipts->readers.items);
}
