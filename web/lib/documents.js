// The shapes of the daemon's documents, for the type checker. The browser never loads this file.

/** @typedef {"flops" | "bytes" | "calls" | "time" | "gpu_time"} Basis */
/** @typedef {Record<string, number> | null} Shares */

/**
 * @typedef {object} Coverage
 * @property {Basis | null} basis
 * @property {string} [dtype]
 * @property {number | null} low_precision
 * @property {number | null} unweighed
 * @property {Shares} flops
 * @property {Shares} bytes
 * @property {Shares} calls
 * @property {Shares} time
 * @property {Shares} gpu_time
 */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} kind
 * @property {string | null} model
 * @property {string | null} version
 * @property {string | null} name
 * @property {Record<string, string>} tags
 * @property {string} status
 * @property {number | null} exit_code
 * @property {number | null} signal
 * @property {string} started
 * @property {string | null} ended
 * @property {number | null} steps
 * @property {number} ranks
 * @property {number | null} world_size
 * @property {string | null} framework
 * @property {string | null} framework_version
 * @property {string | null} host
 * @property {string | null} hardware
 * @property {string | null} command
 * @property {string | null} gpu_note
 * @property {boolean} sampled
 * @property {number | null} overhead
 * @property {boolean} complete
 * @property {{dtype: string | null, level: string | null}} amp
 * @property {{commit: string, branch: string | null, dirty: boolean | null} | null} git
 */

/**
 * @typedef {object} Health
 * @property {number | null} loss_scale
 * @property {number | null} skipped_steps
 * @property {number | null} first_non_finite_step
 * @property {number | null} lost_updates
 * @property {number | null} underflow
 * @property {number | null} probed_steps
 */

/** @typedef {Pick<Gpu, "tensor_core" | "traced_share" | "estimated">} GpuSummary */
/** @typedef {{run: Run, coverage: Coverage, gpu: GpuSummary | null}} RunSummary */
/** @typedef {{id: string, version: string | null, basis: Basis, delta: number | null}} Previous */
/** @typedef {{state: string, text: string}} Verdict */
/** @typedef {RunSummary & {verdict: Verdict, previous: Previous | null}} ListedRun */
/** @typedef {{runs: ListedRun[], next: string | null, hint?: string}} RunList */
/** @typedef {{model: string, runs: number, versions: number, latest: ListedRun}} Model */
/** @typedef {{models: Model[], next: string | null}} ModelList */

/**
 * @typedef {object} Op
 * @property {string} op
 * @property {string} class
 * @property {string} dtype
 * @property {string} phase
 * @property {string} device
 * @property {number} calls
 * @property {number | null} flops
 * @property {number | null} bytes
 * @property {number | null} time_ns
 */

/** @typedef {Op & {share: number | null}} SharedOp */

/**
 * @typedef {object} TreeNode one module, or several layers that are alike
 * @property {string | null} name
 * @property {string | null} path with `*` where layers are folded; null outside any module
 * @property {string[]} members the whole paths that it stands for
 * @property {number} layers how many are folded just here
 * @property {string | null} indexes theirs, as "0-2, 4"
 * @property {number} work with its children's
 * @property {number | null} share
 * @property {Coverage} coverage
 * @property {string[]} reasons of the findings that entered here
 * @property {SharedOp[]} ops its own
 * @property {TreeNode[]} children
 */

/**
 * @typedef {object} Kernel
 * @property {string | null} op
 * @property {string} class
 * @property {string} dtype
 * @property {string} phase
 * @property {string} kernel
 * @property {string} family
 * @property {string} kernel_dtype
 * @property {"yes" | "no" | "unknown"} tensor_core
 * @property {number} kernels
 * @property {number} time_ns
 * @property {number | null} share
 */

/**
 * @typedef {object} Gpu
 * @property {number} kernels
 * @property {number} time_ns
 * @property {number | null} tensor_core
 * @property {number | null} traced_share
 * @property {boolean} estimated
 * @property {number} attributed
 * @property {number} dropped
 * @property {number} untimed
 * @property {number | null} communication
 * @property {number | null} tensor_core_unknown
 * @property {Kernel[]} rows
 * @property {(Kernel & {missed_ns: number})[]} missed
 */

/** @typedef {{from: string, to: string, calls: number, bytes: number | null}} Cast */
/** @typedef {{rank: number, host: string | null, coverage: Coverage}} Rank */
/** @typedef {Omit<Op, "device"> & {reason: string}} ReasonPart */

/**
 * @typedef {object} Place in the model and in the code
 * @property {string | null} module
 * @property {string | null} file
 * @property {number | null} line
 * @property {string | null} caller_file the user's own, where `file` is a library's
 * @property {number | null} caller_line
 */

/**
 * @typedef {object} FindingFacts
 * @property {string} reason
 * @property {"speed" | "numerics" | null} kind
 * @property {string | null} op
 * @property {string[]} modules
 * @property {string} basis
 * @property {number | null} share
 * @property {number | null} bytes_per_step
 * @property {number | null} time_share
 * @property {number | null} memory_bytes
 * @property {number | null} first_step
 * @property {string | null} [cost] those three in words, with detail=page
 * @property {string} cause
 * @property {string} advice
 */

/** @typedef {Place & FindingFacts} Finding */

/**
 * @typedef {object} TimelinePoint the steps after the point before it
 * @property {number} step the last of them
 * @property {string | null} time
 * @property {number | null} step_seconds
 * @property {number | null} coverage always the share of FLOPs in low precision
 * @property {number | null} loss_scale
 * @property {number | null} skipped_steps
 */

/**
 * @typedef {object} ChangeFacts
 * @property {number} step the first in the new dtype
 * @property {string} from
 * @property {string} to
 * @property {string | null} reason
 * @property {string} text without the place
 */

/** @typedef {Place & ChangeFacts} PrecisionChange */
/** @typedef {{timeline: TimelinePoint[], precision_changes: PrecisionChange[]}} Steps */
/** @typedef {{holder: string, dtype: string, bytes: number}} Memory */

/**
 * @typedef {object} RunDocument with detail=page
 * @property {Run} run
 * @property {Coverage} coverage
 * @property {Verdict} verdict
 * @property {Health} health
 * @property {string} headline the verdict's text, which here also names large findings
 * @property {string | null} assurance
 * @property {string | null} speed_doubt
 * @property {number | null} step_seconds of a usual step
 * @property {TimelinePoint[]} timeline
 * @property {PrecisionChange[]} precision_changes
 * @property {Memory[]} memory
 * @property {Previous | null} previous
 * @property {(SharedOp & {gpu_time_ns: number | null, reasons: Record<string, number>})[]} ops
 * @property {ReasonPart[]} reasons
 * @property {{basis: Basis, children: TreeNode[]} | null} module_tree
 * @property {Finding[]} findings
 * @property {number} findings_omitted
 * @property {Cast[]} casts
 * @property {{graph: string}[]} compiled
 * @property {Rank[]} by_rank
 * @property {string[]} rank_remarks about those that are missing or differ
 * @property {{rank: number}[]} differing_ranks
 * @property {Gpu | null} gpu
 * @property {{kind: string, detail: string}[]} blind_spots
 */

/**
 * @typedef {object} OpSide an op in one of the runs that are compared
 * @property {Shares} dtypes
 * @property {number | null} coverage
 * @property {number | null} share
 * @property {number | null} calls
 * @property {number | null} work
 */

/**
 * @typedef {object} ComparedOp
 * @property {string} op
 * @property {string} class
 * @property {string} change
 * @property {boolean} notable
 * @property {number | null} contribution
 * @property {string[]} phases
 * @property {OpSide | null} a
 * @property {OpSide | null} b
 */

/** @typedef {ComparedOp & {module: string | null, modules: string[]}} ComparedModule */

/**
 * @typedef {object} FindingChange
 * @property {"new" | "fixed" | "same" | null} change
 * @property {"a" | "b" | "both"} found_in
 * @property {number | null} share_a
 * @property {number | null} share_b
 */

/** @typedef {Finding & FindingChange} ComparedFinding */

/**
 * @typedef {object} Comparison
 * @property {RunSummary & Steps & {located: boolean, health: Health}} a
 * @property {RunSummary & Steps & {located: boolean, health: Health}} b
 * @property {Basis | null} basis
 * @property {"per_step" | "share"} unit
 * @property {number | null} delta
 * @property {string} verdict
 * @property {{change: "faster" | "slower" | "same" | null, text: string} | null} speed
 * @property {{kind: string, detail: string}[]} warnings
 * @property {{name: string, a: string | null, b: string | null}[]} environment
 * @property {{a: GpuSummary, b: GpuSummary, tensor_core_delta: number | null} | null} gpu
 * @property {ComparedOp[]} ops
 * @property {ComparedModule[] | null} modules
 * @property {ComparedFinding[]} findings
 */

/**
 * @typedef {object} MatrixOp
 * @property {string} op
 * @property {string} class
 * @property {boolean} notable
 * @property {(string | null)[]} changes
 * @property {(OpSide | null)[]} cells
 */

/**
 * @typedef {object} Matrix
 * @property {Basis | null} basis
 * @property {(RunSummary & {delta: number | null})[]} runs
 * @property {MatrixOp[]} ops
 */

/**
 * @typedef {object} DtypeChange
 * @property {string[]} from
 * @property {string[]} to
 * @property {string} previous
 * @property {string} text
 */

/**
 * @typedef {object} PointFacts
 * @property {number | null} share
 * @property {number | null} delta
 * @property {{from: string, to: string} | null} upgrade
 * @property {number} changed_ops
 * @property {DtypeChange[]} changes
 * @property {string[]} dtypes in the trend of one op
 * @property {Op[]} [ops] likewise
 */

/** @typedef {RunSummary & PointFacts & {health: Health, numerics: string[]}} Point */

/**
 * @typedef {object} Trend
 * @property {string} by
 * @property {string} model
 * @property {string | null} op
 * @property {string | null} module
 * @property {string | null} reason
 * @property {string[]} reasons all that there are
 * @property {string | null} basis
 * @property {Point[]} points
 * @property {(DtypeChange & {run: string, version: string | null}) | null} first_change
 * @property {string | null} next
 */

export {};
