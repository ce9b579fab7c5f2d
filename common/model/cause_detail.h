/* What the `detail` of a cause holds, from which a remedy names the change. Journals and the
 * database hold these numbers, so never change one.
 *
 * For REASON_UNALIGNED it is the size at fault. Otherwise its lowest byte is, in a forward cast's
 * site, the dtype of the result, and the rest depends on the reason. */
#ifndef COMMON_MODEL_CAUSE_DETAIL_H
#define COMMON_MODEL_CAUSE_DETAIL_H

enum {
    DETAIL_DTYPE_BITS = 0xFF,
    DETAIL_IN_CUSTOM_BACKWARD = 1 << 8, /* no-autocast */
    DETAIL_IN_SET_UP = 1 << 9,          /* no-autocast: with no gradients, and before any AMP */
    DETAIL_BY_CAST_INPUTS = 1 << 8,     /* autocast-disabled: custom_fwd entered the region */
    DETAIL_IS_FROZEN = 1 << 8,          /* recast; in Paddle, the weights were not decorated */
    DETAIL_HAS_THAWED = 1 << 9, /* policy: the weights that are cast here only seemed frozen */
};

/* For any reason that Paddle's ops can have. */
enum { DETAIL_IN_LEGACY_PROGRAM = 1 << 10, DETAIL_IN_PROGRAM = 1 << 19 };

/* A symptom's detail may have one of these two bits. Above them is the step from which it was seen,
 * or 0 if that does not fit. */
enum {
    DETAIL_OF_AVERAGES = 1 << 8,     /* lost-updates */
    DETAIL_LACKS_GRADIENTS = 1 << 8, /* stale-cast */
    DETAIL_STEP_SHIFT = 9,
};

/* attention-fallback: what rules out the fused backends. */
enum attention_obstacle {
    OBSTACLE_FLASH_IS_OFF = 1 << 8,
    OBSTACLE_EFFICIENT_IS_OFF = 1 << 9,
    OBSTACLE_DROPOUT = 1 << 10,
    OBSTACLE_MASK_GRADIENT = 1 << 11,
    OBSTACLE_MASK_DIMENSIONS = 1 << 12,
    OBSTACLE_DIMENSIONS = 1 << 13,
    OBSTACLE_BROADCAST = 1 << 14,
    OBSTACLE_HEAD_SIZE = 1 << 15,
    OBSTACLE_STRIDE = 1 << 16,
    OBSTACLE_NESTED = 1 << 17,
    OBSTACLE_BF16 = 1 << 18,
};

/* With OBSTACLE_HEAD_SIZE, the highest bits are a size that the backends take. */
enum { DETAIL_HEAD_SIZE_SHIFT = 20, DETAIL_HEAD_SIZE_MAX = 4095 };

#endif
