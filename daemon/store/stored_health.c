#include "daemon/store/stored_health.h"

void stored_health_update(struct db *db, int64_t key, const struct wire_source *source) {
    int64_t own[HEALTH_NUMBER_COUNT], any = 0;
    for (size_t i = 0; i < HEALTH_NUMBER_COUNT; i++)
        any |= own[i] = (int64_t)source->health[i];
    if (!any)
        return;
    db_run(
        db,
        "UPDATE sources SET probed_steps = ?, first_non_finite_step = nullif(?, 0), losses = ?,"
        " non_finite_losses = ?, scaler_steps = ?, skipped_steps = ?, stalled_step = nullif(?, 0),"
        " loss_scale = ?, updates = ?, lost_updates = ?, gradients = ?, underflows = ?"
        " WHERE key = ?",
        "iiiiiiidiiiii", own[HEALTH_PROBED_STEPS], own[HEALTH_FIRST_NON_FINITE_STEP],
        own[HEALTH_LOSSES], own[HEALTH_NON_FINITE_LOSSES], own[HEALTH_SCALER_STEPS],
        own[HEALTH_SKIPPED_STEPS], own[HEALTH_STALLED_STEP],
        health_scale_in(source->health[HEALTH_LOSS_SCALE]), own[HEALTH_UPDATES],
        own[HEALTH_LOST_UPDATES], own[HEALTH_GRADIENTS], own[HEALTH_UNDERFLOWS], key);
}

/* With max(), SQLite takes the scale from the process that reported last. */
void stored_health_sum_up(struct db *db, int64_t run, int64_t skipped_steps) {
    db_run(db,
           "UPDATE runs SET skipped_steps = ?2,"
           " (first_non_finite_step, lost_updates, underflow, probed_steps) = (SELECT"
           "  min(first_non_finite_step), min(total(lost_updates) / total(updates), 1.0),"
           "  min(total(underflows) / total(gradients), 1.0), nullif(max(probed_steps), 0)"
           "  FROM sources WHERE run = ?1),"
           " loss_scale = (SELECT loss_scale FROM (SELECT loss_scale, max(updated_ms) FROM sources"
           "  WHERE run = ?1 AND loss_scale IS NOT NULL)) WHERE key = ?1",
           "in", run, skipped_steps);
}
